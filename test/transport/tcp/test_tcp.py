"""The TCP transport on one host's loopback."""

# variants: default asan tsan
# timeout: 300

import os
import re
import socket
import struct
import subprocess

import pytest
from support.staged import BUILD, MPIRUN, run

MANNERS = BUILD / "test/transport/tcp/programs/manners"
BULK = BUILD / "test/transport/tcp/programs/bulk"


def mpirun(ranks, **settings):
    settings = {"btl": "self,tcp"} | settings
    options = [word for name, value in settings.items() for word in ("--mca", name, str(value))]
    return [MPIRUN, "--timeout", "50", "-n", str(ranks), *options]


@pytest.mark.parametrize("selection", ["", "self,sm,tcp", "^ofi"])
def test_a_job_on_one_host_opens_no_port(selection):
    run(*mpirun(2, btl=selection), MANNERS, "no_port_is_open")


def test_connections_are_made_on_first_use():
    run(*mpirun(3), MANNERS, "connections_are_made_on_first_use_and_closed_at_the_end")


@pytest.mark.parametrize("links", [1, 3])
def test_both_ends_may_call_at_once(links):
    for _ in range(5):
        job = mpirun(8, btl_tcp_links=links, btl_base_verbose=1)
        report = run(*job, MANNERS, "all_may_call_each_other_at_once").stderr
        rails = re.findall(r"rank (\d): tcp rail (\d+) to rank (\d)", report)
        assert len(set(rails)) == len(rails)
        assert sum(rail == "0" for _, rail, _ in rails) == 8 * 7
        assert max(int(rail) for _, rail, _ in rails) == links - 1
        assert "lost" not in report


def test_what_was_sent_needs_no_later_call():
    job = mpirun(2, btl_tcp_sndbuf="8k", btl_tcp_rcvbuf="8k")
    run(*job, MANNERS, "what_was_sent_needs_no_later_call")


def test_first_sends_neither_wait_for_a_connection_nor_need_a_later_call():
    run(*mpirun(6), MANNERS, "first_sends_neither_wait_for_a_connection_nor_need_a_later_call")


def test_a_blocked_rank_sleeps():
    run(*mpirun(2), MANNERS, "a_blocked_rank_sleeps")
    run(*mpirun(2), MANNERS, "a_rank_sleeps_while_its_gets_wait")


def test_a_slow_connection_survives_a_long_absence():
    run(*mpirun(3, btl_base_timeout=2), MANNERS, "a_slow_connection_survives_a_long_absence")


@pytest.mark.parametrize(
    ("protocol", "words"), [("auto", "get"), ("put", "pipelined put"), ("copy", "copy")]
)
def test_the_transport_and_protocol_are_reported(protocol, words):
    report = run(*mpirun(2, btl_base_verbose=1, pml_ob1_protocol=protocol), BULK, 1).stderr
    assert f"rank 0: reaches rank 1 on {socket.gethostname()} by tcp" in report
    assert f"rank 1: receives 1048576 bytes from rank 0 by {words}\n" in report


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"btl_tcp_if_include": "nothing0"}, "matches no address"),
        ({"btl_tcp_if_include": "10.0.0.0/33"}, 'has "10.0.0.0/33", which is not a network'),
        ({"btl_tcp_if_exclude": "lo,10.0/8"}, 'btl_tcp_if_exclude has "10.0/8"'),
        ({"btl_tcp_if_exclude": "a", "btl_tcp_if_include": "lo"}, "not both"),
        ({"btl_tcp_disable_family": 5}, "must be 0, 4 or 6"),
        ({"btl_tcp_disable_family": 5, "btl": "self,sm"}, "must be 0, 4 or 6"),
        ({"btl_tcp_if_exclude": "\u201cdocker0\u201d", "btl": "self,sm"}, "nor a name such as"),
        ({"btl_tcp_if_exclude": "docker*"}, 'has "docker*", which is not'),
        ({"btl_tcp_if_exclude": "172.17.0.1"}, 'has "172.17.0.1", which is not'),
        ({"btl_tcp_if_include": "lo;eth0"}, 'has "lo;eth0", which is not'),
    ],
)
def test_a_bad_setting_is_refused(settings, words):
    done = run(*mpirun(2, **settings), BULK, 1, status=None)
    assert done.returncode != 0
    assert words in done.stderr


@pytest.mark.parametrize("kind", ["include", "exclude"])
def test_an_entry_that_matches_nothing_is_reported_once_for_a_host(kind):
    settings = {f"btl_tcp_if_{kind}": "lo,dokcer0,127.0.0.0/8,2001:db8::/32"}
    report = run(*mpirun(2, **settings), BULK, 1).stderr
    entries = re.findall(rf'btl_tcp_if_{kind} has "(.*)", which matches no interface', report)
    assert entries == ["dokcer0", "2001:db8::/32"]


def test_a_comment_may_follow_a_list_without_a_blank(tmp_path):
    (tmp_path / "file").write_text("btl_tcp_if_include = lo#the only one\n")
    assert run(*mpirun(2), "--tune", tmp_path / "file", BULK, 1).stderr == ""


def greeting(secret):
    return secret + struct.pack("=4B3I", 2, 0, 0, 255, 0, 1, 0)


def test_outsiders_are_dropped_and_delay_nothing():
    command = [*mpirun(2, btl_base_verbose=1, btl_base_timeout=1000), MANNERS]
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*command, "a_job_waits_for_its_input"], **pipes) as job:
        port = next(
            int(found[1])
            for line in job.stderr
            if (found := re.search(r"rank 1: tcp listens on lo, at 127.0.0.1:(\d+)", line))
        )
        for words in (greeting(bytes(16)), greeting(os.urandom(16)), b"GET / HTTP/1.1\r\n" * 2):
            with socket.create_connection(("127.0.0.1", port), timeout=30) as outsider:
                outsider.sendall(words)
                assert outsider.recv(100) == b""
        silent = [socket.create_connection(("127.0.0.1", port), timeout=30) for _ in range(200)]
        silent[-1].sendall(b"half")
        assert silent[0].recv(100) == b""
        report = job.communicate("\n")[1]
        for outsider in silent:
            outsider.close()
    assert job.returncode == 0, report
