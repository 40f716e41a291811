/* When the driver fails, an operation gives right data or an error with the driver's text. */
#include "test/transport/cuda/gpu.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SHORT = 300, LONG = 100 * KIB };

static void start(void)
{
    gpu_needs_standin();
    gpu_start();
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
}

static void check_text(int code)
{
    char text[MPI_MAX_ERROR_STRING];
    const char *drivers = NULL;
    MPI_Error_string(code, text, &(int){0});
    CU(cuGetErrorString(CUDA_ERROR_ECC_UNCORRECTABLE, &drivers));
    CHECK(strstr(text, drivers), "the error is '%s'", text);
}

static int move(const struct buffer *buffer)
{
    return world_rank == 0
               ? MPI_Send(buffer->address, buffer->count, buffer->type, 1, 0, MPI_COMM_WORLD)
               : MPI_Recv(buffer->address, buffer->count, buffer->type, 0, 0, MPI_COMM_WORLD,
                          MPI_STATUS_IGNORE);
}

/* Returns whether the failure struck. A send that fails at once may have sent nothing, so a note
 * follows it, and then the receive is cancelled if it has not matched. */
static bool attempt(const struct buffer *buffer, int victim, const char *calls, int nth,
                    const char *how)
{
    static unsigned message;
    char plan[100];
    snprintf(plan, sizeof plan, "%s:%d:%d%s", calls, nth, CUDA_ERROR_ECC_UNCORRECTABLE, how);
    test_context("%s on rank %d, %zu bytes, kind %d, shape %d", plan, victim, buffer->bytes,
                 buffer->kind, buffer->shape);
    buffer_fill(buffer, ++message, world_rank == 0 ? buffer->bytes : 0);
    const long before = gpu_count("failures injected");
    gpu_fail(world_rank == victim ? plan : "");

    int code = MPI_SUCCESS, sender = MPI_SUCCESS, cancelled = 0;
    if (world_rank == 0) {
        code = move(buffer);
        CHECK_EQUAL(MPI_Send(&code, 1, MPI_INT, 1, 1, MPI_COMM_WORLD), MPI_SUCCESS);
    } else {
        MPI_Request request = MPI_REQUEST_NULL;
        MPI_Status status;
        code =
            MPI_Irecv(buffer->address, buffer->count, buffer->type, 0, 0, MPI_COMM_WORLD, &request);
        void *bin = test_alloc(buffer->bytes);
        if (code != MPI_SUCCESS)
            MPI_Recv(bin, (int)buffer->bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &status);
        free(bin);
        CHECK_EQUAL(MPI_Recv(&sender, 1, MPI_INT, 0, 1, MPI_COMM_WORLD, &status), MPI_SUCCESS);
        if (code == MPI_SUCCESS && sender != MPI_SUCCESS)
            MPI_Cancel(&request);
        if (code == MPI_SUCCESS && (code = MPI_Wait(&request, &status)) == MPI_SUCCESS)
            MPI_Test_cancelled(&status, &cancelled);
    }
    gpu_fail("");
    int struck = gpu_count("failures injected") > before;
    if (world_rank == victim && code != MPI_SUCCESS)
        check_text(code);
    if (world_rank == 1 && code == MPI_SUCCESS && !cancelled)
        buffer_check(buffer, message, buffer->bytes);
    MPI_Allreduce(MPI_IN_PLACE, &struck, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    CHECK(struck || code == MPI_SUCCESS, "error %d came without a failure", code);
    return struck;
}

static int strikes(const char *calls, const char *how, bool fresh)
{
    static const struct end ends[] = {
        {DEVICE, LINE}, {DEVICE, INDEXED}, {DEVICE, ROWS}, {POOL, LINE}};
    int count = 0;
    for (int i = 0; i < 16; i++) {
        const struct end end = ends[i / 4];
        struct buffer buffer = buffer_create(end.kind, end.shape, i & 2 ? LONG : SHORT);
        for (int nth = 1; nth < 100 && attempt(&buffer, i % 2, calls, nth, how);
             nth += 1 + nth / 6) {
            count++;
            if (fresh) {
                buffer_destroy(&buffer);
                buffer = buffer_create(end.kind, end.shape, i & 2 ? LONG : SHORT);
            }
        }
        buffer_destroy(&buffer);
    }
    return count;
}

static void a_failed_copy_or_kernel_spoils_only_its_message(void)
{
    start();
    CHECK(strikes("work", "", false) > 0, "nothing failed");
    CHECK(strikes("work", ":always", false) > 0, "nothing failed");
    CHECK_EQUAL(gpu_count("in flight"), 0);
}

static void a_copy_that_fails_late_is_an_error(void)
{
    start();
    CHECK(strikes("cuEventQuery", ":sticky", false) > 0, "nothing failed");
    CHECK(strikes("cuStreamSynchronize", ":sticky", false) > 0, "nothing failed");
}

static void a_failed_copy_is_waited_for_without_a_current_context(void)
{
    start();
    CU(cuCtxSetCurrent(NULL));
    CHECK(strikes("cuEventQuery", "", false) > 0, "nothing failed");
    CHECK_EQUAL(gpu_count("in flight"), 0);
}

static void any_call_may_fail(void)
{
    start();
    const char *const calls[] = {"cuStreamCreate", "cuMemHostAlloc", "cuMemAlloc", "cuEventCreate",
                                 "cuEventRecord",  "cuCtxPush",      "cuCtxGetId", "cuPointer",
                                 "cuModuleGet",    "cuIpcGet",       "cuIpcOpen"};
    int count = 0;
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++)
        count += strikes(calls[i], "", true);
    CHECK(count > 0, "nothing failed");
}

