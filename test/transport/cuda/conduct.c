/* How the library treats the driver: contexts, caches, pools, overlap and synchronisation. */
#include "test/transport/cuda/pair.h"

#include <mpi-ext.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const struct end plain = {DEVICE, LINE};

static void check_active(int chosen)
{
    int devices = 0;
    CU(cuDeviceGetCount(&devices));
    for (int device = 0, active = 0; device < devices; device++) {
        CU(cuDevicePrimaryCtxGetState(device, &(unsigned){0}, &active));
        CHECK_EQUAL(active, device == chosen);
    }
}

static void starting_and_asking_make_no_context(void)
{
    CU(cuInit(0));
    INIT_WITH(NULL);
    CHECK_EQUAL(MPIX_Query_cuda_support(), 1);
    static char data[MIB];
    MPI_Bcast(data, sizeof data, MPI_BYTE, 0, MPI_COMM_WORLD);
    check_active(-1);
    MPI_Finalize();
    CHECK_EQUAL(gpu_count("contexts made"), 0);
}

static void the_device_may_be_chosen_before_init(void)
{
    gpu_start();
    INIT_WITH(NULL);
    pass_message(plain, plain, 100);
    pass_message(plain, (struct end){DEVICE, COLUMN}, 200 * KIB);
    check_active(0);
}

static void the_device_may_be_chosen_after_host_messages(void)
{
    int devices = 0;
    CUcontext context = NULL;
    CUdeviceptr memory = 0;
    MPI_Bcast(&devices, 1, MPI_INT, 0, MPI_COMM_WORLD);
    CHECK_EQUAL(gpu_count("cuInit"), 0);
    CU(cuInit(0));
    CU(cuDeviceGetCount(&devices));
    CU(cuDevicePrimaryCtxRetain(&context, devices - 1));
    CU(cuCtxSetCurrent(context));
    CU(cuMemAlloc(&memory, MIB));
    CU(cuMemsetD8Async(memory, (unsigned char)(world_rank + 1), MIB, NULL));
    CU(cuStreamSynchronize(NULL));
    MPI_Bcast((void *)memory, MIB, MPI_BYTE, 1, MPI_COMM_WORLD);
    char last = 0;
    CU(cuMemcpy((CUdeviceptr)&last, memory + MIB - 1, 1));
    CHECK_EQUAL(last, 2);
    check_active(devices - 1);
}

/* As cudaDeviceReset does, which many programs call before MPI_Finalize. */
static void a_device_may_be_reset_between_messages_and_before_finalize(void)
{
    CU(cuInit(0));
    MPI_Datatype column;
    MPI_Type_vector(4 * KIB, 32, 64, MPI_BYTE, &column);
    MPI_Type_commit(&column);
    for (unsigned char round = 1, got = 0; round <= 3; round++) {
        CUcontext context = NULL;
        CUdeviceptr memory = 0;
        CU(cuDevicePrimaryCtxRetain(&context, 0));
        CU(cuCtxSetCurrent(context));
        CU(cuMemAlloc(&memory, MIB));
        CU(cuMemsetD8Async(memory, world_rank ? 0 : round, MIB, NULL));
        CU(cuStreamSynchronize(NULL));
        for (int i = 0; i < 4; i++) {
            MPI_Bcast((void *)memory, i < 2 ? 1 : MIB, i < 2 ? column : MPI_BYTE, 0,
                      MPI_COMM_WORLD);
            CU(cuMemcpy((CUdeviceptr)&got, memory + (i < 2 ? 64 : MIB - 1), 1));
            CHECK_EQUAL(got, round);
        }
        MPI_Barrier(MPI_COMM_WORLD);
        CU(cuDevicePrimaryCtxReset(0));
        CU(cuDevicePrimaryCtxRelease(0));
    }
    MPI_Type_free(&column);
    MPI_Finalize();
    CHECK_EQUAL(gpu_count("misuses"), 0);
    CHECK_EQUAL(gpu_count("contexts"), 0);
}

