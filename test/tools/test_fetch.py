"""The PMI-1 client's fetch, as rank 0 of 100,000 under a mock server that answers late."""

import os
import select
import socket
import subprocess
import time

import pytest
from support import pmi1
from support.staged import BUILD

SIZE, SECONDS = 100_000, 20
LONG = "".join(str(i % 7) for i in range(700))


class Job:
    def __init__(self, server, process):
        self.server, self.process = server, process
        self.store = {"PMI_process_mapping": "(vector,(0,1000,4))"}
        self.requests = []

    def publish(self, rank, fence, **values):
        self.store |= pmi1.chunks(f"modex.{fence}", rank, pmi1.blob(values))

    def next_reply(self):
        """None when the client has gone. It first gives a second request the time to arrive."""
        time.sleep(0.01)
        line = self.server.recv(4096).decode()
        if not line:
            return None
        assert line.count("\n") == 1, "a request was sent before the last one was answered"
        request = dict(field.split("=", 1) for field in line.split())
        self.requests.append(request.get("key", request["cmd"]))
        if request["cmd"] == "put":
            self.store[request["key"]] = request["value"]
            assert len(line) + 128 <= 1024, "no room for a long name of the store"
        value = self.store.get(request.get("key"))
        reply = {
            "init": f"response_to_init kvsname=k appnum=0 size={SIZE}",
            "put": "put_result",
            "get": f"get_result value={value}" if value else "get_result rc=1",
            "barrier_in": "barrier_out",
            "finalize": "finalize_ack",
        }.get(request["cmd"])
        return reply and f"cmd={reply}\n".encode()

    def call(self, name, number=0, key="-", serving=False):
        """The call's result. Unless `serving`, the server answers nothing meanwhile."""
        os.write(self.process.stdin.fileno(), f"{name} {number} {key}\n".encode())
        output = self.process.stdout
        watched = [output, self.server] if serving else [output]
        while output not in (ready := select.select(watched, [], [], SECONDS)[0]):
            assert ready, f"{name} waits"
            self.server.sendall(self.next_reply())
        return output.readline().decode().strip()

    def fetch(self, *ranks):
        """Calls fetch for each rank in turn, and answers one request after each round."""
        results = {}
        for _ in range(100):
            for rank in ranks:
                if results.get(rank, "pending") == "pending":
                    results[rank] = self.call("fetch", rank)
            if "pending" not in results.values():
                break
            self.server.sendall(self.next_reply())
        return list(results.values())

    def end(self, name, code=0):
        os.write(self.process.stdin.fileno(), f"{name} {code} -\n".encode())
        while reply := self.next_reply():
            self.server.sendall(reply)
        self.server.close()
        return self.process.wait(SECONDS)


