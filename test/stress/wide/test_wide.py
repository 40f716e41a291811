"""Hosts with many ranks."""

# timeout: 300

from support.staged import BUILD, MPIRUN, run

WIDE = BUILD / "test/stress/wide/programs/wide"


def test_256_ranks_that_all_talk_fit_8_mib_each_and_a_small_address_space():
    command = f"ulimit -v 500000; exec {MPIRUN} --oversubscribe -n 256 {WIDE} 12000"
    shared = int(run("sh", "-c", command, seconds=240).stdout)
    print(f"{shared} bytes of shared memory for each rank")
    assert 1 << 20 < shared <= 8 << 20
