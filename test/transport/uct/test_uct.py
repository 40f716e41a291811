"""The uct transport as a user meets it: choosing, loading, two hosts, and faults."""

# variants: default asan
# timeout: 300

import re
import shutil

import pytest
from support.staged import BUILD, MPIRUN, PREFIX, SOURCE, run

MODULE = PREFIX / "lib/tern/tern_btl_uct.so"
pytestmark = pytest.mark.skipif(not MODULE.exists(), reason="built without uct")

CONDUCT = BUILD / "test/transport/uct/programs/conduct"
ONE_MESSAGE = (BUILD / "test/transport/protocols/programs/one_message", 1 << 20, 1 << 20, 1 << 20)
HYDRA = "mpiexec.hydra -hosts hostA,hostB"


def variables(**settings):
    named = {f"TERN_MCA_{name}": str(value) for name, value in settings.items()}
    return {"TERN_MCA_btl": "self,uct", "MPIEXEC_TIMEOUT": "50"} | named


def job(*program, status=0, **settings):
    return run(MPIRUN, "-n", 2, *program, variables=variables(**settings), status=status)


def on_two_hosts(script, **settings):
    if not shutil.which("mpiexec.hydra"):
        pytest.skip("there is no mpiexec.hydra")
    command = [SOURCE / "test/support/twohost", "sh", "-ec", script]
    done = run(*command, variables=variables(**settings), status=None)
    if done.returncode == 77:
        pytest.skip(done.stderr.strip())
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def uses(done):
    return set(re.findall(r"uct uses (.*)", done.stderr))


POSIX = "posix on memory for messages"
CMA = "cma on memory for remote memory"


def tcp_on(device):
    purposes = ("messages", "remote memory", "connecting endpoints")
    return {f"tcp on {device} for {purpose}" for purpose in purposes}


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, {POSIX}),
        ({"btl_uct_transports": "posix,cma"}, {POSIX}),
        (
            {"btl_uct_transports": "rc, sysv,posix,cma", "btl_uct_force_single_copy": 1},
            {"sysv on memory for messages", CMA},
        ),
        ({"btl_uct_transports": "posix,tcp", "btl_uct_memory_domains": "tcp"}, tcp_on("lo")),
        ({"btl_uct_transports": "posix,cma,tcp", "btl_uct_force_connect_to_ep": 1}, tcp_on("lo")),
    ],
)
def test_the_first_transport_that_fits_is_used_and_reported(settings, expected):
    assert uses(job(*ONE_MESSAGE, btl_base_verbose=1, **settings)) == expected


@pytest.mark.parametrize(
    "settings",
    [
        {"btl_uct_transports": "cma,self,pos"},
        {"btl_uct_memory_domains": "absent"},
        {"btl_uct_memory_domains": "tcp"},
        {"btl_uct_transports": "tcp", "btl_uct_devices": "absent"},
    ],
)
def test_having_no_transport_is_an_error_that_names_the_parameters(settings):
    done = job(*ONE_MESSAGE, status=None, **settings)
    assert done.returncode != 0
    assert "check btl_uct_transports" in done.stderr


@pytest.mark.parametrize("in_file", [False, True])
def test_ucx_tls_is_heeded_wherever_ucx_would_read_it(tmp_path, in_file):
    def uses_under(value):
        (tmp_path / "ucx.conf").write_text(f"UCX_TLS={value}\n")
        setting = {"UCX_CONFIG_DIR": str(tmp_path)} if in_file else {"UCX_TLS": value}
        command = [MPIRUN, "-n", 2, *ONE_MESSAGE]
        return uses(run(*command, variables=variables(btl_base_verbose=1) | setting, status=None))

    assert uses_under("rc,sm") == {POSIX}
    assert uses_under("^mm") == set()


def test_ucx_net_devices_picks_the_device():
    """UCX finds devices in sysfs, which must be mounted anew to show a namespace's."""
    script = """
        mount -t sysfs sysfs /sys; $TWOHOST_AGENT hostB mount -t sysfs sysfs /sys
        ip link add eth1 type veth peer name eth1 netns $TWOHOST_B
        ip address add 10.78.0.1/24 dev eth1; ip link set eth1 up
        $TWOHOST_AGENT hostB 'ip address add 10.78.0.2/24 dev eth1; ip link set eth1 up'
        until ip link show eth1 | grep -q 'state UP'; do sleep 0.05; done
        until $TWOHOST_AGENT hostB ip link show eth1 | grep -q 'state UP'; do sleep 0.05; done
    """
    start = f"{HYDRA} -n 2 {' '.join(map(str, ONE_MESSAGE))}"
    settings = {"btl_uct_transports": "tcp", "btl_base_verbose": 1}
    done = on_two_hosts(f"{script} UCX_NET_DEVICES=eth1,absent {start}", **settings)
    assert uses(done) == tcp_on("eth1")


