"""Builds a variant and lists its tests: unit programs, cases of MPI programs, and scripts."""

import os
import re
import shlex
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from . import process
from .discovery import DEFAULT_SECONDS, are_variants, find_scripts
from .variants import SOURCE, Variant

BUILD_SECONDS = 1200
# mpirun's own limit comes first, as it can say more about a job that hangs.
LAUNCHER_GRACE_SECONDS = 5


class BuildError(Exception):
    pass


@dataclass(frozen=True)
class Test:
    name: str
    command: Sequence[str | Path]
    seconds: int = DEFAULT_SECONDS
    variables: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Configuration:
    name: str = ""
    wrapper: Sequence[str] = ()
    options: Sequence[str] = ()


def _is_for(variant: Variant, names: Sequence[str]) -> bool:
    """A name that ends in + counts only in a full run."""
    is_full = bool(os.environ.get("TERN_TEST_FULL"))
    return variant.name in names or (is_full and f"{variant.name}+" in names)


def _configurations(directory: Path, variant: Variant) -> list[Configuration]:
    """Reads lines of the form: name | wrapper | setting=value... [| variant...]."""
    path = directory / "configurations"
    if not path.exists():
        return [Configuration()]
    found = []
    for number, line in enumerate(path.read_text().splitlines(), 1):
        if not line.strip() or line.startswith("#"):
            continue
        name, wrapper, settings, variants, *excess = map(shlex.split, f"{line}|||".split("|"))
        if (
            len(name) != 1
            or any(excess)
            or any("=" not in setting for setting in settings)
            or not are_variants(variants)
        ):
            sys.exit(f"{path}:{number}: expected NAME | WRAPPER | SETTING=VALUE... | VARIANT...")
        options = [word for setting in settings for word in ("--mca", *setting.split("=", 1))]
        if not variants or _is_for(variant, variants):
            found.append(Configuration(name[0], wrapper, options))
    return found


def _output_of(command: Sequence[str | Path], variant: Variant) -> str:
    variant.build.mkdir(parents=True, exist_ok=True)
    ending = process.run(command, variant.build, BUILD_SECONDS, variant.variables)
    if ending.status != 0:
        raise BuildError(f"$ {shlex.join(map(str, command))}\n{ending.output}")
    return ending.output


def _uses_threads(program: str) -> bool:
    text = (SOURCE / f"{program}.c").read_text()
    return any(word in text for word in ("TEST_THREADED", "TEST_BACKGROUND", "pthread_create"))


def _cases(program: str, variant: Variant) -> Iterator[Test]:
    path = variant.build / program
    configurations = _configurations((SOURCE / program).parent, variant)
    for line in _output_of([path, "--list"], variant).splitlines():
        case, ranks, *marks = line.split()
        if variant.threaded_only and "threaded" not in marks:
            continue
        for configuration in configurations:
            launcher = [*configuration.wrapper, str(variant.prefix / "bin/mpirun"), "-n", ranks]
            yield Test(
                f"{program.removeprefix('test/')} {case} {ranks} {configuration.name}".strip(),
                [*launcher, *configuration.options, path, case],
                DEFAULT_SECONDS + LAUNCHER_GRACE_SECONDS,
                {"MPIEXEC_TIMEOUT": str(DEFAULT_SECONDS)},
            )


def list_scripts(source: Path, variant: Variant) -> list[Test]:
    """The test_*.py files and check-* scripts for a variant, longest timeout first."""
    tests = []
    for path, settings in find_scripts(source).items():
        if settings.run_by or not _is_for(variant, settings.variants):
            continue
        command: list[str | Path] = [source / settings.wrapper] if settings.wrapper else []
        command += ["pytest-3", path] if path.suffix == ".py" else [path]
        if variant.name in settings.selections:
            command += ["-k", settings.selections[variant.name]]
        tests.append(Test(str(path.relative_to(source / "test")), command, settings.seconds))
    return sorted(tests, key=lambda test: -test.seconds)


def list_programs(variant: Variant) -> list[tuple[str, str]]:
    """The kind (unit, mpi or helper) and make target of each C program."""
    return re.findall(
        r"^(\w+) (test/\S+)$", _output_of(["make", "-s", "list-tests"], variant), re.M
    )


def build_and_list(variant: Variant) -> list[Test]:
    """The long scripts come first, so that the short tests can fill in beside them."""
    _output_of([SOURCE / "contrib/build", variant.build, *variant.configure_arguments], variant)
    listing = list_programs(variant)
    if variant.threaded_only:
        listing = [
            (kind, name) for kind, name in listing if kind == "helper" or _uses_threads(name)
        ]
    _output_of(["make", "-s", f"-j{os.cpu_count()}", *(name for _, name in listing)], variant)

    tests = list_scripts(SOURCE, variant)
    for kind, program in listing:
        if kind == "unit":
            tests.append(Test(program.removeprefix("test/"), [variant.build / program]))
        elif kind == "mpi":
            tests += _cases(program, variant)
    return tests
