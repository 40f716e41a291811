"""The TCP transport between two hosts made of namespaces."""

# timeout: 300

import re
import shlex

import pytest
from support.staged import BUILD, SOURCE, run
from support.transports import CABLING

BULK = BUILD / "test/transport/tcp/programs/bulk"
FAULTS = BUILD / "test/transport/tcp/programs/faults"


def on_two_hosts(set_up, *program, status=0, then="", **settings):
    variables = {f"TERN_MCA_{name}": str(value) for name, value in settings.items()}
    job = shlex.join(["mpiexec.hydra", "-hosts", "hostA,hostB", "-n", "2", *map(str, program)])
    done = run(
        *(SOURCE / "test/support/twohost", "sh", "-ec", f"{CABLING}{set_up}\n{job}{then}"),
        variables={"TERN_MCA_btl_base_verbose": "1", "MPIEXEC_TIMEOUT": "50"} | variables,
        status=None,
    )
    if done.returncode == 77:
        pytest.skip(done.stderr.strip())
    assert (done.returncode == 0) == (status == 0), done.stdout + done.stderr
    return done


def rails_of(done):
    return sorted(re.findall(r"rank 0: tcp rail \d+ to rank 1: \S+ to (\S+):\d+", done.stderr))


def test_addresses_that_lead_nowhere_do_no_harm():
    set_up = """
        ip link set eth0 down; ip address flush eth0; on_b ip address flush eth0
        island docker0 172.17.0.1/16 172.17.0.1/16
        island virbr0 192.168.122.1/24 192.168.122.2/24
        cable eth1 10.77.0.1/24 10.77.0.2/24
    """
    assert rails_of(on_two_hosts(set_up, BULK, 1, btl_base_timeout=2)) == ["10.77.0.2"]


def test_hosts_that_the_launcher_only_pretends_reach_each_other():
    job = f"exec mpiexec.hydra -launcher fork -hosts a,b -n 2 {BULK} 1"
    assert rails_of(on_two_hosts(job)) == ["10.77.0.1"]


SECOND_CABLE = "cable eth1 10.78.0.1/24 10.78.0.2/24"
IPV6_CABLE = """
    on_both sh -c 'echo 0 >/proc/sys/net/ipv6/conf/default/accept_dad'
    cable eth1 fd77::1/64 fd77::2/64 nodad
    # A first solicitation that goes unheard is repeated only after the job has ended.
    on_both sh -c 'until ip -6 maddr show eth1 | grep -q ff02::1:ff00: &&
        ip -6 route show table local dev eth1 | grep -q "local fe80"; do sleep 0.01; done'
"""


@pytest.mark.parametrize(
    ("set_up", "settings", "rails"),
    [
        (SECOND_CABLE, {}, ["10.77.0.2", "10.78.0.2"]),
        (SECOND_CABLE, {"btl_tcp_if_include": "eth1"}, ["10.78.0.2"]),
        (SECOND_CABLE, {"btl_tcp_if_include": "ib0, 10.76.0.0/15"}, ["10.77.0.2"]),
        (SECOND_CABLE, {"btl_tcp_if_exclude": "lo,10.77.0.0/24"}, ["10.78.0.2"]),
        ("", {"btl_tcp_links": 2}, ["10.77.0.2"] * 2),
        (IPV6_CABLE, {}, ["10.77.0.2", "[fd77::2]"]),
        (IPV6_CABLE, {"btl_tcp_if_include": "fd77::/16"}, ["[fd77::2]"]),
        (IPV6_CABLE, {"btl_tcp_disable_family": 6}, ["10.77.0.2"]),
    ],
)
def test_the_settings_choose_the_rails(set_up, settings, rails):
    assert rails_of(on_two_hosts(set_up, BULK, 8, **settings)) == rails


def test_two_addresses_of_one_interface_are_one_rail():
    set_up = "ip address add 10.78.0.1/24 dev eth0; on_b ip address add 10.78.0.2/24 dev eth0"
    assert len(rails_of(on_two_hosts(set_up, BULK, 8))) == 1


def test_ports_come_from_the_range():
    done = on_two_hosts("", BULK, 1, btl_tcp_port_min_v4=5000, btl_tcp_port_range_v4=1)
    assert set(re.findall(r"listens on .*:(\d+)", done.stderr)) == {"5000"}
    options = ("-hosts", "hostA:2", BULK, 1)
    done = on_two_hosts(
        f"TERN_MCA_btl=self,tcp exec mpiexec.hydra -n 2 {shlex.join(map(str, options))}",
        status=1,
        btl_tcp_port_min_v4=5000,
        btl_tcp_port_range_v4=1,
    )
    assert "each rank of a host needs a port" in done.stderr


def test_if_no_address_works_the_error_lists_them():
    set_up = "island virbr0 192.168.122.1/24 192.168.122.2/24"
    done = on_two_hosts(set_up, BULK, 1, status=1, btl_tcp_if_exclude="eth0", btl_base_timeout=1)
    assert re.search(
        r"lost rank \d on host[AB]: tcp cannot connect.* 192.168.122.[12]:\d+ \(no answer within "
        r"btl_base_timeout\), 127.0.0.1:\d+ \(this host has it too\)",
        done.stderr,
    )


@pytest.mark.parametrize("protocol", ["get", "put", "copy"])
def test_rails_carry_data_by_their_speeds(protocol):
    set_up = f"""{SECOND_CABLE}
        tc qdisc add dev eth0 root tbf rate 25mbit burst 32k latency 50ms
        tc qdisc add dev eth1 root tbf rate 100mbit burst 32k latency 50ms
    """
    done = on_two_hosts(set_up, BULK, 12, then="; tc -s qdisc", pml_ob1_protocol=protocol)
    slow, fast = map(int, re.findall(r"tbf.*\n Sent (\d+)", done.stdout))
    assert 2 * slow < fast < 8 * slow


@pytest.mark.parametrize("case", ["a_receive_fails", "a_polled_send_fails", "a_flood_fails"])
def test_a_lost_link_fails_what_depends_on_it(case):
    """The launcher keeps its own cable. Rank 0's exit ends the job, as rank 1 lingers."""
    set_up = f"{SECOND_CABLE}\nexport TERN_TEST_CUT='ip address flush eth1'"
    shield = ("sh", "-c", '"$@"; kill -KILL $$', "sh")
    done = on_two_hosts(
        set_up, *shield, FAULTS, case, status=1, btl_tcp_if_include="eth1", btl_base_timeout=2
    )
    assert "survived" in done.stdout, done.stderr
    assert "lost rank 1 on hostB" in done.stderr
