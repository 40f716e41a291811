"""MPI-IO with background progress turned off."""

import pytest
from support.staged import BUILD, MPIRUN, run

CASES = [
    ("model", "accesses_match_a_serial_model_and_each_stripe_has_one_writer", 5),
    ("calls", "the_shared_pointer_works_without_shared_memory", 3),
    ("calls", "rank_0_answers_while_it_watches_the_file", 2),
    ("calls", "nonblocking_collectives_start_alone_and_advance_in_any_call", 2),
    ("calls", "threads_drive_the_accesses_of_each_other", 2),
    ("faults", "an_error_on_one_rank_is_returned_on_all", 3),
    ("freed", "a_write_that_failed_before_the_free_fails_sync_or_close", 2),
    ("freed", "a_freed_collective_write_fails_sync_or_close", 2),
    ("freed", "a_free_that_races_with_the_write_and_a_sync_fails_one_sync", 1),
    ("pending", "many_accesses_act_as_if_each_blocked", 1),
    ("threads", "a_nonblocking_collective_holds_up_no_other_thread", 2),
    ("threads", "a_slow_conversion_holds_up_no_other_thread", 2),
]


@pytest.mark.parametrize(("program", "case", "ranks"), CASES, ids=[case for _, case, _ in CASES])
def test_without_background_progress(program, case, ranks, tmp_path):
    launch = [MPIRUN, "--timeout", 50, "--mca", "mpi_background_progress", "false", "-n", ranks]
    run(*launch, BUILD / "test/mpi/io" / program, case, directory=tmp_path)
