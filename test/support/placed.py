"""Runs a job with any placement of its ranks on hosts, and needs no namespaces.

The hosts exist only in the PMI_process_mapping of a mock launcher. Ranks on one host share memory,
and the others use TCP over loopback."""

import os
import socket
import subprocess
import tempfile
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress

from . import pmi1


def run_placed(
    placement: str, command: Sequence[object], variables: Mapping[str, str], seconds: int
) -> str:
    """`placement` has a letter for each rank, which names its host. Returns both streams of output.

    If a rank fails or the time runs out, the other ranks are killed and an assertion fails."""
    size, hosts = len(placement), list(dict.fromkeys(placement))
    blocks = "".join(f",({hosts.index(host)},1,1)" for host in placement)
    store = {"PMI_process_mapping": f"(vector{blocks})"}
    barrier = threading.Barrier(size)
    environment = {**os.environ, "TERN_MCA_btl_tcp_if_include": "lo", **variables}
    ranks: list[subprocess.Popen[bytes]] = []

    def attend(server: socket.socket, rank: int) -> str:
        with server, suppress(ConnectionError, threading.BrokenBarrierError):
            pmi1.serve(server, size, store, barrier)
        return f"rank {rank} ended with status {status}" if (status := ranks[rank].wait()) else ""

    with tempfile.TemporaryFile("a+", errors="replace") as file, ThreadPoolExecutor(size) as pool:
        try:
            endings = []
            for rank in range(size):
                server, client = socket.socketpair()
                pmi = {"PMI_FD": client.fileno(), "PMI_RANK": rank, "PMI_SIZE": size}
                with client:
                    process = subprocess.Popen(
                        [str(word) for word in command],
                        env=environment | {name: str(value) for name, value in pmi.items()},
                        pass_fds=[client.fileno()],
                        stdin=subprocess.DEVNULL,
                        stdout=file,
                        stderr=file,
                    )
                ranks.append(process)
                endings.append(pool.submit(attend, server, rank))
            fault = next(filter(None, (end.result() for end in as_completed(endings, seconds))), "")
        except TimeoutError:
            fault = f"the job did not end within {seconds} s"
        finally:
            barrier.abort()
            for process in ranks:
                process.kill()
        file.seek(0)
        output = file.read()
    settings = " ".join(f"{name}={value}" for name, value in variables.items())
    assert not fault, f"{fault}: {settings} on {placement}\n{output[-4000:]}"
    return output
