"""The library and its header against the standard ABI, with MPICH's header as the reference."""

# timeout: 400

import re
import sys

import pytest
from support.staged import LIBRARY, MPICC, MPIRUN, PREFIX, SOURCE, conda_package, run

HEADER = PREFIX / "include/mpi.h"
FUNCTION_COUNT = 664
PROTOTYPE = re.compile(r"^\w+ (P?MPI_\w+)\(.*\);", re.MULTILINE)


def without_comments(header):
    return re.sub(r"/\*.*?\*/", "", header.read_text(), flags=re.DOTALL)


def prototypes(text):
    return {found[1]: found[0] for found in PROTOTYPE.finditer(text)}


def constants(text):
    found = re.findall(r"^#define (MPI_\w+) +\S|\b(MPI_\w+) *= ", text, re.MULTILINE)
    return {macro or member for macro, member in found} - set(re.findall(r"#undef +(\w+)", text))


def type_names(text):
    return set(re.findall(r"(?:^typedef [^;{]*?|^}) ?\(?\*?\b(MPI_\w+)\)?[(;]", text, re.MULTILINE))


@pytest.fixture(scope="module")
def reference():
    header = conda_package("mpich", "include/mpi_abi.h", "--no-deps", "mpich=5.0.2")
    if not header:
        pytest.skip("the reference header is fetched by micromamba")

    # After an erratum, the Forum's partitioned calls take an int count and have _c forms.
    def amended(found):
        wide = found[0].replace("_init(", "_init_c(")
        return f"{found[0].replace('MPI_Count count', 'int count')}\n{wide}"

    text = without_comments(header)
    return re.sub(r"^int P?MPI_P(?:send|recv)_init\(.*", amended, text, flags=re.MULTILINE)


def test_exactly_the_standards_functions_and_their_twins_are_exported():
    declared = prototypes(HEADER.read_text())
    plain = {name for name in declared if name.startswith("MPI_")}
    assert len(plain) == FUNCTION_COUNT
    exported = run("nm", "-D", "--defined-only", "--format=just-symbols", LIBRARY).stdout.split()
    assert set(exported) == plain | {f"P{name}" for name in plain} | {"MPIX_Query_cuda_support"}


def test_the_soname_is_the_standards():
    assert "soname: [libmpi_abi.so.1]" in run("readelf", "-d", LIBRARY).stdout


def test_prototypes_match_the_reference(reference):
    expected = prototypes(reference)
    assert set(prototypes(HEADER.read_text())) == set(expected)
    callbacks = re.findall(r"^typedef \w+ \(MPI_.*;", reference, re.MULTILINE)
    assert len(callbacks) > 20
    # C accepts a second declaration only if it agrees with the first.
    program = "\n".join(["#include <mpi.h>", *callbacks, *expected.values()])
    run(MPICC, "-std=c11", "-Werror", "-fsyntax-only", "-xc", "-", text=program)


def test_constants_and_types_match_the_reference(reference, tmp_path):
    ours = without_comments(HEADER)
    names, types = constants(reference), type_names(reference)
    assert len(names) == 364 and {"MPI_Status", "MPI_Count", "MPI_Comm"} <= types
    assert (constants(ours), type_names(ours)) == (names, types)

    # The tags of MPI_T's structures are not part of the binary interface.
    # A plus sign turns a member of an enumeration into the int that it is in C.
    facts = [f"(intptr_t){name}" for name in sorted(names)]
    facts += [f"typeid(+{name}).hash_code()" for name in sorted(names) if "MPI_T_" not in name]
    for name in sorted(name for name in types if not re.search("_function|_fn", name)):
        facts += [f"sizeof({name})", f"alignof({name})", f"std::is_signed<{name}>::value"]
    facts += [f"offsetof(MPI_Status, MPI_{name})" for name in ("SOURCE", "TAG", "ERROR")]
    program = """
        #include <cstddef>
        #include <cstdio>
        #include <type_traits>
        #include <typeinfo>
        #define SHOW(...) printf("%s %lld\\n", #__VA_ARGS__, (long long)(__VA_ARGS__));
        """
    program += "int main() {\n" + "\n".join(f"SHOW({fact})" for fact in facts) + "\n}"

    def facts_under(header):
        run("c++", "-xc++", "-", "-o", tmp_path / "facts", text=header + program)
        return run(tmp_path / "facts").stdout.splitlines()

    assert facts_under(ours) == facts_under(reference)


