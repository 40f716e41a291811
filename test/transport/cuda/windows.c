/* One-sided communication with device memory as the window, the origin buffer and the result. */
#include "test/transport/cuda/gpu.h"

#include <stdlib.h>

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

/* A window over a whole allocation, and the displacement of its buffer. */
struct window {
    MPI_Win win;
    MPI_Aint displacement;
};

static struct window expose(const struct buffer *buffer, bool is_dynamic)
{
    struct window window = {.displacement = (char *)buffer->address - buffer->memory};
    if (is_dynamic) {
        MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &window.win);
        MPI_Win_attach(window.win, buffer->memory, (MPI_Aint)buffer->size);
        MPI_Get_address(buffer->address, &window.displacement);
    } else {
        MPI_Win_create(buffer->memory, (MPI_Aint)buffer->size, 1, MPI_INFO_NULL, MPI_COMM_WORLD,
                       &window.win);
    }
    MPI_Bcast(&window.displacement, 1, MPI_AINT, 1, MPI_COMM_WORLD);
    return window;
}

/* Rank 1 is the target. Data goes there by a put, and comes back by a get. */
static void put_and_get(struct end here, struct end there, size_t least, int origin,
                        bool is_dynamic)
{
    test_context("kind %d shape %d to kind %d shape %d, %zu bytes, from rank %d", here.kind,
                 here.shape, there.kind, there.shape, least, origin);
    struct buffer local = buffer_create(here.kind, here.shape, least);
    struct buffer remote = buffer_create(there.kind, there.shape, local.bytes);
    struct buffer back = buffer_create(here.kind, here.shape, remote.bytes);
    buffer_fill(&local, 1, local.bytes);
    buffer_fill(&remote, 1, 0);
    struct window window = expose(&remote, is_dynamic);
    MPI_Win_fence(0, window.win);
    if (world_rank == origin)
        MPI_Put(local.address, local.count, local.type, 1, window.displacement, remote.count,
                remote.type, window.win);
    MPI_Win_fence(0, window.win);
    buffer_check(&remote, 1, world_rank == 1 ? local.bytes : 0);

    buffer_fill(&remote, 2, remote.bytes);
    buffer_fill(&back, 2, 0);
    MPI_Win_fence(0, window.win);
    if (world_rank == origin)
        MPI_Get(back.address, back.count, back.type, 1, window.displacement, remote.count,
                remote.type, window.win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window.win);
    buffer_check(&back, 2, world_rank == origin ? remote.bytes : 0);
    MPI_Win_free(&window.win);
    buffer_destroy(&local);
    buffer_destroy(&remote);
    buffer_destroy(&back);
}

static void puts_and_gets_take_any_memory_at_either_end(void)
{
    static const enum kind pairs[][2] = {
        {DEVICE, DEVICE}, {HOST, DEVICE}, {DEVICE, HOST}, {MANAGED, POOL}, {PINNED, MANAGED}};
    static const enum shape shapes[][2] = {{LINE, LINE}, {ROWS, LINE}, {LINE, INDEXED}, {ODD, BOX}};
    static const size_t lengths[] = {8, 3 * KIB, 300 * KIB};
    gpu_start();
    size_t turn = 0;
    for (size_t pair = 0; pair < LENGTH(pairs); pair++)
        for (size_t shape = 0; shape < LENGTH(shapes); shape++)
            for (size_t length = 0; length < LENGTH(lengths); length++, turn++)
                if (gpu_offers(pairs[pair][1]) && gpu_offers(pairs[pair][0]))
                    put_and_get((struct end){pairs[pair][0], shapes[shape][0]},
                                (struct end){pairs[pair][1], shapes[shape][1]}, lengths[length],
                                turn % 5 == 4, turn % 2);
}

static void contiguous_buffers_move_from_device_to_device(void)
{
    gpu_start();
    for (int is_dynamic = 0; is_dynamic < 2; is_dynamic++) {
        long before = gpu_count("bytes between devices");
        put_and_get((struct end){DEVICE, LINE}, (struct end){DEVICE, LINE}, MIB, 0, is_dynamic);
        CHECK_COUNT(gpu_count("bytes between devices") - before, world_rank == 0 ? 2 * MIB : 0);
    }
}

