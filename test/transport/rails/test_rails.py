"""Two hosts with two links between them, of which one or both fail. The launcher has a third."""

# timeout: 400
# variants: default asan+

import re
import shlex
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.staged import BUILD, SOURCE, run
from support.transports import CABLING, is_built

TRAFFIC = BUILD / "test/transport/rails/programs/traffic"
LINKS = """
    cable eth1 10.78.0.1/24 10.78.0.2/24
    cable eth2 10.79.0.1/24 10.79.0.2/24
    for link in eth1 eth2; do
        on_both tc qdisc add dev $link root tbf rate 800mbit burst 256k latency 50ms
    done
    for host in 1 $TWOHOST_B; do nsenter -t $host -n -m mount -t sysfs sysfs /sys; done # for UCX
    cd $HOME
"""
NETWORKS = {
    "tcp": {"btl": "self,tcp", "btl_tcp_if_include": "eth1,eth2"},
    "ofi": {
        "btl": "self,ofi",
        "btl_ofi_provider_include": "tcp",
        "btl_ofi_domain_include": "eth1,eth2",
    },
    "uct": {"btl": "self,uct", "btl_uct_transports": "tcp", "btl_uct_devices": "eth1,eth2"},
}
RAIL_WARNING = "a rail has failed, and the job goes on over the others"
LONG_SCENE_BYTES = 3 * 32 << 20  # each way
TCP_WARNING = "the job uses tcp in place of RDMA"


def unplug(*links):
    """Nothing tells the far end, and the near end's sockets stay as they are."""
    return "; ".join(
        f"nsenter -t {host} -n tc qdisc replace dev {link} root pfifo limit 0"
        for link in links
        for host in (1, "$TWOHOST_B")
    )


def wear_out(host, after):
    """The first link carries that many bytes from the host, and then none."""
    return f"""on_both sysctl -qw net.ipv6.conf.eth1.disable_ipv6=1
        nsenter -t {host} -n tc qdisc replace dev eth1 root tbf rate 8bit burst {after} limit 10m
    """


def launch(network, scene, cut="", before="", ranks=2, **settings):
    settings = {"btl_base_timeout": 4} | NETWORKS[network] | settings
    variables = {f"TERN_MCA_{name}": str(value) for name, value in settings.items()}
    script = f"""{CABLING}{LINKS}{before}
        mpiexec.hydra -hosts hostA,hostB -n {ranks} {shlex.quote(str(TRAFFIC))} {scene}
        tc -s qdisc
    """
    return run(
        *(SOURCE / "test/support/twohost", "sh", "-ec", script),
        variables=variables | {"MPIEXEC_TIMEOUT": "150"} | ({"TERN_TEST_CUT": cut} if cut else {}),
        status=None,
        seconds=200,
    )


def sent_by_working_links(done):
    return [int(count) for count in re.findall(r"tbf.*\n Sent (\d+)", done.stdout)]


def has_cut_an_idle_link(done):
    """A rail that a busy machine makes seem slow rests for longer than the long scene lasts."""
    return (
        done.returncode == 0
        and not done.stderr
        and sum(sent_by_working_links(done)) > LONG_SCENE_BYTES
    )


# Six ranks, whose one adapter passes for hardware, with tcp on the other link.
BESIDE_TCP = {
    "btl": "self,sm,ofi,tcp",
    "btl_ofi_domain_include": "eth1",
    "btl_ofi_force_registration": "true",
    "btl_tcp_if_include": "eth2",
    "ranks": 6,
}


def pretend_device(host, state):
    """A verbs device that only /sys knows of, so that no library can open it."""
    port = "/sys/class/infiniband/mlx5_0/ports/1"
    return f"""nsenter -t {host} -m sh -ec 'mount -t tmpfs tmpfs /sys/class
        mkdir -p {port}; echo "{state}" >{port}/state'
    """


UNAIDED = {"btl": "", "ranks": 6}
DEVICES = {
    "unopened": pretend_device(1, "4: ACTIVE") + pretend_device("$TWOHOST_B", "4: ACTIVE"),
    "unopened on one host": pretend_device("$TWOHOST_B", "4: ACTIVE"),
    "down": pretend_device(1, "1: DOWN"),
    "unwanted": pretend_device(1, "4: ACTIVE") + "export TERN_MCA_btl=^uct,ofi",
}


