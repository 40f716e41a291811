#include "test/transport/cuda/gpu.h"

#include <stdlib.h>
#include <string.h>

enum { MARGIN = 64, BACKGROUND = 0xee, BOX_ROWS = 3, BOX_HEIGHT = 5, BOX_WIDTH = 1088 };

/* Each shape repeats a unit of a few blocks. */
static const struct unit {
    size_t stride, count;
    struct block blocks[5];
} units[SHAPES] = {
    [ROWS] = {2056, 1, {{0, 1536}}},
    [COLUMN] = {80, 1, {{0, 48}}},
    [ODD] = {43, 1, {{0, 37}}},
    [BOX] = {BOX_HEIGHT * 1200, 3, {{1216, BOX_WIDTH}, {2416, BOX_WIDTH}, {3616, BOX_WIDTH}}},
    [INDEXED] = {1024, 5, {{700, 300}, {1, 1}, {304, 256}, {16, 200}, {600, 7}}},
    [STRUCT] = {256, 4, {{128, 96}, {16, 24}, {48, 24}, {0, 4}}},
    [BACKWARDS] = {2304, 1, {{0, 2048}}},
    [ABSOLUTE] = {512, 2, {{8, 120}, {256, 128}}},
};

static size_t unit_bytes(enum shape shape)
{
    size_t bytes = 0;
    for (size_t i = 0; i < units[shape].count; i++)
        bytes += units[shape].blocks[i].size;
    return bytes ? bytes : 1; /* a line's */
}

size_t shape_bytes(enum shape shape, size_t least)
{
    const size_t unit = unit_bytes(shape);
    return shape != LINE && !least ? unit : (least + unit - 1) / unit * unit;
}

static MPI_Datatype listed_type(const struct buffer *buffer)
{
    int *lengths = test_alloc(buffer->block_count * sizeof *lengths);
    MPI_Aint *places = test_alloc(buffer->block_count * sizeof *places);
    for (size_t i = 0; i < buffer->block_count; i++) {
        lengths[i] = (int)buffer->blocks[i].size;
        places[i] =
            (MPI_Aint)(buffer->memory + buffer->blocks[i].offset) - (MPI_Aint)buffer->address;
    }
    MPI_Datatype type;
    MPI_Type_create_hindexed((int)buffer->block_count, lengths, places, MPI_BYTE, &type);
    free(lengths);
    free(places);
    return type;
}

static MPI_Datatype struct_type(void)
{
    MPI_Datatype pair, fields, type;
    MPI_Type_vector(2, 24, 32, MPI_BYTE, &pair);
    MPI_Type_create_struct(3, (int[]){96, 1, 4}, (MPI_Aint[]){128, 16, 0},
                           (MPI_Datatype[]){MPI_BYTE, pair, MPI_BYTE}, &fields);
    MPI_Type_create_resized(fields, 0, (MPI_Aint)units[STRUCT].stride, &type);
    MPI_Type_free(&pair);
    MPI_Type_free(&fields);
    return type;
}

static void describe(struct buffer *buffer, int repeats)
{
    const int width = (int)units[buffer->shape].blocks[0].size;
    const int stride = (int)units[buffer->shape].stride;
    buffer->count = 1;
    switch (buffer->shape) {
    case BOX:
        MPI_Type_create_subarray(3, (int[]){repeats, BOX_HEIGHT, 1200},
                                 (int[]){repeats, BOX_ROWS, BOX_WIDTH}, (int[]){0, 1, 16},
                                 MPI_ORDER_C, MPI_BYTE, &buffer->type);
        break;
    case STRUCT:
        buffer->type = struct_type();
        buffer->count = repeats;
        break;
    case BACKWARDS:
        buffer->address = buffer->memory + buffer->blocks[0].offset;
        MPI_Type_vector(repeats, width, -stride, MPI_BYTE, &buffer->type);
        break;
    case ABSOLUTE:
        buffer->address = MPI_BOTTOM;
        buffer->type = listed_type(buffer);
        break;
    case INDEXED:
        buffer->type = listed_type(buffer);
        break;
    default:
        MPI_Type_vector(repeats, width, stride, MPI_BYTE, &buffer->type);
    }
    MPI_Type_commit(&buffer->type);
}

struct buffer buffer_create(enum kind kind, enum shape shape, size_t least)
{
    static _Thread_local unsigned made;
    static const size_t skews[] = {0, 0, 8, 0, 3, 0, 4};
    const struct unit *unit = &units[shape];
    const size_t bytes = shape_bytes(shape, least), repeats = bytes / unit_bytes(shape);
    const size_t start = MARGIN + skews[made++ % (sizeof skews / sizeof *skews)];
    struct buffer buffer = {.bytes = bytes, .kind = kind, .shape = shape};
    buffer.size = start + (shape == LINE ? bytes : repeats * unit->stride) + MARGIN;
    buffer.memory = gpu_allocate(kind, buffer.size);
    buffer.address = buffer.memory + start;
    buffer.block_count = shape == LINE ? 1 : repeats * unit->count;
    buffer.blocks = test_alloc(buffer.block_count * sizeof *buffer.blocks);
    if (shape == LINE) {
        buffer.blocks[0] = (struct block){start, bytes};
        buffer.count = (int)bytes;
        buffer.type = MPI_BYTE;
    } else {
        for (size_t i = 0; i < buffer.block_count; i++) {
            const size_t place = shape == BACKWARDS ? repeats - 1 - i : i / unit->count;
            buffer.blocks[i] = unit->blocks[i % unit->count];
            buffer.blocks[i].offset += start + place * unit->stride;
        }
        describe(&buffer, (int)repeats);
    }
    buffer_fill(&buffer, 0, 0);
    return buffer;
}

