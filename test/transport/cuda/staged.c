/* Staging between the ranks of one host, without CUDA IPC. If the two GPUs copy a message to and
 * from one rank's heap, or one GPU copies it to or from the other rank's, no processor has to. */
#include "test/transport/cuda/pair.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { LONG = 600 * KIB + 3 };

static char counters[2][48]; /* by the rank whose heap it is */

#define START_WITH(...) (INIT_WITH("TERN_MCA_btl", "^cuda", __VA_ARGS__), start())

static unsigned long file_at(const void *address)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    uintptr_t low, high = 0;
    unsigned long inode = 0;
    CHECK(maps, "the mappings cannot be read");
    for (char line[4200]; high <= (uintptr_t)address && fgets(line, sizeof line, maps);)
        // NOLINTNEXTLINE(cert-err34-c): the kernel wrote the numbers
        CHECK_EQUAL(sscanf(line, "%zx-%zx %*s %*s %*s %lu", &low, &high, &inode), 3);
    fclose(maps);
    return inode;
}

static void start(void)
{
    gpu_start();
    void *block;
    unsigned long files[2];
    MPI_Alloc_mem(MIB, MPI_INFO_NULL, &block);
    MPI_Allgather(&(unsigned long){file_at(block)}, 1, MPI_UNSIGNED_LONG, files, 1,
                  MPI_UNSIGNED_LONG, MPI_COMM_WORLD);
    MPI_Free_mem(block);
    if (!files[0] || !files[1])
        test_skip("the heap cannot be shared here");
    for (int rank = 0; rank < 2; rank++)
        snprintf(counters[rank], sizeof counters[rank], "bytes with file %lu", files[rank]);
}

/* A host buffer lies in the heap. */
static struct buffer create(struct end end, size_t least)
{
    struct buffer buffer = buffer_create(end.kind, end.shape, least);
    if (end.kind == HOST) {
        const ptrdiff_t margin = (char *)buffer.address - buffer.memory;
        free(buffer.memory);
        MPI_Alloc_mem((MPI_Aint)buffer.size, MPI_INFO_NULL, &buffer.memory);
        buffer.address = buffer.memory + margin;
    }
    return buffer;
}

static void destroy(struct buffer *buffer)
{
    if (buffer->kind == HOST) {
        MPI_Free_mem(buffer->memory);
        buffer->memory = NULL;
    }
    buffer_destroy(buffer);
}

