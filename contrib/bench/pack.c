/* Times MPI_Pack, MPI_Unpack and a copy between two buffers of the same datatype, shape by shape,
 * beside the loop that one would write by hand.
 *
 *     mpicc -O2 pack.c -o pack && ./pack [--verify] [WORD]
 *
 * WORD keeps the shapes whose name contains it. --verify only checks that both ways agree. The exit
 * status is 1 if they don't, and 2 if a datatype takes more than 1.2 times its loop's time. */
#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MEMORY = 16 << 20, STREAM = 4 << 20, N = 16384, EDGE = 128 };
enum { SWEEPS = 40, TURNS = 4, RUNS = 4 };
static const double ratio_limit = 1.2;

enum task { PACK, UNPACK, COPY, TASKS };

/* How far a copy's target is from its source. */
enum { APART = MEMORY + 2048 };

#define INLINE static inline __attribute__((always_inline))

/* The irregular shapes' blocks. */
static int lengths[N];
static MPI_Aint offsets[N];

/* ---- The loops. Inlining makes every size and stride a constant, as it would be by hand. ---- */

INLINE char *move(enum task task, char *restrict memory, char *restrict stream, size_t size)
{
    if (task == COPY)
        memcpy(memory + APART, memory, size);
    else
        memcpy(task == PACK ? stream : memory, task == PACK ? memory : stream, size);
    return stream + size;
}

INLINE char *strided(enum task task, char *memory, char *stream, long count, size_t size,
                     long stride)
{
    for (long i = 0; i < count; i++)
        stream = move(task, memory + i * stride, stream, size);
    return stream;
}

INLINE void nested(enum task task, char *memory, char *stream, long rows, long pitch, long count,
                   size_t size, long stride)
{
    for (long row = 0; row < rows; row++)
        stream = strided(task, memory + row * pitch, stream, count, size, stride);
}

/* Three fields, `scale` times as far apart as in a 64-byte particle. */
INLINE void fields(enum task task, char *memory, char *stream, long count, long scale, bool picked)
{
    for (long i = 0; i < count; i++) {
        char *record = memory + (picked ? offsets[i] : 64 * scale * i);
        stream = move(task, record, stream, 24);
        stream = move(task, record + 32 * scale, stream, 4);
        stream = move(task, record + 48 * scale, stream, 8);
    }
}

/* Too many fields for any kernel to have a loop of just their sizes. */
static const int field_sizes[] = {8, 4, 24, 2, 8, 12}, field_starts[] = {0, 12, 24, 56, 72, 88};

INLINE void six_fields(enum task task, char *memory, char *stream, long count, long stride)
{
    for (long i = 0; i < count; i++, memory += stride)
#pragma GCC unroll 6
        for (int k = 0; k < 6; k++)
            stream = move(task, memory + field_starts[k], stream, (size_t)field_sizes[k]);
}

INLINE void pairs(enum task task, char *memory, char *stream, long count)
{
    for (long i = 0; i < count; i++, memory += 8)
        stream = move(task, memory + 4, move(task, memory, stream, 2), 4);
}

/* Blocks of `size` bytes, or of lengths[i] times that. */
INLINE void listed(enum task task, char *memory, char *stream, size_t size, bool varying)
{
    for (long i = 0; i < N; i++)
        stream = move(task, memory + offsets[i], stream, varying ? lengths[i] * size : size);
}

INLINE void cells(enum task task, char *memory, char *stream, size_t size)
{
    for (long i = 0; i < N; i++)
        stream = strided(task, memory + offsets[i], stream, lengths[i], size, (long)size);
}

INLINE void triangle(enum task task, char *memory, char *stream, long side)
{
    for (long i = 0; i < side; i++)
        stream = move(task, memory + 8 * i * side, stream, 8 * (size_t)(i + 1));
}

#define LOOP(name, kind, ...)                                                                      \
    static __attribute__((noinline)) void name(enum task task, char *memory, char *stream)         \
    {                                                                                              \
        if (task == PACK)                                                                          \
            kind(PACK, memory, stream, __VA_ARGS__);                                               \
        else if (task == UNPACK)                                                                   \
            kind(UNPACK, memory, stream, __VA_ARGS__);                                             \
        else                                                                                       \
            kind(COPY, memory, stream, __VA_ARGS__);                                               \
    }

