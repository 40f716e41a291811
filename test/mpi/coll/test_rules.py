"""The parameters that choose algorithms."""

import re

import pytest
from support.staged import BUILD, MPIRUN, run

PROGRAM = [BUILD / "test/mpi/coll/programs/forced", "results_match_the_model"]
ALLREDUCES = {"TERN_TEST_COLLECTIVES": "allreduce", "TERN_TEST_BYTES": "40,1024,1032,16384"}
RULES = "coll_allreduce_algorithm"


def start(*arguments):
    return run(MPIRUN, "--timeout", 50, *arguments, variables=ALLREDUCES, status=None)


def choices(rules):
    """The algorithms of allreduces among all four ranks, by the least size that each served."""
    done = start("-n", 4, "--mca", RULES, rules, "--mca", "coll_verbose", "true", *PROGRAM)
    assert done.returncode == 0, done.stderr
    found = re.findall(r"allreduce: (\w+), for ranks=4 hosts=1 bytes=(\d+)", done.stderr)
    return {name: min(int(size) for each, size in found if each == name) for name, _ in found}


def test_the_first_rule_that_fits_wins_and_then_the_built_in_ones():
    rules = "linear_doubling:ranks=5-,shared_linear:hosts=2,recursive_doubling:bytes=-1k:ranks=4"
    found = choices(f"{rules},linear_doubling:bytes=1k-2k")
    assert found.pop("recursive_doubling") <= 40
    assert found == {"linear_doubling": 1032, "shared_scatter": 16384}


def test_an_algorithm_that_cannot_serve_is_passed_over():
    assert set(choices("hierarchical,shared_linear")) == {"shared_linear"}


def test_each_choice_is_named_once_for_each_number_of_ranks():
    program = [BUILD / "test/mpi/coll/programs/two_sizes", "broadcasts_alternate"]
    done = start("-n", 4, "--mca", "coll_verbose", 1, *program)
    assert done.returncode == 0, done.stderr
    assert re.findall(r"bcast: shared, for ranks=(\d+)", done.stderr) == ["4", "3"]


def test_blanks_do_not_matter():
    assert set(choices(" hierarchical , shared_linear : bytes = 0 - 1m ")) == {"shared_linear"}


@pytest.mark.parametrize(
    ("rules", "complaint"),
    [
        ("ring", "'ring' is not one of recursive_doubling, linear_doubling, rabenseifner"),
        ("rabenseifner,", "'' is not one of"),
        *(
            (f"rabenseifner:{condition}", "a condition of rabenseifner is not")
            for condition in ("size=1", "bytes", "bytes=", "bytes=-", "ranks=4-2", "hosts=1-2-3")
        ),
    ],
)
def test_a_bad_rule_is_refused_by_name(rules, complaint):
    done = start("-n", 2, "--mca", RULES, rules, *PROGRAM)
    assert done.returncode != 0
    assert f"{RULES} has a bad rule: {complaint}" in done.stderr
    assert f"({RULES} is from --mca)" in done.stderr
    assert "that argument" not in done.stderr


@pytest.mark.parametrize("setting", [f"{RULES}=rabenseifner", "coll_reproducible=1"])
@pytest.mark.parametrize("odd_one", [0, 2])
def test_ranks_whose_settings_differ_do_not_start(setting, odd_one):
    script = f'[ "$PMI_RANK" != {odd_one} ] || export TERN_MCA_{setting}; exec "$@"'
    done = start("-n", 3, "sh", "-c", script, "sh", *PROGRAM)
    assert done.returncode != 0
    assert "have different coll_ parameters" in done.stderr
