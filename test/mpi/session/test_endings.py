"""How a job with sessions ends, under each launcher."""

# variants: default asan
# select asan: not (hydra or prterun)

import pytest
from support.launchers import fetch, path_of, why_unusable
from support.staged import BUILD, MPIRUN, run

ENDINGS = BUILD / "test/mpi/session/programs/endings"
LIFETIME = BUILD / "test/mpi/session/lifetime"
OPTIONS = {
    "mpiexec.hydra": "-launcher fork -localhost 127.0.0.1",
    "prterun": "--allow-run-as-root --map-by :OVERSUBSCRIBE",
}


@pytest.fixture(params=["tern", *OPTIONS])
def launcher(request):
    if request.param == "tern":
        return [MPIRUN]
    fetch(request.param)
    if reason := why_unusable(request.param):
        pytest.skip(reason)
    return [path_of(request.param), *OPTIONS[request.param].split()]


def assert_clean(done):
    assert (done.stdout, done.stderr) == ("done\n", "")


def test_ranks_that_exit_far_apart_end_cleanly(launcher):
    assert_clean(run(*launcher, "-n", 3, ENDINGS, "staggered"))


def test_sessions_go_on_across_mpi_finalize(launcher):
    run(*launcher, "-n", 3, LIFETIME, "a_session_outlives_mpi_finalize_and_another_follows")


def test_one_program_may_use_only_sessions_and_another_only_mpi_init():
    programs = ["-n", 1, ENDINGS, "only_the_world", ":", "-n", 2, ENDINGS, "only_a_session"]
    assert_clean(run(MPIRUN, *programs))


def test_a_session_can_spawn_a_job_that_has_only_sessions():
    done = run(MPIRUN, "-n", 2, ENDINGS, "spawns")
    assert (done.stdout, done.stderr) == ("3 children of 2 parents\n", "")


def test_a_rank_that_fails_while_others_wait_for_it_ends_the_job(launcher):
    assert run(*launcher, "-n", 3, ENDINGS, "fails_while_awaited", status=None).returncode > 0


def test_a_rank_that_fails_after_mpi_finalize_lets_the_others_finish():
    assert run(MPIRUN, "-n", 2, ENDINGS, "fails_after_mpi_finalize", status=3).stdout == "done\n"


def test_the_output_of_a_rank_that_waits_to_exit_survives_anothers_failure():
    done = run(MPIRUN, "-n", 2, ENDINGS, "fails_after_another_has_exited", status=3)
    assert done.stdout == "done\n"


def test_a_rank_that_exits_while_another_wants_a_communicator_with_it_ends_the_job():
    done = run(MPIRUN, "-n", 3, ENDINGS, "exits_while_wanted", status=16)
    assert "exited while rank 2 waits to make a communicator with it" in done.stderr


def test_waiting_for_a_rank_that_is_exiting_is_reported_as_a_deadlock():
    done = run(MPIRUN, "-n", 2, ENDINGS, "deadlocks_with_a_rank_that_exits", status=16)
    assert "tern: deadlock" in done.stderr and "receive from rank 1, tag 7" in done.stderr
    assert "is in exit" in done.stderr


@pytest.mark.parametrize(
    ("ending", "words"),
    [
        ("world_before_mpi_init", "MPI_COMM_WORLD does not exist before MPI_Init"),
        ("self_after_mpi_finalize", "MPI_COMM_SELF does not exist after MPI_Finalize"),
        ("finalize_without_mpi_init", "MPI_Finalize failed: called before MPI_Init"),
        ("call_after_the_last_session", "called after the last session was finalized"),
    ],
)
def test_a_call_outside_its_model_is_fatal(ending, words):
    done = run(ENDINGS, ending, status=None)
    assert done.returncode > 0 and words in done.stderr


@pytest.mark.parametrize("launcher", ["tern", "prterun"], indirect=True)
def test_a_first_session_after_mpi_finalize_joins_the_job_again(launcher, tmp_path):
    assert_clean(run(*launcher, "-n", 3, ENDINGS, "after_mpi_finalize", directory=tmp_path))


@pytest.mark.parametrize("launcher", ["mpiexec.hydra"], indirect=True)
def test_under_hydra_it_is_refused_with_a_remedy(launcher, tmp_path):
    done = run(*launcher, "-n", 2, ENDINGS, "after_mpi_finalize", directory=tmp_path, status=None)
    assert done.returncode > 0 and "keep a session open" in done.stderr


def test_a_process_started_alone_has_sessions_after_mpi_finalize(tmp_path):
    assert_clean(run(ENDINGS, "after_mpi_finalize", directory=tmp_path))
