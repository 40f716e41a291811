#include "test/mpi/coll/trial.h"

#include <stdlib.h>
#include <string.h>

enum { WORD = sizeof(uint32_t), MARGIN = 8, UNTOUCHED = 0x5a };

static MPI_Datatype item_type(MPI_Aint first, ptrdiff_t second, MPI_Aint lb, MPI_Aint extent)
{
    MPI_Datatype item, resized;
    MPI_Aint displs[] = {first, first + second * WORD};
    MPI_Type_create_hindexed_block(2, 1, displs, MPI_UINT32_T, &item);
    MPI_Type_create_resized(item, lb, extent, &resized);
    MPI_Type_free(&item);
    MPI_Type_commit(&resized);
    return resized;
}

void buffer_create(struct buffer *buffer, enum layout layout, int items)
{
    static const struct {
        ptrdiff_t stride, second, shift, lb;
    } shapes[LAYOUTS] = {
        [LAYOUT_PAIRS] = {2, 1, 0, 0},     [LAYOUT_GAPS] = {5, 2, 1, -1},
        [LAYOUT_SHIFTED] = {2, 1, -3, -3}, [LAYOUT_SPACED] = {3, 1, 0, 0},
        [LAYOUT_BACKWARD] = {-2, 1, 0, 0}, [LAYOUT_WORDS] = {2, 1, 0, 0},
        [LAYOUT_ABSOLUTE] = {3, 2, 0, 0},
    };
    ptrdiff_t stride = shapes[layout].stride, span = labs(stride) * items;
    *buffer = (struct buffer){.type = MPI_UINT32_T,
                              .per_item = layout == LAYOUT_WORDS ? 2 : 1,
                              .extent = (int)stride * WORD,
                              .length = (size_t)(MARGIN + span + MARGIN),
                              .first = MARGIN + (stride < 0 ? span : 0),
                              .stride = stride,
                              .second = shapes[layout].second};
    static _Thread_local unsigned made;
    buffer->is_mapped = (made++ + (unsigned)world_rank) % 5 < 2;
    if (buffer->is_mapped)
        MPI_Alloc_mem((MPI_Aint)buffer->length * WORD, MPI_INFO_NULL, &buffer->words);
    else
        buffer->words = test_alloc(buffer->length * WORD);
    memset(buffer->words, UNTOUCHED, buffer->length * WORD);
    buffer->expected = memset(test_alloc(buffer->length * WORD), UNTOUCHED, buffer->length * WORD);
    buffer->address = buffer->words + buffer->first - shapes[layout].shift;

    MPI_Aint first = shapes[layout].shift * WORD, lb = shapes[layout].lb * WORD;
    if (layout == LAYOUT_ABSOLUTE) {
        MPI_Get_address(buffer->address, &first);
        lb = first;
        buffer->address = MPI_BOTTOM;
    }
    if (layout != LAYOUT_WORDS)
        buffer->type = item_type(first, buffer->second, lb, buffer->extent);
}

static void store(const struct buffer *buffer, uint32_t *words, int index, struct item item)
{
    ptrdiff_t at = buffer->first + index * buffer->stride;
    words[at] = item.a;
    words[at + buffer->second] = item.b;
}

void buffer_put(struct buffer *buffer, int index, struct item item)
{
    store(buffer, buffer->words, index, item);
    buffer_expect(buffer, index, item);
}

void buffer_expect(struct buffer *buffer, int index, struct item item)
{
    store(buffer, buffer->expected, index, item);
}

static void buffer_free_type(struct buffer *buffer)
{
    if (buffer->words && buffer->type != MPI_UINT32_T)
        MPI_Type_free(&buffer->type);
}

static void buffer_check_and_free(struct buffer *buffer, const char *name)
{
    for (size_t i = 0; i < buffer->length; i++)
        CHECK(buffer->words[i] == buffer->expected[i],
              "word %zu of %zu in the %s buffer is %#x, not %#x", i, buffer->length, name,
              buffer->words[i], buffer->expected[i]);
    if (buffer->is_mapped)
        MPI_Free_mem(buffer->words);
    else
        free(buffer->words);
    free(buffer->expected);
    *buffer = (struct buffer){0};
}

struct item item_for(int from, int to, int index)
{
    uint32_t name = ((uint32_t)index * MOST_RANKS + (uint32_t)from) * MOST_RANKS + (uint32_t)to;
    return (struct item){name * 2 + 3, (name + 1) * 2654435761U};
}

/* A first run on other data shows that a restart reads its buffers afresh. */
static void rehearse(struct trial *trial)
{
    struct buffer *buffers[] = {&trial->send, &trial->receive};
    uint32_t *saved[2];
    for (int b = 0; b < 2; b++) {
        saved[b] = test_alloc((buffers[b]->length + 1) * WORD);
        for (size_t i = 0; i < buffers[b]->length; i++)
            saved[b][i] = buffers[b]->words[i]++;
    }
    MPI_Start(&trial->request);
    MPI_Wait(&trial->request, MPI_STATUS_IGNORE);
    for (int b = 0; b < 2; b++) {
        for (size_t i = 0; i < buffers[b]->length; i++)
            buffers[b]->words[i] = saved[b][i];
        free(saved[b]);
    }
}

