"""No test may be left out of a run by its place, its name or a misspelt setting."""

import pytest

from support.runner.catalogue import list_programs, list_scripts
from support.runner.discovery import read_settings
from support.runner.orphans import find_orphans
from support.runner.variants import VARIANTS
from support.staged import SOURCE

MAIN = "int main(void)\n{\n}\n"
CASES = "const struct test_case test_cases[] = {{0}};\n"


def make_tree(root, files):
    for name, text in ({"unit/Makefile.mk": ""} | files).items():
        path = root / "test" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def test_every_test_in_the_tree_is_run():
    direct = [name for kind, name in list_programs(VARIANTS["default"]) if kind != "helper"]
    assert list(find_orphans(SOURCE, direct)) == []


@pytest.mark.parametrize(
    "orphan, text, others",
    [
        ("transport/tcp/lost.c", CASES, {}),
        ("mpi/io/programs/lost.c", CASES, {"mpi/io/test_a.py": '# "lost"\n'}),
        ("mpi/io/programs/lost.c", MAIN, {"mpi/coll/test_a.py": 'run("lost")\n'}),
        ("mpi/io/lost.c", CASES, {"mpi/io/lost.h": ""}),
        ("stress/fuzz/lost.c", "int LLVMFuzzerTestOneInput(void);\n", {}),
        ("tools/lost_test.py", "def test_a():\n    pass\n", {}),
        ("tools/test_lost.py", "# run by: check-a\n", {}),
        ("tools/test_lost.py", "# run by: check-a\n", {"tools/check-a": "pytest test_b.py\n"}),
        ("tools/lost.c", MAIN, {"support/unused.py": '"test/tools/lost"\n', "tools/test_a.py": ""}),
    ],
    ids=range(9),
)
def test_a_file_that_nothing_runs_is_reported(orphan, text, others, tmp_path):
    make_tree(tmp_path, {orphan: text, "mpi/p2p/found.c": CASES} | others)
    complaints = find_orphans(tmp_path, ["test/mpi/p2p/found"])
    assert [line.split(":")[0] for line in complaints] == [f"test/{orphan}"]


@pytest.mark.parametrize(
    "line",
    ["variants: asna", "variants:", "variant: asan", "timeout: 5m", "select msan: a", "run-by: a"],
)
def test_a_bad_setting_is_refused(line, tmp_path):
    (tmp_path / "test_a.py").write_text(f"# {line}\n")
    with pytest.raises(SystemExit, match="test_a.py"):
        read_settings(tmp_path / "test_a.py")


def test_settings_decide_where_and_how_a_file_runs(tmp_path, monkeypatch):
    monkeypatch.delenv("TERN_TEST_FULL", raising=False)
    settings = "variants: default asan tsan+", "timeout: 7", "select asan: b or c", "wrapper: w"
    files = {"a/test_a.py": "".join(f"# {line}\n" for line in settings), "b/c/check-b": ""}
    make_tree(tmp_path, files | {"b/c/test_b.py": "# run by: check-b\n"})

    def listed(variant):
        tests = list_scripts(tmp_path, VARIANTS[variant])
        return [(test.name, test.seconds, test.command) for test in tests]

    command = [tmp_path / "w", "pytest-3", tmp_path / "test/a/test_a.py"]
    script = ("b/c/check-b", 120, [tmp_path / "test/b/c/check-b"])
    assert listed("default") == [script, ("a/test_a.py", 7, command)]
    assert listed("asan") == [("a/test_a.py", 7, [*command, "-k", "b or c"])]
    assert listed("tsan") == []
