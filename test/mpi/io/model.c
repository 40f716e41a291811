/* Random views, rank counts, hints and calls, against a serial model of the file. */
#include "test/mpi/io/files.h"
#include "test/mpi/io/spy.h"

enum { MOST = 40000, ROOM = 4 * MOST, TRIALS = 100, HOLE = -1, UNTOUCHED = 0xee };

static struct trial {
    MPI_Comm comm;
    int rank, size, stripe, aggregators;
    bool collective, shuffles;
    int length, old_length; /* the views' extent, and the file's earlier size */
    int period;             /* `owners` repeats with this period */
    int owners[MOST];
    unsigned char model[MOST];
} trial;

static int below(int limit)
{
    return (int)(test_random() % (uint64_t)limit);
}

/* A random number that is as often small as large. */
static int up_to(int limit)
{
    return 1 + below(1 + (limit - 1) / (1 << below(9)));
}

static unsigned char new_byte(int offset)
{
    return (unsigned char)(128 + offset % 109);
}

static void deal_bytes(void)
{
    trial.length = up_to(MOST);
    trial.old_length = below(2) ? below(trial.length + 1) : trial.length;
    trial.period = below(2) ? trial.length : up_to(trial.length);
    const int longest = up_to(3000), holes = below(3);
    const bool regular = below(2);
    for (int at = 0, turn = 0; at < trial.period; turn++) {
        int owner = regular ? turn % (trial.size + holes) : below(trial.size + holes);
        for (int left = regular ? longest : up_to(longest); left && at < trial.period; left--)
            trial.owners[at++] = owner < trial.size ? owner : HOLE;
    }
    for (int at = 0; at < trial.length; at++) {
        trial.owners[at] = trial.owners[at % trial.period];
        trial.model[at] = at < trial.old_length ? (unsigned char)(1 + at % 101) : 0;
    }
}

static void set_own_view(MPI_File file)
{
    static int lengths[MOST], starts[MOST];
    int blocks = 0;
    for (int at = 0; at < trial.period; at++) {
        if (trial.owners[at] != trial.rank)
            continue;
        if (!blocks || starts[blocks - 1] + lengths[blocks - 1] != at) {
            starts[blocks] = at;
            lengths[blocks++] = 0;
        }
        lengths[blocks - 1]++;
    }
    MPI_Datatype listed, tile;
    MPI_Type_indexed(blocks, lengths, starts, MPI_BYTE, &listed);
    MPI_Type_create_resized(listed, 0, trial.period, &tile);
    MPI_Type_free(&listed);
    set_view(file, 0, MPI_BYTE, tile, "native");
}

static MPI_File open_with_random_hints(void)
{
    static const char *const switches[] = {"automatic", "enable", "disable"};
    const int exchange = below(5) % 3;
    trial.stripe = 15 + up_to(9000);
    trial.aggregators = 1 + below(trial.size);
    trial.collective = below(4);
    trial.shuffles = trial.collective && exchange == 1 && trial.size > 1;
    char hints[512];
    (void)snprintf(hints, sizeof hints,
                   "striping_unit=%d cb_nodes=%d cb_buffer_size=%d ind_rd_buffer_size=%d "
                   "ind_wr_buffer_size=%d romio_cb_read=%s romio_cb_write=%s romio_ds_read=%s "
                   "romio_ds_write=%s romio_lustre_ds_in_coll=%s",
                   trial.stripe, trial.aggregators, 99 + up_to(30000), up_to(20000), up_to(20000),
                   switches[exchange], switches[exchange], switches[below(3)], switches[below(3)],
                   switches[below(3)]);
    test_context("%d ranks, %d bytes, %s", trial.size, trial.length, hints);
    return open_on(trial.comm, MPI_MODE_RDWR, hints);
}

static void check_stripe_is_own(size_t offset, const char *data, size_t bytes)
{
    (void)data;
    size_t stripe = offset / (size_t)trial.stripe;
    CHECK_EQUAL((offset + bytes - 1) / (size_t)trial.stripe, stripe);
    CHECK_EQUAL(stripe % (size_t)trial.aggregators, trial.rank);
}

/* Memory holds the stream in blocks, each followed by as many unused bytes, or in one. */
static size_t place_in_memory(int index, int block)
{
    return (size_t)(block ? index / block * 2 * block + index % block : index);
}

