"""What a rank pays for the ranks that it never talks to. A mock PMI-1 server pretends a job with
one rank on each host. Only the first and last ranks exist, on hostA and hostB."""

import os
import re
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from support.staged import BUILD

FEW, MANY = 10, 100_000
SECONDS = 60


def serve(connection, size, store, barrier):
    """Returns the keys that the rank asked for."""
    asked = []
    for line in connection.makefile():
        request = dict(field.split("=", 1) for field in line.split())
        match request["cmd"]:
            case "init":
                reply = "response_to_init"
            case "get_my_kvsname" | "get_appnum" | "get_universe_size":
                reply = f"{request['cmd'][4:]} kvsname=crowd appnum=0 size={size}"
            case "put":
                store[request["key"]] = request["value"]
                reply = "put_result"
            case "barrier_in":
                barrier.wait(SECONDS)
                reply = "barrier_out"
            case "get":
                asked.append(request["key"])
                value = store.get(request["key"])
                reply = f"get_result value={value}" if value else "get_result rc=1"
            case _:
                break
        connection.sendall(f"cmd={reply}\n".encode())
    return asked


def run_rank(rank, size, store, barrier):
    host = ["nsenter", "-t", os.environ["TWOHOST_B"], "-n", "-u", "-m"] if rank else []
    server, client = socket.socketpair()
    settings = [f"PMI_FD={client.fileno()}", f"PMI_RANK={rank}", f"PMI_SIZE={size}"]
    command = [*host, "timeout", str(SECONDS), "env", *settings, BUILD / "test/hosts/crowd"]
    with (
        server,
        subprocess.Popen(command, pass_fds=[client.fileno()], stdout=subprocess.PIPE) as job,
    ):
        client.close()
        asked = serve(server, size, store, barrier)
        memory = [int(word) for word in job.stdout.read().split()]
    assert job.returncode == 0
    return asked, dict(zip(["heap", "mapped", "resident"], memory, strict=True))


@cache
def pretend(size):
    store = {"PMI_process_mapping": f"(vector,(0,{size},1))"}
    barrier = threading.Barrier(2)
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(lambda rank: run_rank(rank, size, store, barrier), [0, size - 1]))


def test_only_the_peers_address_is_looked_up():
    for (asked, _), peer in zip(pretend(MANY), [MANY - 1, 0], strict=True):
        print(f"look-ups: {asked}")
        assert set(re.findall(r"-(\d+)-\d+\b", " ".join(asked))) == {str(peer)}
        assert any("tcp" in key for key in asked) and len(asked) <= 10


def test_a_rank_never_talked_to_costs_at_most_64_bytes():
    for (_, few), (_, many) in zip(pretend(FEW), pretend(MANY), strict=True):
        each = {kind: (many[kind] - few[kind]) / (MANY - FEW) for kind in few}
        print(f"bytes for each rank: {each}")
        assert max(each.values()) <= 64
