"""How mpirun reads hosts and picks a launcher. These launchers only print their hosts."""

# variants: default asan

import os

import pytest
from support.launchers import HAS_PMIX
from support.staged import BUILD, MPIRUN, run

RANK = BUILD / "test/tools/programs/rank"
PRINT_HOSTS = """#!/bin/sh
echo "${0##*/}"
for word; do case $word in /proc/self/fd/*) exec /bin/cat "$word" ;; esac; done
"""
needs_pmix = pytest.mark.skipif(not HAS_PMIX, reason="built without PMIx")


@pytest.fixture
def mpirun(tmp_path, monkeypatch):
    monkeypatch.delenv("SLURM_JOB_ID", raising=False)
    monkeypatch.delenv("TERN_LAUNCHER", raising=False)

    def call(arguments, hostfile="", installed="mpiexec.hydra", status=0, warns=False, **variables):
        (tmp_path / "hosts").write_bytes(hostfile.encode())
        for name in installed.split():
            (tmp_path / name).write_text(PRINT_HOSTS)
            (tmp_path / name).chmod(0o755)
        variables["PATH"] = str(tmp_path)
        done = run(
            MPIRUN, *arguments.split(), variables=variables, directory=tmp_path, status=status
        )
        assert len(done.stderr.splitlines()) == (status != 0 or warns), done.stderr
        return done.stderr if status or warns else " ".join(done.stdout.split())

    return call


@pytest.mark.parametrize(
    "text",
    [
        "far1 slots=2\nfar2\n",
        "far1:2\nfar2:1",
        "far1\nfar2\nFAR1\n",
        "\ufeff# two hosts\r\n\r\nfar1\tslots=2\tmax_slots=4 # big\r\n  far2#small\r\n",
        "far1 Slots = 2 # old line ends\rfar2\r",
        "far1 max-slots=2\nfar2 cpu=1\n",
        "\ufefffar1:2\n\ufefffar2\n",
        '"far1" slots="2"\n\'far2\':1\n',
    ],
)
def test_a_hostfile_is_read_as_people_write_it(mpirun, text):
    assert mpirun("--hostfile hosts true", text) == "mpiexec.hydra far1:2 far2:1"


@pytest.mark.parametrize(
    "arguments, placed",
    [
        ("-H far1:2,far2 true", "far1:2 far2:1"),
        ("--host far1 -hosts far2,far1 true", "far1:2 far2:1"),
        ("--host=far1:3,far2:3 -n 2 true", "far1:2"),
        ("-H far1:2,far2:2 -n 7 true", "far1:4 far2:3"),
        ("-machinefile hosts -n 6 true", "far1:2 far2:4"),
        ("-f hosts -n 1 true : -n 1 true : -H far3 -n 2 true", "far1:1 far2:1 far3:2"),
        ("-n 2 true : -H far1 true", f"{os.uname().nodename}:2 far1:1"),
    ],
)
def test_ranks_fill_the_slots_and_the_rest_are_dealt_evenly(mpirun, arguments, placed):
    assert mpirun(arguments, "far1 slots=1 max_slots=2\nfar2\n") == f"mpiexec.hydra {placed}"


@pytest.mark.parametrize(
    "flags, placed",
    [
        ("-N 2", "far1:2 far2:2"),
        ("--npernode 5 -n 6", "far1:5 far2:1"),
        ("-pernode", "far1:1 far2:1"),
        ("--map-by PPR:3:Node:PE=2", "far1:3 far2:3"),
        ("--map-by slot -n 3", "far1:3"),
        ("--byslot --map-by :OVERSUBSCRIBE -n 8", "far1:5 far2:3"),
        ("--map-by node -n 2", "far1:1 far2:1"),
        ("--bynode --rank-by slot -n 3", "far1:2 far2:1"),
        ("--map-by core:span -n 4", "far1:2 far2:2"),
        ("--map-by node --rank-by core", "far1:4 far2:2"),
        ("--map-by slot:PE=2", "far1:2 far2:1"),
        ("--cpus-per-proc 4 --bind-to none", "far1:1 far2:1"),
        ("--map-by node -n 1 true : --map-by node -n 1", "far1:1 far2:1"),
    ],
)
def test_open_mpis_mappings_give_each_host_its_ranks(mpirun, flags, placed):
    assert mpirun(f"-H far1:4,far2:2 {flags} true") == f"mpiexec.hydra {placed}"


def test_a_rank_under_another_launcher_knows_its_local_rank(mpirun, tmp_path):
    (tmp_path / "mpiexec.hydra").write_text("""#!/bin/sh
        while [ "$1" != -n ]; do shift; done; shift 2
        for rank in 0 1 2 3 4 5 6; do PMI_RANK=$rank "$@"; done""")
    (tmp_path / "show").write_text("""#!/bin/sh
        echo $OMPI_COMM_WORLD_RANK/$OMPI_COMM_WORLD_SIZE:$OMPI_COMM_WORLD_LOCAL_RANK/\\
$OMPI_COMM_WORLD_LOCAL_SIZE""")
    for name in ("mpiexec.hydra", "show"):
        (tmp_path / name).chmod(0o755)
    places = mpirun("-H far1:2,far2:2,far3:2 show : -H far3,far4 -n 1 show", installed="")
    assert places == "0/7:0/2 1/7:1/2 2/7:0/2 3/7:1/2 4/7:0/3 5/7:1/3 6/7:2/3"


@needs_pmix
def test_ipv6_addresses_are_read(mpirun):
    text = "2001:db8::1 slots=2\n[2001:db8::2]:1\n[2001:db8::3]\n"
    placed = "prterun 2001:db8::1 2001:db8::1 2001:db8::2 2001:db8::3"
    assert mpirun("-f hosts true", text, "prterun") == placed


