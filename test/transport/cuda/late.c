/* A program that is not linked with the driver: it never loads one, or like CUDA's runtime library
 * loads it at its first use. */
#include "test/transport/cuda/gpu.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

static void a_program_without_cuda_loads_no_driver(void)
{
    char *data = test_alloc(MIB);
    for (int bytes = 1; bytes <= MIB; bytes *= 32)
        MPI_Allreduce(MPI_IN_PLACE, data, bytes, MPI_BYTE, MPI_BOR, MPI_COMM_WORLD);
    free(data);
    MPI_Finalize();
    CHECK(!dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD), "the driver is loaded");
}

#define QUOTED(name) #name
#define LATE(name) ((__typeof__(&(name)))dlsym(library, QUOTED(name)))

static void load_and_pass(void)
{
    int value = 0;
    MPI_Bcast(&value, 1, MPI_INT, 0, MPI_COMM_WORLD);
    void *library = dlopen("libcuda.so.1", RTLD_LAZY);
    CHECK(library, "%s", dlerror());
    MPI_Bcast(&value, 1, MPI_INT, 0, MPI_COMM_WORLD);
    CUcontext context = NULL;
    CUdeviceptr memory = 0;
    CU(LATE(cuInit)(0));
    CU(LATE(cuDevicePrimaryCtxRetain)(&context, 0));
    CU(LATE(cuCtxSetCurrent)(context));
    CU(LATE(cuMemAlloc)(&memory, MIB));
    for (int bytes = 1; bytes <= MIB; bytes *= KIB) {
        CU(LATE(cuMemsetD8Async)(memory, (unsigned char)(world_rank + 1), MIB, NULL));
        CU(LATE(cuCtxSynchronize)());
        if (world_rank == 0)
            MPI_Send((void *)memory, bytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
        else
            MPI_Recv((void *)memory, bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        char last = 0;
        CU(LATE(cuMemcpy)((CUdeviceptr)&last, memory + (size_t)bytes - 1, 1));
        CHECK_EQUAL(last, 1);
    }
}

static void the_driver_may_be_loaded_after_init(void)
{
    load_and_pass();
}

static void the_driver_may_be_loaded_after_another_library_came_and_went(void)
{
    void *other = dlopen("libresolv.so.2", RTLD_LAZY);
    CHECK(other, "%s", dlerror());
    MPI_Bcast(&(int){0}, 1, MPI_INT, 0, MPI_COMM_WORLD);
    dlclose(other);
    load_and_pass();
}

static void a_rank_without_cuda_exchanges_with_a_device(void)
{
    char *data = test_alloc(MIB);
    if (world_rank == 1) {
        MPI_Recv(data, MIB, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK_EQUAL(data[MIB - 1], 5);
        MPI_Send(memset(data, 6, MIB), MIB, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
        CHECK(!dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD), "the driver is loaded");
    } else {
        void *library = dlopen("libcuda.so.1", RTLD_LAZY);
        CUcontext context = NULL;
        CUdeviceptr memory = 0;
        CU(LATE(cuInit)(0));
        CU(LATE(cuDevicePrimaryCtxRetain)(&context, 0));
        CU(LATE(cuCtxSetCurrent)(context));
        CU(LATE(cuMemAlloc)(&memory, MIB));
        CU(LATE(cuMemcpy)(memory, (CUdeviceptr)memset(data, 5, MIB), MIB));
        MPI_Send((void *)memory, MIB, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
        MPI_Recv((void *)memory, MIB, MPI_BYTE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CU(LATE(cuMemcpy)((CUdeviceptr)data, memory, MIB));
        CHECK_EQUAL(data[MIB - 1], 6);
    }
    free(data);
}

const struct test_case test_cases[] = {
    TEST(a_program_without_cuda_loads_no_driver, 2),
    TEST(the_driver_may_be_loaded_after_init, 2),
    TEST(the_driver_may_be_loaded_after_another_library_came_and_went, 2),
    TEST(a_rank_without_cuda_exchanges_with_a_device, 2),
    {0},
};
