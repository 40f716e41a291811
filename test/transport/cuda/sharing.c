/* How ranks of one host map each other's device memory, and let go of it. */
#include "test/transport/cuda/pair.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { LONG = 200 * KIB, PAUSE_MICROSECONDS = 120000 };

static const struct end plain = {DEVICE, LINE};

static void start(void)
{
    gpu_needs_standin();
    gpu_start();
}

/* ---- Keeping and dropping ---- */

static void each_of_many_allocations_is_mapped_once(void)
{
    enum { BUFFERS = 80 };
    gpu_start();
    struct buffer buffers[BUFFERS];
    for (int i = 0; i < BUFFERS; i++)
        buffers[i] = buffer_create(DEVICE, LINE, 40 * KIB);
    for (unsigned i = 0; i < 2 * BUFFERS; i++)
        transfer(&buffers[i % BUFFERS], i);
    CHECK_COUNT(summed(gpu_count("cuIpcOpen")), BUFFERS);
    CHECK_COUNT(summed(gpu_count("cuIpcClose")), 0);
    for (int i = 0; i < BUFFERS; i++)
        buffer_destroy(&buffers[i]);
}

static void only_the_freed_allocation_is_unmapped(void)
{
    enum { STEPS = 8 };
    gpu_start();
    struct buffer steady = buffer_create(DEVICE, LINE, LONG);
    void *spacers[STEPS]; /* so that no address comes back, and only its id can drop a mapping */
    for (unsigned step = 0; step < STEPS; step++) {
        struct buffer passing = buffer_create(DEVICE, LINE, LONG);
        transfer(&steady, 2 * step);
        transfer(&passing, 2 * step + 1);
        CHECK_COUNT(summed(gpu_count("imports")), 2);
        buffer_destroy(&passing);
        spacers[step] = gpu_allocate(DEVICE, passing.size);
    }
    CHECK_COUNT(summed(gpu_count("cuIpcOpen")), 1 + STEPS);
    for (int i = 0; i < STEPS; i++)
        gpu_free(DEVICE, spacers[i], steady.size);
    buffer_destroy(&steady);
}

static void scarce_memory_stays_mapped_from_its_second_message(void)
{
    INIT_WITH("CUDA_STANDIN_CAPACITY", "1500000");
    start();
    struct buffer buffer = buffer_create(DEVICE, LINE, MIB);
    for (unsigned use = 0; use < 4; use++) {
        transfer(&buffer, use);
        CHECK_EQUAL(summed(gpu_count("imports")), use > 0);
    }
    CHECK_EQUAL(summed(gpu_count("cuIpcOpen")), 2);
    buffer_destroy(&buffer);
}

static void without_a_cache_nothing_is_mapped_when_its_owner_frees_it(void)
{
    INIT_WITH("TERN_MCA_btl_cuda_ipc_cache_size", "0");
    gpu_start();
    gpu_ask_for_handles(DESCRIPTORS);
    const enum kind kinds[] = {DEVICE, MAPPED, POOL};
    for (int i = 0; i < 3; i++) {
        const struct end end = {kinds[i], LINE};
        CHECK_COUNT(cost("copies", end, end, LONG), 1);
        CHECK_COUNT(gpu_count("imports"), 0);
        CHECK_COUNT(gpu_count("pools"), 1);
    }
}

static long open_descriptors(void)
{
    DIR *directory = opendir("/proc/self/fd");
    CHECK(directory, "there is no /proc");
    long count = 0;
    while (readdir(directory))
        count++;
    closedir(directory);
    return count;
}

static void freed_memory_comes_back_without_another_message(void)
{
    start();
    gpu_ask_for_handles(DESCRIPTORS);
    MPI_Barrier(MPI_COMM_WORLD);
    const long descriptors = open_descriptors();
    const enum kind kinds[] = {DEVICE, MAPPED, POOL};
    struct buffer buffers[3];
    for (unsigned i = 0; i < 3; i++) {
        buffers[i] = buffer_create(kinds[i], LINE, LONG);
        transfer(&buffers[i], i);
    }
    CHECK_EQUAL(summed(gpu_count("imports")), 3);
    CHECK_EQUAL(summed(gpu_count("pools")), 3);
    for (int i = 0; i < 3; i++)
        buffer_destroy(&buffers[i]);
    while (summed(gpu_count("imports") + gpu_count("pools") - 1) > 0) {
        usleep(20000);
        MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &(int){0}, MPI_STATUS_IGNORE);
    }
    size_t free_bytes = 0, total = 0;
    CU(cuMemGetInfo(&free_bytes, &total));
    CHECK_EQUAL(free_bytes, total);
    CHECK_EQUAL(open_descriptors(), descriptors);
}

/* ---- Streams ---- */

