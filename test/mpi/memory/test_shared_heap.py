"""mpirun --shared-heap, with other languages, allocators, checkers and ways to start a rank."""

import pytest
from support.staged import BUILD, LIBRARY, MPICC, MPIRUN, PREFIX, SOURCE, run

ALLOCATOR = BUILD / "test/mpi/memory/programs/allocator"
PRELOADED = PREFIX / "lib/tern/libtern_heap.so"
SHARED = "large_blocks_are_shared"
CASES = [line.split()[0] for line in run(ALLOCATOR, "--list").stdout.splitlines()]
HEADERS = '#include <mpi.h>\n#include "test/support/pages.h"\n'


def job(*words, ranks=1, **options):
    return run(MPIRUN, "--timeout", 50, "-n", ranks, "--shared-heap", *words, **options)


def build(tmp_path, text, *flags, compiler=MPICC, name="program.c"):
    (tmp_path / name).write_text(text)
    output = tmp_path / f"{name}.out"
    run(compiler, "-D_GNU_SOURCE", f"-I{SOURCE}", tmp_path / name, *flags, "-o", output)
    return output


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("others", ["", "libjemalloc.so.2"])
def test_the_allocator(case, others):
    assert job(ALLOCATOR, case, variables={"LD_PRELOAD": others}).stderr == ""


@pytest.mark.parametrize("name", ["p2p/transfer", "p2p/buffered", "coll/moving"])
def test_a_sample_of_the_suite(name):
    program = BUILD / "test/mpi" / name
    for case, ranks, *_ in map(str.split, run(program, "--list").stdout.splitlines()[:3]):
        assert "no effect" not in job(program, case, ranks=ranks).stderr


def test_it_is_off_by_default():
    variables = {"TERN_MCA_mpi_shared_heap": "false"}
    done = run(MPIRUN, "-n", 1, ALLOCATOR, SHARED, status=None, variables=variables)
    assert done.returncode and "is_shared" in done.stderr + done.stdout


def test_preloading_alone_is_enough_as_under_another_launcher():
    run(ALLOCATOR, SHARED, variables={"LD_PRELOAD": str(PRELOADED)})


def test_the_users_own_preloads_follow_it():
    done = job("-x", "LD_PRELOAD=libm.so.6", "printenv", "LD_PRELOAD")
    assert done.stdout == f"{PRELOADED}:libm.so.6\n"


def test_a_script_passes_it_on_and_has_no_heap_itself():
    script = "big=$(seq 50000); exec 3>/dev/null; ! grep tern-heap /proc/$$/maps && $0 $1 && true"
    assert job("bash", "-c", script, ALLOCATOR, SHARED).stderr == ""


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("unset LD_PRELOAD", "is not in the rank's LD_PRELOAD"),
        ("ulimit -f 9999999", "cannot share"),
    ],
)
def test_one_warning_says_why_it_has_no_effect(script, reason):
    done = job("sh", "-c", f"{script}; exec $0", BUILD / "test/tools/programs/rank", ranks=2)
    assert done.stdout == "size 2, sum 1\n"
    assert done.stderr.count("--shared-heap has no effect") == 1 and reason in done.stderr


def test_cxx_new(tmp_path):
    text = """#include <vector>
        extern "C" bool shared(const void *);
        struct alignas(8192) Aligned { char bytes[1 << 16]; };
        std::vector<double> global(100000);
        int main() {
            std::vector<int> grown;
            for (int i = 0; i < 100000; i++) grown.push_back(i);
            Aligned *aligned = new Aligned;
            bool right = shared(global.data()) && shared(grown.data()) && grown[99999] == 99999 &&
                         shared(aligned) && (long)aligned % 8192 == 0 && !shared(new int);
            delete aligned;
            return !right;
        }"""
    compiler = PREFIX / "bin/mpicxx"
    job(build(tmp_path, text, "-std=c++17", helper(tmp_path), compiler=compiler, name="a.cc"))


def helper(tmp_path):
    text = "bool shared(const void *at) { return !MPI_Initialized(&(int){0}) && is_shared(at); }"
    return build(tmp_path, HEADERS + text, "-c", name="helper.c")


def test_fortran_allocate(tmp_path):
    text = """program arrays
        use iso_c_binding
        interface
            logical(c_bool) function shared(first) bind(c)
                import
                real :: first
            end function
        end interface
        real, allocatable :: grid(:, :), line(:)
        allocate(grid(300, 300), source=1.0)
        line = [1.0]
        if (shared(line(1))) error stop 1
        line = [line, grid]
        if (.not. (shared(grid(1, 1)) .and. shared(line(1))) .or. sum(line) /= 90001) error stop 2
        deallocate(grid, line)
        end"""
    flags = helper(tmp_path), LIBRARY, f"-Wl,-rpath,{LIBRARY.parent}"
    job(build(tmp_path, text, *flags, compiler="gfortran", name="a.f90"))


def test_python_which_loads_mpi_late_and_forks():
    script = f"""if True:
        import ctypes, os
        early = bytearray(1 << 20)
        assert "tern-heap" not in open("/proc/self/maps").read()
        ctypes.CDLL("{LIBRARY}")
        early += b"x" * (1 << 20)
        assert "tern-heap" in open("/proc/self/maps").read()
        if os.fork() == 0:
            early[-1] += 1
            os._exit(early[-1])
        assert os.wait()[1] >> 8 == ord("y") and early[-1] == ord("x")
        """
    job("python3", "-c", script)


def test_an_earlier_librarys_fork_handlers_see_one_snapshot(tmp_path):
    library = """#include <pthread.h>
        #include <stdlib.h>
        char *counts;
        static void prepare(void) { counts[0]++; free(malloc(1 << 20)); }
        static void in_parent(void) { counts[1]++; }
        static void in_child(void) { counts[2]++; }
        __attribute__((constructor)) static void start(void) {
            pthread_atfork(prepare, in_parent, in_child);
        }"""
    text = """extern char *counts;
        int main(void) {
            counts = calloc(1, MIB);
            pid_t child = fork();
            if (!child) _exit(memcmp(counts, "\\1\\0\\1", 3) != 0);
            return !is_shared(counts) || status_of(child) || memcmp(counts, "\\1\\1\\0", 3);
        }"""
    early = build(tmp_path, library, "-shared", "-fPIC", compiler="cc", name="early.c")
    job(build(tmp_path, HEADERS + text, "-Wl,--no-as-needed", LIBRARY, early))


def test_a_double_free_is_reported(tmp_path):
    text = """int main(void) {
            MPI_Init(NULL, NULL);
            void *volatile block = malloc(MIB);
            free(block);
            free(block);
        }"""
    done = job(build(tmp_path, HEADERS + text), status=128 + 6, directory=tmp_path)
    assert "freed already" in done.stderr


OVERRUN = """int main(int count, char **words) {
        char *volatile block = malloc(MIB), *from_mpi;
        MPI_Init(NULL, NULL);
        MPI_Alloc_mem(MIB, MPI_INFO_NULL, &from_mpi);
        (count > 1 ? from_mpi : block)[MIB] = 1;
        return MPI_Finalize();
    }"""


def test_address_sanitizer_still_finds_overruns(tmp_path):
    program = build(tmp_path, HEADERS + OVERRUN, "-fsanitize=address")
    for arguments in ([], ["from MPI"]):
        assert "heap-buffer-overflow" in job(program, *arguments, status=1).stderr


def test_valgrind_still_finds_overruns(tmp_path):
    done = job("valgrind", "-q", build(tmp_path, HEADERS + OVERRUN), "from MPI")
    assert "0 bytes after a block of size 1,048,576" in done.stderr