CUTS = [
    (network, scene, link, protocol)
    for network in NETWORKS
    for link in ("eth1", "eth2")
    for scene, protocol in [("short", "auto"), ("long", "auto")]
] + [
    ("tcp", "long", "eth1", "put"),
    ("tcp", "long", "eth2", "copy"),
    ("ofi", "long", "eth1", "copy"),
    *((network, scene, "eth1", "auto") for network in NETWORKS for scene in ("away", "last")),
]
# Each step is less than a greeting, from the handshake's first to the first few messages.
EARLY_CUTS = [(host, after) for host in ("1", "$TWOHOST_B") for after in range(210, 800, 80)]
JOBS = {
    **{
        ("tcp", *cut): ("tcp", "last", "", wear_out(*cut), {"btl_base_timeout": 2})
        for cut in EARLY_CUTS
    },
    **{job: (*job[:2], unplug(job[2]), "", {"pml_ob1_protocol": job[3]}) for job in CUTS},
    **{(network, "whole"): (network, "long", "", "", {}) for network in NETWORKS},
    **{
        (network, "both"): (network, "short", unplug("eth1", "eth2"), "", {})
        for network in NETWORKS
    },
    ("ofi", "no fabric"): ("ofi", "short", "", unplug("eth1"), BESIDE_TCP),
    **{("tcp", case): ("tcp", "away", "", before, UNAIDED) for case, before in DEVICES.items()},
}


@pytest.fixture(scope="module")
def result_of():
    """The jobs mostly wait for a timeout, so several run at once."""
    with ThreadPoolExecutor(8) as pool:
        jobs = {
            key: pool.submit(launch, *job[:-1], **job[-1])
            for key, job in JOBS.items()
            if is_built(key[0])
        }

        def wait_for(*key):
            if key not in jobs:
                pytest.skip(f"{key[0]} is not built")
            done = jobs[key].result()
            if done.returncode == 77:
                pytest.skip(done.stderr.strip())
            return done

        yield wait_for
        pool.shutdown(cancel_futures=True)


@pytest.mark.parametrize("network", NETWORKS)
def test_two_equal_links_each_carry_much_of_a_long_message(result_of, network):
    done = result_of(network, "whole")
    assert done.returncode == 0 and "tern:" not in done.stderr, done.stderr
    one, other = sent_by_working_links(done)
    assert min(one, other) > (one + other) / 4


@pytest.mark.parametrize(("network", "scene", "link", "protocol"), CUTS)
def test_no_message_is_lost_or_doubled_when_a_link_fails(result_of, network, scene, link, protocol):
    done = result_of(network, scene, link, protocol)
    if scene == "long" and has_cut_an_idle_link(done):
        done = launch(network, scene, unplug(link), pml_ob1_protocol=protocol)
    assert done.returncode == 0 and "lost rank" not in done.stderr, done.stderr
    # Short messages may never need the second link, so that its failure goes unnoticed.
    assert done.stderr.count(RAIL_WARNING) in ((1,) if scene == "long" else (0, 1)), done.stderr


@pytest.mark.parametrize(("host", "after"), EARLY_CUTS)
def test_a_link_may_fail_while_the_rails_are_being_connected(result_of, host, after):
    done = result_of("tcp", host, after)
    assert done.returncode == 0 and "lost rank" not in done.stderr, done.stderr


@pytest.mark.parametrize("network", NETWORKS)
def test_the_peer_is_lost_with_the_last_link(result_of, network):
    done = result_of(network, "both")
    assert done.returncode != 0 and re.search(r"lost rank \d on host[AB]", done.stderr), done.stderr
    assert RAIL_WARNING not in done.stderr


def test_a_job_whose_fabric_does_not_work_runs_on_tcp_and_says_so_once(result_of):
    done = result_of("ofi", "no fabric")
    assert done.returncode == 0 and done.stderr.count("tern:") == 1, done.stderr
    assert re.search(rf"{TCP_WARNING}: rank . on host. could not reach .*eth1", done.stderr)


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        ("unopened", "for rank 0 on hostA, uct did not .*; ofi did not "),
        ("unopened on one host", "for rank . on hostB, uct did not "),
        ("down", "for rank 0 on hostA, no port of an RDMA device is up"),
    ],
)
def test_a_job_that_cannot_open_its_devices_says_why_once(result_of, case, reason):
    done = result_of("tcp", case)
    assert done.returncode == 0 and done.stderr.count("tern:") == 1, done.stderr
    assert re.search(f"{TCP_WARNING}: {reason}", done.stderr), done.stderr


def test_a_job_that_asks_for_tcp_gets_no_warning(result_of):
    done = result_of("tcp", "unwanted")
    assert done.returncode == 0 and "tern:" not in done.stderr, done.stderr