static void each_peer_has_a_stream_up_to_the_bound(void)
{
    INIT_WITH("TERN_MCA_btl_cuda_streams", "2");
    gpu_start();
    struct buffer buffer = buffer_create(DEVICE, LINE, LONG);
    MPI_Pack(buffer.address, 1, MPI_BYTE, &(char){0}, 1, &(int){0}, MPI_COMM_SELF);
    const long before = gpu_count("streams");
    for (int i = 0; i < 6; i++) {
        const int sender = i / 2 + 1;
        if (world_rank == sender)
            MPI_Send(buffer.address, buffer.count, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
        if (world_rank != 0)
            continue;
        MPI_Recv(buffer.address, buffer.count, MPI_BYTE, sender, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
        CHECK_COUNT(gpu_count("streams") - before, sender < 2 ? sender : 2);
    }
    buffer_destroy(&buffer);
}

/* ---- Refusals ---- */

static void the_export_decides_what_can_be_shared(void)
{
    INIT_WITH("CUDA_STANDIN_DENY_IPC", "1");
    start();
    CHECK_EQUAL(cost("copies", plain, plain, LONG), 1);
}

static int capture_warnings(void)
{
    const int saved = dup(STDERR_FILENO), file = memfd_create("warnings", 0);
    dup2(file, STDERR_FILENO);
    close(file);
    return saved;
}

/* Puts standard error back, passes on what came, and counts the lines that hold the text. */
static long count_warnings(int saved, const char *text)
{
    char all[4096] = "";
    const ssize_t bytes = pread(STDERR_FILENO, all, sizeof all - 1, 0);
    dup2(saved, STDERR_FILENO);
    close(saved);
    CHECK(bytes >= 0 && fputs(all, stderr) >= 0, "the warnings are lost");
    long count = 0;
    for (const char *at = all; (at = strstr(at, text)); at++)
        count++;
    return count;
}

static void pass_with_pauses(struct end end, int times)
{
    for (int i = 0; i < times; i++) {
        pass_message(end, end, LONG);
        usleep(PAUSE_MICROSECONDS);
    }
}

static void ipc_resumes_when_memory_is_no_longer_short(void)
{
    start();
    const int saved = capture_warnings();
    gpu_fail("cuIpcOpen:1:2:always");
    pass_with_pauses(plain, 5);
    gpu_fail("");
    CHECK_EQUAL(count_warnings(saved, "cannot map"), 0);
    CHECK(summed(gpu_count("failures injected")) > 0, "nothing failed");
    CHECK_EQUAL(cost("copies", plain, plain, LONG), 1);
}

static void give_up_after(const char *failure, int messages)
{
    start();
    const int saved = capture_warnings();
    gpu_fail(failure);
    pass_with_pauses(plain, messages);
    const long tries = gpu_count("cuIpcOpen");
    pass_with_pauses(plain, 1);
    gpu_fail("");
    CHECK_EQUAL(count_warnings(saved, "cannot map the GPU memory of rank"), world_rank == 1);
    CHECK_EQUAL(gpu_count("cuIpcOpen"), tries);
}

static void a_lasting_refusal_ends_ipc_with_one_warning(void)
{
    give_up_after("cuIpcOpen:1:217:always", 1);
}

static void an_unclear_refusal_ends_ipc_if_it_keeps_coming(void)
{
    give_up_after("cuIpcOpen:1:205:always", 5);
}

/* ---- Pools and mapped memory ---- */

static void move_by_one_copy(enum handles type)
{
    gpu_ask_for_handles(type);
    for (enum kind kind = POOL; kind <= MAPPED; kind++) {
        const struct end end = {kind, LINE};
        test_context("handles %d, kind %d", type, kind);
        pass_message(end, end, LONG);
        CHECK_EQUAL(cost("copies", end, end, 3 * MIB), gpu_is_standin());
        CHECK_EQUAL(cost("cuMemImport", end, end, LONG) + cost("cuMemPoolImportF", end, end, LONG),
                    0);
    }
}

static void memory_with_descriptors_moves_by_one_copy(void)
{
    gpu_start();
    move_by_one_copy(DESCRIPTORS);
}

static void memory_with_fabric_handles_moves_by_one_copy(void)
{
    gpu_start();
    move_by_one_copy(FABRIC_HANDLES);
}

static void memory_without_handles_is_staged_on_the_device(void)
{
    start();
    gpu_ask_for_handles(NO_HANDLES);
    for (enum kind kind = POOL; kind <= MAPPED; kind++) {
        const struct end end = {kind, LINE};
        CHECK_EQUAL(cost("bytes to host", end, end, LONG), 0);
        CHECK(cost("bytes between devices", end, end, LONG) > LONG, "it was not staged");
    }
}

static void memory_whose_handles_are_refused_is_staged_on_the_device(void)
{
    INIT_WITH("CUDA_STANDIN_NO_IMEX", "1");
    start();
    gpu_ask_for_handles(FABRIC_HANDLES);
    const struct end mapped = {MAPPED, LINE}, pooled = {POOL, LINE};
    const int saved = capture_warnings();
    pass_message(mapped, mapped, LONG);
    pass_message(pooled, pooled, LONG);
    const long warnings = count_warnings(saved, "cannot map pool or cuMemMap memory");
    CHECK(warnings <= 1 && summed(warnings) > 0, "%ld warnings came", warnings);
    CHECK_EQUAL(cost("bytes to host", mapped, pooled, LONG), 0);
    CHECK_EQUAL(cost("copies", plain, plain, LONG), 1);
}

static void a_range_that_is_partly_mapped_anew_gives_new_data(void)
{
    gpu_start();
    gpu_ask_for_handles(DESCRIPTORS);
    struct buffer buffer = buffer_create(MAPPED, LINE, LONG);
    for (unsigned round = 0; round < 4; round++) {
        transfer(&buffer, round);
        CHECK(summed(gpu_count("imports")) <= 2, "an old mapping is still imported");
        gpu_remap(buffer.memory, buffer.size);
        buffer_fill(&buffer, 0, 0);
    }
    buffer_destroy(&buffer);
}

static void a_new_pool_with_an_old_handle_gives_new_data(void)
{
    gpu_start();
    for (int round = 0; round < 3; round++) {
        gpu_ask_for_handles(DESCRIPTORS);
        pass_message((struct end){POOL, LINE}, (struct end){POOL, LINE}, LONG);
    }
}

static void shared_memory_is_let_go_after_its_context(void)
{
    gpu_start();
    gpu_ask_for_handles(DESCRIPTORS);
    for (enum kind kind = POOL; kind <= MAPPED; kind++)
        pass_message((struct end){kind, LINE}, (struct end){OTHER_CONTEXT, LINE}, LONG);
    gpu_destroy_other_context();
}

/* The sender stays outside MPI until the receiver has the data. */
static void handles_are_given_out_in_the_background(void)
{
    sigset_t release;
    sigemptyset(&release);
    sigaddset(&release, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &release, NULL);
    INIT_WITH(NULL);
    gpu_start();
    gpu_ask_for_handles(DESCRIPTORS);
    int sender = getpid();
    MPI_Bcast(&sender, 1, MPI_INT, 0, MPI_COMM_WORLD);
    struct buffer buffer = buffer_create(MAPPED, LINE, LONG);
    if (world_rank == 0) {
        MPI_Request request;
        buffer_fill(&buffer, 1, buffer.bytes);
        MPI_Isend(buffer.address, buffer.count, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &request);
        sigwait(&release, &(int){0});
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else {
        transfer(&buffer, 1);
        kill(sender, SIGUSR1);
    }
    buffer_destroy(&buffer);
}

static void any_step_of_sharing_may_fail(void)
{
    static const char *const calls[] = {
        "cuMemExport",      "cuMemImport",       "cuMemAddressReserve", "cuMemMap",
        "cuMemSetAccess",   "cuMemPoolExportTo", "cuMemPoolExportP",    "cuMemPoolImportF",
        "cuMemPoolImportP", "cuMemPoolSetAccess"};
    start();
    for (unsigned i = 0; i < sizeof calls / sizeof *calls; i++) {
        char plan[64];
        snprintf(plan, sizeof plan, "%s:1:2", calls[i]);
        test_context("%s", plan);
        gpu_ask_for_handles(DESCRIPTORS);
        struct buffer buffer = buffer_create(strstr(plan, "Pool") ? POOL : MAPPED, LINE, LONG);
        const long before = summed(gpu_count("failures injected"));
        gpu_fail(plan);
        transfer(&buffer, i);
        gpu_fail("");
        CHECK(summed(gpu_count("failures injected")) > before, "nothing failed");
        buffer_destroy(&buffer);
        usleep(PAUSE_MICROSECONDS);
    }
    MPI_Finalize();
    CHECK_EQUAL(gpu_count("imports") + gpu_count("handles") + gpu_count("allocations"), 0);
    CHECK_EQUAL(gpu_count("pools"), 1);
}

const struct test_case test_cases[] = {
    TEST(each_of_many_allocations_is_mapped_once, 2),
    TEST(only_the_freed_allocation_is_unmapped, 2),
    TEST_BARE(scarce_memory_stays_mapped_from_its_second_message, 2),
    TEST_BARE(without_a_cache_nothing_is_mapped_when_its_owner_frees_it, 2),
    TEST(freed_memory_comes_back_without_another_message, 2),
    TEST_BARE(each_peer_has_a_stream_up_to_the_bound, 4),
    TEST_BARE(the_export_decides_what_can_be_shared, 2),
    TEST(ipc_resumes_when_memory_is_no_longer_short, 2),
    TEST(a_lasting_refusal_ends_ipc_with_one_warning, 2),
    TEST(an_unclear_refusal_ends_ipc_if_it_keeps_coming, 2),
    TEST(memory_with_descriptors_moves_by_one_copy, 2),
    TEST(memory_with_fabric_handles_moves_by_one_copy, 2),
    TEST(memory_without_handles_is_staged_on_the_device, 2),
    TEST_BARE(memory_whose_handles_are_refused_is_staged_on_the_device, 2),
    TEST(a_range_that_is_partly_mapped_anew_gives_new_data, 2),
    TEST(a_new_pool_with_an_old_handle_gives_new_data, 2),
    TEST(shared_memory_is_let_go_after_its_context, 2),
    TEST_BARE(handles_are_given_out_in_the_background, 2),
    TEST(any_step_of_sharing_may_fail, 2),
    {0},
};
