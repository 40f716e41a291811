"""The ways through UCX and libfabric that these tests take, as variables for a job."""

import fcntl
import os
import textwrap
from functools import cache
from pathlib import Path

import pytest
from support.guest.session import SKIPPED, Outcome
from support.staged import BUILD, PREFIX, SOURCE, conda_package, run

EVERYTHING = bool(os.environ.get("TERN_VERBS_EVERYTHING"))
OUTPUT = BUILD / "test/transport/verbs"

# A transport, and what it may use. Behind a name, "+new" asks for conda-forge's library.
VERBS = {
    "rc": ("uct", "rc_verbs,ud_verbs"),
    "ud": ("uct", "ud_verbs"),
    "rxm": ("ofi", "verbs;ofi_rxm"),
}
SOFTWARE = {
    "uct_posix": ("uct", "posix"),
    "uct_tcp": ("uct", "tcp"),
    "ofi_shm": ("ofi", "shm"),
    "ofi_tcp": ("ofi", "tcp"),
}
PARAMETER = {"uct": "btl_uct_transports", "ofi": "btl_ofi_provider_include"}


def parameters(**settings: object) -> dict[str, str]:
    return {f"TERN_MCA_{name}": str(value) for name, value in settings.items()}


def newest(package: str, library: str) -> Path:
    (SOURCE / "downloads").mkdir(exist_ok=True)
    with (SOURCE / f"downloads/{package}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        found = conda_package(package, f"lib/{library}", package)
    if not found:
        raise pytest.skip.Exception(f"the newest {package} is fetched by micromamba")
    return found.parents[1]


@cache
def newest_library(transport: str) -> dict[str, str]:
    """UCT is not binary compatible between releases, so this builds a module for the newest."""
    if transport == "ofi":
        return {"LD_LIBRARY_PATH": str(newest("libfabric", "libfabric.so.1") / "lib")}
    ucx, modules = newest("ucx", "libuct.so.0"), OUTPUT / "newest"
    modules.mkdir(parents=True, exist_ok=True)
    draft = modules / f"draft{os.getpid()}"
    run(
        *"gcc -std=c11 -O1 -g1 -D_GNU_SOURCE -Wall -Werror -fvisibility=hidden -fPIC".split(),
        *("-I", SOURCE, "-I", BUILD, "-isystem", ucx / "include", *SOURCE.glob("btl/uct/*.c")),
        *(BUILD / ".libs/libbtlbase.a", "-shared", "-pthread", "-Wl,-z,defs", "-o", draft),
        seconds=300,
    )
    draft.rename(modules / "tern_btl_uct.so")
    return parameters(btl_base_module_path=modules, btl_uct_library_dir=ucx / "lib")


def transport_of(path: str) -> str:
    return (VERBS | SOFTWARE)[path.removesuffix("+new")][0]


def variables_for(path: str) -> dict[str, str]:
    """Skips the test if that path cannot be had. A guest must boot after this, to see the files."""
    transport, choice = (VERBS | SOFTWARE)[path.removesuffix("+new")]
    if not (PREFIX / f"lib/tern/tern_btl_{transport}.so").exists():
        pytest.skip(f"built without {transport}")
    library = newest_library(transport) if path.endswith("+new") else {}
    return library | parameters(btl=f"self,{transport}", **{PARAMETER[transport]: choice})


def unless_skipped(outcome: Outcome) -> Outcome:
    if outcome.status == SKIPPED:
        pytest.skip(outcome.output.strip())
    return outcome


def logged(name: str, outcome: Outcome) -> Outcome:
    """pytest tells why a test failed only at the end, and does not know a job's own time."""
    with (OUTPUT / "jobs.log").open("a") as log:
        print(f"{outcome.seconds:6.1f} s  status {outcome.status}  {name}", file=log)
        log.write(textwrap.indent(outcome.output, "    "))
    return outcome
