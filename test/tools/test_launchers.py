"""The same binaries under each launcher."""

# variants: default asan
# timeout: 400

import os
import re
import socket
import subprocess

import pytest
from support.launchers import HAS_PMIX, HYDRAS, fetch, path_of, why_unusable
from support.staged import BUILD, MPIRUN, PREFIX, run

RANK = BUILD / "test/tools/programs/rank"
EXCHANGE = BUILD / "test/tools/exchange"

# libpmix never frees some of its memory.
WITH_PMIX = ["env", f"ASAN_OPTIONS={os.environ['ASAN_OPTIONS']} detect_leaks=0"]
ADMITTING = BUILD / "test/tools/programs/admitting"


@pytest.fixture(params=["mpirun", *HYDRAS, "mpirun.openmpi", "prterun"])
def launcher(request):
    name = request.param
    if name == "mpirun":
        return [MPIRUN]
    fetch(name)
    if reason := why_unusable(name):
        pytest.skip(reason)
    if name in HYDRAS:
        return [path_of(name), "-launcher", "fork", "-localhost", "127.0.0.1"]
    crowd = ["--map-by", ":OVERSUBSCRIBE"] if name == "prterun" else ["--oversubscribe"]
    return [*WITH_PMIX, path_of(name), "--allow-run-as-root", *crowd]


def test_the_exchange_keeps_its_contract(launcher):
    assert run(*launcher, "-n", 3, EXCHANGE).stdout == "size 3, local 0 1 2\n"


@pytest.mark.parametrize("launcher", ["mpirun.openmpi", "prterun"], indirect=True)
def test_so_it_does_where_pmix_keeps_the_data_at_its_server(launcher):
    done = run(*launcher, "-n", 3, EXCHANGE, variables={"PMIX_MCA_gds": "hash"})
    assert done.stdout == "size 3, local 0 1 2\n"


def test_ranks_form_one_job(launcher):
    assert run(*launcher, "-n", 3, RANK).stdout == "size 3, sum 3\n"


def test_abort_ends_the_job_with_its_code(launcher):
    run(*launcher, "-n", 2, RANK, "abort", 7, status=7)


def test_a_ranks_child_is_a_job_of_its_own(launcher):
    done = run(*launcher, "-n", 2, RANK, "system", RANK)
    assert sorted(done.stdout.splitlines()) == ["size 1, sum 0", "size 1, sum 0", "size 2, sum 1"]


def test_a_rank_can_run_mpirun(launcher):
    done = run(*launcher, "-n", 2, RANK, "system", f"{MPIRUN} -n 3 {RANK}")
    assert sorted(done.stdout.splitlines()) == ["size 2, sum 1", "size 3, sum 3", "size 3, sum 3"]


@pytest.mark.parametrize("launcher", HYDRAS, indirect=True)
@pytest.mark.parametrize(
    "slots, size, local",
    [("1", 1, "0"), ("2 1", 3, "0 1"), ("1 1", 5, "0 2 4"), ("1 2 1", 9, "0 4 8"), ("1 3", 4, "0")],
)
def test_locality_comes_from_the_launcher(launcher, slots, size, local):
    hosts = ",".join(f"127.0.0.{i}:{count}" for i, count in enumerate(slots.split(), 1))
    done = run(*launcher, "-hosts", hosts, "-n", size, EXCHANGE)
    assert done.stdout == f"size {size}, local {local}\n"


def test_single_copy_admits_only_the_launcher_even_behind_a_wrapper(launcher):
    done = run(*launcher, "-n", 2, "sh", "-c", f"{ADMITTING}; exit $?")
    assert done.stdout.splitlines() == ["admitted: ancestor 2, nobody"] * 2


def test_without_single_copy_nobody_is_admitted():
    done = run(MPIRUN, "-n", 2, "--mca", "btl_sm_single_copy_mechanism", "none", ADMITTING)
    assert done.stdout.splitlines() == ["admitted:"] * 2


@pytest.mark.skipif(not (PREFIX / "lib/tern/tern_btl_ofi.so").exists(), reason="ofi is not built")
def test_whomever_a_modules_library_admits_only_the_launcher_stays():
    flags = "--mca btl self,ofi --mca btl_ofi_provider_include shm".split()
    for line in run(*WITH_PMIX, MPIRUN, "-n", 2, *flags, ADMITTING).stdout.split("\n")[:2]:
        assert line.endswith(" ancestor 1, nobody")