void buffer_destroy(struct buffer *buffer)
{
    if (buffer->shape != LINE)
        MPI_Type_free(&buffer->type);
    gpu_free(buffer->kind, buffer->memory, buffer->size);
    free(buffer->blocks);
}

/* A message's stream is noise with a prime period, begun at a place of its own. */
enum { PERIOD = 65521 };
static unsigned char noise[PERIOD];

__attribute__((constructor)) static void make_noise(void)
{
    uint64_t state = 1;
    for (size_t i = 0; i < PERIOD; i++) {
        state = state * UINT64_C(6364136223846793005) + 1;
        noise[i] = (unsigned char)((state >> 40) % BACKGROUND);
    }
}

static unsigned char *image(const struct buffer *buffer, unsigned message, size_t bytes)
{
    unsigned char *whole = memset(test_alloc(buffer->size), BACKGROUND, buffer->size);
    size_t at = (size_t)message * 7919 % PERIOD;
    for (size_t i = 0; i < buffer->block_count; i++)
        for (struct block left = buffer->blocks[i]; left.size && bytes;) {
            size_t step = left.size < bytes ? left.size : bytes;
            step = step < PERIOD - at ? step : PERIOD - at;
            memcpy(whole + left.offset, noise + at, step);
            left = (struct block){left.offset + step, left.size - step};
            at = (at + step) % PERIOD;
            bytes -= step;
        }
    return whole;
}

void buffer_fill(const struct buffer *buffer, unsigned message, size_t bytes)
{
    unsigned char *whole = image(buffer, message, bytes);
    gpu_copy(buffer->kind, buffer->memory, whole, buffer->size);
    free(whole);
}

void buffer_check(const struct buffer *buffer, unsigned message, size_t bytes)
{
    unsigned char *got = test_alloc(buffer->size);
    gpu_copy(buffer->kind, got, buffer->memory, buffer->size);
    unsigned char *want = image(buffer, message, bytes);
    if (memcmp(got, want, buffer->size) != 0)
        for (size_t i = 0; i < buffer->size; i++)
            CHECK(got[i] == want[i], "message %u: byte %zu of %zu is %#x, not %#x%s", message, i,
                  buffer->size, got[i], want[i], want[i] == BACKGROUND ? ", in a gap" : "");
    free(got);
    free(want);
}

void pass_message(struct end from, struct end to, size_t least)
{
    static const char *const kinds[] = {"host",         "pinned",       "registered", "device",
                                        "managed",      "pool",         "mapped",     "host-mapped",
                                        "other device", "other context"};
    static const char *const shapes[] = {"line",    "rows",   "column",    "odd",     "box",
                                         "indexed", "struct", "backwards", "absolute"};
    static unsigned message;
    if (!gpu_offers(from.kind) || !gpu_offers(to.kind))
        return;
    const size_t bytes = shape_bytes(from.shape, least);
    const struct end mine = world_rank == 0 ? from : to;
    struct buffer buffer = buffer_create(mine.kind, mine.shape, bytes);
    for (int use = 1; use <= 2; use++) {
        test_context("%zu bytes from %s %s to %s %s, use %d", bytes, kinds[from.kind],
                     shapes[from.shape], kinds[to.kind], shapes[to.shape], use);
        message++;
        if (world_rank == 0) {
            buffer_fill(&buffer, message, bytes);
            MPI_Send(buffer.address, buffer.count, buffer.type, 1, 0, MPI_COMM_WORLD);
            if (use == 2)
                buffer_check(&buffer, message, bytes);
        } else {
            MPI_Status status;
            MPI_Count arrived = 0;
            MPI_Recv(buffer.address, buffer.count, buffer.type, 0, 0, MPI_COMM_WORLD, &status);
            buffer_check(&buffer, message, bytes);
            MPI_Get_count_c(&status, MPI_BYTE, &arrived);
            CHECK_EQUAL(arrived, bytes);
        }
    }
    buffer_destroy(&buffer);
}

void exchange_messages(int peer, int tag, const enum kind kinds[2], const enum shape shapes[2],
                       size_t least)
{
    if (!gpu_offers(kinds[0]) || !gpu_offers(kinds[1]))
        return;
    struct buffer out = buffer_create(kinds[0], shapes[0], least);
    struct buffer in = buffer_create(kinds[1], shapes[1], out.bytes);
    CUcontext before = NULL, after = NULL;
    test_context("%zu bytes, kinds %d and %d, shapes %d and %d", out.bytes, kinds[0], kinds[1],
                 shapes[0], shapes[1]);
    buffer_fill(&out, (unsigned)(2 * tag + world_rank), out.bytes);
    CU(cuCtxGetCurrent(&before));
    MPI_Sendrecv(out.address, out.count, out.type, peer, tag, in.address, in.count, in.type, peer,
                 tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CU(cuCtxGetCurrent(&after));
    CHECK_EQUAL(after, before);
    buffer_check(&in, (unsigned)(2 * tag + peer), out.bytes);
    buffer_destroy(&out);
    buffer_destroy(&in);
}
