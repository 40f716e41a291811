"""The component with processes that join later."""

# run by: check-component

import os
import re

import pytest
from host import OTHER, VARIABLES, launcher, need_two_hosts, tool
from programs import cases_of, program
from support.staged import SOURCE, run

# With epoll, Open MPI 4.1's mpirun can miss a process that connects while another is leaving.
LATER = VARIABLES | {"EVENT_NOEPOLL": "1"}
CASES = (
    cases_of("external/openmpi/later", left_out="^sleeps|^spawns")
    | cases_of("mpi/dpm/spawn", wanted="every_protocol|group_grows|cousins|still_delivers|let_go")
    | cases_of("mpi/dpm/ports", wanted="again_and_again")
)
SETTINGS = {
    "pml_base_verbose": 0,
    "pml_tern_btl_base_verbose": 1,
    # Under any PML, 5.0's han misplaces processes of other jobs, and 4.1's rdma refuses them.
    **({"coll": "^han"} if OTHER else {"osc": "pt2pt"}),
}


def transports_between_jobs(*command):
    """Runs a job that has to succeed and in which Tern misses no process."""
    log = run(*command, variables=LATER, seconds=110).stderr
    assert not re.findall(r"^tern: .*(?:lost|not connected|no transport).*", log, re.M)
    return set(re.findall(r"reaches rank \d+ of another job on \S+ by (\w+)", log))


@pytest.mark.parametrize("case", CASES)
def test_jobs_on_one_host_talk_through_shared_memory(case):
    name, ranks = CASES[case]
    assert transports_between_jobs(*launcher(ranks, **SETTINGS), program(name), case) == {"sm"}


@pytest.mark.parametrize(
    "case",
    ["cousins_meet_through_their_parents", "children_that_finalize_are_not_taken_for_lost"],
)
def test_jobs_on_two_hosts_also_talk_through_the_network(case):
    need_two_hosts()
    name, ranks = CASES[case]
    command = launcher(ranks, across=True, slots=(ranks + 1, 8), **SETTINGS)
    assert transports_between_jobs(*command, program(name), case) == {"sm", "tcp"}


@pytest.mark.skipif(not os.environ.get("TERN_TEST_FULL"), reason="it waits for up to a minute")
def test_a_job_with_another_pml_is_an_error_in_words():
    command = [*launcher(2), program("external/openmpi/later"), "spawns_a_job_with_ob1"]
    done = run(*command, variables=LATER, status=1, seconds=110)
    assert "every job that is to connect needs --mca pml tern" in done.stderr


def test_spawning_job_after_job_leaves_no_descriptors_threads_or_mappings(tmp_path):
    run(
        tool("mpicc"),
        SOURCE / "test/mpi/dpm/programs/many_spawns.c",
        "-o",
        tmp_path / "many",
        *os.environ.get("TERN_SANITIZER_FLAGS", "").split(),
    )
    count = 100 if os.environ.get("TERN_TEST_FULL") and not OTHER else 10
    done = run(*launcher(1), tmp_path / "many", count, "free", variables=LATER, seconds=110)
    early, late = (line.split()[:3] for line in done.stdout.splitlines())
    assert late == early
