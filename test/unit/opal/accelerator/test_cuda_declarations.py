"""Tern declares CUDA's driver interface itself; here that is held against the toolkit's header."""

# timeout: 400

import re
import shutil

import pytest
from support.staged import SOURCE, run

HEADER = "opal/accelerator/driver.h"
PREFIXES = {
    "NOT_": "CUDA_ERROR_NOT_",
    "NO_": "CUDA_ERROR_NO_",
    "STUB_": "CUDA_ERROR_STUB_",
    "SYSTEM_": "CUDA_ERROR_SYSTEM_",
    "OUT_": "CUDA_ERROR_OUT_",
    "POINTER_": "CU_POINTER_ATTRIBUTE_",
    "INVALID_": "CUDA_ERROR_INVALID_",
    "PEER_": "CUDA_ERROR_PEER_",
}
COPY_FIELDS = {
    "x": "XInBytes",
    "y": "Y",
    "z": "Z",
    "level": "LOD",
    "memory_type": "MemoryType",
    "host": "Host",
    "device": "Device",
    "array": "Array",
    "pitch": "Pitch",
    "height": "Height",
}
SIGNATURES = """
template <class... Ours, class... Theirs>
constexpr bool agree(int (*)(Ours...), CUresult (*)(Theirs...))
{
    return ((sizeof(Ours) == sizeof(Theirs)) && ...);
}
#define CHECK(name, ...) \\
    static_assert(agree((decltype(driver.name))nullptr, (decltype(&name))nullptr), #name);
DRIVER_FUNCTIONS(CHECK)
CHECK(cuCtxSetFlags)
"""


@pytest.fixture(scope="module")
def compile_checks():
    nvcc = shutil.which("nvcc")
    if not nvcc:
        pytest.skip("there is no CUDA toolkit")

    def compile_checks(text):
        text = f'#include <cuda.h>\n#include "{HEADER}"\n{text}'
        include = f"-I{nvcc.removesuffix('bin/nvcc')}include"
        run("g++", "-std=c++17", "-fsyntax-only", include, f"-I{SOURCE}", "-xc++", "-", text=text)

    return compile_checks


def test_constants_have_the_drivers_values(compile_checks):
    def theirs(name):
        start = next((start for start in PREFIXES if name.startswith(start)), "")
        return PREFIXES.get(start, "CU_") + name.removeprefix(start)

    names = re.findall(r"DRIVER_(\w+) = ", (SOURCE / HEADER).read_text())
    assert names
    compile_checks("".join(f"static_assert(+DRIVER_{n} == +{theirs(n)});\n" for n in names))


def test_a_copys_description_has_the_drivers_layout(compile_checks):
    fields = {"width": "WidthInBytes", "height": "Height", "depth": "Depth"}
    for side, prefix in ("from", "src"), ("to", "dst"):
        fields |= {f"{side}.{ours}": prefix + theirs for ours, theirs in COPY_FIELDS.items()}
    compile_checks(
        "static_assert(sizeof(driver_copy_3d) == sizeof(CUDA_MEMCPY3D));\n"
        + "".join(
            f"static_assert(offsetof(driver_copy_3d, {ours}) == offsetof(CUDA_MEMCPY3D, {theirs}));"
            for ours, theirs in fields.items()
        )
    )


def test_handles_and_access_have_the_drivers_layout(compile_checks):
    handles = "CUipcMemHandle", "CUmemFabricHandle", "CUmemPoolPtrExportData"
    fields = {"location_type": "location.type", "device": "location.id", "flags": "flags"}
    compile_checks(
        "static_assert(sizeof(driver_access) == sizeof(CUmemAccessDesc));\n"
        + "".join(f"static_assert(sizeof(accelerator_handle) == sizeof({h}));" for h in handles)
        + "".join(
            f"static_assert(offsetof(driver_access, {ours}) == offsetof(CUmemAccessDesc, {its}));"
            for ours, its in fields.items()
        )
    )


def test_functions_have_the_current_names_and_the_drivers_arguments(compile_checks):
    current = """
    #include <string_view>
    #define EXPANDED(name) QUOTED(name)
    #define QUOTED(name) #name
    #define CURRENT(name, ...) static_assert(std::string_view(#name) == EXPANDED(name), #name);
    DRIVER_FUNCTIONS(CURRENT)
    """
    compile_checks(SIGNATURES + current)