static MPI_Count move(MPI_File file, bool writes, int first, int count, int block, void *memory)
{
    MPI_Datatype blocks, type;
    const int whole = block ? count / block : 0, rest = count - whole * block;
    MPI_Type_vector(whole, block, 2 * block, MPI_BYTE, &blocks);
    MPI_Type_create_struct(2, (int[]){1, rest}, (MPI_Aint[]){0, 2L * whole * block},
                           (MPI_Datatype[]){blocks, MPI_BYTE}, &type);
    MPI_Type_free(&blocks);
    MPI_Type_commit(&type);
    MPI_Status status;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_File_seek(file, first, MPI_SEEK_SET);
    const int form = below(3);
    if (!trial.collective && form == 1)
        writes ? MPI_File_iwrite(file, memory, 1, type, &request)
               : MPI_File_iread(file, memory, 1, type, &request);
    else if (!trial.collective)
        writes ? MPI_File_write(file, memory, 1, type, &status)
               : MPI_File_read(file, memory, 1, type, &status);
    else if (form == 0)
        writes ? MPI_File_write_at_all(file, first, memory, 1, type, &status)
               : MPI_File_read_at_all(file, first, memory, 1, type, &status);
    else if (form == 1)
        writes ? MPI_File_iwrite_all(file, memory, 1, type, &request)
               : MPI_File_iread_all(file, memory, 1, type, &request);
    else
        writes ? MPI_File_write_all_begin(file, memory, 1, type)
               : MPI_File_read_all_begin(file, memory, 1, type);
    MPI_Type_free(&type);
    if (request != MPI_REQUEST_NULL)
        MPI_Wait(&request, &status);
    else if (trial.collective && form == 2)
        writes ? MPI_File_write_all_end(file, memory, &status)
               : MPI_File_read_all_end(file, memory, &status);
    return count_of(&status, MPI_BYTE);
}

/* Each rank writes the bytes that it owns from `from` to `to`. Gives the file's new length. */
static int write_some(MPI_File file, unsigned char *memory)
{
    const int block = below(2) ? up_to(3000) : 0;
    const int from = below(2) ? below(trial.length) : 0,
              to = trial.length - below(trial.length - from) / 4;
    int first = 0, count = 0, length = trial.old_length;
    for (int at = 0; at < to; at++) {
        if (trial.owners[at] == trial.rank && at < from)
            first++;
        else if (trial.owners[at] == trial.rank)
            memory[place_in_memory(count++, block)] = new_byte(at);
        if (trial.owners[at] != HOLE && at >= from) {
            trial.model[at] = new_byte(at);
            length = at < length ? length : at + 1;
        }
    }
    spy.on_write = trial.shuffles ? check_stripe_is_own : NULL;
    CHECK_EQUAL(move(file, true, first, count, block, memory), count);
    return length;
}

/* Asks for all of the view, of which the file may hold less. */
static void read_all(MPI_File file, unsigned char *memory, int length)
{
    static unsigned char want[ROOM];
    const int block = below(2) ? up_to(3000) : 0;
    int count = 0, present = 0;
    memset(memory, UNTOUCHED, ROOM);
    memset(want, UNTOUCHED, ROOM);
    for (int at = 0; at < trial.length; at++) {
        count += trial.owners[at] == trial.rank;
        if (trial.owners[at] == trial.rank && at < length)
            want[place_in_memory(present++, block)] = trial.model[at];
    }
    CHECK_EQUAL(move(file, false, 0, count, block, memory), present);
    check_bytes(memory, want, place_in_memory(count, block) + 1);
}

static void run_trial(void)
{
    static unsigned char memory[ROOM];
    deal_bytes();
    if (trial.rank == 0) {
        FILE *old = fopen(path, "w");
        CHECK(old, "cannot make %s", path);
        fwrite(trial.model, 1, (size_t)trial.old_length, old);
        fclose(old);
    }
    MPI_File file = open_with_random_hints();
    set_own_view(file);
    spy.stutters = !below(3);
    const int length = write_some(file, memory);
    if (!trial.collective) /* a collective write has to be complete when it returns */
        MPI_Barrier(trial.comm);
    check_file(trial.model, (size_t)length);
    read_all(file, memory, length);
    MPI_File_close(&file);
    if (trial.rank == 0)
        unlink(path);
}

static void accesses_match_a_serial_model_and_each_stripe_has_one_writer(void)
{
    begin_case();
    for (uint64_t number = 0; number < TRIALS; number++) {
        test_random_stream(number);
        trial.size = 1 + below(world_size);
        trial.rank = world_rank;
        MPI_Comm_split(MPI_COMM_WORLD, world_rank < trial.size, 0, &trial.comm);
        if (world_rank < trial.size)
            run_trial();
        MPI_Comm_free(&trial.comm);
    }
}

const struct test_case test_cases[] = {
    TEST(accesses_match_a_serial_model_and_each_stripe_has_one_writer, 5),
    {0},
};