@pytest.mark.parametrize("standard", ["c89", "c99", "c11", "c++98", "c++17"])
def test_the_header_compiles_as(standard):
    program = "#include <mpi.h>\n#include <mpi.h>\nint main(void) { return MPI_Init(0, 0); }\n"
    language = standard.rstrip("0123456789")
    flags = [f"-std={standard}", "-pedantic", "-Wall", "-Wextra", "-Werror", "-fsyntax-only"]
    run(MPICC, *flags, "-x", language, "-", text=program)


def test_every_function_not_offered_says_so_by_name():
    names = re.findall(
        r"(MPI_\w+) +not offered", run(PREFIX / "bin/tern_info", "--functions").stdout
    )
    assert "MPI_Abi_set_fortran_info" in names
    program = """if True:
        import ctypes, sys
        mpi = ctypes.CDLL(sys.argv[1])
        mpi.MPI_Init(None, None)
        comm_self, errors_return = ctypes.c_void_p(0x102), ctypes.c_void_p(0x143)
        mpi.MPI_Comm_set_errhandler(comm_self, errors_return)
        for name in sys.argv[2:]:
            code = mpi[name](*[None] * 16)
            text, number = ctypes.create_string_buffer(512), ctypes.c_int(code)
            mpi.MPI_Error_string(code, text, ctypes.byref(number))
            mpi.MPI_Error_class(code, ctypes.byref(number))
            print(number.value, text.value.decode())
        mpi.MPI_Finalize()
        """
    answers = run(sys.executable, "-c", program, LIBRARY, *names).stdout.splitlines()
    unsupported = re.search(r"MPI_ERR_UNSUPPORTED_OPERATION = (\d+)", HEADER.read_text())[1]
    for name, answer in zip(names, answers, strict=True):
        assert answer.split()[0] == unsupported, name
        assert re.search(rf"\b{name}\b", answer)


def test_a_function_not_offered_is_fatal_by_default(tmp_path):
    program = "#include <mpi.h>\nint main(void) { MPI_Init(0, 0); MPI_Abi_set_fortran_info(0); }"
    run(MPICC, "-xc", "-", "-o", tmp_path / "program", text=program)
    done = run(MPIRUN, "-n", 1, tmp_path / "program", status=None)
    assert done.returncode > 0 and re.search(
        "MPI_Abi_set_fortran_info.*does not offer", done.stderr, re.DOTALL
    )


def test_a_profiling_layer_sees_the_programs_calls_and_no_others(tmp_path):
    layer = r"""
        #include <mpi.h>
        #include <stdio.h>
        static int calls;
        int MPI_Comm_rank(MPI_Comm comm, int *rank) { calls++; return PMPI_Comm_rank(comm, rank); }
        int MPI_Barrier(MPI_Comm comm) { calls++; return PMPI_Barrier(comm); }
        int MPI_Finalize(void) { PMPI_Finalize(); printf("%d calls\n", calls); return 0; }
        """
    run(MPICC, "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "layer.so", text=layer)
    run(MPICC, SOURCE / "test/tools/programs/rank.c", "-o", tmp_path / "program")
    done = run(MPIRUN, "-n", 2, "-x", f"LD_PRELOAD={tmp_path}/layer.so", tmp_path / "program")
    assert sorted(done.stdout.splitlines()) == ["1 calls", "1 calls", "size 2, sum 1"]