def test_ucxs_tcp_is_not_used_between_hosts_unless_it_is_listed():
    done = on_two_hosts(f"! {HYDRA} -n 2 {' '.join(map(str, ONE_MESSAGE))}", btl_base_verbose=1)
    assert not uses(done)
    assert "tcp must be listed" in done.stderr


def test_cma_is_not_woken_to_admit_any_tracer(tmp_path):
    """It looks at Yama's setting first, and calls prctl where that is 1."""
    trace = tmp_path / "trace"
    if not shutil.which("strace"):
        pytest.skip("there is no strace")
    command = ["strace", "-f", "-e", "trace=openat,prctl", "-o", trace, MPIRUN, "-n", 2]
    # LeakSanitizer cannot run under a tracer.
    run(*command, *ONE_MESSAGE, variables=variables() | {"LSAN_OPTIONS": "detect_leaks=0"})
    assert "libuct.so" in trace.read_text()
    assert not re.search("yama|PR_SET_PTRACER_ANY", trace.read_text())


def test_ucx_is_not_linked():
    assert "libuc" not in run("readelf", "--dynamic", MODULE).stdout


def test_a_missing_or_different_ucx_is_refused(tmp_path):
    missing = job(*ONE_MESSAGE, status=None, btl_uct_library_dir=tmp_path)
    assert missing.returncode != 0
    assert "cannot load UCX" in missing.stderr

    source = "void ucp_get_version(int *a, int *b, int *c) { *a = 1, *b = 2, *c = 0; }"
    for name in ("libucs.so.0", "libuct.so.0", "libucp.so.0"):
        run("cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / name, text=source)
    different = job(*ONE_MESSAGE, status=None, btl_uct_library_dir=tmp_path)
    assert different.returncode != 0
    assert "cannot run on UCX 1.2;" in different.stderr


@pytest.mark.parametrize("transports", ["posix,cma", "tcp"])
def test_handlers_allocator_and_environment_are_left_alone(transports):
    settings = {"btl_uct_transports": transports, "btl_uct_force_registration": 1}
    job(CONDUCT, "the_process_is_left_as_it_was", **settings)


@pytest.mark.parametrize("transports", ["posix,cma", "tcp"])
def test_a_peer_outside_mpi_is_awaited_asleep_past_the_timeout(transports):
    settings = {"btl_uct_transports": transports, "btl_base_timeout": 1}
    assert job(CONDUCT, "a_peer_outside_mpi_is_awaited_asleep", **settings).stderr == ""


def test_ranks_that_part_at_once_over_tcp_all_end_well():
    parting = [
        BUILD / "test/transport/uct/programs/parting",
        "ranks_that_part_at_once_all_end_well",
    ]
    for _ in range(60):
        done = run(MPIRUN, "-n", 12, *parting, variables=variables(btl_uct_transports="tcp"))
        assert done.stderr == ""


@pytest.mark.parametrize("settings", [{}, {"btl": "self,sm,uct", "btl_uct_force_connect_to_ep": 1}])
def test_two_hosts_meet_over_tcp(settings):
    program = BUILD / "test/mpi/p2p/traffic"
    case, ranks = max(
        (line.split()[:2] for line in run(program, "--list").stdout.splitlines()),
        key=lambda words: int(words[1]),
    )
    settings = settings | {"btl_uct_transports": "tcp", "btl_base_verbose": 1}
    done = on_two_hosts(f"{HYDRA} -n {ranks} {program} {case}", **settings)
    assert uses(done) == tcp_on("eth0")
    assert "lost" not in done.stderr


@pytest.mark.parametrize("delay", [0, 3])
def test_a_silent_link_is_noticed_within_the_timeout(delay):
    """The link goes before, or after, the peer is first watched."""
    timeout = 10
    script = f"""
        mkfifo $TMPDIR/lines
        {HYDRA} -n 2 {CONDUCT} a_fault_fails_the_send >$TMPDIR/lines &
        exec <$TMPDIR/lines
        read ready
        ip neighbour change 10.77.0.2 dev eth0 nud permanent
        sleep {delay}
        $TWOHOST_AGENT hostB ip address flush dev eth0
        timeout {timeout} head -n 1
    """
    done = on_two_hosts(script, btl_uct_transports="tcp", btl_base_timeout=timeout)
    assert done.stdout == "failed\n"
    assert "lost rank 1 on hostB" in done.stderr