@pytest.mark.parametrize(
    "setting",
    ["A=1", "SLURM_NTASKS=4", "SLURM_STEP_NUM_TASKS=1", "PALS_RANKID=0 ALPS_APP_PE=0 PMI_SIZE=1"],
)
def test_a_lone_process_is_a_singleton(setting):
    assert run("env", *setting.split(), EXCHANGE).stdout == "size 1, local 0\n"
    assert run("env", *setting.split(), RANK).stdout == "size 1, sum 0\n"


def test_a_singleton_aborts_with_its_code():
    run(RANK, "abort", 7, status=7)


def test_libpmix_is_not_loaded_without_a_pmix_launcher():
    loaded = run(MPIRUN, "-n", 1, RANK, variables={"LD_DEBUG": "files"}).stderr
    assert "libmpi_abi" in loaded and "libpmix" not in loaded


def assert_refused(done, words):
    assert done.returncode > 0 and not done.stdout
    assert "cannot join" in done.stderr and words in done.stderr


@pytest.mark.parametrize(
    "settings, words",
    [
        ("SLURM_STEP_NUM_TASKS=2", "srun --mpi=pmix"),
        ("PMI_PORT=127.0.0.1:1 PMI_ID=0", "-pmi-port"),
        ("PMI_RANK=0 PMI_SIZE=2", "PMI_SIZE=2"),
        ("PALS_RANKID=0 PMI_SIZE=2", "--pmi=pmix"),
        ("PMI_FD=99 PMI_RANK=0 PMI_SIZE=2", "PMI_FD=99 is not an open socket"),
        ("PMI_FD=1 PMI_RANK=0 PMI_SIZE=2", "PMI_FD=1 is not an open socket"),
        ("OMPI_COMM_WORLD_SIZE=2", "OMPI_COMM_WORLD_SIZE=2"),
        ("PMIX_NAMESPACE=gone PMIX_RANK=0", "PMIx"),
    ],
)
def test_a_launcher_that_cannot_be_joined_is_refused(settings, words):
    assert_refused(run(*WITH_PMIX, *settings.split(), RANK, status=None), words)


def test_such_a_launcher_is_refused_inside_a_rank_too():
    done = run(MPIRUN, "-n", 1, RANK, "system", f"SLURM_STEP_NUM_TASKS=2 {RANK}", status=None)
    assert_refused(done, "SLURM_STEP_NUM_TASKS=2")


@pytest.mark.skipif(not HAS_PMIX, reason="built without PMIx")
def test_the_configured_libpmix_comes_before_the_systems():
    (directory,) = re.findall('#define PMIX_LIBDIR "(.*)"', (BUILD / "config.h").read_text())
    variables = {"PMIX_NAMESPACE": "gone", "LD_DEBUG": "files", "LD_LIBRARY_PATH": ""}
    loaded = run(*WITH_PMIX, RANK, variables=variables, status=None).stderr
    assert f"calling init: {directory}/libpmix.so.2" in loaded


def test_a_libpmix_that_lacks_pmix_is_reported(tmp_path):
    if not HAS_PMIX:
        pytest.skip("built without PMIx")
    run("cc", "-shared", "-xc", "-", "-o", tmp_path / "libpmix.so.2", text="int nothing;")
    variables = {"PMIX_NAMESPACE": "job", "LD_LIBRARY_PATH": str(tmp_path)}
    assert_refused(run(RANK, variables=variables, status=None), "libpmix does not load")


@pytest.mark.parametrize(
    "reply, words",
    [
        ("", "lost the connection"),
        ("hello\n", "answered PMI cmd=init with 'hello'"),
        ("cmd=response_to_init rc=-1\n", "rc=-1"),
        ("cmd=response_to_init kvsname=k appnum=0 size=2 PMI_process_mapping=?\n", "share a host"),
    ],
)
def test_a_pmi_server_that_misbehaves_is_reported(reply, words):
    server, client = socket.socketpair()
    with server, client:
        server.sendall(reply.encode())
        server.shutdown(socket.SHUT_WR)
        settings = [f"PMI_FD={client.fileno()}", "PMI_RANK=0", "PMI_SIZE=2"]
        done = subprocess.run(
            ["env", *settings, RANK],
            pass_fds=[client.fileno()],
            capture_output=True,
            text=True,
            timeout=60,
        )
    assert_refused(done, words)