@pytest.mark.parametrize(
    "hosts, size",
    [
        ("-H localhost:2,127.0.0.1,::1,[::1]:2", 6),
        (f"-H {os.uname().nodename} -n 3", 3),
        ("-H localhost:2,far1 -n 2", 2),
    ],
)
def test_a_job_on_this_host_needs_no_launcher(mpirun, hosts, size):
    assert mpirun(f"{hosts} {RANK}", installed="").startswith(f"size {size},")


@pytest.mark.parametrize(
    "line, words",
    [
        ("far2 slots=0", "not '0'"),
        ("far2 slots=", "not ''"),
        ("far2:many", "not 'many'"),
        ("far2:99999999999", "not '99999999999'"),
        ("far2:2 slots=2", "given twice"),
        ("far2 slots=3 max_slots=2", "more slots than max_slots"),
        ("far2 slot=2", "'slot' is not understood"),
        ("far2 far3", "'far3' is not understood"),
        ("far2,far3", "not a host's name"),
        ("far2:2:3", "not a host's name"),
        ("far[2-3]", "not a host's name"),
        ("-oProxyCommand@far2", "not a user's name"),
        ("far2 user=a;b", "not a user's name"),
        ("@far2", "not a user's name"),
        ("me@", "not a host's name"),
        ("far2 port=65536", "not a port"),
        ("far2 ifhn=", "not a host's name"),
        ("-far2", "not a host's name"),
        ('"far2', "quote that is not closed"),
        ("[::1", "not a host's name"),
        (":2", "not a host's name"),
        pytest.param("x" * 300, "not a host's name", id="long"),
    ],
)
def test_a_bad_line_is_refused_with_its_line_number(mpirun, line, words):
    message = mpirun("-f hosts true", f"far1\r\n\n{line}\n", status=2)
    assert "hosts:3: " in message and words in message


@pytest.mark.parametrize(
    "arguments, text, words",
    [
        ("-f absent", "", "absent: No such file"),
        ("-f .", "", "Is a directory"),
        ("-f /dev/zero", "", "null byte"),
        ("-f hosts", "", "names no host"),
        ("-f hosts", "# far1\n", "names no host"),
        ("-f hosts -n 3", "far1 max_slots=2", "the 2 that max_slots allows"),
        ("-f hosts -N 3", "far1 max_slots=2", "far1 may have at most 2 ranks, not 3"),
        ("-H far1,far2 -N 2 -n 5", "", "the 4 that the count for each host allows"),
        ("-H far1:2 --nooversubscribe -n 3", "", "the 2 that --nooversubscribe allows"),
        ("-H far1,far2 -N 1048576", "", "at most 1048576 ranks"),
        ("-f hosts -H far2", "far1", "far2 is not one"),
        ("-f hosts", "me@far1\nyou@far1", "another user, port or ifhn"),
        ("-f hosts", "far1 port=22\nfar2 port=23", "one port for all hosts"),
        ("-H localhost --nolocal", "", "leaves no host"),
        ("-H ,", "", "--host names no host"),
        ("-H far1:1048576,far2", "", "more than 1048576 slots"),
        ("-H 2001:db8::1", "", "give that host's name"),
        ("-H far1 --bind-to moon", "", "not 'moon'"),
        (f"-H far1 --launcher {MPIRUN}", "", "the launcher must be"),
    ],
)
def test_a_mistake_gets_one_clear_line(mpirun, arguments, text, words):
    assert words in mpirun(f"{arguments} true", text, status=2)


@needs_pmix
@pytest.mark.parametrize(
    "flags, installed, variables, chosen",
    [
        ("", "srun prterun orterun mpiexec.hydra", {}, "prterun"),
        ("", "srun prterun", {"SLURM_JOB_ID": "1"}, "srun"),
        ("", "orterun mpiexec.hydra", {"SLURM_JOB_ID": "1"}, "orterun"),
        ("", "prterun orterun", {"TERN_LAUNCHER": "orterun"}, "orterun"),
        ("--launcher ./srun", "srun orterun", {"TERN_LAUNCHER": "orterun"}, "srun"),
    ],
)
def test_the_launcher_is_chosen(mpirun, flags, installed, variables, chosen):
    # An address, as a name would be looked up for Open MPI's launchers.
    assert mpirun(f"{flags} -H 192.0.2.1 true", "", installed, **variables) == f"{chosen} 192.0.2.1"


def test_with_no_launcher_but_itself_mpirun_says_what_to_install(mpirun, tmp_path):
    for name in ("mpirun", "mpiexec", "prterun", "mpiexec.hydra"):
        (tmp_path / name).symlink_to(MPIRUN)
    assert "install MPICH's mpiexec.hydra" in mpirun("-H far1 true", installed="", status=127)
    assert "cannot find" in mpirun("-H far1 --launcher mpiexec.hydra true", "", "", 127)


@pytest.mark.parametrize("limit, report_at", [(1, 1), (6, 3), (600, 595), ("10m", 595)])
def test_a_job_that_is_handed_over_reports_before_its_timeout(mpirun, tmp_path, limit, report_at):
    (tmp_path / "mpiexec.hydra").write_text(
        "#!/bin/sh\necho $MPIEXEC_TIMEOUT $TERN_MCA_pml_report_after"
    )
    (tmp_path / "mpiexec.hydra").chmod(0o755)
    seconds = 600 if limit == "10m" else limit
    assert mpirun(f"-H far1 --timeout {limit} true", installed="") == f"{seconds} {report_at}"
