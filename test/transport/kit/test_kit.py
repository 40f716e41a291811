"""A third party's view: the installed headers, and the example transport built against them."""

# timeout: 400

import hashlib
import shutil

import pytest
from support.staged import BUILD, MPICC, MPIRUN, PREFIX, SOURCE, run

PKG_CONFIG = {"PKG_CONFIG_PATH": str(PREFIX / "lib/pkgconfig")}

# The SHA-256 of the example's files in release 0.1.0. Users' modules began as copies of them.
RELEASED_EXAMPLE = {
    "Makefile": "2cf55c41367a1af3ef17fe5e9a9260a29c08dc32db4cf2ee81f577c569bc82c8",
    "unix.c": "de519af318630d9225ae84b59ba76e9b6b5cefa9ddfce4996135148a74c3bc28",
}

QUITTER = """
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

int main(void)
{
    int rank, length, item = 0;
    char text[MPI_MAX_ERROR_STRING];
    MPI_Init(NULL, NULL);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1) {
        /* Gone for its peer, but not for mpirun, which would end the job. */
        for (int descriptor = 3; descriptor < 256; descriptor++) {
            int type;
            socklen_t bytes = sizeof type;
            if (!getsockopt(descriptor, SOL_SOCKET, SO_TYPE, &type, &bytes) &&
                type == SOCK_SEQPACKET)
                close(descriptor);
        }
        pause();
    }
    int code = MPI_Recv(&item, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Error_string(code, text, &length);
    puts(text);
    fflush(stdout);
    MPI_Abort(MPI_COMM_WORLD, code == MPI_SUCCESS ? 1 : 7);
}
"""


def pkg_config(option):
    return run("pkg-config", option, "tern-btl", variables=PKG_CONFIG).stdout.split()


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_each_header_compiles_alone_in_strict_c11(compiler, tmp_path):
    directory = PREFIX / "include/tern"
    headers = [path.relative_to(directory) for path in directory.rglob("*.h")]
    assert "btl/btl.h" in map(str, headers)
    strict = ["-std=c11", "-pedantic-errors", "-Wall", "-Wextra", "-Werror", "-fsyntax-only"]
    for header in headers:
        command = [compiler, *strict, *pkg_config("--cflags"), "-xc", "-"]
        run(*command, text=f"#include <{header}>\n", directory=tmp_path)


@pytest.mark.parametrize("name", RELEASED_EXAMPLE)
def test_the_example_that_these_tests_build_is_the_released_one(name):
    """To change the example, first keep a copy of the released one, and build that here too."""
    content = (SOURCE / "examples/transport" / name).read_bytes()
    assert hashlib.sha256(content).hexdigest() == RELEASED_EXAMPLE[name]


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    directory = tmp_path_factory.mktemp("outside") / "transport"
    shutil.copytree(SOURCE / "examples/transport", directory, ignore=shutil.ignore_patterns("*.so"))
    flags = "CFLAGS=-O2 -Wall -Wextra -Werror -Wl,-z,defs"
    run("make", flags, directory=directory, variables=PKG_CONFIG)
    return directory


def run_over(example, ranks, *command, status=0):
    options = ["--mca", "btl", "self,unix", "--mca", "btl_base_module_path", example]
    return run(MPIRUN, "--timeout", 50, "-n", ranks, *options, *command, status=status)


def test_the_example_installs_where_tern_looks(example, tmp_path):
    run("make", "install", f"DESTDIR={tmp_path}", directory=example, variables=PKG_CONFIG)
    assert (tmp_path / PREFIX.relative_to("/") / "lib/tern/tern_btl_unix.so").exists()


def test_the_example_carries_the_messages(example, tmp_path):
    run(MPICC, SOURCE / "examples/ring.c", "-o", tmp_path / "ring")
    done = run_over(example, 3, "--mca", "btl_base_verbose", 1, tmp_path / "ring")
    assert done.stdout == "the token went round 3 ranks and came back as 3\n"
    assert "by unix" in done.stderr


@pytest.mark.parametrize("version", [1, 2, 99])
def test_a_module_for_another_interface_version_is_refused(version, tmp_path):
    text = (SOURCE / "examples/transport/unix.c").read_text()
    assert "BTL_INTERFACE_VERSION" in text
    (tmp_path / "unix.c").write_text(text.replace("BTL_INTERFACE_VERSION", str(version)))
    shutil.copy(SOURCE / "examples/transport/Makefile", tmp_path)
    run("make", "CFLAGS=-O0", directory=tmp_path, variables=PKG_CONFIG)
    run(MPICC, SOURCE / "examples/ring.c", "-o", tmp_path / "ring")
    done = run_over(tmp_path, 2, tmp_path / "ring", status=None)
    assert done.returncode != 0
    assert f"built for version {version} " in done.stderr
    assert "rebuild the module" in done.stderr


def test_the_example_reports_a_peer_that_has_gone(example, tmp_path):
    program = tmp_path / "quitter"
    run(MPICC, "-include", "sys/socket.h", "-xc", "-", "-o", program, text=QUITTER)
    assert "lost rank 1" in run_over(example, 2, program, status=7).stdout


@pytest.mark.parametrize(
    "name", ["matching", "requests", "sendrecv", "threads", "traffic", "transfer"]
)
def test_the_example_passes_the_suite(example, name):
    program = BUILD / "test/mpi/p2p" / name
    for line in run(program, "--list").stdout.splitlines():
        case, ranks, *_ = line.split()
        done = run_over(example, ranks, program, case, status=None)
        assert done.returncode in (0, 77), f"{case}:\n{done.stdout}{done.stderr}"
