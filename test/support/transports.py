"""For tests that run many jobs over the network transports at once, since they mostly sleep."""

import subprocess
import time
from collections.abc import Callable, Iterable, Iterator

from support.staged import PREFIX

# A job's parameters. The first begins with the transport's name, as `ofi` or `ofi-tcp` does.
Job = tuple[str, ...]


def is_built(network: str) -> bool:
    transport = network.partition("-")[0]
    return transport == "tcp" or (PREFIX / f"lib/tern/tern_btl_{transport}.so").exists()


def run_together(
    jobs: Iterable[Job], command_of: Callable[..., list[str]]
) -> Iterator[dict[Job, subprocess.Popen[str]]]:
    """The body of a fixture: starts each job whose transport is built, and ends them afterwards."""
    started = {}
    for job in jobs:
        if not is_built(job[0]):
            continue
        started[job] = subprocess.Popen(
            command_of(*job),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        # Dozens of ranks that load network libraries at once can starve one past a short timeout.
        time.sleep(0.25)
    yield started
    for process in started.values():
        process.terminate()
        if process.stdout and not process.stdout.closed:
            process.communicate()


# Shell functions for a command under test/support/twohost.
CABLING = """
on_b() { nsenter -t $TWOHOST_B -n "$@"; }
on_both() { "$@"; on_b "$@"; }
# cable NAME ADDRESS_OF_A ADDRESS_OF_B [FLAG]
cable() {
    ip link add $1 type veth peer name $1 netns $TWOHOST_B
    ip address add $2 dev $1 $4; on_b ip address add $3 dev $1 $4
    on_both ip link set $1 up
    until [ $(on_both ip link show $1 | grep -c 'state UP') = 2 ]; do sleep 0.01; done
}
# island NAME ADDRESS_OF_A ADDRESS_OF_B: interfaces that lead nowhere
island() {
    on_both ip link add $1 type veth peer name $1x
    ip address add $2 dev $1; on_b ip address add $3 dev $1
    on_both ip link set $1 up; on_both ip link set $1x up
}
"""
