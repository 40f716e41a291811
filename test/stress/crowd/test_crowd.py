"""Jobs under a mock PMI-1 server. To show what a rank pays for the ranks that it never talks to, it
pretends a job with one rank on each host, of which only the first and last exist."""

# wrapper: test/support/twohost

import math
import os
import re
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import pytest
from support import pmi1
from support.staged import BUILD

FEW, MANY = 10, 100_000
SECONDS = 60


def run_rank(program, rank, size, on_b, store, barrier, wrapper):
    host = ["nsenter", "-t", os.environ["TWOHOST_B"], "-n", "-u", "-m"] if on_b else []
    server, client = socket.socketpair()
    settings = [f"PMI_FD={client.fileno()}", f"PMI_RANK={rank}", f"PMI_SIZE={size}"]
    command = [*host, "timeout", str(SECONDS), "env", *settings, *wrapper, BUILD / program]
    with (
        server,
        subprocess.Popen(command, pass_fds=[client.fileno()], stdout=subprocess.PIPE) as job,
    ):
        client.close()
        asked = pmi1.serve(server, size, store, barrier)
        output = job.stdout.read().decode()
    assert job.returncode == 0
    return asked, output


def run_job(program, size, hosts, store, wrapper=()):
    """`hosts` has A or B for each rank that exists."""
    barrier = threading.Barrier(len(hosts))

    def start(rank):
        return run_rank(program, rank, size, hosts[rank] == "B", store, barrier, wrapper)

    with ThreadPoolExecutor(len(hosts)) as pool:
        return list(pool.map(start, hosts))


def holds(store, key, text):
    """Whether the value under `key` is part of a blob, and has a key with that text."""
    return key.startswith("modex") and text.encode() in pmi1.decode(store[key])


@cache
def pretend(size):
    store = {"PMI_process_mapping": f"(vector,(0,{size},1))"}
    # glibc would map 64 MiB more in whichever run the progress thread happens to allocate.
    one_arena = ["MALLOC_ARENA_MAX=1"]
    return [
        (
            [(key, holds(store, key, "tcp")) for key in asked],
            dict(zip(["heap", "mapped", "resident"], map(int, output.split()), strict=True)),
        )
        for asked, output in run_job(
            "test/stress/crowd/programs/crowd", size, {0: "A", size - 1: "B"}, store, one_arena
        )
    ]


def test_only_the_peers_address_is_looked_up():
    for (asked, _), peer in zip(pretend(MANY), [MANY - 1, 0], strict=True):
        print(f"look-ups: {asked}")
        keys, has_tcp = zip(*asked, strict=True)
        assert set(re.findall(r"-(\d+)-\d+\b", " ".join(keys))) == {str(peer)}
        assert any(has_tcp) and len(asked) <= 10


def test_a_rank_never_talked_to_costs_at_most_64_bytes():
    for (_, few), (_, many) in zip(pretend(FEW), pretend(MANY), strict=True):
        each = {kind: (many[kind] - few[kind]) / (MANY - FEW) for kind in few}
        print(f"bytes for each rank: {each}")
        assert max(each.values()) <= 64


def make_communicators(size, *wrapper):
    store = {"PMI_process_mapping": f"(vector,(0,{size},1))"}
    program = "test/stress/crowd/programs/communicators"
    return [output for _, output in run_job(program, size, {0: "A", size - 1: "B"}, store, wrapper)]


def test_groups_and_small_communicators_take_no_more_memory_in_a_large_job():
    for few, many in zip(make_communicators(FEW), make_communicators(MANY), strict=True):
        print(f"bytes of heap: {int(few)} among {FEW} ranks, {int(many)} among {MANY}")
        assert 0 < int(many) <= int(few) + MANY // 10  # what waits unreceived varies a little


def test_groups_take_no_more_instructions_in_a_large_job():
    counter = "valgrind --tool=callgrind --toggle-collect=make_groups --log-fd=1"
    counter += " --callgrind-out-file=/dev/null"

    def instructions(size):
        outputs = make_communicators(size, *counter.split())
        return [int(re.search(r"Collected : (\d+)", output)[1]) for output in outputs]

    for few, many in zip(instructions(FEW), instructions(MANY), strict=True):
        print(f"instructions: {few} among {FEW} ranks, {many} among {MANY}")
        assert 0 < many <= few + MANY // 10  # the state of the heap makes malloc vary a little


