"""Tern's test programs, built with Open MPI."""

import functools
import os
import re
from pathlib import Path

from host import DIRECTORY, tool
from support.staged import SOURCE, run


@functools.cache
def compiled(name: str) -> Path:
    result = DIRECTORY / f"{Path(name).name}.o"
    directories = run(tool("mpicc"), "--showme:incdirs").stdout.split()
    flags = [
        f"-I{SOURCE}",
        *(f"-I{directory}/openmpi" for directory in directories),
        "-D_GNU_SOURCE",
        "-w",
    ]
    shim = ["-include", SOURCE / "test/external/openmpi/older.h"]
    run(tool("mpicc"), *flags, *shim, "-c", SOURCE / f"test/{name}.c", "-o", result)
    if not name.startswith("support/"):  # it may name functions that Open MPI lacks
        run("objcopy", "--wildcard", "--weaken-symbol=MPI_*", result)
    return result


@functools.cache
def program(name: str) -> Path:
    objects = map(compiled, [name, "support/message", "support/harness", "support/deny"])
    flags = ["-pthread", *os.environ.get("TERN_SANITIZER_FLAGS", "").split()]
    run(tool("mpicc"), *flags, *objects, "-o", DIRECTORY / Path(name).name)
    return DIRECTORY / Path(name).name


def cases_of(name: str, wanted: str = "", left_out: str = "^$") -> dict[str, tuple[str, int]]:
    """Each case's program, and the most ranks that it has."""
    text = (SOURCE / f"test/{name}.c").read_text()
    return {
        case: (name, int(ranks))
        for case, ranks in re.findall(r"^    TEST\w*\((\w+), (\d+)\)", text, re.M)
        if re.search(wanted, case) and not re.search(left_out, case)
    }
