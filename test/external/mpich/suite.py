"""Fetches MPICH's test suite from Debian, adapts it to the standard ABI, and builds it.

The suite's own configure script takes longer than most directories do to compile, so this writes
the few things that it would have made: a header, the generated test lists and a makefile.
"""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

VERSION = "4.0.2"
DEBIAN_RELEASE = "bookworm"
DEBIAN_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
POOL_TYPES = "MPI_INT,MPI_INT:4+MPI_DOUBLE:8"

HANDLES_AS_INTEGERS = """\
#ifdef MPI_ABI_VERSION
#define MPI_Fint int
#define MPI_Message_c2f MPI_Message_toint
#define MPI_Message_f2c MPI_Message_fromint
#define PMPI_Message_c2f PMPI_Message_toint
#define PMPI_Message_f2c PMPI_Message_fromint
#endif
"""

# File, pattern and replacement, for what the suite assumes of MPICH's own header.
ADAPTATIONS = [
    ("dtpools/src/dtpools_custom.c", r"MPI_Type_(hvector|hindexed)\(", r"MPI_Type_create_\1("),
    ("coll/nonblocking2.c", r"\bint \*(send|recv)types", r"MPI_Datatype *\1types"),
    ("coll/nonblocking3.c", r"\bint \*(send|recv)types", r"MPI_Datatype *\1types"),
    ("datatype/pack_external.c", r"(switch \(|case )(dt\.mpi_type|MPI_)", r"\1(long)\2"),
    # The count is of basic elements, as MPICH's later releases agree.
    ("datatype/large_count.c", r"(set_elements(_x)?\(&status, \(type_\)), 1\)", r"\1, (elts_))"),
    ("pt2pt/mprobe.c", r'#include "mpitest.h"\n', rf"\g<0>{HANDLES_AS_INTEGERS}"),
    ("threads/pt2pt/mt_probe_impl.c", r"(\*message != MPI_)REQUEST", r"\1MESSAGE"),
    ("include/mtest_mpix.h", r"MPIX_Delete_error_", "MPI_Remove_error_"),
]

# Without the TEST_ names, the neighbourhood and hindexed-block programs pass by doing nothing.
# Without pthread barriers, the threaded ones spin for minutes when threads outnumber cores.
FEATURES = """
    USE_STRICT_MPI TEST_NEIGHB_COLL TEST_HINDEXED_BLOCK HAVE_MPI_TYPE_CREATE_STRUCT
    HAVE_LONG_DOUBLE HAVE_LONG_LONG HAVE__BOOL HAVE_FLOAT__COMPLEX
    HAVE_DOUBLE__COMPLEX HAVE_LONG_DOUBLE__COMPLEX USE_LONG_DOUBLE_COMPLEX HAVE_GETRUSAGE
    HAVE_PTHREAD_H HAVE_STDARG_H HAVE_STDINT_H HAVE_STDLIB_H HAVE_STRING_H HAVE_SYS_RESOURCE_H
    HAVE_SYS_TIME_H HAVE_UNISTD_H HAVE_PTHREAD_BARRIER_INIT HAVE_MPI_INTEGER16
    HAVE_MPI_WIN_CREATE
""".split()

MAKEFILE = """\
FLAGS = -O1 -w -pthread -Iinclude -Idtpools/include -DMPIO_USES_MPI_REQUEST $(CFLAGS)
SUPPORT = $(patsubst %.c,%.o,$(wildcard dtpools/src/*.c)) util/mtest.o util/mtest_common.o \\
          util/dtypes.o
%.o: %.c ; $(MPICC) $(FLAGS) -c $< -o $@
util/mtest_thread.o: FLAGS += -DMTEST_USE_THREAD
single.a: $(SUPPORT) util/mtest_single.o ; $(AR) rcs $@ $^
thread.a: $(SUPPORT) util/mtest_thread.o ; $(AR) rcs $@ $^
"""