LOOP(loop_1, strided, 8 * N, 1, 3)
LOOP(loop_2, strided, 8 * N, 2, 24)
LOOP(loop_4, strided, 8 * N, 4, 12)
LOOP(loop_8, strided, 8 * N, 8, 16)
LOOP(loop_8_sparse, strided, N, 8, 200)
LOOP(loop_8_down, strided, N, 8, -24)
LOOP(loop_12, strided, N, 12, 16)
LOOP(loop_24, strided, N, 24, 56)
LOOP(loop_40, strided, N, 40, 96)
LOOP(loop_64, strided, N, 64, 128)
LOOP(loop_200, strided, 2048, 200, 264)
LOOP(loop_4096, strided, 128, 4096, 8192)
LOOP(loop_face_x, nested, EDGE, 8L * EDGE * EDGE, EDGE, 16, 8L * EDGE)
LOOP(loop_face_y, strided, EDGE, 16L * EDGE, 8L * EDGE * EDGE)
LOOP(loop_tiles, nested, 2048, 400, 12, 8, 24)
LOOP(loop_transpose, nested, 250, 8, 250, 8, 2000)
LOOP(loop_particles, fields, N, 1, false)
LOOP(loop_picked, fields, N / 4, 1, true)
LOOP(loop_wide_records, fields, N / 4, 4, false)
LOOP(loop_six_fields, six_fields, N / 4, 104)
LOOP(loop_pairs, pairs, 4 * N)
LOOP(loop_gather, listed, 8, false)
LOOP(loop_gather_3, listed, 24, false)
LOOP(loop_strings, listed, 1, true)
LOOP(loop_runs, listed, 8, true)
LOOP(loop_mesh, cells, 8)
LOOP(loop_triangle, triangle, 400)

/* ---- The same shapes as datatypes. A shape's three numbers mean what its maker says. ---- */

static MPI_Datatype resized(MPI_Datatype old, MPI_Aint extent)
{
    MPI_Datatype type;
    MPI_Type_create_resized(old, 0, extent, &type);
    MPI_Type_free(&old);
    return type;
}

static MPI_Datatype repeated(int count, MPI_Datatype old)
{
    MPI_Datatype type;
    MPI_Type_contiguous(count, old, &type);
    MPI_Type_free(&old);
    return type;
}

static MPI_Datatype vector(int count, int size, int stride)
{
    MPI_Datatype type;
    MPI_Type_vector(count, size, stride, MPI_BYTE, &type);
    return type;
}

static MPI_Datatype vector_by_resizing(int count, int size, int stride)
{
    return repeated(count, resized(vector(1, size, 0), stride));
}

static MPI_Datatype vector_of_vectors(int count, int size, int stride)
{
    return repeated(count / 4, resized(vector(4, size, stride), 4L * stride));
}

static MPI_Datatype from_blocks(int count, MPI_Datatype old)
{
    MPI_Datatype type;
    MPI_Type_create_hindexed(count, lengths, offsets, old, &type);
    return type;
}

static MPI_Datatype vector_by_listing(int count, int size, int stride)
{
    for (int i = 0; i < count; i++) {
        lengths[i] = size;
        offsets[i] = (MPI_Aint)i * stride;
    }
    return from_blocks(count, MPI_BYTE);
}

static MPI_Datatype subarray(int z, int y, int x)
{
    MPI_Datatype type;
    MPI_Type_create_subarray(3, (int[]){EDGE, EDGE, EDGE}, (int[]){z, y, x}, (int[]){0, 0, 0},
                             MPI_ORDER_C, MPI_DOUBLE, &type);
    return type;
}

/* Rows of 12 doubles or, where the rows interleave, the columns of a square. */
static MPI_Datatype rows(int count, int pitch, int stride)
{
    return repeated(count, resized(vector(pitch > stride ? 12 : count, 8, stride), pitch));
}

enum { REPEATED, LISTED, PICKED };

static MPI_Datatype records(int count, int scale, int how)
{
    MPI_Datatype type;
    MPI_Type_create_struct(3, (int[]){3, 1, 1}, (MPI_Aint[]){0, 32L * scale, 48L * scale},
                           (MPI_Datatype[]){MPI_DOUBLE, MPI_INT, MPI_DOUBLE}, &type);
    if (how == REPEATED)
        return repeated(count, resized(type, 64L * scale));
    for (int i = 0; i < count; i++) {
        lengths[i] = 1;
        offsets[i] = 64L * scale * (how == PICKED ? 3 * i + i * i % 1009 % 3 : i);
    }
    MPI_Datatype list = from_blocks(count, type);
    MPI_Type_free(&type);
    return list;
}