static int *ints_on(enum kind kind, int count, int value)
{
    int *host = test_alloc(count * sizeof(int)), *memory = gpu_allocate(kind, count * sizeof(int));
    for (int i = 0; i < count; i++)
        host[i] = value * (i + 1);
    gpu_copy(kind, memory, host, count * sizeof(int));
    free(host);
    return memory;
}

/* Every rank adds to every second int of rank 0's, and then reads the sums and swaps the last int.
 */
static void accumulate(enum kind here, enum kind there, bool allocates, int count)
{
    enum { ROUNDS = 3 };
    test_context("kind %d to kind %d, %d ints", here, there, count);
    const size_t bytes = count * sizeof(int);
    int *origin = ints_on(here, count, 1), *result = ints_on(here, count, 0),
        *got = test_alloc(bytes);
    int *own = ints_on(there, 2 * count, 0), *base = own;
    MPI_Datatype spaced;
    MPI_Win win;
    MPI_Type_vector(count, 1, 2, MPI_INT, &spaced);
    MPI_Type_commit(&spaced);
    if (allocates) {
        MPI_Win_allocate((MPI_Aint)(2 * bytes), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &base,
                         &win);
        gpu_copy(there, base, own, 2 * bytes);
        MPI_Barrier(MPI_COMM_WORLD);
    } else {
        MPI_Win_create(base, (MPI_Aint)(2 * bytes), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD,
                       &win);
    }
    MPI_Win_lock_all(0, win);
    for (int round = 0; round < ROUNDS; round++)
        MPI_Get_accumulate(origin, count, MPI_INT, result, count, MPI_INT, 0, 0, 1, spaced, MPI_SUM,
                           win);
    MPI_Win_flush(0, win);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Get_accumulate(NULL, 0, MPI_INT, result, count, MPI_INT, 0, 0, 1, spaced, MPI_NO_OP, win);
    MPI_Win_flush(0, win);
    gpu_copy(here, got, result, bytes);
    for (int i = 0; i < count; i++)
        CHECK_EQUAL(got[i], ROUNDS * world_size * (i + 1));

    MPI_Compare_and_swap(origin, &(int){0}, result, MPI_INT, 0, 2 * count - 1, win);
    MPI_Win_unlock_all(win);
    gpu_copy(here, got, result, sizeof(int));
    MPI_Allreduce(MPI_IN_PLACE, got, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    CHECK_EQUAL(*got, world_size - 1);
    MPI_Win_free(&win);
    MPI_Type_free(&spaced);
    gpu_free(here, origin, bytes);
    gpu_free(here, result, bytes);
    gpu_free(there, own, 2 * bytes);
    free(got);
}

static void accumulates_are_atomic_on_a_device(void)
{
    gpu_start();
    for (int count = 1; count <= 40000; count *= 200) {
        accumulate(DEVICE, DEVICE, false, count);
        accumulate(HOST, DEVICE, false, count);
        accumulate(DEVICE, HOST, false, count);
        accumulate(DEVICE, HOST, true, count);
    }
}

/* The target reads its window by copies of its own until the put has come. While the put is under
 * way, the window may hold any bytes. */
static void a_device_window_is_served_while_its_rank_is_outside_mpi(void)
{
    gpu_start();
    int *base = ints_on(DEVICE, 1, 0), value = 7;
    MPI_Win win;
    MPI_Win_create(base, sizeof(int), 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    if (world_rank == 0) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win);
        MPI_Put(&value, 1, MPI_INT, 1, 0, 1, MPI_INT, win);
        MPI_Win_unlock(1, win);
    } else {
        do
            gpu_copy(DEVICE, &value, base, sizeof value);
        while (value != 7);
    }
    MPI_Win_free(&win);
    gpu_copy(DEVICE, &value, base, sizeof value);
    CHECK_EQUAL(value, world_rank == 1 ? 7 : 0);
    gpu_free(DEVICE, base, sizeof(int));
}

const struct test_case test_cases[] = {
    TEST(puts_and_gets_take_any_memory_at_either_end, 2),
    TEST(contiguous_buffers_move_from_device_to_device, 2),
    TEST(accumulates_are_atomic_on_a_device, 3),
    TEST(a_device_window_is_served_while_its_rank_is_outside_mpi, 2),
    {0},
};