def debian_mirror() -> str:
    """The address from which this machine gets Debian's main archive."""
    query = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)"]
    addresses = subprocess.check_output([*query, "Component: main"], text=True).split()
    for address in addresses:
        if address.rstrip("/").endswith("/debian"):
            return address
    raise SystemExit("apt names no Debian mirror, so no source package can be fetched")


def download(scratch: Path, release: str, package: str) -> Path:
    """Fetches a source package with private lists, leaving the machine's own alone."""
    (scratch / "lists/partial").mkdir(parents=True)
    (scratch / "sources.list").write_text(
        f"deb-src [signed-by={DEBIAN_KEYRING}] {debian_mirror()} {release} main\n"
    )
    apt = ["apt-get", "-qq"]
    for option in (
        f"Dir::Etc::SourceList={scratch}/sources.list",
        "Dir::Etc::SourceParts=-",
        f"Dir::State::Lists={scratch}/lists",
        f"Dir::Cache={scratch}",
        "APT::Sandbox::User=",
    ):
        apt += ["-o", option]
    subprocess.run([*apt, "update"], check=True)
    subprocess.run([*apt, "source", "--download-only", package], cwd=scratch, check=True)
    return next(scratch.glob(f"{package}_*.orig.tar.?z"))


def adapt(root: Path) -> None:
    for name, pattern, replacement in ADAPTATIONS:
        text, changes = re.subn(pattern, replacement, (root / name).read_text())
        if changes == 0:
            raise SystemExit(f"{name} has no {pattern} to adapt")
        (root / name).write_text(text)
    (root / "include/mpitestconf.h").write_text(
        "".join(f"#define {feature} 1\n" for feature in FEATURES)
        + "#define THREAD_PACKAGE_NAME THREAD_PACKAGE_POSIX\n"
    )
    (root / "dtpools/dtpoolsconf.h").touch()
    generate = ["bash", "maint/gentests_dtp.sh", f"--with-dtpools-datatypes={POOL_TYPES}"]
    subprocess.run(generate, cwd=root, check=True, stdout=subprocess.DEVNULL)


def fetch(root: Path) -> None:
    """Makes root an adapted copy of the suite, unless it is one already."""
    if root.exists():
        return
    with tempfile.TemporaryDirectory(dir=root.parent) as scratch:
        inside = f"mpich-{VERSION}/test/mpi"
        archive = download(Path(scratch), DEBIAN_RELEASE, "mpich")
        subprocess.run(["tar", "-xf", archive, "-C", scratch, inside], check=True)
        adapt(Path(scratch, inside))
        shutil.move(Path(scratch, inside), root)


def rule(root: Path, program: str) -> str:
    """The make rule for "directory/name", from the directory's Makefile.am."""
    directory, name = program.rsplit("/", 1)
    automake = (root / directory / "Makefile.am").read_text()

    def words(variable: str) -> list[str]:
        found = re.search(rf"^{name}_{variable}\s*=(.*)", automake, re.MULTILINE)
        return found[1].split() if found else []

    sources = [f"{directory}/{source}" for source in words("SOURCES") or [f"{name}.c"]]
    defines = [word for word in words("CPPFLAGS") if word.startswith("-D")]
    support = "single.a"
    if directory.startswith("threads/"):
        support = "thread.a"
        defines.append("-DMTEST_USE_THREAD")
    command = f"$(MPICC) $(FLAGS) {' '.join(defines)} $^ -lm -o $@"
    return f"{program}: {' '.join(sources)} {support} ; {command}\n"


def build(root: Path, mpicc: str, programs: Iterable[str]) -> None:
    """Builds what is missing. A program that doesn't compile is left missing."""
    targets = sorted(set(programs))
    (root / "tern.mk").write_text(MAKEFILE + "".join(rule(root, name) for name in targets))
    jobs = len(os.sched_getaffinity(0))
    make = ["make", "-f", "tern.mk", "-skr", f"-j{jobs}", f"MPICC={mpicc}", *targets]
    subprocess.run(make, cwd=root, check=False, stdout=subprocess.DEVNULL)