/* Lengths from `shortest` to `longest` units, with gaps of 1 to 6 units. */
static MPI_Datatype irregular(int shortest, int longest, int unit)
{
    uint32_t random = 12345;
    MPI_Aint end = 0;
    for (int i = 0; i < N; i++) {
        random = random * 1664525U + 1013904223U;
        lengths[i] = shortest + (int)(random >> 16) % (longest - shortest + 1);
        offsets[i] = end + unit * (1 + (MPI_Aint)(random >> 24) % 6);
        end = offsets[i] + unit * (MPI_Aint)lengths[i];
    }
    return from_blocks(N, unit == 1 ? MPI_CHAR : MPI_DOUBLE);
}

static MPI_Datatype growing(int count, int step, int pitch)
{
    for (int i = 0; i < count; i++) {
        lengths[i] = step * (i + 1);
        offsets[i] = (MPI_Aint)i * pitch;
    }
    return from_blocks(count, MPI_BYTE);
}

static MPI_Datatype two_fields(int count, int first, int second)
{
    MPI_Datatype type;
    MPI_Type_indexed(2, (int[]){first, second}, (int[]){0, second}, MPI_BYTE, &type);
    return repeated(count, type);
}

static MPI_Datatype many_fields(int count, int fields, int stride)
{
    MPI_Datatype type;
    MPI_Type_indexed(fields, field_sizes, field_starts, MPI_BYTE, &type);
    return repeated(count, resized(type, stride));
}

static const struct shape {
    const char *name;
    void (*loop)(enum task task, char *memory, char *stream);
    MPI_Datatype (*make)(int, int, int);
    int a, b, c;
} shapes[] = {
    {"1 byte of 3", loop_1, vector, 8 * N, 1, 3},
    {"2 bytes of 24", loop_2, vector, 8 * N, 2, 24},
    {"4 bytes of 12", loop_4, vector, 8 * N, 4, 12},
    {"8 bytes of 16", loop_8, vector, 8 * N, 8, 16},
    {"8 bytes of 16, resized", loop_8, vector_by_resizing, 8 * N, 8, 16},
    {"8 bytes of 16, nested", loop_8, vector_of_vectors, 8 * N, 8, 16},
    {"8 bytes of 200", loop_8_sparse, vector, N, 8, 200},
    {"8 bytes of 200, hindexed", loop_8_sparse, vector_by_listing, N, 8, 200},
    {"8 bytes, descending", loop_8_down, vector, N, 8, -24},
    {"12 bytes of 16", loop_12, vector, N, 12, 16},
    {"24 bytes of 56", loop_24, vector, N, 24, 56},
    {"40 bytes of 96", loop_40, vector, N, 40, 96},
    {"64 bytes of 128", loop_64, vector, N, 64, 128},
    {"200 bytes of 264", loop_200, vector, 2048, 200, 264},
    {"4 KiB of 8", loop_4096, vector, 128, 4096, 8192},
    {"face x, subarray", loop_face_x, subarray, EDGE, EDGE, 2},
    {"face x, hindexed", loop_face_x, vector_by_listing, N, 16, 8 * EDGE},
    {"face y, subarray", loop_face_y, subarray, EDGE, 2, EDGE},
    {"short rows", loop_tiles, rows, 2048, 400, 24},
    {"transpose", loop_transpose, rows, 250, 8, 2000},
    {"particles", loop_particles, records, N, 1, REPEATED},
    {"particles, hindexed", loop_particles, records, N, 1, LISTED},
    {"particles, picked", loop_picked, records, N / 4, 1, PICKED},
    {"wide records", loop_wide_records, records, N / 4, 4, REPEATED},
    {"six fields", loop_six_fields, many_fields, N / 4, 6, 104},
    {"short and int", loop_pairs, two_fields, 4 * N, 2, 4},
    {"gather of 1 double", loop_gather, irregular, 1, 1, 8},
    {"gather of 3 doubles", loop_gather_3, irregular, 3, 3, 8},
    {"mesh of 1-3 doubles", loop_mesh, irregular, 1, 3, 8},
    {"runs of 1-30 doubles", loop_runs, irregular, 1, 30, 8},
    {"strings of 1-40 bytes", loop_strings, irregular, 1, 40, 1},
    {"triangle", loop_triangle, growing, 400, 8, 3200},
};

enum { SHAPES = sizeof shapes / sizeof *shapes };

/* ---- Comparing the two. ---- */

static char *memory, *stream;

/* Leaves room below the base for shapes that descend. */
enum { BELOW = 1 << 20 };

