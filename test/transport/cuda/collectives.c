/* Collectives, local reductions and packing with device memory. */
#include "test/transport/cuda/gpu.h"

#include <stdlib.h>
#include <string.h>

enum { RANKS = 3, MANY = 12, UNTOUCHED = -7 };

/* An array of ints with a copy on the host. Each call is made on both, and they must agree. */
struct twin {
    enum kind kind;
    size_t size;
    int *on[2]; /* the host's, and the one under test */
};

static struct twin twin_create(enum kind kind, size_t count, int salt)
{
    struct twin twin = {kind, count * sizeof(int), {test_alloc(count * sizeof(int))}};
    twin.on[1] = gpu_allocate(kind, twin.size);
    for (size_t i = 0; i < count; i++)
        twin.on[0][i] = salt ? (int)(i % 1009) * salt + world_rank * 31 : UNTOUCHED;
    gpu_copy(kind, twin.on[1], twin.on[0], twin.size);
    return twin;
}

static void twin_check(struct twin *twin)
{
    int *got = test_alloc(twin->size);
    gpu_copy(twin->kind, got, twin->on[1], twin->size);
    for (size_t i = 0; i < twin->size / sizeof(int); i++)
        CHECK(got[i] == twin->on[0][i], "int %zu is %d, not %d", i, got[i], twin->on[0][i]);
    free(got);
    free(twin->on[0]);
    gpu_free(twin->kind, twin->on[1], twin->size);
}

struct call {
    const void *in; /* may be MPI_IN_PLACE */
    int *out;
    int count;
    MPI_Datatype type;
    MPI_Op op;
};