@pytest.fixture(params=["blocking", "non-blocking"])
def job(request):
    server, client = socket.socketpair()
    server.settimeout(SECONDS)
    client.setblocking(request.param == "blocking")
    settings = {"PMI_FD": str(client.fileno()), "PMI_RANK": "0", "PMI_SIZE": str(SIZE)}
    with subprocess.Popen(
        [BUILD / "test/tools/exchange_calls"],
        env=os.environ | settings,
        pass_fds=[client.fileno()],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as process:
        client.close()
        try:
            job = Job(server, process)
            for rank in (7, 8, SIZE - 1):
                job.publish(rank, 1, short=f"of{rank}", long=LONG, empty="")
            job.publish(9, 1, short="of9", usual=LONG[:500])
            assert job.call("fence", serving=True) == "ok"
            job.requests.clear()
            yield job
        finally:
            process.kill()
            server.close()


def test_fetches_never_wait_and_gets_then_need_no_server(job):
    assert job.fetch(7, SIZE - 1, 8) == ["ok"] * 3
    assert len(job.requests) == 3 * 2  # each blob has two chunks
    for rank in (7, 8, SIZE - 1):
        assert job.call("fetch", rank) == "ok"
        values = [job.call("get", rank, key) for key in ("short", "long", "empty", "other")]
        assert values == [f"of{rank}", LONG, "", "absent"]
    assert job.end("leave") == 0


def test_a_usual_fetch_takes_one_round_trip(job):
    assert job.call("fetch", 9) == "pending"
    job.server.sendall(job.next_reply())
    assert job.call("fetch", 9) == "ok"
    assert job.call("get", 9, "usual") == LONG[:500]


def test_one_round_trip_serves_all_the_gets_of_a_rank(job):
    values = [job.call("get", 9, key, serving=True) for key in ("short", "other", "usual")]
    assert values == ["of9", "absent", LONG[:500]]
    assert job.requests == ["modex.1-9-0"]


@pytest.mark.parametrize("extra", [-2, -1, 0, 1, 2])
def test_a_blob_may_end_anywhere_near_the_end_of_a_chunk(job, extra):
    keys = [f"{i:.>32}" for i in range(7)] + ["k" * 20]  # each is put with itself as its value
    left = pmi1.CHUNK + extra - len(pmi1.blob({key: key for key in keys}))
    keys += ["a" * ((left - 5) // 2)] if left % 2 else ["a", "b" * ((left - 12) // 2)]
    blob = pmi1.blob({key: key for key in keys})
    assert len(blob) == pmi1.CHUNK + extra
    assert [job.call("put", key=key) for key in keys] == ["ok"] * len(keys)
    assert job.call("fence", serving=True) == "ok"
    chunks = pmi1.chunks("modex.2", 0, blob)
    assert job.requests == [*chunks, "barrier_in"] and chunks.items() <= job.store.items()
    assert [job.call("get", 0, key, serving=True) for key in keys] == keys


def test_a_reply_may_arrive_in_pieces(job):
    assert job.call("fetch", 7) == "pending"
    reply = job.next_reply()
    for piece in (reply[:5], reply[5:-1], reply[-1:]):
        job.server.sendall(piece)
        assert job.call("fetch", 7) == "pending"
    assert job.fetch(7) == ["ok"]
    assert job.call("get", 7, "long") == LONG


def test_a_get_or_a_put_may_come_while_a_fetch_is_unanswered(job):
    assert job.call("fetch", 7) == "pending"
    assert job.call("get", 8, "long", serving=True) == LONG
    assert job.call("fetch", SIZE - 1) == "pending"
    assert job.call("put", key="mine") == "ok"
    assert job.call("fetch", SIZE - 1) == "pending"
    assert job.call("get", SIZE - 1, "short", serving=True) == f"of{SIZE - 1}"
    assert job.fetch(7, SIZE - 1) == ["ok", "ok"]
    assert job.call("get", 7, "long") == LONG


def test_a_fence_forgets_finished_and_unanswered_fetches(job):
    assert job.fetch(7) == ["ok"]
    assert job.call("fetch", 8) == "pending"
    assert job.call("fence", serving=True) == "ok"
    for rank in (7, 8):
        job.publish(rank, 2, newer="yes")
    assert job.fetch(7, 8) == ["ok", "ok"]
    assert job.call("get", 7, "newer") == job.call("get", 8, "newer") == "yes"


@pytest.mark.parametrize(
    ("name", "last", "code"), [("leave", "finalize", 0), ("abort", "abort", 7)]
)
def test_the_job_may_end_while_a_fetch_is_unanswered(job, name, last, code):
    assert job.call("fetch", 9) == "pending"
    assert job.end(name, code) == code
    assert job.requests == ["modex.1-9-0", last]


def test_an_abort_gives_up_on_a_reply_that_never_comes(job):
    assert job.call("fetch", 7) == "pending"
    job.next_reply()
    assert job.end("abort", 7) == 7
    assert job.requests[-1] == "abort"


@pytest.mark.parametrize("key", ["modex.1-7-0", "modex.1-7-1"])
@pytest.mark.parametrize("answer", [None, "garbled", "mCUT", "z!", "z" + "A" * 769])
def test_a_failed_fetch_spares_the_others_and_can_be_tried_again(job, key, answer):
    value, job.store[key] = job.store[key], answer
    assert job.fetch(7, 8) == ["failed", "ok"]
    job.store[key] = value
    assert job.fetch(7) == ["ok"]
    assert job.call("get", 7, "long") == LONG


def test_a_lost_server_fails_every_fetch(job):
    assert job.call("fetch", 7) == "pending"
    job.server.close()
    for rank in (7, 8):
        assert "failed" in [job.call("fetch", rank) for _ in range(2)]


def test_node_ids_come_from_the_mapping_alone(job):
    assert [job.call("node", rank) for rank in (0, 3, 4, 4000, SIZE - 1)] == "0 0 1 0 999".split()
