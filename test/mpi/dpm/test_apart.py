"""Jobs that were started apart, on one host and on two, connect by a port's name."""

# variants: default asan
# wrapper: test/support/twohost

import os
import shlex
import subprocess
from contextlib import contextmanager

import pytest
from support.staged import BUILD, MPIRUN, run
from support.transports import is_built

APART = BUILD / "test/mpi/dpm/programs/apart"
VERBOSE = ["--mca", "btl_base_verbose", 1]
NETWORKS = {
    "tcp": [],
    "ofi": ["--mca", "btl", "self,sm,ofi", "--mca", "btl_ofi_provider_include", "tcp"],
    "uct": ["--mca", "btl", "self,sm,uct", "--mca", "btl_uct_transports", "tcp"],
}


def job(ranks, *options):
    return [MPIRUN, "--timeout", 60, "-n", ranks, *options]


def on_host_b(*command):
    kept = [f"{name}={value}" for name, value in os.environ.items() if "SAN_OPTIONS" in name]
    return [os.environ["TWOHOST_AGENT"], "hostB", shlex.join(map(str, ["env", *kept, *command]))]


@contextmanager
def server(launch, clients):
    """Gives the port's name, and a list that at the end has its output and its errors."""
    command = [str(word) for word in (*launch, APART, "serve", clients)]
    streams = []
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, bufsize=1
    ) as process:
        try:
            yield process.stdout.readline().strip(), streams
            streams += process.stdout.read(), process.stderr.read()
            assert process.wait() == 0, streams
        finally:
            process.terminate()


def test_jobs_on_one_host_talk_through_shared_memory():
    with server(job(2, *VERBOSE), 2) as (port, streams):
        assert run(*job(3), APART, "call", port).stdout == "done\n"
        assert run(APART, "call", port).stdout == "done\n"
    assert streams[0] == "done\ndone\n"
    assert "of another job on hostA by sm" in streams[1] and " by tcp" not in streams[1]


@pytest.mark.parametrize("network", NETWORKS)
def test_jobs_on_two_hosts_use_the_network_that_one_job_would(network):
    if not is_built(network):
        pytest.skip(f"{network} is not built")
    with server(job(2, *VERBOSE, *NETWORKS[network]), 3) as (port, streams):
        for ranks in (2, 1, 3):
            client = on_host_b(*job(ranks, *NETWORKS[network]), APART, "call", port)
            assert run(*client).stdout == "done\n"
    assert streams[0] == "done\n" * 3
    assert f"of another job on hostB by {network}" in streams[1]


@pytest.mark.parametrize("place", [lambda *command: command, on_host_b], ids=["sm", "tcp"])
def test_a_server_outlives_a_client_that_dies(place):
    with server(job(2), 3) as (port, streams):
        for fate in ("dies_connected", "dies_disconnected"):
            assert run(*place(APART, "call", port, fate), status=None).returncode != 0
        assert run(*place(*job(2), APART, "call", port)).stdout == "done\n"
    first, *others = streams[0].splitlines()
    assert "MPI_ERR_PROC_ABORTED" in first and "of another job" in first
    assert others == ["done", "done"]


def test_jobs_whose_collectives_would_disagree_are_refused():
    with server(job(2), 2) as (port, streams):
        different = job(2, "--mca", "coll_bcast_algorithm", "binomial")
        refusal = run(*different, APART, "call", port).stdout
        assert run(APART, "call", port).stdout == "done\n"
    for text in (refusal, streams[0]):
        assert "the two jobs differ" in text