/* The library keeps mappings in it, which a later message and MPI_Finalize want to drop. */
static void a_context_may_be_destroyed_between_messages_and_before_finalize(void)
{
    gpu_start();
    for (int round = 0; round < 2; round++) {
        pass_message(plain, (struct end){OTHER_CONTEXT, LINE}, 200 * KIB);
        gpu_destroy_other_context();
        pass_message(plain, plain, 200 * KIB);
    }
}

static void mappings_go_from_a_context_that_is_not_current(void)
{
    gpu_start();
    for (int round = 0; round < 4; round++) {
        pass_message(plain, (struct end){round % 2 ? DEVICE : OTHER_CONTEXT, LINE}, 200 * KIB);
        CHECK_COUNT(summed(gpu_count("imports")), 1);
        CHECK_COUNT(summed(gpu_count("bytes between devices")), (round + 1) * 400 * KIB);
    }
}

static void check_answers(bool usable)
{
    MPI_Info infos[2] = {MPI_INFO_ENV};
    MPI_Comm_get_info(MPI_COMM_WORLD, &infos[1]);
    for (int i = 0; i < 2; i++) {
        char kinds[MPI_MAX_INFO_VAL] = "";
        int length = sizeof kinds, found = 0;
        MPI_Info_get_string(infos[i], "mpi_memory_alloc_kinds", &length, kinds, &found);
        CHECK(strstr(kinds, "system") && !!strstr(kinds, "cuda") == usable, "info %d has '%s'", i,
              kinds);
    }
    MPI_Info_free(&infos[1]);
    CHECK_EQUAL(MPIX_Query_cuda_support(), usable);
}

static void support_is_reported_where_there_is_a_device(void)
{
    check_answers(true);
}

static void no_support_is_reported_without_a_device(void)
{
    setenv("CUDA_STANDIN_DEVICES", "0", 1);
    setenv("CUDA_VISIBLE_DEVICES", "", 1);
    CHECK_EQUAL(cuInit(0), CUDA_ERROR_NO_DEVICE);
    INIT_WITH(NULL);
    check_answers(false);
}

static void no_support_is_reported_when_it_is_turned_off(void)
{
    INIT_WITH("TERN_MCA_accelerator", "null");
    check_answers(false);
    CHECK_EQUAL(gpu_count("cu"), 0);
}

static void a_new_allocation_at_an_old_address_gives_new_data(void)
{
    gpu_start();
    int reused = 0;
    const char *previous = NULL;
    for (unsigned round = 0; round < 12; round++) {
        struct buffer buffer = buffer_create(DEVICE, LINE, (round / 2 % 3 + 1) * 100 * KIB);
        reused += buffer.memory == previous;
        previous = buffer.memory;
        for (unsigned use = 0; use <= round % 4; use++)
            transfer(&buffer, 4 * round + use);
        buffer_destroy(&buffer);
    }
    CHECK(reused > 0 || !gpu_is_standin(), "no address came back, so nothing was shown");
}

static void allocate_send_free_does_not_exhaust_the_device(void)
{
    INIT_WITH("CUDA_STANDIN_CAPACITY", "3500000");
    gpu_start();
    /* With room for three, and with small allocations that keep addresses from coming back. */
    void *spacers[20];
    for (unsigned round = 0; round < 20; round++) {
        struct buffer buffer = buffer_create(DEVICE, LINE, MIB);
        for (unsigned use = 0; use <= round / 4 % 3; use++)
            transfer(&buffer, 4 * round + use);
        buffer_destroy(&buffer);
        spacers[round] = gpu_allocate(DEVICE, 1);
    }
    for (int i = 0; i < 20; i++)
        gpu_free(DEVICE, spacers[i], 1);
}

