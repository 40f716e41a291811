"""A rank's GPU is that of its current context, which Tern neither creates nor asks for in vain."""

import pytest
from support.staged import SOURCE, run

DRIVER = """
#include <stdio.h>
#include <stdlib.h>
void *current;
int cuCtxGetCurrent(void **context) { *context = current; return 0; }
int cuCtxGetDevice(int *device) { if (!current) abort(); *device = 0xb; return 0; }
int cuDeviceGetPCIBusId(char *id, int room, int device)
{ return snprintf(id, room, "0000:%02X:00.0", device) < 0; }
"""
PROGRAM = """
#include "opal/accelerator/location.c"
struct accelerator_settings accelerator_settings;
extern void *current;
int main(int argc, char **argv)
{
    char id[ACCELERATOR_BUS_ID_MAX];
    current = atoi(argv[2]) ? id : NULL;
    return puts(accelerator_locate(argv[1], id) ? id : "unknown") < 0;
}
"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    directory = tmp_path_factory.mktemp("location")
    driver = directory / "libcuda.so.1"
    flags = ["-shared", "-fPIC", f"-Wl,-soname,{driver.name}"]
    run("cc", *flags, "-o", driver, "-xc", "-", text=DRIVER)
    flags = ["-D_GNU_SOURCE", f"-I{SOURCE}", f"-Wl,-rpath,{directory}", "-o", directory / "locate"]
    run("cc", *flags, "-xc", "-", "-xnone", driver, "-ldl", text=PROGRAM)
    return directory / "locate"


@pytest.mark.parametrize(("has_context", "expected"), [(1, "0000:0b:00.0"), (0, "unknown")])
def test_a_current_context_names_the_gpu_as_sysfs_does(program, has_context, expected):
    assert run(program, program.parent, has_context).stdout.strip() == expected