/* The receiver blocks, so it must hear of the sender's failure. */
static void fail_with_a_blocked_peer(int victim, size_t bytes)
{
    struct buffer buffer = buffer_create(DEVICE, COLUMN, bytes);
    test_context("rank %d fails, %zu bytes", victim, bytes);
    gpu_fail(world_rank == victim ? "work:1:214:sticky" : "");
    const int code = move(&buffer);
    gpu_fail("");
    CHECK(code != MPI_SUCCESS || (world_rank == 0 && victim == 1), "no error came");
    if (world_rank == victim)
        check_text(code);
    MPI_Barrier(MPI_COMM_WORLD);
    buffer_destroy(&buffer);
}

static void neither_end_hangs_when_a_copy_fails(void)
{
    start();
    for (int i = 0; i < 4; i++)
        fail_with_a_blocked_peer(i % 2, i / 2 ? SHORT : LONG);
}

static void host_messages_and_finalize_outlive_a_dead_device(void)
{
    start();
    const struct end device = {DEVICE, COLUMN};
    pass_message(device, device, LONG);
    struct buffer buffer = buffer_create(DEVICE, LINE, LONG);
    gpu_fail("cuCtxSynchronize:1:214:fatal");
    CHECK_EQUAL(cuCtxSynchronize(), CUDA_ERROR_ECC_UNCORRECTABLE);
    check_text(MPI_Sendrecv_replace(buffer.address, buffer.count, MPI_BYTE, world_rank, 0,
                                    world_rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    int value = world_rank;
    CHECK_EQUAL(MPI_Bcast(&value, 1, MPI_INT, 1, MPI_COMM_WORLD), MPI_SUCCESS);
    CHECK_EQUAL(value, 1);
    CHECK_EQUAL(MPI_Finalize(), MPI_SUCCESS);
    gpu_fail("");
    gpu_free(DEVICE, buffer.memory, buffer.size);
    free(buffer.blocks);
}

static void packing_and_reducing_report_the_drivers_error(void)
{
    start();
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    struct buffer buffer = buffer_create(DEVICE, LINE, SHORT);
    char host[SHORT] = "";
    gpu_fail("work:1:214:always");
    check_text(MPI_Pack(buffer.address, SHORT, MPI_BYTE, host, SHORT, &(int){0}, MPI_COMM_WORLD));
    check_text(MPI_Unpack(host, SHORT, &(int){0}, buffer.address, SHORT, MPI_BYTE, MPI_COMM_WORLD));
    check_text(MPI_Reduce_local(host, buffer.address, SHORT, MPI_BYTE, MPI_BOR));
    check_text(
        MPI_Allreduce(MPI_IN_PLACE, buffer.address, SHORT, MPI_BYTE, MPI_BOR, MPI_COMM_WORLD));
    gpu_fail("");
    buffer_destroy(&buffer);
}

static void messages_pass_when_no_pool_can_be_had(void)
{
    setenv("CUDA_STANDIN_PINNABLE", "300000", 1);
    setenv("CUDA_STANDIN_CAPACITY", "2500000", 1);
    setenv("TERN_MCA_accelerator_staging_size", "1m", 1);
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
    gpu_start();
    for (enum shape shape = 0; shape < SHAPES; shape++) {
        pass_message((struct end){DEVICE, shape}, (struct end){DEVICE, ROWS}, LONG);
        pass_message((struct end){HOST, LINE}, (struct end){DEVICE, shape}, LONG);
    }
}

static void a_pool_that_was_refused_is_asked_for_again(void)
{
    start();
    const struct end device = {DEVICE, LINE}, host = {HOST, LINE};
    pass_message(device, host, SHORT);
    const long before = gpu_count("pinned bytes");
    gpu_fail("cuMemHost:1:2:always");
    pass_message(device, host, LONG);
    gpu_fail("");
    usleep(120000);
    pass_message(device, host, LONG);
    CHECK_EQUAL(gpu_count("failures injected") > 0, world_rank == 0);
    CHECK_EQUAL(gpu_count("pinned bytes") > before, world_rank == 0);
}

static void a_partition_that_failed_has_not_arrived(void)
{
    start();
    struct buffer buffer = buffer_create(DEVICE, LINE, SHORT);
    MPI_Request request;
    int code = MPI_SUCCESS, arrived = 0;
    if (world_rank == 0)
        MPI_Psend_init(buffer.address, 1, SHORT, MPI_BYTE, 1, 0, MPI_COMM_WORLD, MPI_INFO_NULL,
                       &request);
    else
        MPI_Precv_init(buffer.address, 1, SHORT, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_INFO_NULL,
                       &request);
    gpu_fail(world_rank == 0 ? "work:1:214:always" : "");
    MPI_Start(&request);
    if (world_rank == 0)
        MPI_Pready(0, request);
    while (world_rank == 1 && code == MPI_SUCCESS && !arrived)
        code = MPI_Parrived(request, 0, &arrived);
    CHECK_EQUAL(arrived, 0);
    check_text(MPI_Wait(&request, MPI_STATUS_IGNORE));
    gpu_fail("");
    MPI_Request_free(&request);
    buffer_destroy(&buffer);
}

static void file_accesses_report_the_drivers_error(void)
{
    start();
    MPI_File file = gpu_open_file();
    MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
    struct buffer data = buffer_create(DEVICE, COLUMN, LONG);
    for (int i = 0; i < 8; i++) {
        const bool collective = i & 1, reads = i & 2;
        const MPI_Offset place = world_rank * (MPI_Offset)data.bytes;
        test_context("way %d", i);
        MPI_File_set_size(file, 2 * (MPI_Offset)data.bytes);
        MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, i & 4 ? "external32" : "native",
                          MPI_INFO_NULL);
        gpu_fail(world_rank == 1 ? "work:1:214:always" : "");
        const int code =
            reads ? (collective ? MPI_File_read_at_all : MPI_File_read_at)(
                        file, place, data.address, data.count, data.type, MPI_STATUS_IGNORE)
                  : (collective ? MPI_File_write_at_all : MPI_File_write_at)(
                        file, place, data.address, data.count, data.type, MPI_STATUS_IGNORE);
        gpu_fail("");
        if (world_rank == 1)
            check_text(code);
    }
    buffer_destroy(&data);
    CHECK_EQUAL(MPI_File_close(&file), MPI_SUCCESS);
}

static void without_kernels_every_layout_still_moves(void)
{
    setenv("CUDA_STANDIN_NO_PTX", "1", 1);
    gpu_needs_standin();
    gpu_start();
    for (enum shape shape = LINE; shape < SHAPES; shape++) {
        pass_message((struct end){DEVICE, shape}, (struct end){DEVICE, COLUMN}, LONG);
        pass_message((struct end){HOST, LINE}, (struct end){DEVICE, shape}, LONG);
        pass_message((struct end){DEVICE, shape}, (struct end){HOST, LINE}, SHORT);
    }
    CHECK_EQUAL(gpu_count("kernels"), 0);
    CHECK_EQUAL(gpu_count("cuModuleLoad"), 1);
}

/* Sends a type with a byte in each of two kinds of memory, and returns the error's class. */
static int send_mixed(enum kind one, enum kind other)
{
    char *bytes[] = {gpu_allocate(one, 1), gpu_allocate(other, 1)}, got[3] = "";
    gpu_copy(one, bytes[0], "a", 1);
    gpu_copy(other, bytes[1], "b", 1);
    MPI_Datatype mixed;
    MPI_Type_create_hindexed_block(2, 1, (MPI_Aint[]){(MPI_Aint)bytes[0], (MPI_Aint)bytes[1]},
                                   MPI_BYTE, &mixed);
    MPI_Type_commit(&mixed);
    int code = MPI_Sendrecv(MPI_BOTTOM, 1, mixed, 0, 0, got, 2, MPI_BYTE, 0, 0, MPI_COMM_WORLD,
                            MPI_STATUS_IGNORE);
    CHECK(code != MPI_SUCCESS || strcmp(got, "ab") == 0, "'%s' arrived", got);
    MPI_Error_class(code, &code);
    MPI_Type_free(&mixed);
    gpu_free(one, bytes[0], 1);
    gpu_free(other, bytes[1], 1);
    return code;
}

static void a_buffer_that_no_one_processor_reaches_is_refused(void)
{
    gpu_start();
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    CHECK_EQUAL(send_mixed(HOST, DEVICE), MPI_ERR_BUFFER);
    CHECK_EQUAL(send_mixed(DEVICE, OTHER_CONTEXT), MPI_ERR_BUFFER);
    if (gpu_offers(OTHER_DEVICE))
        CHECK_EQUAL(send_mixed(DEVICE, OTHER_DEVICE), MPI_ERR_BUFFER);
    if (gpu_offers(MANAGED)) {
        CHECK_EQUAL(send_mixed(HOST, MANAGED), MPI_SUCCESS);
        CHECK_EQUAL(send_mixed(DEVICE, MANAGED), MPI_SUCCESS);
    }
}

static void only_memory_that_the_host_reaches_can_be_attached(void)
{
    gpu_start();
    char *device = gpu_allocate(DEVICE, KIB), got = 0;
    CHECK_CLASS(MPI_Buffer_attach(device, KIB), MPI_ERR_BUFFER);
    gpu_free(DEVICE, device, KIB);
    if (!gpu_offers(MANAGED))
        return;
    void *managed = gpu_allocate(MANAGED, KIB);
    MPI_Buffer_attach(managed, KIB);
    MPI_Bsend("a", 1, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
    MPI_Recv(&got, 1, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK_EQUAL(got, 'a');
    MPI_Buffer_detach((void *)&managed, &(int){0});
    gpu_free(MANAGED, managed, KIB);
}

const struct test_case test_cases[] = {
    TEST(a_failed_copy_or_kernel_spoils_only_its_message, 2),
    TEST(a_copy_that_fails_late_is_an_error, 2),
    TEST(a_failed_copy_is_waited_for_without_a_current_context, 2),
    TEST(any_call_may_fail, 2),
    TEST(neither_end_hangs_when_a_copy_fails, 2),
    TEST(host_messages_and_finalize_outlive_a_dead_device, 2),
    TEST(packing_and_reducing_report_the_drivers_error, 2),
    TEST_BARE(messages_pass_when_no_pool_can_be_had, 2),
    TEST(a_pool_that_was_refused_is_asked_for_again, 2),
    TEST(a_partition_that_failed_has_not_arrived, 2),
    TEST(file_accesses_report_the_drivers_error, 2),
    TEST(without_kernels_every_layout_still_moves, 2),
    TEST(a_buffer_that_no_one_processor_reaches_is_refused, 1),
    TEST(only_memory_that_the_host_reaches_can_be_attached, 1),
    {0},
};