void trial_finish(struct trial *trial, int code)
{
    CHECK_EQUAL(code, MPI_SUCCESS);
    buffer_free_type(&trial->send);
    buffer_free_type(&trial->receive);
    if (trial->form == FORM_PERSISTENT) {
        rehearse(trial);
        MPI_Start(&trial->request);
    }
    if (trial->form != FORM_BLOCKING)
        MPI_Wait(&trial->request, MPI_STATUS_IGNORE);
    if (trial->form == FORM_PERSISTENT)
        MPI_Request_free(&trial->request);
    buffer_check_and_free(&trial->send, "send");
    buffer_check_and_free(&trial->receive, "receive");
}

MPI_Comm reversed_world(void)
{
    MPI_Comm comm;
    MPI_Comm_split(MPI_COMM_WORLD, 0, -world_rank, &comm);
    return comm;
}

MPI_Comm uneven_intercommunicator(void)
{
    int few = (world_size + 2) / 3;
    MPI_Comm group, inter;
    MPI_Comm_split(MPI_COMM_WORLD, world_rank < few, 0, &group);
    MPI_Intercomm_create(group, 0, MPI_COMM_WORLD, world_rank < few ? few : 0, 0, &inter);
    MPI_Comm_free(&group);
    return inter;
}

static int list_group(int (*get)(MPI_Comm, MPI_Group *), MPI_Comm comm, int *world_ranks)
{
    MPI_Group group, world;
    int size;
    get(comm, &group);
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_size(group, &size);
    CHECK(size <= MOST_RANKS, "%d ranks are too many", size);
    for (int rank = 0; rank < size; rank++)
        MPI_Group_translate_ranks(group, 1, &rank, world, &world_ranks[rank]);
    MPI_Group_free(&group);
    MPI_Group_free(&world);
    return size;
}

static struct trial trial_on(MPI_Comm comm)
{
    struct trial trial = {.comm = comm};
    int inter;
    MPI_Comm_test_inter(comm, &inter);
    MPI_Comm_rank(comm, &trial.rank);
    trial.inter = inter;
    trial.size = list_group(MPI_Comm_group, comm, trial.members);
    trial.peer_count =
        list_group(inter ? MPI_Comm_remote_group : MPI_Comm_group, comm, trial.peers);
    return trial;
}

static void run_turn(struct trial *trial, const char *name, int turn, int world_root,
                     void (*run)(struct trial *))
{
    trial->form = (enum form)(turn % FORMS);
    trial->in_place = turn % 2 && !trial->inter;
    trial->draw = (unsigned)(test_random() % 100000);
    trial->world_root = world_root;
    trial->root = world_root == world_rank ? MPI_ROOT : MPI_PROC_NULL;
    for (int peer = 0; peer < trial->peer_count; peer++)
        if (trial->peers[peer] == world_root)
            trial->root = peer;
    test_context("%s, form %d, %d items, in place %d, root %d, draw %u", name, trial->form,
                 trial->items, trial->in_place, trial->root, trial->draw);
    run(trial);
}

static void run_sizes(MPI_Comm comm, const char *name, const int *sizes, size_t count,
                      void (*run)(struct trial *))
{
    struct trial trial = trial_on(comm);
    for (size_t i = 0; i < count; i++) {
        /* To save time, large sizes run only two of the six combinations of form and in-place. */
        int turns = sizes[i] > 2048 ? 2 : 2 * FORMS, start = (int)(test_random() % FORMS);
        trial.items = sizes[i];
        for (int turn = start; turn < start + turns; turn++)
            run_turn(&trial, name, turn, (int)(test_random() % (uint64_t)world_size), run);
    }
    MPI_Comm_free(&comm);
}

void trials_run_turns(MPI_Comm comm, const char *name, int items, int turns,
                      void (*run)(struct trial *))
{
    struct trial trial = trial_on(comm);
    trial.items = items;
    int start = (int)(test_random() % (2 * FORMS)), root = (int)(test_random() % MOST_RANKS);
    for (int i = 0; i < turns; i++)
        run_turn(&trial, name, start + i, trial.members[(root + i) % trial.size], run);
}

void trials_run(MPI_Comm comm, const char *name, int most_items, void (*run)(struct trial *))
{
    /* On both sides of each algorithm threshold in docs/collectives.md. */
    static const int sizes[] = {0,    1,    7,    32,   33,   128,   129,   2047,
                                2048, 4095, 4096, 8191, 8192, 16383, 16389, 90001};
    size_t count = 0;
    while (count < sizeof sizes / sizeof *sizes && sizes[count] <= most_items)
        count++;
    run_sizes(comm, name, sizes, count, run);
}

void trials_run_size(MPI_Comm comm, const char *name, int items, void (*run)(struct trial *))
{
    run_sizes(comm, name, &items, 1, run);
}
