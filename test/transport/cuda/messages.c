/* Right bytes for every pairing of memory and layout, in every mode. Runs in each configuration. */
#include "test/transport/cuda/gpu.h"

#include <pthread.h>
#include <stdlib.h>

enum { SHORT = 700, LONG = 90 * KIB + 5 };

static const enum kind pairs[][2] = {
    {DEVICE, DEVICE}, {DEVICE, HOST}, {HOST, DEVICE}, {POOL, DEVICE}, {DEVICE, MAPPED}};
enum { PAIRS = sizeof pairs / sizeof *pairs };

static enum shape any_shape(void)
{
    return (enum shape)(test_random() % SHAPES);
}

static void every_kind_reaches_every_kind(void)
{
    gpu_start();
    for (enum kind from = 0; from < KINDS; from++)
        for (enum kind to = 0; to < KINDS; to++) {
            pass_message((struct end){from, LINE}, (struct end){to, LINE}, LONG);
            const enum shape shapes[] = {any_shape(), any_shape()};
            pass_message((struct end){from, shapes[0]}, (struct end){to, shapes[1]},
                         test_random() % 2 ? SHORT : LONG);
        }
}

static void every_layout_reaches_every_layout(void)
{
    gpu_start();
    for (enum shape from = 0; from < SHAPES; from++)
        for (enum shape to = 0; to < SHAPES; to++) {
            const enum kind *pair = pairs[1 + test_random() % (PAIRS - 1)];
            pass_message((struct end){DEVICE, from}, (struct end){DEVICE, to}, LONG);
            pass_message((struct end){pair[0], from}, (struct end){pair[1], to},
                         1 + test_random() % (test_random() % 2 ? LONG : 4 * KIB));
        }
}

static void every_length_arrives_whole(void)
{
    gpu_start();
    for (size_t power = 1; power <= 256 * KIB; power *= 2)
        for (int pair = 0; pair < 3; pair++)
            for (size_t size = power - 1; size <= power + 1; size++)
                pass_message((struct end){pairs[pair][0], LINE}, (struct end){pairs[pair][1], LINE},
                             size);
    for (int pair = 0; pair < 3; pair++)
        pass_message((struct end){pairs[pair][0], LINE}, (struct end){pairs[pair][1], LINE},
                     2 * MIB + 1);
    pass_message((struct end){DEVICE, BOX}, (struct end){DEVICE, ROWS}, 3 * MIB);
}

/* One message from rank 0 to rank 1, which `move` sends and receives in its own way. */
struct trial {
    struct buffer buffer;
    size_t bytes;
    unsigned message;
};

#define PARTS(trial) (trial)->buffer.address, (trial)->buffer.count, (trial)->buffer.type

static void try_pairs(void (*move)(struct trial *trial))
{
    static unsigned message;
    for (int i = 0; i < 4 * PAIRS; i++) {
        const enum kind *pair = pairs[i / 4];
        const enum shape shapes[] = {i % 2 ? any_shape() : LINE, i % 2 ? any_shape() : LINE};
        if (!gpu_offers(pair[0]) || !gpu_offers(pair[1]))
            continue;
        struct trial trial = {.bytes = shape_bytes(shapes[0], i % 4 < 2 ? SHORT : LONG),
                              .message = message += 8};
        test_context("%zu bytes, kinds %d and %d, shapes %d and %d", trial.bytes, pair[0], pair[1],
                     shapes[0], shapes[1]);
        trial.buffer = buffer_create(pair[world_rank], shapes[world_rank], trial.bytes);
        if (world_rank == 0)
            buffer_fill(&trial.buffer, trial.message, trial.bytes);
        move(&trial);
        if (world_rank == 1)
            buffer_check(&trial.buffer, trial.message, trial.bytes);
        else
            buffer_fill(&trial.buffer, 0, 0);
        buffer_destroy(&trial.buffer);
    }
}

