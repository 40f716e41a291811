/* What host messages cost in a program that uses a GPU. */
#include "test/transport/cuda/gpu.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

enum { ITEMS = 8, CALLS = 4 };

/* The driver's calls for CALLS calls that each pass the buffer, which has 2 * ITEMS items. */
static long driver_calls(int *items, MPI_Datatype type, int count)
{
    const long before = gpu_count("cu");
    MPI_Request requests[2];
    items[0] = 7;
    MPI_Send(items, count, type, 0, 0, MPI_COMM_SELF);
    items[0] = 0;
    MPI_Recv(items, count, type, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    MPI_Irecv(items + ITEMS, count, type, 0, 0, MPI_COMM_SELF, &requests[0]);
    MPI_Isend(items, count, type, 0, 0, MPI_COMM_SELF, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    CHECK_EQUAL(items[ITEMS], 7);
    return gpu_count("cu") - before;
}

static void check_calls(const char *memory, int *items, long each)
{
    MPI_Datatype strided;
    MPI_Type_vector(ITEMS / 2, 1, 2, MPI_INT, &strided);
    MPI_Type_commit(&strided);
    test_context("%s", memory);
    CHECK_EQUAL(driver_calls(items, MPI_INT, ITEMS), CALLS * each);
    CHECK_EQUAL(driver_calls(items, strided, 1), CALLS * each);
    MPI_Type_free(&strided);
}

static void *check_own_stack(void *name)
{
    int items[2 * ITEMS] = {0};
    check_calls(name, items, 0);
    return NULL;
}

static void start(void)
{
    gpu_needs_standin();
    gpu_start();
    exchange_messages(0, 0, (enum kind[]){DEVICE, DEVICE}, (enum shape[]){LINE, LINE}, 100);
}

static void memory_that_no_gpu_can_have_needs_no_driver_call(void)
{
    static int zeroed[2 * ITEMS], initialised[2 * ITEMS] = {1};
    start();
    check_calls("zeroed data", zeroed, 0);
    check_calls("initialised data", initialised, 0);
    check_own_stack("the first stack");
    pthread_t thread;
    CHECK_EQUAL(pthread_create(&thread, NULL, check_own_stack, "a thread's stack"), 0);
    pthread_join(thread, NULL);
    int *items;
    MPI_Alloc_mem(MIB, MPI_INFO_NULL, &items);
    check_calls("MPI_Alloc_mem", items, 0);
    MPI_Free_mem(items);
}

static void small_blocks_from_malloc_need_no_driver_call(void)
{
    enum { BLOCKS = 200 };
    int *blocks[BLOCKS];
    blocks[0] = test_alloc(2 * ITEMS * sizeof(int));
    if ((uintptr_t)sbrk(0) - (uintptr_t)blocks[0] > 64 * MIB) {
        free(blocks[0]);
        test_skip("this malloc does not use the program break");
    }
    start();
    for (int i = 1; i < BLOCKS; i++) /* the break moves */
        blocks[i] = test_alloc(8 * KIB);
    for (int i = 0; i < BLOCKS; i++) {
        check_calls("malloc", blocks[i], 0);
        free(blocks[i]);
    }
}

static int *map_page(void)
{
    int *page = mmap(NULL, KIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(page != MAP_FAILED, "no memory");
    return page;
}

/* Not less either: such an address may come back as a GPU's. */
static void other_host_memory_needs_one_query_each_time(void)
{
    start();
    check_calls("mmap", map_page(), 1);
    int *pinned = gpu_allocate(PINNED, KIB);
    check_calls("pinned", pinned, 1);
    gpu_free(PINNED, pinned, KIB);
}

/* Only after a second query would Tern ask the kernel whether the memory can be read. */
static void a_driver_without_devices_is_asked_once(void)
{
    start();
    gpu_fail("cuPointer:1:34:always");
    check_calls("the toolkit's stub", map_page(), 1);
    gpu_fail("cuPointer:1:100:always");
    check_calls("no device", map_page(), 1);
    gpu_fail("");
}

static void exchange_on_devices(void)
{
    exchange_messages(0, 0, (enum kind[]){DEVICE, POOL}, (enum shape[]){LINE, LINE}, 100);
}

/* Device memory then lies between the running frame and the top of the thread's stack. */
static void a_coroutine_does_not_take_device_memory_for_its_stack(void)
{
    static char stack[MIB];
    ucontext_t caller, coroutine;
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    test_skip("the sanitizers do not follow swapcontext");
#endif
    gpu_start();
    CHECK_EQUAL(getcontext(&coroutine), 0);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    coroutine.uc_link = &caller;
    makecontext(&coroutine, exchange_on_devices, 0);
    CHECK_EQUAL(swapcontext(&caller, &coroutine), 0);
}

const struct test_case test_cases[] = {
    TEST_THREADED(memory_that_no_gpu_can_have_needs_no_driver_call, 1),
    TEST(small_blocks_from_malloc_need_no_driver_call, 1),
    TEST(other_host_memory_needs_one_query_each_time, 1),
    TEST(a_driver_without_devices_is_asked_once, 1),
    TEST(a_coroutine_does_not_take_device_memory_for_its_stack, 1),
    {0},
};
