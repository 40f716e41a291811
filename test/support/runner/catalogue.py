"""Builds a variant and lists its tests: unit programs, cases of MPI programs, and scripts."""

import os
import re
import shlex
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from . import process
from .variants import SOURCE, VARIANTS, Variant

BUILD_SECONDS = 1200
TEST_SECONDS = 120
# mpirun's own limit comes first, as it can say more about a job that hangs.
LAUNCHER_GRACE_SECONDS = 5


class BuildError(Exception):
    pass


@dataclass(frozen=True)
class Test:
    name: str
    command: Sequence[str | Path]
    seconds: int = TEST_SECONDS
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
            or not {word.removesuffix("+") for word in variants} <= set(VARIANTS)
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
    return "TEST_THREADED" in text or "pthread_create" in text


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
                TEST_SECONDS + LAUNCHER_GRACE_SECONDS,
                {"MPIEXEC_TIMEOUT": str(TEST_SECONDS)},
            )


def _scripts(variant: Variant) -> Iterator[Test]:
    for path in sorted(SOURCE.glob("test/**/check-*")):
        settings = dict(re.findall(r"^# (variants|timeout): (.*)", path.read_text(), re.MULTILINE))
        if _is_for(variant, settings.get("variants", "default").split()):
            seconds = int(settings.get("timeout", TEST_SECONDS))
            yield Test(str(path.relative_to(SOURCE / "test")), [path], seconds)


def build_and_list(variant: Variant) -> list[Test]:
    """The long scripts come first, so that the short tests can fill in beside them."""
    _output_of([SOURCE / "contrib/build", variant.build, *variant.configure_arguments], variant)
    listing = re.findall(
        r"^(\w+) (test/\S+)$", _output_of(["make", "-s", "list-tests"], variant), re.M
    )
    if variant.threaded_only:
        listing = [
            (kind, name) for kind, name in listing if kind == "helper" or _uses_threads(name)
        ]
    _output_of(["make", "-s", f"-j{os.cpu_count()}", *(name for _, name in listing)], variant)

    tests = list(_scripts(variant))
    for kind, program in listing:
        if kind == "unit":
            tests.append(Test(program.removeprefix("test/"), [variant.build / program]))
        elif kind == "mpi":
            tests += _cases(program, variant)
    return tests