static void memory_that_was_sent_once_is_free_at_once(void)
{
    INIT_WITH("CUDA_STANDIN_CAPACITY", "1500000");
    gpu_start();
    for (unsigned round = 0; round < 10; round++) {
        struct buffer buffer = buffer_create(DEVICE, LINE, MIB);
        transfer(&buffer, round);
        buffer_destroy(&buffer);
    }
}

static void the_ipc_cache_is_used_and_bounded(void)
{
    enum { BUFFERS = 8 };
    INIT_WITH("TERN_MCA_btl_cuda_ipc_cache_size", "3");
    gpu_needs_standin();
    gpu_start();
    struct buffer buffers[BUFFERS];
    for (int i = 0; i < BUFFERS; i++)
        buffers[i] = buffer_create(DEVICE, LINE, 200 * KIB);
    for (unsigned i = 0; i < 10; i++)
        transfer(&buffers[0], i);
    const long opened = summed(gpu_count("cuIpcOpen"));
    CHECK(opened >= 1 && opened <= 2, "one allocation was opened %ld times", opened);
    for (unsigned i = 0; i < 6 * BUFFERS; i++)
        transfer(&buffers[i / 3 % BUFFERS], i);
    const long most = gpu_count("most imports");
    CHECK(most <= 3, "%ld mappings were open", most);
    for (int i = 0; i < BUFFERS; i++)
        buffer_destroy(&buffers[i]);
}

static void devices_of_one_host_exchange_without_the_host(void)
{
    gpu_needs_standin();
    gpu_start();
    CHECK_EQUAL(cost("bytes between devices", plain, plain, MIB), MIB);
    CHECK_EQUAL(cost("copies", plain, plain, MIB), 1);
    const struct end others[] = {{DEVICE, BOX}, {POOL, LINE}, {MAPPED, ROWS}, {OTHER_DEVICE, LINE}};
    for (size_t i = 0; i < sizeof others / sizeof *others; i++) {
        test_context("end %zu", i);
        CHECK_EQUAL(cost("bytes to host", others[i], others[i], 2 * MIB), 0);
    }
}

static void no_layout_moves_block_by_block(void)
{
    gpu_needs_standin();
    gpu_start();
    for (enum shape shape = ROWS; shape < SHAPES; shape++)
        for (int i = 0; i < 6; i++) {
            const struct end from = {i % 3 == 1 ? HOST : DEVICE, shape};
            const struct end to = {i % 3 == 2 ? HOST : DEVICE, shape};
            const size_t least = i < 3 ? 3 * KIB : 200 * KIB;
            const long work = cost("copies", from, to, least) + cost("kernels", from, to, least);
            CHECK(work <= 16, "shape %d, way %d: %ld copies and kernels", shape, i, work);
        }
}

static void staged_copies_overlap_within_a_bounded_pool(void)
{
    enum { MESSAGES = 24, POOL_BYTES = 8 * 32 * KIB, SPOT_BYTES = 256 * KIB };
    INIT_WITH("TERN_MCA_btl", "^cuda", "TERN_MCA_accelerator_staging_buffers", "8",
              "TERN_MCA_accelerator_staging_size", "32k", "CUDA_STANDIN_DELAY", "2000");
    gpu_needs_standin();
    gpu_start();
    const long waits = cost("cuStreamSynchronize", plain, plain, MIB);
    CHECK(waits == 0, "a staged message blocked %ld times", waits);
    const long most = gpu_count("most in flight");
    CHECK(most >= 2, "at most %ld copies were under way", most);
    CHECK_EQUAL(cost("pageable copies", plain, plain, MIB), 0);
    CHECK_EQUAL(gpu_count("cuIpc"), 0);

    struct buffer buffers[MESSAGES];
    MPI_Request requests[MESSAGES];
    for (int i = 0; i < MESSAGES; i++) {
        buffers[i] = buffer_create(DEVICE, LINE, 200 * KIB);
        if (i % 2 == world_rank)
            MPI_Isend(buffers[i].address, buffers[i].count, MPI_BYTE, 1 - world_rank, i,
                      MPI_COMM_WORLD, &requests[i]);
        else
            MPI_Irecv(buffers[i].address, buffers[i].count, MPI_BYTE, 1 - world_rank, i,
                      MPI_COMM_WORLD, &requests[i]);
    }
    MPI_Waitall(MESSAGES, requests, MPI_STATUSES_IGNORE);
    const long pinned = gpu_count("most pinned bytes");
    /* The peer's buffers for sending are half of its pool. */
    CHECK(pinned <= POOL_BYTES + POOL_BYTES / 2 + SPOT_BYTES, "%ld bytes were pinned", pinned);
    for (int i = 0; i < MESSAGES; i++)
        buffer_destroy(&buffers[i]);
}