/* What a message from rank 0 to rank 1 adds to this rank's counter. */
static long pass(const struct buffer *buffer, const char *counter)
{
    static unsigned message;
    buffer_fill(buffer, ++message, world_rank == 0 ? buffer->bytes : 0);
    const long before = gpu_count(counter);
    if (world_rank == 0)
        MPI_Send(buffer->address, buffer->count, buffer->type, 1, 0, MPI_COMM_WORLD);
    else
        MPI_Recv(buffer->address, buffer->count, buffer->type, 0, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    const long change = gpu_count(counter) - before;
    buffer_check(buffer, message, buffer->bytes);
    return change;
}

static struct buffer create_between(enum kind from, enum kind to, size_t bytes)
{
    return create((struct end){world_rank == 0 ? from : to, LINE}, bytes);
}

static void both_devices_copy_through_the_senders_pool(void)
{
    START_WITH("TERN_MCA_accelerator_staging_size", "64k");
    struct buffer line = create_between(DEVICE, POOL, LONG);
    CHECK_COUNT(pass(&line, counters[0]), LONG);
    CHECK_COUNT(pass(&line, counters[1]), 0);
    CHECK_COUNT(pass(&line, "pageable copies"), 0);
    CHECK_COUNT(pass(&line, "cuStreamSynchronize"), 0);
    destroy(&line);
    for (enum shape shape = ROWS; shape < SHAPES; shape++) { /* kernels reach it too */
        struct buffer buffer = create((struct end){DEVICE, shape}, LONG / 4);
        CHECK_COUNT(pass(&buffer, "cuMemHostRegister"), 0);
        destroy(&buffer);
    }
}

static void a_host_buffer_is_pinned_by_the_other_rank_from_its_second_use(void)
{
    START_WITH(NULL);
    for (int owner = 0; owner < 2; owner++) {
        struct buffer buffer = create_between(owner ? DEVICE : HOST, owner ? HOST : DEVICE, LONG);
        const long expected = world_rank == owner ? 0 : LONG;
        test_context("the host buffer is rank %d's", owner);
        CHECK_COUNT(pass(&buffer, counters[owner]), 0);
        CHECK_COUNT(pass(&buffer, counters[owner]), expected);
        CHECK_COUNT(pass(&buffer, counters[owner]), expected);
        CHECK_COUNT(pass(&buffer, "cuMemHostRegister"), 0);
        CHECK_COUNT(pass(&buffer, "pageable copies"), 0);
        destroy(&buffer);
    }
}

/* Leaves a gap that the system fills first. Otherwise a sanitizer's malloc would map its blocks
 * beside a freed segment, and the next would not fit in its place. */
static void make_gap_for_other_mappings(void)
{
    enum { GAP = 32 * MIB };
    char *range = mmap(NULL, GAP + 2 * MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(range != MAP_FAILED && munmap(range + MIB, GAP) == 0, "no address space");
}

/* A driver would go on copying the pages that it had pinned, which the buffer no longer has. */
static void a_buffer_whose_pages_were_given_back_is_pinned_anew(void)
{
    enum { HUGE = 80 * MIB }; /* more than the heap keeps */
    START_WITH(NULL);
    for (int owner = 0; owner < 2; owner++) {
        struct buffer buffer = buffer_create(world_rank == owner ? HOST : DEVICE, LINE, LONG);
        struct buffer moved = buffer;
        char *block = NULL;
        make_gap_for_other_mappings();
        for (int round = 0; round < 3; round++) {
            const char *previous = moved.memory;
            if (world_rank == owner) {
                MPI_Alloc_mem(HUGE, MPI_INFO_NULL, &block);
                /* A block with room to spare starts at another offset each time. */
                moved.memory = block + HUGE / 2 - (uintptr_t)block % MIB;
                moved.address = moved.memory + ((char *)buffer.address - buffer.memory);
                CHECK(round < 2 || moved.memory == previous, "the address did not come back");
            }
            CHECK_COUNT(pass(&moved, counters[owner]), 0);
            CHECK_COUNT(pass(&moved, "cuMemHostRegister"), world_rank != owner);
            MPI_Free_mem(block);
        }
        buffer_destroy(&buffer);
    }
}

static void a_buffer_of_which_the_program_removed_a_page_is_pinned_anew(void)
{
    enum { LARGEST_PAGE = 64 * KIB };
    START_WITH(NULL);
    for (int owner = 0; owner < 2; owner++) {
        struct buffer buffer = create_between(owner ? DEVICE : HOST, owner ? HOST : DEVICE, LONG);
        const uintptr_t page = ((uintptr_t)buffer.address + LONG / 2) / LARGEST_PAGE * LARGEST_PAGE;
        pass(&buffer, "cu");
        pass(&buffer, "cu");
        if (world_rank == owner)
            CHECK_EQUAL(madvise((void *)page, LARGEST_PAGE, MADV_REMOVE), 0);
        CHECK_COUNT(pass(&buffer, "cuMemHostRegister"), world_rank != owner);
        CHECK_COUNT(pass(&buffer, "cuMemHostRegister"), 0);
        destroy(&buffer);
    }
}

static void pinned_memory_outlasts_the_transports_windows(void)
{
    START_WITH("TERN_MCA_btl_sm_mapped_size", "1m", "TERN_MCA_accelerator_staging_size", "16k");
    struct buffer on_devices = create_between(DEVICE, DEVICE, LONG), others[4];
    pass(&on_devices, "cu");
    for (int i = 0; i < 4; i++) {
        others[i] = create_between(HOST, HOST, LONG);
        pass(&others[i], "cu");
    }
    CHECK_COUNT(pass(&on_devices, "cuMemHostRegister"), 0);
    CHECK_COUNT(pass(&on_devices, counters[0]), LONG);
    for (int i = 0; i < 4; i++)
        destroy(&others[i]);
    destroy(&on_devices);
}

static void buffers_past_the_limit_are_copied_and_displace_none(void)
{
    enum { BUFFERS = 6, ROOM_FOR = 3 };
    START_WITH("TERN_MCA_accelerator_shared_size", "2m");
    struct buffer buffers[BUFFERS];
    for (int i = 0; i < BUFFERS; i++) {
        buffers[i] = create_between(HOST, DEVICE, LONG);
        pass(&buffers[i], "cu");
    }
    long pinned = 0;
    for (int i = 0; i < 3 * BUFFERS; i++)
        pinned += pass(&buffers[i % BUFFERS], "cuMemHostRegister");
    CHECK_COUNT(pinned, world_rank * ROOM_FOR);
    for (int i = 0; i < BUFFERS; i++)
        destroy(&buffers[i]);
}

static void pass_every_way(void)
{
    for (int way = 0; way < 3; way++) {
        struct buffer buffer =
            create_between(way == 1 ? HOST : DEVICE, way == 2 ? HOST : DEVICE, LONG);
        for (int use = 0; use < 3; use++) {
            CHECK_COUNT(pass(&buffer, counters[1 - world_rank]), 0);
            CHECK_COUNT(pass(&buffer, "pageable copies"), 0);
        }
        destroy(&buffer);
    }
}

static void a_driver_that_registers_nothing_leaves_the_copy_to_the_processor(void)
{
    gpu_needs_standin();
    START_WITH("CUDA_STANDIN_NO_REGISTER", "1");
    pass_every_way();
}

static void a_failure_to_pin_the_other_ranks_memory_leaves_the_copy_to_the_processor(void)
{
    gpu_needs_standin();
    START_WITH(NULL);
    struct buffer first = create_between(HOST, DEVICE, LONG),
                  second = create_between(DEVICE, HOST, LONG);
    pass(&first, "cu"); /* each has its own pool by now */
    pass(&second, "cu");
    gpu_fail("cuMemHostRegister:1:2:always");
    pass_every_way();
    gpu_fail("");
    CHECK(gpu_count("failures injected") > 0, "nothing failed");
    destroy(&first);
    destroy(&second);
}

static void nothing_is_registered_under_a_limit_of_zero(void)
{
    START_WITH("TERN_MCA_accelerator_shared_size", "0");
    pass_every_way();
    CHECK_COUNT(gpu_count("cuMemHostRegister"), 0);
}

static void preloading_pins_nothing_of_the_other_ranks(void)
{
    START_WITH("TERN_MCA_accelerator_preload", "true");
    pass_every_way();
    CHECK_COUNT(gpu_count("cuMemHostRegister"), 1);
}

static void a_failed_copy_in_shared_memory_fails_the_receive(void)
{
    gpu_needs_standin();
    START_WITH(NULL);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    for (int i = 0; i < 4; i++) {
        const int victim = i % 2;
        struct buffer buffer = create_between(victim ? HOST : DEVICE, victim ? DEVICE : HOST, LONG);
        pass(&buffer, "cu");
        gpu_fail(world_rank != victim ? "" : i < 2 ? "work:2:214" : "cuEventQuery:2:214");
        const int code =
            world_rank == 0
                ? MPI_Send(buffer.address, LONG, MPI_BYTE, 1, 0, MPI_COMM_WORLD)
                : MPI_Recv(buffer.address, LONG, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        gpu_fail("");
        CHECK_EQUAL(code != MPI_SUCCESS, world_rank >= victim);
        CHECK_EQUAL(pass(&buffer, counters[1 - victim]), world_rank == victim ? LONG : 0);
        destroy(&buffer);
    }
}

static void pinned_memory_goes_with_its_context(void)
{
    START_WITH(NULL);
    for (int round = 0; round < 4; round++) {
        struct buffer buffer = create_between(round % 2 ? DEVICE : OTHER_CONTEXT,
                                              round % 2 ? OTHER_CONTEXT : DEVICE, LONG);
        CHECK_COUNT(pass(&buffer, counters[0]), LONG);
        destroy(&buffer);
        gpu_destroy_other_context();
    }
}

const struct test_case test_cases[] = {
    TEST_BARE(both_devices_copy_through_the_senders_pool, 2),
    TEST_BARE(a_host_buffer_is_pinned_by_the_other_rank_from_its_second_use, 2),
    TEST_BARE(a_buffer_whose_pages_were_given_back_is_pinned_anew, 2),
    TEST_BARE(a_buffer_of_which_the_program_removed_a_page_is_pinned_anew, 2),
    TEST_BARE(pinned_memory_outlasts_the_transports_windows, 2),
    TEST_BARE(buffers_past_the_limit_are_copied_and_displace_none, 2),
    TEST_BARE(a_driver_that_registers_nothing_leaves_the_copy_to_the_processor, 2),
    TEST_BARE(a_failure_to_pin_the_other_ranks_memory_leaves_the_copy_to_the_processor, 2),
    TEST_BARE(nothing_is_registered_under_a_limit_of_zero, 2),
    TEST_BARE(preloading_pins_nothing_of_the_other_ranks, 2),
    TEST_BARE(a_failed_copy_in_shared_memory_fails_the_receive, 2),
    TEST_BARE(pinned_memory_goes_with_its_context, 2),
    {0},
};