static void run(const struct shape *shape, MPI_Datatype type, bool by_hand, enum task task)
{
    int position = 0;
    if (by_hand)
        shape->loop(task, memory + BELOW, stream);
    else if (task == PACK)
        MPI_Pack(memory + BELOW, 1, type, stream, STREAM, &position, MPI_COMM_SELF);
    else if (task == UNPACK)
        MPI_Unpack(stream, STREAM, &position, memory + BELOW, 1, type, MPI_COMM_SELF);
    else
        MPI_Allgather(memory + BELOW, 1, type, memory + BELOW + APART, 1, type, MPI_COMM_SELF);
}

static uint64_t checksum_after(const struct shape *shape, MPI_Datatype type, bool by_hand,
                               enum task task)
{
    uint64_t *words = (uint64_t *)stream, sum = 0;
    size_t count = (STREAM + BELOW + APART + MEMORY) / sizeof *words;
    for (size_t i = 0; i < count; i++)
        words[i] = i * UINT64_C(0x9e3779b97f4a7c15);
    run(shape, type, by_hand, task);
    for (size_t i = 0; i < count; i++)
        sum = (sum << 7 | sum >> 57) + words[i];
    return sum;
}

static MPI_Datatype type_of(const struct shape *shape)
{
    MPI_Datatype type = shape->make(shape->a, shape->b, shape->c);
    MPI_Type_commit(&type);
    return type;
}

static bool agrees(const struct shape *shape)
{
    MPI_Datatype type = type_of(shape);
    bool same = true;
    for (enum task task = 0; task < TASKS; task++)
        same &= checksum_after(shape, type, true, task) == checksum_after(shape, type, false, task);
    MPI_Type_free(&type);
    return same;
}

/* The shortest run so far, in seconds, by [task][by_hand]. */
typedef double best_times[TASKS][2];

/* The two ways take turns, so that both see the same machine. A turn has several runs, as the first
 * ones find the caches and the branch predictor trained for something else. */
static void measure(const struct shape *shape, best_times best)
{
    MPI_Datatype type = type_of(shape);
    for (enum task task = 0; task < TASKS; task++) {
        for (int i = 0; i < 2 * TURNS * RUNS; i++) {
            bool by_hand = i / RUNS % 2;
            double start = MPI_Wtime();
            run(shape, type, by_hand, task);
            double time = MPI_Wtime() - start;
            if (best[task][by_hand] == 0 || time < best[task][by_hand])
                best[task][by_hand] = time;
        }
    }
    MPI_Type_free(&type);
}

/* Each sweep visits every shape briefly, so a busy spell spoils only a few of any shape's runs.
 * Returns whether all are within the limit. */
static bool compare_times(const struct shape *const chosen[], size_t count)
{
    static best_times best[SHAPES];
    for (int sweep = 0; sweep < SWEEPS; sweep++)
        for (size_t i = 0; i < count; i++)
            measure(chosen[i], best[i]);
    bool fast = true;
    printf("%-26s  %9s %7s %5s  %9s %7s %5s  %9s %7s %5s\n", "microseconds", "pack", "loop",
           "ratio", "unpack", "loop", "ratio", "copy", "loop", "ratio");
    for (size_t i = 0; i < count; i++) {
        printf("%-26s", chosen[i]->name);
        for (enum task task = 0; task < TASKS; task++) {
            double ours = best[i][task][false], loop = best[i][task][true];
            printf("  %9.1f %7.1f %5.2f", ours * 1e6, loop * 1e6, ours / loop);
            fast &= ours <= ratio_limit * loop;
        }
        printf("\n");
    }
    return fast;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    bool verify = argc > 1 && strcmp(argv[1], "--verify") == 0;
    const char *word = argc > 1 + verify ? argv[1 + verify] : "";
    stream = malloc(STREAM + BELOW + APART + MEMORY);
    if (!stream)
        return MPI_Abort(MPI_COMM_WORLD, 1);
    memory = stream + STREAM;

    const struct shape *chosen[SHAPES];
    size_t count = 0;
    for (size_t i = 0; i < SHAPES; i++)
        if (strstr(shapes[i].name, word))
            chosen[count++] = &shapes[i];
    int status = count == 0;
    if (status)
        printf("no shape's name contains \"%s\"\n", word);
    for (size_t i = 0; i < count; i++) {
        bool same = agrees(chosen[i]);
        status |= !same;
        if (verify || !same)
            printf("%-26s  %s\n", chosen[i]->name, same ? "agrees" : "DIFFERS");
    }
    if (!status && !verify && !compare_times(chosen, count))
        status = 2;
    free(stream);
    MPI_Finalize();
    return status;
}
