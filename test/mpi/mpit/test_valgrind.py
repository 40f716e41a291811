"""What Memcheck reports of a program that runs on Tern."""

# timeout: 300

import re
import shutil

import pytest
from support.staged import BUILD, MPIRUN, run

pytestmark = pytest.mark.skipif(not shutil.which("valgrind"), reason="valgrind is not installed")


def reports(ranks, scene, **settings):
    """The kind of each report, and the function that it is in."""
    options = [word for name, value in settings.items() for word in ("--mca", name, value)]
    # With guest chasing, Valgrind blames an error in a short function on its caller.
    valgrind = ["valgrind", "-q", "--read-inline-info=no", "--vex-guest-chase=no"]
    valgrind += [BUILD / "test/mpi/mpit/programs/scenes", scene]
    options += ["--mca", "mpi_shared_heap", "false"]  # Memcheck would refuse it, with a warning
    errors = run(MPIRUN, "-n", ranks, *options, *valgrind, seconds=200).stderr
    found = re.findall(r"== (\w+ \w+).*\n==\d+== +at \w+: (\w+)", errors)
    assert found or not errors, errors
    return found


@pytest.mark.parametrize(("protocol", "marks"), [("put", 0), ("auto", 1)])
def test_single_copy_causes_no_false_report(protocol, marks):
    assert reports(2, "innocent", pml_ob1_protocol=protocol, pml_valgrind_marks=marks) == []


def test_marks_catch_a_touch_of_a_pending_buffer_and_leave_the_rest_as_it_was():
    assert reports(1, "guilty", pml_valgrind_marks=1) == [
        ("Invalid write", "write_before_the_match"),
        ("Conditional jump", "use_what_never_came"),
        ("Invalid write", "write_after_the_match"),
    ]


def test_marks_are_off_by_default():
    assert reports(1, "guilty") == [("Conditional jump", "use_what_never_came")]
