"""The Open MPI under test, and jobs on it. It is Debian's, unless TERN_OPENMPI names a prefix."""

import os
import re
import subprocess
from pathlib import Path
from unittest import SkipTest

from support.staged import BUILD, PREFIX, SOURCE, run

OTHER = os.environ.get("TERN_OPENMPI")
SERIES = "5.0" if OTHER else "4.1"
COMPONENT = PREFIX / f"lib/tern/openmpi-{SERIES}/mca_pml_tern.so"
DIRECTORY = BUILD / f"test/external/openmpi/{SERIES}"
TWOHOST = SOURCE / "test/support/twohost"


def home_with(component: Path, home: Path) -> dict[str, str]:
    """Makes Open MPI find a component as the manual says, in a home directory of its own."""
    link = home / ".openmpi/components" / component.name
    link.parent.mkdir(parents=True, exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(component)
    return {"HOME": str(home)}


VARIABLES = home_with(COMPONENT, DIRECTORY) | {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    # Open MPI keeps memory to the end. conduct.c looks for the component's leaks.
    "ASAN_OPTIONS": "detect_leaks=0",
}


def tool(name: str) -> str:
    if OTHER:
        return f"{OTHER}/bin/{name}"
    return name if name == "ompi_info" else f"{name}.openmpi"


def need_two_hosts() -> None:
    probe = run(TWOHOST, "true", status=None)
    if probe.returncode:
        raise SkipTest(probe.stderr.strip())


def launcher(
    ranks: int,
    pml: str = "tern",
    across: bool = False,
    slots: tuple[int, int] | None = None,
    **settings: object,
) -> list[str]:
    """With `across` there are two hosts, by default with `slots` for half of the ranks each. Other
    jobs use only loopback."""
    command = [tool("mpirun"), "-n", str(ranks), "--oversubscribe", "--timeout", "100"]
    for name, value in {"pml": pml, "pml_base_verbose": 10, **settings}.items():
        command += ["--mca", name, str(value)]
    if not across:
        return [*command, "--mca", "btl_tcp_if_include", "lo"]
    for name, value in VARIABLES.items():
        command += ["-x", f"{name}={value}"]
    on_a, on_b = slots or 2 * ((ranks + 1) // 2,)
    command += ["--host", f"hostA:{on_a},hostB:{on_b}", "--bind-to", "none"]
    return [str(TWOHOST), *command, "--mca", "mpi_yield_when_idle", "1"]


def job(
    ranks: int,
    *command: object,
    directory: Path | None = None,
    pml: str = "tern",
    across: bool = False,
    **settings: object,
) -> subprocess.CompletedProcess[str]:
    """Runs a job that has to succeed, and checks that Open MPI gave every rank the PML."""
    done: subprocess.CompletedProcess[str] = run(
        *launcher(ranks, pml, across, None, **settings),
        *command,
        variables=VARIABLES,
        directory=directory,
        seconds=110,
    )
    assert re.findall(r"select: component (\w+) selected", done.stderr) == ranks * [pml]
    return done