static void receive(struct trial *trial)
{
    MPI_Recv(PARTS(trial), 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void synchronously(struct trial *trial)
{
    if (world_rank == 0)
        MPI_Ssend(PARTS(trial), 1, 0, MPI_COMM_WORLD);
    else
        receive(trial);
}

static void buffered(struct trial *trial)
{
    if (world_rank == 0) {
        MPI_Bsend(PARTS(trial), 1, 0, MPI_COMM_WORLD);
        buffer_fill(&trial->buffer, 0, 0);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank == 1)
        receive(trial);
}

static void when_ready(struct trial *trial)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (world_rank == 1)
        MPI_Irecv(PARTS(trial), MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &request);
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank == 0)
        MPI_Rsend(PARTS(trial), 1, 0, MPI_COMM_WORLD);
    for (int done = 0; !done;)
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
}

static void persistently(struct trial *trial)
{
    MPI_Request request;
    if (world_rank == 0)
        MPI_Send_init(PARTS(trial), 1, 0, MPI_COMM_WORLD, &request);
    else
        MPI_Recv_init(PARTS(trial), 0, 0, MPI_COMM_WORLD, &request);
    for (int round = 0; round < 3; round++) {
        trial->message++;
        if (world_rank == 0)
            buffer_fill(&trial->buffer, trial->message, trial->bytes);
        MPI_Start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        if (world_rank == 1)
            buffer_check(&trial->buffer, trial->message, trial->bytes);
    }
    MPI_Request_free(&request);
}

