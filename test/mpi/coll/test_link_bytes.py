"""Long collectives send little more between hosts than they must."""

import pytest
from support.staged import BUILD, SOURCE, run

PROGRAM = BUILD / "test/mpi/coll/programs/link_bytes"
CASE = "data_crosses_the_network_no_more_than_it_must"
# Hydra goes round its list of hosts until it has placed all 12 ranks.
PLACEMENTS = {
    "by slot": "hostA:6,hostB:6",
    "by node": "hostA,hostB",
    "uneven, by slot": "hostA:1,hostB:7,hostC:4",
    "uneven, in turns": "hostA:1,hostB:3,hostC:2",
}


@pytest.mark.parametrize("hosts", PLACEMENTS.values(), ids=PLACEMENTS)
def test_data_crosses_the_network_no_more_than_it_must(hosts):
    rig = [SOURCE / "test/support/twohost", "--hosts", hosts.count(",") + 1]
    done = run(*rig, "mpiexec.hydra", "-hosts", hosts, "-n", 12, PROGRAM, CASE, status=None)
    if done.returncode == 77:
        pytest.skip(done.stderr)
    print(done.stderr)
    assert done.returncode == 0
