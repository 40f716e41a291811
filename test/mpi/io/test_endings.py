"""MPI-IO with a full disk, missing permissions, crashes and fatal errors."""

import os
import socket

import pytest
from support.staged import BUILD, MPICC, MPIRUN, SOURCE, run

ENDINGS = BUILD / "test/mpi/io/programs/endings"
LAUNCH = [MPIRUN, "--timeout", 50, "-n"]


def test_a_full_file_system_fails_every_rank(tmp_path):
    isolate = ["unshare", "--mount"] + (["--map-root-user"] if os.getuid() else [])
    small = [*isolate, "sh", "-c", 'mount -t tmpfs -o size=256k tmpfs "$0" && cd "$0" && "$@"']
    if run(*small, tmp_path, "true", status=None).returncode:
        pytest.skip("cannot mount a file system in a namespace")
    run(*small, tmp_path, *LAUNCH, 3, ENDINGS, "fill_the_disk")


def test_permissions_are_heeded_and_holes_kept_without_reading(tmp_path):
    for name, mode in (("locked", 0o400), ("blind", 0o200)):
        (tmp_path / name).write_text("." * 12)
        (tmp_path / name).chmod(mode)
    powerless = [] if os.getuid() else ["setpriv", "--bounding-set=-dac_override,-dac_read_search"]
    run(*powerless, *LAUNCH, 2, ENDINGS, "lack_permission", directory=tmp_path)
    (tmp_path / "blind").chmod(0o600)
    assert (tmp_path / "blind").read_text() == "aa.bb.cc.dd."


def test_a_crash_leaves_only_the_users_bytes(tmp_path):
    run(*LAUNCH, 2, ENDINGS, "crash_with_a_shared_pointer", directory=tmp_path, status=128 + 9)
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"log": "line\n" * 2}


@pytest.mark.parametrize("background", ["true", "false"])
@pytest.mark.parametrize(
    ("case", "returned", "printed"),
    [("free_and_close", 1, 0), ("free_and_never_close", 0, 1), ("close_and_free", 0, 1)],
)
def test_the_error_of_a_freed_request_is_printed_if_no_call_returns_it(
    case, returned, printed, background, tmp_path
):
    setting = ["--mca", "mpi_background_progress", background]
    done = run(*LAUNCH, 1, *setting, ENDINGS, case, directory=tmp_path)
    message = "request was freed failed: cannot write '/dev/full' at byte 0: No space"
    assert (done.stdout.count(message), done.stderr.count(message)) == (returned, printed)


@pytest.mark.parametrize(
    ("case", "ranks", "facts"),
    [
        (
            "truncate_fatally",
            2,
            "MPI_Recv|from rank 0|tag 77|40 bytes|12 bytes|as large as the data",
        ),
        ("open_fatally", 1, "MPI_File_open|'absent'|MPI_ERR_NO_SUCH_FILE|Check the file's path"),
    ],
    ids=["truncation", "file"],
)
def test_a_fatal_error_gives_rank_host_call_values_and_remedy(case, ranks, facts, tmp_path):
    done = run(*LAUNCH, ranks, ENDINGS, case, directory=tmp_path, status=None)
    assert done.returncode
    assert len(done.stderr.splitlines()) <= 6
    for fact in [f"rank {ranks - 1} on {socket.gethostname()}", *facts.split("|")]:
        assert fact in done.stderr


def test_the_example_writes_its_grid(tmp_path):
    run(MPICC, SOURCE / "examples/checkpoint.c", "-o", tmp_path / "checkpoint")
    run(*LAUNCH, 4, tmp_path / "checkpoint", directory=tmp_path)
    assert (tmp_path / "grid.dat").read_bytes() == b"".join(i.to_bytes(4) for i in range(120 * 120))