/* Rank 1 matches messages that want every buffer, and then stays away until rank 2 has its own. */
static void a_rank_outside_mpi_does_not_starve_the_others(void)
{
    enum { MESSAGES = 4 };
    sigset_t release;
    sigemptyset(&release);
    sigaddset(&release, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &release, NULL);
    INIT_WITH("TERN_MCA_btl", "^cuda", "TERN_MCA_accelerator_staging_buffers", "2",
              "TERN_MCA_accelerator_staging_size", "16k");
    gpu_start();
    int absent = getpid();
    MPI_Bcast(&absent, 1, MPI_INT, 1, MPI_COMM_WORLD);
    struct buffer buffers[MESSAGES];
    MPI_Request requests[MESSAGES];
    for (int i = 0; i < MESSAGES; i++) {
        const int receiver = i < MESSAGES - 1 ? 1 : 2;
        struct buffer *buffer = &buffers[i];
        *buffer = buffer_create(DEVICE, LINE, 200 * KIB);
        requests[i] = MPI_REQUEST_NULL;
        if (world_rank == 0) {
            buffer_fill(buffer, (unsigned)i, buffer->bytes);
            if (receiver == 2)
                MPI_Recv(NULL, 0, MPI_BYTE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            MPI_Isend(buffer->address, buffer->count, MPI_BYTE, receiver, i, MPI_COMM_WORLD,
                      &requests[i]);
        } else if (world_rank == receiver) {
            MPI_Probe(0, i, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            MPI_Irecv(buffer->address, buffer->count, MPI_BYTE, 0, i, MPI_COMM_WORLD, &requests[i]);
            MPI_Test(&requests[i], &(int){0}, MPI_STATUS_IGNORE);
        }
    }
    if (world_rank == 1) {
        MPI_Send(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
        sigwait(&release, &(int){0});
    }
    MPI_Waitall(MESSAGES, requests, MPI_STATUSES_IGNORE);
    if (world_rank == 2)
        kill(absent, SIGUSR1);
    for (int i = 0; i < MESSAGES; i++) {
        if (world_rank == (i < MESSAGES - 1 ? 1 : 2))
            buffer_check(&buffers[i], (unsigned)i, buffers[i].bytes);
        buffer_destroy(&buffers[i]);
    }
}

static void time_outside_mpi_does_not_count_as_waiting_for_a_buffer(void)
{
    INIT_WITH("TERN_MCA_accelerator_staging_buffers", "2", "TERN_MCA_accelerator_staging_size",
              "16k", "CUDA_STANDIN_DELAY", "50");
    gpu_needs_standin();
    gpu_start();
    struct buffer out = buffer_create(DEVICE, LINE, 200 * KIB);
    struct buffer in = buffer_create(HOST, LINE, out.bytes);
    MPI_Request request;
    buffer_fill(&out, 1, out.bytes);
    const long waits = gpu_count("cuStreamSynchronize");
    MPI_Isendrecv(out.address, out.count, MPI_BYTE, 0, 0, in.address, in.count, MPI_BYTE, 0, 0,
                  MPI_COMM_WORLD, &request);
    while (!gpu_count("in flight"))
        MPI_Test(&request, &(int){0}, MPI_STATUS_IGNORE);
    usleep(80000);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_EQUAL(gpu_count("cuStreamSynchronize"), waits);
    buffer_check(&in, 1, in.bytes);
    buffer_destroy(&out);
    buffer_destroy(&in);
}

static void ranks_may_differ_in_their_staging_size(void)
{
    const char *rank = getenv("PMI_RANK");
    CHECK(rank, "the launcher is not Tern's");
    INIT_WITH("TERN_MCA_accelerator_staging_size", *rank == '0' ? "8k" : "64k");
    gpu_start();
    for (int i = 0; i < 4; i++)
        exchange_messages(1 - world_rank, i, (enum kind[]){DEVICE, i % 2 ? HOST : DEVICE},
                          (enum shape[]){i / 2 ? LINE : COLUMN, ROWS}, 300 * KIB);
}

/* Both ranks leave a write to their buffer pending when they call MPI. Memory that is no one
 * context's may be written from any. */
static void pass_after_pending_writes(bool blocking, enum kind writer)
{
    CUstream stream = NULL;
    CU(cuCtxSetCurrent(gpu_context(writer)));
    CU(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    for (int i = 0; i < 3 * KINDS; i++) {
        const enum kind kind = i / 3;
        if (kind < (writer == DEVICE ? DEVICE : MANAGED) || kind > MAPPED || !gpu_offers(kind))
            continue;
        struct buffer buffer = buffer_create(kind, i % 3 == 2 ? COLUMN : LINE, i % 3 ? 99999 : 99);
        char *model = gpu_allocate(blocking ? HOST : PINNED, buffer.size);
        for (unsigned use = 1; use <= 2; use++) {
            test_context("writer %d, kind %d, %zu bytes, use %u", writer, kind, buffer.bytes, use);
            struct buffer on_host = buffer;
            on_host.kind = HOST;
            on_host.memory = model;
            buffer_fill(&on_host, use, world_rank == 0 ? buffer.bytes : 0);
            const CUdeviceptr to = (CUdeviceptr)buffer.memory, from = (CUdeviceptr)model;
            CU(blocking ? cuMemcpy(to, from, buffer.size)
                        : cuMemcpyAsync(to, from, buffer.size, stream));
            MPI_Bcast(buffer.address, buffer.count, buffer.type, 0, MPI_COMM_WORLD);
            CU(cuCtxSynchronize());
            buffer_check(&buffer, use, buffer.bytes);
        }
        gpu_free(blocking ? HOST : PINNED, model, buffer.size);
        buffer_destroy(&buffer);
    }
    CU(cuStreamDestroy(stream));
}

static void a_blocking_copy_needs_no_synchronisation(void)
{
    gpu_start();
    pass_after_pending_writes(true, DEVICE);
    pass_after_pending_writes(true, OTHER_CONTEXT);
}

static void a_blocking_copy_is_waited_for_on_a_driver_without_context_flags(void)
{
    setenv("CUDA_STANDIN_NO_FLAGS", "1", 1);
    gpu_needs_standin();
    a_blocking_copy_needs_no_synchronisation();
}

/* Another library may have set it. The driver reports it, but its copies ignore it. */
static void sync_memops_on_a_pools_memory_is_not_trusted(void)
{
    gpu_start();
    if (!gpu_offers(POOL))
        test_skip("the device has no memory pools");
    pass_message(plain, plain, 99); /* a context's first message is slow enough to hide the race */
    struct buffer buffer = buffer_create(POOL, LINE, 99), on_host = buffer;
    const CUdeviceptr memory = (CUdeviceptr)buffer.memory;
    on_host.kind = HOST;
    on_host.memory = test_alloc(buffer.size);
    buffer_fill(&on_host, 1, world_rank == 0 ? buffer.bytes : 0);
    if (cuPointerSetAttribute(&(unsigned){1}, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, memory))
        test_skip("the driver refuses SYNC_MEMOPS on a pool's memory");
    MPI_Barrier(MPI_COMM_WORLD);
    CU(cuMemcpy(memory, (CUdeviceptr)on_host.memory, buffer.size));
    MPI_Bcast(buffer.address, buffer.count, buffer.type, 0, MPI_COMM_WORLD);
    CU(cuCtxSynchronize());
    buffer_check(&buffer, 1, buffer.bytes);
    free(on_host.memory);
    buffer_destroy(&buffer);
}

static void the_synchronize_parameter_waits_for_every_stream(void)
{
    INIT_WITH("TERN_MCA_accelerator_synchronize", "true");
    gpu_start();
    pass_after_pending_writes(false, DEVICE);
    pass_after_pending_writes(false, OTHER_CONTEXT);
}

/* A structure of arrays, each filled by a blocking copy. */
static void a_type_may_span_several_allocations(void)
{
    enum { ARRAYS = 3 };
    gpu_start();
    for (int bytes = 100; bytes <= 100000; bytes *= 1000) {
        char *arrays[ARRAYS], *host = test_alloc((size_t)bytes);
        MPI_Aint places[ARRAYS];
        for (int i = 0; i < ARRAYS; i++)
            places[i] = (MPI_Aint)(arrays[i] = gpu_allocate(DEVICE, (size_t)bytes));
        MPI_Datatype type;
        MPI_Type_create_hindexed_block(ARRAYS, bytes, places, MPI_BYTE, &type);
        MPI_Type_commit(&type);
        for (int use = 0; use < 2; use++) {
            for (int i = 0; i < ARRAYS; i++) {
                memset(host, world_rank == 0 ? 10 * use + i + 1 : 0, (size_t)bytes);
                CU(cuMemcpy((CUdeviceptr)arrays[i], (CUdeviceptr)host, (size_t)bytes));
            }
            MPI_Bcast(MPI_BOTTOM, 1, type, 0, MPI_COMM_WORLD);
            for (int i = 0; i < ARRAYS; i++) {
                test_context("%d bytes, use %d, array %d", bytes, use, i);
                CU(cuMemcpy((CUdeviceptr)host, (CUdeviceptr)arrays[i], (size_t)bytes));
                CHECK_EQUAL(host[bytes - 1], 10 * use + i + 1);
            }
        }
        MPI_Type_free(&type);
        for (int i = 0; i < ARRAYS; i++)
            gpu_free(DEVICE, arrays[i], (size_t)bytes);
        free(host);
    }
}

static void strides_may_pass_four_gibibytes(void)
{
    const size_t stride = ((size_t)4 << 30) + 4 * KIB, width = 40 * KIB;
    INIT_WITH("CUDA_STANDIN_CAPACITY", "0x140000000");
    gpu_start();
    CUdeviceptr memory = 0;
    if (summed(cuMemAlloc(&memory, stride + width) != CUDA_SUCCESS))
        test_skip("the device has no room for 4 GiB for each rank");
    for (int bytes = 64; bytes <= (int)width; bytes *= 640) {
        char *const far = (char *)memory + stride + bytes - 1;
        char value = (char)(world_rank + 1);
        MPI_Datatype type;
        MPI_Type_create_hvector(2, bytes, (MPI_Aint)stride, MPI_BYTE, &type);
        MPI_Type_commit(&type);
        gpu_copy(DEVICE, far, &value, 1);
        MPI_Bcast((void *)memory, 1, type, 0, MPI_COMM_WORLD);
        gpu_copy(DEVICE, &value, far, 1);
        CHECK_EQUAL(value, 1);
        MPI_Type_free(&type);
    }
    CU(cuMemFree(memory));
}

/* Their descriptions come to several MiB, which the kernels need on the device. */
static void many_long_lists_keep_their_own_layouts(void)
{
    gpu_start();
    struct buffer kept = buffer_create(DEVICE, INDEXED, 50 * KIB);
    for (int blocks = 50000; blocks <= 200000; blocks += 50000) {
        int *places = test_alloc((size_t)blocks * sizeof *places);
        for (int i = 0; i < blocks; i++)
            places[i] = 3 * i + (int)(test_random() % 2);
        struct buffer list = buffer_create(DEVICE, LINE, 3 * (size_t)blocks);
        char *all = test_alloc(list.bytes), *packed = test_alloc((size_t)blocks);
        MPI_Datatype type;
        MPI_Type_create_indexed_block(blocks, 1, places, MPI_BYTE, &type);
        MPI_Type_commit(&type);
        buffer_fill(&list, 1, list.bytes);
        gpu_copy(DEVICE, all, list.address, list.bytes);
        if (world_rank == 0)
            MPI_Pack(list.address, 1, type, packed, blocks, &(int){0}, MPI_COMM_SELF);
        for (int i = 0; world_rank == 0 && i < blocks; i++)
            CHECK_EQUAL(packed[i], all[places[i]]);
        transfer(&kept, (unsigned)blocks);
        MPI_Type_free(&type);
        buffer_destroy(&list);
        free(places), free(all), free(packed);
    }
    buffer_destroy(&kept);
}

static void a_message_does_not_wait_for_the_programs_streams(void)
{
    gpu_needs_standin();
    gpu_start();
    struct buffer buffer = buffer_create(DEVICE, COLUMN, 200 * KIB);
    void *other = gpu_allocate(DEVICE, KIB);
    transfer(&buffer, 1);
    CU(cuMemsetD8Async((CUdeviceptr)other, 0, KIB, NULL));
    transfer(&buffer, 2);
    CHECK_EQUAL(gpu_count("in flight"), 1);
    gpu_free(DEVICE, other, KIB);
    buffer_destroy(&buffer);
}

const struct test_case test_cases[] = {
    TEST_BARE(starting_and_asking_make_no_context, 2),
    TEST_BARE(the_device_may_be_chosen_before_init, 2),
    TEST(the_device_may_be_chosen_after_host_messages, 2),
    TEST(a_device_may_be_reset_between_messages_and_before_finalize, 2),
    TEST(a_context_may_be_destroyed_between_messages_and_before_finalize, 2),
    TEST(mappings_go_from_a_context_that_is_not_current, 2),
    TEST(support_is_reported_where_there_is_a_device, 1),
    TEST_BARE(no_support_is_reported_without_a_device, 1),
    TEST_BARE(no_support_is_reported_when_it_is_turned_off, 1),
    TEST(a_new_allocation_at_an_old_address_gives_new_data, 2),
    TEST_BARE(allocate_send_free_does_not_exhaust_the_device, 2),
    TEST_BARE(memory_that_was_sent_once_is_free_at_once, 2),
    TEST_BARE(the_ipc_cache_is_used_and_bounded, 2),
    TEST(devices_of_one_host_exchange_without_the_host, 2),
    TEST(no_layout_moves_block_by_block, 2),
    TEST_BARE(staged_copies_overlap_within_a_bounded_pool, 2),
    TEST_BARE(a_rank_outside_mpi_does_not_starve_the_others, 3),
    TEST_BARE(time_outside_mpi_does_not_count_as_waiting_for_a_buffer, 1),
    TEST_BARE(ranks_may_differ_in_their_staging_size, 2),
    TEST(a_blocking_copy_needs_no_synchronisation, 2),
    TEST(a_blocking_copy_is_waited_for_on_a_driver_without_context_flags, 2),
    TEST(sync_memops_on_a_pools_memory_is_not_trusted, 2),
    TEST_BARE(the_synchronize_parameter_waits_for_every_stream, 2),
    TEST(a_type_may_span_several_allocations, 2),
    TEST_BARE(strides_may_pass_four_gibibytes, 2),
    TEST(many_long_lists_keep_their_own_layouts, 2),
    TEST(a_message_does_not_wait_for_the_programs_streams, 2),
    {0},
};