class LateForRank(dict):
    """Answers no look-up of one rank's keys until a file exists."""

    def __init__(self, rank, file, **values):
        super().__init__(**values)
        self.mark, self.file = f"-{rank}-", file

    def get(self, key):
        deadline = time.monotonic() + SECONDS / 2
        while self.mark in key and not self.file.exists():
            assert time.monotonic() < deadline, f"the rank waits for {key}"
            time.sleep(0.01)
        return super().get(key)


def run_with_late_launcher(scene, tmp_path):
    store = LateForRank(2, tmp_path / "answer", PMI_process_mapping="(vector,(0,1,2),(1,1,1))")
    wrapper = ["env", f"SCENE={scene}", f"ANSWER={store.file}"]
    run_job("test/stress/crowd/programs/late", 3, dict(enumerate("AAB")), store, wrapper)


def test_a_first_send_and_other_traffic_do_not_wait_for_a_look_up(tmp_path):
    run_with_late_launcher("sending", tmp_path)


def test_a_late_look_up_goes_on_while_the_sender_is_outside_mpi(tmp_path):
    run_with_late_launcher("leaving", tmp_path)


def test_a_message_arrives_although_its_sender_ends_before_it_has_been_looked_up(tmp_path):
    run_with_late_launcher("ending", tmp_path)


def first_output(program, hosts, store):
    return run_job(program, len(hosts), dict(enumerate(hosts)), store)[0][1]


@pytest.mark.parametrize("mapping", [None, "", "(vector,(0,1,1),(1,", "(newer,0)"])
def test_without_a_usable_mapping_the_ranks_compare_their_hosts(mapping):
    store = {"PMI_process_mapping": mapping}
    assert first_output("test/tools/exchange", "ABBAABA", dict(store)) == "size 7, local 0 3 4 6\n"
    assert first_output("test/tools/programs/rank", "BAB", dict(store)) == "size 3, sum 3\n"
    assert first_output("test/tools/programs/rank", "A", dict(store)) == "size 1, sum 0\n"


def test_a_mapping_of_any_length_is_read():
    size = 3000
    store = {"PMI_process_mapping": f"(vector{''.join(f',({i},1,1)' for i in range(size))})"}
    for asked, _ in run_job(
        "test/stress/crowd/programs/crowd", size, {0: "A", size - 1: "B"}, store
    ):
        assert len(asked) <= 10


def test_comparing_hosts_takes_look_ups_in_proportion_to_the_root_of_the_jobs_size():
    class Pretending(dict):
        def get(self, key):
            if key not in self and key.startswith("host"):
                return pmi1.encode(bytes(8) if key.startswith("host.id") else b"")
            return super().get(key)

    side = math.isqrt(MANY)
    last = side * (side - 1)  # the first of its run, as no pretended rank sorts one
    for asked, _ in run_job(
        "test/stress/crowd/programs/crowd", last + 1, {0: "A", last: "B"}, Pretending()
    ):
        assert len(asked) <= 3 * side


def test_a_failed_look_up_is_not_taken_for_an_absent_key_and_can_be_tried_again():
    class RefusingOnce(dict):
        def get(self, key):
            mark = (threading.get_ident(), key)
            if mark not in self and key != "PMI_process_mapping":
                self[mark] = None
                return None
            return super().get(key)

    store = RefusingOnce(PMI_process_mapping="(vector,(0,2,1))")
    output = first_output("test/tools/exchange", "AB", store)
    assert output == "size 2, local 0, after failed look-ups\n"


@pytest.mark.parametrize(("refusals", "fails"), [(1, False), (10, True)])
def test_failed_look_ups_do_not_make_a_peer_unreachable(refusals, fails):
    class Refusing(dict):
        def get(self, key):
            if not holds(self, key, "tcp"):
                return super().get(key)
            self[key, "asked"] = asked = super().get((key, "asked"), 0) + 1
            return super().get(key) if asked > refusals else None

    store = Refusing(PMI_process_mapping="(vector,(0,2,1))")
    assert (int(first_output("test/stress/crowd/programs/insisting", "AB", store)) > 0) == fails


def test_init_fails_if_look_ups_for_shared_memory_keep_failing():
    class Refusing(dict):
        def get(self, key):
            return None if "-1-" in key and holds(self, key, ".sm") else super().get(key)

    with pytest.raises(AssertionError, match="assert 16 == 0"):
        first_output(
            "test/stress/crowd/programs/insisting",
            "AA",
            Refusing(PMI_process_mapping="(vector,(0,1,2))"),
        )