static void by_probe(struct trial *trial)
{
    MPI_Message message;
    if (world_rank == 0) {
        MPI_Send(PARTS(trial), 1, 0, MPI_COMM_WORLD);
        return;
    }
    MPI_Mprobe(0, 0, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(PARTS(trial), &message, MPI_STATUS_IGNORE);
}

static void with_a_freed_type(struct trial *trial)
{
    MPI_Datatype type;
    MPI_Request request;
    MPI_Type_contiguous(trial->buffer.count, trial->buffer.type, &type);
    MPI_Type_commit(&type);
    if (world_rank == 0)
        MPI_Isend(trial->buffer.address, 1, type, 1, 0, MPI_COMM_WORLD, &request);
    else
        MPI_Irecv(trial->buffer.address, 1, type, 0, 0, MPI_COMM_WORLD, &request);
    MPI_Type_free(&type);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void truncated(struct trial *trial)
{
    if (world_rank == 0) {
        MPI_Send(PARTS(trial), 1, 0, MPI_COMM_WORLD);
        return;
    }
    const enum kind kind = trial->buffer.kind;
    const enum shape shape = trial->buffer.shape;
    if (shape_bytes(shape, trial->bytes / 2) >= trial->bytes) {
        receive(trial);
        return;
    }
    buffer_destroy(&trial->buffer);
    trial->buffer = buffer_create(kind, shape, trial->bytes / 2);
    trial->bytes = trial->buffer.bytes;
    CHECK_CLASS(MPI_Recv(PARTS(trial), 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE);
}

static void after_a_cancel(struct trial *trial)
{
    MPI_Request request;
    MPI_Status status;
    int cancelled = 0;
    if (world_rank == 0)
        MPI_Issend(PARTS(trial), 1, 1, MPI_COMM_WORLD, &request);
    else
        MPI_Irecv(PARTS(trial), 0, 2, MPI_COMM_WORLD, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &cancelled);
    CHECK_EQUAL(cancelled, 1);
    if (world_rank == 1)
        buffer_check(&trial->buffer, 0, 0);
    synchronously(trial);
}

static void every_send_mode_takes_device_memory(void)
{
    gpu_start();
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    void (*const modes[])(struct trial *) = {synchronously, buffered,      when_ready,
                                             persistently,  by_probe,      with_a_freed_type,
                                             truncated,     after_a_cancel};
    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++)
        try_pairs(modes[i]);
}

static void partitions_leave_and_reach_devices(void)
{
    gpu_start();
    for (int i = 0; i < 6; i++) {
        const int part = i % 2 ? 40 * KIB : 100, parts = 4;
        struct buffer buffer = buffer_create(pairs[i / 2][world_rank], LINE, (size_t)part * parts);
        MPI_Request request;
        if (world_rank == 0)
            MPI_Psend_init(buffer.address, parts, part, MPI_BYTE, 1, 0, MPI_COMM_WORLD,
                           MPI_INFO_NULL, &request);
        else
            MPI_Precv_init(buffer.address, parts / 2, part * 2, MPI_BYTE, 0, 0, MPI_COMM_WORLD,
                           MPI_INFO_NULL, &request);
        for (unsigned message = 1; message <= 2; message++) {
            MPI_Start(&request);
            if (world_rank == 0)
                buffer_fill(&buffer, message, buffer.bytes);
            for (int ready = parts - 1; world_rank == 0 && ready >= 0; ready--)
                MPI_Pready(ready, request);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
            buffer_check(&buffer, message, buffer.bytes);
        }
        MPI_Request_free(&request);
        buffer_destroy(&buffer);
    }
}

static void a_buffer_is_replaced_by_its_peers(void)
{
    gpu_start();
    for (int i = 0; i < 2 * SHAPES; i++) {
        const int peer = 1 - world_rank;
        struct buffer buffer = buffer_create(pairs[i % 3][world_rank], i / 2, i % 2 ? LONG : SHORT);
        buffer_fill(&buffer, (unsigned)world_rank, buffer.bytes);
        MPI_Sendrecv_replace(buffer.address, buffer.count, buffer.type, peer, 0, peer, 0,
                             MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        buffer_check(&buffer, (unsigned)peer, buffer.bytes);
        buffer_destroy(&buffer);
    }
}

enum { THREADS = 3 };

static void *exchange_many(void *argument)
{
    const int tag = (int)(intptr_t)argument;
    test_random_stream((uint64_t)tag);
    for (int i = 0; i < 4 * PAIRS; i++) {
        const enum shape shapes[] = {i % 3 ? any_shape() : LINE, i % 3 ? any_shape() : LINE};
        exchange_messages(1 - world_rank, tag, pairs[i % PAIRS], shapes, i % 4 ? LONG : SHORT);
    }
    return NULL;
}

static void threads_need_no_current_context(void)
{
    gpu_start();
    pthread_t threads[THREADS];
    for (intptr_t i = 0; i < THREADS; i++)
        CHECK_EQUAL(pthread_create(&threads[i], NULL, exchange_many, (void *)i), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

/* More messages than any pool has buffers, both ways, received in the opposite order. */
static void a_crowd_of_messages_does_not_deadlock(void)
{
    enum { CROWD = 36 };
    gpu_start();
    struct buffer buffers[2 * CROWD];
    MPI_Request requests[2 * CROWD];
    const int peer = 1 - world_rank;
    for (int i = 0; i < 2 * CROWD; i++) {
        const int tag = i % CROWD;
        const enum kind kind = pairs[tag % 3][i / CROWD];
        struct buffer *buffer = &buffers[i];
        *buffer = buffer_create(kind, tag % 2 ? LINE : tag % SHAPES, LONG);
        if (i >= CROWD)
            continue;
        buffer_fill(buffer, (unsigned)(2 * tag + world_rank), buffer->bytes);
        MPI_Isend(buffer->address, buffer->count, buffer->type, peer, tag, MPI_COMM_WORLD,
                  &requests[i]);
    }
    for (int i = 2 * CROWD - 1; i >= CROWD; i--) {
        MPI_Irecv(buffers[i].address, buffers[i].count, buffers[i].type, peer, i - CROWD,
                  MPI_COMM_WORLD, &requests[i]);
        if (i >= 2 * CROWD - 3)
            MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
    }
    MPI_Waitall(2 * CROWD, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < 2 * CROWD; i++) {
        const int writer = i < CROWD ? world_rank : peer;
        buffer_check(&buffers[i], (unsigned)(2 * (i % CROWD) + writer), buffers[i].bytes);
        buffer_destroy(&buffers[i]);
    }
}

const struct test_case test_cases[] = {
    TEST(every_kind_reaches_every_kind, 2),
    TEST(every_layout_reaches_every_layout, 2),
    TEST(every_length_arrives_whole, 2),
    TEST(every_send_mode_takes_device_memory, 2),
    TEST(partitions_leave_and_reach_devices, 2),
    TEST(a_buffer_is_replaced_by_its_peers, 2),
    TEST_THREADED(threads_need_no_current_context, 2),
    TEST(a_crowd_of_messages_does_not_deadlock, 2),
    {0},
};
