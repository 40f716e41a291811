"""Finds files that hold tests which nothing would run."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

from .discovery import find_scripts

_C_ENTRY_POINT = re.compile(r"^[a-z].* (main\(|test_cases\[\]|LLVMFuzzerTestOneInput\()", re.M)
_PYTHON_TEST = re.compile(r"^def test_\w+\(", re.M)
# It has the main of every MPI test program.
_HARNESS = "test/support/harness.c"
# It lists the unit programs of optional libraries, which a given build may lack.
_UNIT_MAKEFILE = "test/unit/Makefile.mk"


def _code_of(path: Path) -> str:
    """A mention in a comment runs nothing."""
    return re.sub(r'^\s*#.*|^""".*?"""$', "", path.read_text(), flags=re.M)


def _with_imports(path: Path, source: Path) -> str:
    """A script may leave it to a module of test/support to name a program."""
    code = _code_of(path)
    modules = source.glob("test/support/*.py")
    return code + "".join(_code_of(m) for m in modules if f"from support.{m.stem} import" in code)


def _starts(script: Path, code: str, program: Path, source: Path) -> bool:
    """A script gives a program's whole path, or just its name if they are neighbours."""
    if re.search(rf"{re.escape(str(program.relative_to(source).with_suffix('')))}\b", code):
        return True
    home = program.parents[1] if program.parent.name == "programs" else program.parent
    name = re.escape(program.stem)
    pattern = rf'[/"]{name}(\.c)?"' if script.suffix == ".py" else rf"\b{name}\b"
    return script.parent == home and bool(re.search(pattern, code))


def find_orphans(source: Path, run_directly: Collection[str]) -> Iterator[str]:
    """Yields a complaint for each. `run_directly` has the C programs that the runner starts."""
    scripts = find_scripts(source)
    for path, settings in scripts.items():
        owner = path.with_name(settings.run_by or path.name)
        if settings.run_by and not (owner.is_file() and path.name in _code_of(owner)):
            yield f"{path.relative_to(source)}: {settings.run_by} does not run it"

    files = sorted(path for path in source.glob("test/**/*") if path.is_file())
    others = [path for path in files if path.name in ("suite", "configurations")]
    starters = {path: _with_imports(path, source) for path in [*scripts, *others]}
    listed = re.findall(r"^check_PROGRAMS \+= (.*)", _code_of(source / _UNIT_MAKEFILE), re.M)
    run = {*run_directly, *" ".join(listed).split()}

    for path in files:
        name = str(path.relative_to(source))
        if path.suffix == ".py" and path not in scripts and _PYTHON_TEST.search(path.read_text()):
            yield f"{name}: it has tests, but is not named test_*.py"
        elif (
            path.suffix == ".c"
            and name != _HARNESS
            and name.removesuffix(".c") not in run
            and _C_ENTRY_POINT.search(path.read_text())
            and not any(_starts(script, code, path, source) for script, code in starters.items())
        ):
            yield f"{name}: the runner does not find it there, and no test starts it"
