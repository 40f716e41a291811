"""The variables by which a wrapper script learns its rank."""

from support.staged import MPIRUN, run


def test_a_rank_gets_its_local_rank_under_mpichs_names_too():
    show = "echo $PMI_RANK:$MPI_LOCALRANKID/$MPI_LOCALNRANKS"
    done = run(MPIRUN, "-n", 3, "sh", "-c", show, variables={"MPI_LOCALRANKID": "7"})
    assert sorted(done.stdout.split()) == ["0:0/3", "1:1/3", "2:2/3"]
