"""MPI jobs on two hosts, under each launcher as its own users would call it."""

# run by: check-hosts

import re
import shutil

import pytest
from support.launchers import handing_over_to
from support.staged import BUILD, MPIRUN, run

SPANNING = [BUILD / "test/tools/hosts/programs/spanning", "traffic"]
VERBOSE = ["env", "TERN_MCA_btl_base_verbose=1"]

# The options that put the ranks on hosts A and B in these orders.
PLACEMENTS = {
    "prterun": {
        "AAAB": "--bind-to none --host hostA:3,hostB:1",
        "ABABA": "--bind-to none --host hostA:3,hostB:3 --map-by node",
    },
    "mpiexec.hydra": {"AAAB": "-hosts hostA:3,hostB:1", "ABABA": "-hosts hostA,hostB"},
    "srun": {"AAAB": "--mpi=pmix -N2 -m plane=3", "ABABA": "--mpi=pmix -N2 -m cyclic"},
}
PLACEMENTS["mpirun.openmpi"] = PLACEMENTS["prterun"]


def launch(launcher, placement, *command, **options):
    flags = PLACEMENTS[launcher.name][placement].split()
    return run(launcher, *flags, "-n", len(placement), *command, **options)


def assert_spans(done, placement):
    """Every rank ran where it should, and reached each other by sm or tcp as their hosts ask."""
    assert done.stdout.split() == [f"host{letter}" for letter in placement]
    routes = re.findall(r"rank (\d+)\b.* reaches rank (\d+) on host(.) by (\w+)", done.stderr)
    assert set(routes) == {
        (str(rank), str(peer), there, "self" if rank == peer else "sm" if here == there else "tcp")
        for rank, here in enumerate(placement)
        for peer, there in enumerate(placement)
    }, done.stderr


@pytest.mark.parametrize("placement", ["AAAB", "ABABA"])
def test_a_job_uses_sm_within_a_host_and_tcp_between(launcher, placement):
    assert_spans(launch(launcher, placement, *VERBOSE, *SPANNING), placement)


@pytest.mark.parametrize("launcher", ["hydra-4.3", "hydra-5"], indirect=True)
def test_so_does_a_job_under_a_newer_hydra(launcher):
    for placement in ("AAAB", "ABABA"):
        assert_spans(launch(launcher, placement, *VERBOSE, *SPANNING), placement)
    flags = ["--launcher", launcher, "-H", "hostB:1,localhost:2", "--mca", "btl_base_verbose", 1]
    assert_spans(run(MPIRUN, *flags, *SPANNING), "BAA")


def test_so_does_a_job_from_terns_mpirun(launcher):
    flags = ["-H", "hostB:2,localhost:3", "--mca", "btl_base_verbose", 1]
    assert_spans(run(*handing_over_to(launcher), *flags, *SPANNING), "BBAAA")


def test_the_exchange_keeps_its_contract_between_hosts(launcher):
    done = launch(launcher, "ABABA", BUILD / "test/tools/exchange")
    assert done.stdout == "size 5, local 0 2 4\n"


def test_abort_on_the_other_host_ends_the_job_with_its_code(launcher):
    launch(launcher, "AAAB", BUILD / "test/tools/programs/rank", "abort", 7, status=7)


def cases():
    """Over a network, a peer outside MPI still reads, so no send need be queued for it."""
    programs = "buffered cancel matching partitioned requests sendrecv threads traffic transfer"
    for name in programs.split():
        for line in run(BUILD / "test/mpi/p2p" / name, "--list").stdout.splitlines():
            case, ranks = line.split()[:2]
            if ranks != "1" and not case.startswith("sends_queued_for"):
                yield name, case, ranks


@pytest.mark.skipif(not shutil.which("mpiexec.hydra"), reason="mpiexec.hydra is not installed")
@pytest.mark.parametrize(("program", "case", "ranks"), list(cases()))
def test_the_suite_passes_with_neighbours_on_different_hosts(program, case, ranks):
    run(
        "mpiexec.hydra",
        "-hosts",
        "hostA,hostB",
        "-n",
        ranks,
        BUILD / "test/mpi/p2p" / program,
        case,
    )