static void move_data(int which, struct call c)
{
    const int n = c.count, counts[RANKS] = {n, n, n}, places[RANKS] = {2 * n, 0, n};
    const bool in_place = c.in == MPI_IN_PLACE, root = world_rank == 1;
    const void *rooted = in_place && !root ? c.out : c.in;
    const MPI_Datatype types[RANKS] = {c.type, c.type, c.type};
    const int bytes[RANKS] = {0, 32 * n, 16 * n};
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Request request = MPI_REQUEST_NULL;
    switch (which) {
    case 0:
        MPI_Bcast(c.out, n, c.type, 1, world);
        break;
    case 1:
        MPI_Gather(rooted, n, c.type, root ? c.out : NULL, n, c.type, 1, world);
        break;
    case 2:
        MPI_Gatherv(rooted, n, c.type, root ? c.out : NULL, counts, places, c.type, 1, world);
        break;
    case 3:
        MPI_Scatter(in_place ? c.out : c.in, n, c.type, in_place && root ? MPI_IN_PLACE : c.out, n,
                    c.type, 1, world);
        break;
    case 4:
        MPI_Allgather(c.in, n, c.type, c.out, n, c.type, world);
        break;
    case 5:
        MPI_Iallgatherv(c.in, n, c.type, c.out, counts, places, c.type, world, &request);
        break;
    case 6:
        MPI_Alltoall(c.in, n, c.type, c.out, n, c.type, world);
        break;
    case 7:
        MPI_Alltoallv(c.in, counts, places, c.type, c.out, counts, places, c.type, world);
        break;
    default:
        MPI_Alltoallw(c.in, counts, bytes, types, c.out, counts, bytes, types, world);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void reduce(int which, struct call c)
{
    const int n = c.count, counts[RANKS] = {n, 0, n};
    const bool in_place = c.in == MPI_IN_PLACE, root = world_rank == 1;
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Request request = MPI_REQUEST_NULL;
    switch (which) {
    case 0:
        MPI_Reduce(in_place && !root ? c.out : c.in, root ? c.out : NULL, n, c.type, c.op, 1,
                   world);
        break;
    case 1:
        MPI_Allreduce(c.in, c.out, n, c.type, c.op, world);
        break;
    case 2:
        MPI_Iallreduce(c.in, c.out, n, c.type, c.op, world, &request);
        break;
    case 3:
        MPI_Scan(c.in, c.out, n, c.type, c.op, world);
        break;
    case 4:
        MPI_Exscan(c.in, c.out, n, c.type, c.op, world);
        break;
    case 5: /* in place, the standard leaves the rest of the buffer open */
        if (!in_place)
            MPI_Reduce_scatter(c.in, c.out, counts, c.type, c.op, world);
        break;
    case 6:
        if (!in_place)
            MPI_Reduce_scatter_block(c.in, c.out, n, c.type, c.op, world);
        break;
    default:
        if (!in_place)
            MPI_Reduce_local(c.in, c.out, n, c.type, c.op);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* For the type with gaps. It would fault on device memory. */
// NOLINTNEXTLINE(readability-non-const-parameter): the standard fixes the signature
static void add_pairs(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)type;
    for (int i = 0; i < *count; i++)
        for (int j = 0; j < 4; j += 3)
            ((int *)inout)[4 * i + j] += ((const int *)in)[4 * i + j];
}

static void compare_with_host(void (*function)(int which, struct call call), int calls)
{
    static const enum kind kinds[][RANKS][2] = {
        {{DEVICE, DEVICE}, {DEVICE, DEVICE}, {DEVICE, DEVICE}},
        {{HOST, DEVICE}, {MANAGED, HOST}, {HOST, HOST}},
        {{DEVICE, PINNED}, {HOST, DEVICE}, {DEVICE, MANAGED}},
    };
    gpu_start();
    MPI_Datatype gapped;
    MPI_Op adding;
    MPI_Type_vector(2, 1, 3, MPI_INT, &gapped);
    MPI_Type_commit(&gapped);
    MPI_Op_create(add_pairs, 0, &adding);
    for (int which = 0; which < calls; which++)
        for (int way = 0; way < 12; way++) {
            const bool in_place = way & 1, has_gaps = way & 2;
            const int count = (way + way / 4 + which) % 2 ? 5 : has_gaps ? 2500 : 20000;
            const size_t ints = (size_t)count * RANKS * 4;
            test_context("call %d, way %d, count %d", which, way, count);
            struct twin in = twin_create(kinds[way / 4][world_rank][0], ints, 3);
            struct twin out = twin_create(kinds[way / 4][world_rank][1], ints, 5);
            for (int side = 0; side < 2; side++)
                function(which,
                         (struct call){in_place ? MPI_IN_PLACE : in.on[side], out.on[side], count,
                                       has_gaps ? gapped : MPI_INT, has_gaps ? adding : MPI_SUM});
            twin_check(&in);
            twin_check(&out);
        }
    MPI_Op_free(&adding);
    MPI_Type_free(&gapped);
}

static void moving_collectives_give_what_they_give_on_the_host(void)
{
    compare_with_host(move_data, 9);
}

static void reductions_give_what_they_give_on_the_host(void)
{
    compare_with_host(reduce, 8);
}

static void call_among_many(int which, MPI_Comm comm, bool across, struct call c)
{
    const int root = !across ? 1 : world_rank % 2 ? 0 : world_rank ? MPI_PROC_NULL : MPI_ROOT;
    switch (which) {
    case 0:
        MPI_Bcast(c.out, MANY * c.count, c.type, root, comm);
        break;
    case 1:
        MPI_Gather(c.in, c.count, c.type, c.out, c.count, c.type, root, comm);
        break;
    case 2:
        MPI_Scatter(c.in, c.count, c.type, c.out, c.count, c.type, root, comm);
        break;
    case 3:
        MPI_Allgather(c.in, c.count, c.type, c.out, c.count, c.type, comm);
        break;
    case 4:
        MPI_Alltoall(c.in, c.count, c.type, c.out, c.count, c.type, comm);
        break;
    case 5:
        MPI_Reduce_scatter_block(c.in, c.out, c.count, c.type, c.op, comm);
        break;
    default:
        MPI_Allreduce(c.in, c.out, MANY * c.count, c.type, c.op, comm);
    }
}

/* Trees, relays and scattered broadcasts begin only with this many. */
static void many_ranks_and_two_groups_give_what_they_give_on_the_host(void)
{
    gpu_start();
    MPI_Comm half, comms[] = {MPI_COMM_WORLD, MPI_COMM_NULL};
    MPI_Comm_split(MPI_COMM_WORLD, world_rank % 2, 0, &half);
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, 1 - world_rank % 2, 0, &comms[1]);
    for (int i = 0; i < 7 * 4; i++) {
        const int which = i / 4, count = which ? 5 : 3000;
        const bool across = i & 1, has_gaps = i & 2;
        test_context("call %d, across %d, gaps %d", which, across, has_gaps);
        struct twin in = twin_create(DEVICE, (size_t)2 * MANY * count, 3);
        struct twin out = twin_create(DEVICE, (size_t)2 * MANY * count, 5);
        for (int side = 0; side < 2; side++)
            call_among_many(which, comms[across], across,
                            (struct call){in.on[side], out.on[side], count,
                                          has_gaps ? MPI_SHORT_INT : MPI_INT,
                                          has_gaps ? MPI_MAXLOC : MPI_SUM});
        twin_check(&in);
        twin_check(&out);
    }
    MPI_Comm_free(&comms[1]);
    MPI_Comm_free(&half);
}

static void a_persistent_reduction_reads_its_buffer_at_each_start(void)
{
    gpu_start();
    int *in = gpu_allocate(DEVICE, sizeof *in), *out = gpu_allocate(DEVICE, sizeof *out);
    MPI_Request request;
    MPI_Allreduce_init(in, out, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    for (int round = 1, sum = 0; round <= 3; round++) {
        gpu_copy(DEVICE, in, &round, sizeof round);
        MPI_Start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        gpu_copy(DEVICE, &sum, out, sizeof sum);
        CHECK_EQUAL(sum, round * world_size);
    }
    MPI_Request_free(&request);
    gpu_free(DEVICE, in, sizeof *in);
    gpu_free(DEVICE, out, sizeof *out);
}

static void neighbours_exchange_device_memory(void)
{
    gpu_start();
    MPI_Comm ring;
    MPI_Cart_create(MPI_COMM_WORLD, 1, &world_size, (int[]){1}, 0, &ring);
    for (int count = 3; count < 100000; count *= 100) {
        struct twin in = twin_create(DEVICE, 2 * (size_t)count, 3);
        struct twin out = twin_create(DEVICE, 2 * (size_t)count, 0);
        for (int side = 0; side < 2; side++)
            MPI_Neighbor_alltoall(in.on[side], count, MPI_INT, out.on[side], count, MPI_INT, ring);
        twin_check(&in);
        twin_check(&out);
    }
    MPI_Comm_free(&ring);
}

static void pack_and_unpack(enum kind kind, enum shape shape, enum kind packed, size_t least,
                            bool external)
{
    if (!gpu_offers(kind) || !gpu_offers(packed))
        return;
    test_context("%zu bytes, kinds %d and %d, shape %d, external %d", least, kind, packed, shape,
                 external);
    struct buffer data = buffer_create(kind, shape, least);
    struct buffer stream = buffer_create(packed, LINE, data.bytes);
    MPI_Aint position = 0;
    MPI_Count place = 0;
    buffer_fill(&data, shape, data.bytes);
    if (external)
        MPI_Pack_external("external32", data.address, data.count, data.type, stream.address,
                          stream.count, &position);
    else
        MPI_Pack_c(data.address, data.count, data.type, stream.address, stream.count, &place,
                   MPI_COMM_SELF);
    CHECK_EQUAL(position + place, data.bytes);
    buffer_check(&stream, shape, data.bytes);
    buffer_fill(&data, 0, 0);
    position = place = 0;
    if (external)
        MPI_Unpack_external("external32", stream.address, stream.count, &position, data.address,
                            data.count, data.type);
    else
        MPI_Unpack_c(stream.address, stream.count, &place, data.address, data.count, data.type,
                     MPI_COMM_SELF);
    buffer_check(&data, shape, data.bytes);
    buffer_destroy(&data);
    buffer_destroy(&stream);
}

static void packing_takes_any_memory_at_either_end(void)
{
    gpu_start();
    for (int i = 0; i < KINDS * KINDS; i++)
        pack_and_unpack(i / KINDS, i % SHAPES, i % KINDS, 5000, i % 4 == 0);
    for (int i = 0; i < 3 * SHAPES; i++)
        pack_and_unpack(i % 3 == 2 ? HOST : DEVICE, i / 3, i % 3 == 1 ? HOST : DEVICE, 300 * KIB,
                        i % 4 == 0);
}

static void external32_on_a_device_is_big_endian(void)
{
    gpu_start();
    unsigned char got[4], *packed = gpu_allocate(DEVICE, sizeof got);
    int *value = gpu_allocate(DEVICE, sizeof *value);
    MPI_Aint position = 0;
    gpu_copy(DEVICE, value, &(int){0x01020304}, sizeof *value);
    MPI_Pack_external("external32", value, 1, MPI_INT, packed, sizeof got, &position);
    gpu_copy(DEVICE, got, packed, sizeof got);
    CHECK_EQUAL(memcmp(got, "\1\2\3\4", sizeof got), 0);
    gpu_free(DEVICE, packed, sizeof got);
    gpu_free(DEVICE, value, sizeof *value);
}

static void files_are_written_from_devices_and_read_into_them(void)
{
    gpu_start();
    MPI_File file = gpu_open_file();
    for (unsigned i = 0; i < 2 * SHAPES; i++) {
        struct buffer data = buffer_create(DEVICE, i / 2, 50 * KIB);
        const MPI_Offset place = world_rank * (MPI_Offset)data.bytes;
        test_context("shape %u, collective %u", i / 2, i % 2);
        buffer_fill(&data, i, data.bytes);
        (i % 2 ? MPI_File_write_at_all : MPI_File_write_at)(file, place, data.address, data.count,
                                                            data.type, MPI_STATUS_IGNORE);
        buffer_fill(&data, 0, 0);
        MPI_Barrier(MPI_COMM_WORLD);
        (i % 2 ? MPI_File_read_at_all : MPI_File_read_at)(file, place, data.address, data.count,
                                                          data.type, MPI_STATUS_IGNORE);
        buffer_check(&data, i, data.bytes);
        buffer_destroy(&data);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_File_close(&file);
}

/* The ranks' ints alternate in the file. What a device wrote is read back on the host too. */
static void file_views_and_external32_take_device_memory(void)
{
    enum { COUNT = 5000 };
    gpu_start();
    MPI_File file = gpu_open_file();
    MPI_Datatype spaced;
    MPI_Type_create_resized(MPI_INT, 0, RANKS * sizeof(int), &spaced);
    MPI_Type_commit(&spaced);
    for (int way = 0; way < 6; way++) {
        struct twin out = twin_create(DEVICE, COUNT, way + 1), in = twin_create(DEVICE, COUNT, 0);
        MPI_Request request = MPI_REQUEST_NULL;
        test_context("way %d", way);
        MPI_File_set_view(file, world_rank * (MPI_Offset)sizeof(int), MPI_INT, spaced,
                          way % 2 ? "external32" : "native", MPI_INFO_NULL);
        if (way < 2)
            MPI_File_write_at(file, 0, out.on[1], COUNT, MPI_INT, MPI_STATUS_IGNORE);
        else
            (way < 4 ? MPI_File_iwrite_at : MPI_File_iwrite_at_all)(file, 0, out.on[1], COUNT,
                                                                    MPI_INT, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Barrier(MPI_COMM_WORLD);
        for (int side = 0; side < 2; side++) {
            (way < 4 ? MPI_File_iread_at : MPI_File_iread_at_all)(file, 0, in.on[side], COUNT,
                                                                  MPI_INT, &request);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
        }
        CHECK_EQUAL(memcmp(in.on[0], out.on[0], in.size), 0);
        twin_check(&in);
        twin_check(&out);
    }
    MPI_Type_free(&spaced);
    MPI_File_close(&file);
}

const struct test_case test_cases[] = {
    TEST(moving_collectives_give_what_they_give_on_the_host, RANKS),
    TEST(reductions_give_what_they_give_on_the_host, RANKS),
    TEST(many_ranks_and_two_groups_give_what_they_give_on_the_host, MANY),
    TEST(a_persistent_reduction_reads_its_buffer_at_each_start, RANKS),
    TEST(neighbours_exchange_device_memory, RANKS),
    TEST(packing_takes_any_memory_at_either_end, 1),
    TEST(external32_on_a_device_is_big_endian, 1),
    TEST(files_are_written_from_devices_and_read_into_them, RANKS),
    TEST(file_views_and_external32_take_device_memory, RANKS),
    {0},
};
