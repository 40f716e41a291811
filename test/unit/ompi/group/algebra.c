/* Groups against a naive model, an array of processes, under random operations. */
#include "ompi/core/api.h"
#include "ompi/group/handle.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

/* The processes are far above any world's size, as those of a spawned job may be. */
enum { PROCESSES = 48, FIRST_PROCESS = 2000000000, GROUPS = 12, ROUNDS = 100000, MOST_RANGES = 3 };

struct model {
    int size;
    uint32_t processes[PROCESSES];
};

static struct model models[GROUPS];
static MPI_Group groups[GROUPS];
static unsigned seed = 1, round_number;

#define EXPECT(got, want)                                                                          \
    if ((got) != (want))                                                                           \
    fail_msg("seed %u, round %u: %s is %lld, not %lld", seed, round_number, #got,                  \
             (long long)(got), (long long)(want))

static int draw(int end)
{
    return (int)(random() % end);
}

static int find(const struct model *model, uint32_t process)
{
    for (int rank = 0; rank < model->size; rank++)
        if (model->processes[rank] == process)
            return rank;
    return MPI_UNDEFINED;
}

static void add_filtered(struct model *to, const struct model *from, const struct model *filter,
                         bool inside)
{
    for (int rank = 0; rank < from->size; rank++)
        if ((find(filter, from->processes[rank]) != MPI_UNDEFINED) == inside)
            to->processes[to->size++] = from->processes[rank];
}

static bool is_evenly_spaced(const struct model *model)
{
    const uint32_t *each = model->processes;
    for (int rank = 2; rank < model->size; rank++)
        if (each[rank] - each[rank - 1] != each[1] - each[0])
            return false;
    return true;
}

static void check(MPI_Group handle, const struct model *model)
{
    struct group *group;
    EXPECT(group_of(handle, &group), MPI_SUCCESS);
    EXPECT(group->size, model->size);
    EXPECT(handle == MPI_GROUP_EMPTY, model->size == 0);
    EXPECT(group->table == NULL, is_evenly_spaced(model));
    for (int rank = 0; rank < model->size; rank++)
        EXPECT(group_process(group, rank), model->processes[rank]);
    for (uint32_t process = FIRST_PROCESS - 2; process < FIRST_PROCESS + PROCESSES + 2; process++)
        EXPECT(group_rank(group, process), find(model, process));
}

static void check_pair(int a, int b)
{
    int common = 0, same = 0, outside = MPI_UNDEFINED, got = -1;
    for (int rank = models[a].size - 1; rank >= 0; rank--) {
        int other = find(&models[b], models[a].processes[rank]);
        assert_int_equal(api_group_translate_ranks(groups[a], 1, &rank, groups[b], &got), 0);
        EXPECT(got, other);
        common += other != MPI_UNDEFINED;
        same += other == rank;
        outside = other == MPI_UNDEFINED ? rank : outside;
    }
    bool is_unequal = common != models[a].size || common != models[b].size;
    assert_int_equal(api_group_compare(groups[a], groups[b], &got), MPI_SUCCESS);
    EXPECT(got, is_unequal ? MPI_UNEQUAL : same == common ? MPI_IDENT : MPI_SIMILAR);
    struct group *first, *second;
    if (group_pair_of(groups[a], groups[b], &first, &second) != MPI_SUCCESS)
        abort();
    EXPECT(group_first_outside(first, second), outside);
}

static void combine(int a, int b, struct model *model, MPI_Group *made)
{
    int operation = draw(3), error;
    if (operation == 0) {
        *model = models[a];
        add_filtered(model, &models[b], &models[a], false);
        error = api_group_union(groups[a], groups[b], made);
    } else {
        add_filtered(model, &models[a], &models[b], operation == 1);
        error = (operation == 1 ? api_group_intersection : api_group_difference)(groups[a],
                                                                                 groups[b], made);
    }
    EXPECT(error, MPI_SUCCESS);
}

/* The ranges may overlap or leave the group. False if the call was rightly refused for that. */
static bool select_ranks(int a, struct model *model, MPI_Group *made)
{
    const struct model *from = &models[a];
    struct model listed = {0};
    int ranges[MOST_RANGES][3], ranks[MOST_RANGES * (PROCESSES + 2)];
    int range_count = draw(8) ? 1 + draw(MOST_RANGES) * draw(2) : 0, count = 0, want = MPI_SUCCESS;
    for (int i = 0; i < range_count; i++) {
        int first = draw(from->size + 2) - 1, last = draw(from->size + 2) - 1;
        int stride = (1 + draw(draw(2) ? 2 : 9)) * (last < first ? -1 : 1);
        ranges[i][0] = first, ranges[i][1] = last, ranges[i][2] = stride;
        for (int rank = first; stride > 0 ? rank <= last : rank >= last; rank += stride) {
            ranks[count++] = rank;
            if (rank < 0 || rank >= from->size ||
                find(&listed, from->processes[rank]) != MPI_UNDEFINED)
                want = MPI_ERR_RANK;
            else
                listed.processes[listed.size++] = from->processes[rank];
        }
    }
    bool excludes = draw(2);
    int error = draw(2)
                    ? (excludes ? api_group_excl : api_group_incl)(groups[a], count, ranks, made)
                    : (excludes ? api_group_range_excl
                                : api_group_range_incl)(groups[a], range_count, ranges, made);
    EXPECT(error, want);
    if (excludes)
        add_filtered(model, from, &listed, false);
    else
        *model = listed;
    return error == MPI_SUCCESS;
}

/* All the processes, in one of three orders: rising, falling or shuffled. */
static void make_whole(int index)
{
    struct model *model = &models[index];
    struct group_builder builder = {0};
    struct group *group;
    for (model->size = 0; model->size < PROCESSES; model->size++) {
        int slot = index == 2 ? draw(model->size + 1) : model->size;
        model->processes[model->size] = model->processes[slot];
        model->processes[slot] =
            (uint32_t)(FIRST_PROCESS + (index == 1 ? PROCESSES - 1 - model->size : model->size));
    }
    for (int rank = 0; rank < PROCESSES; rank++)
        group_append(&builder, model->processes[rank]);
    assert_int_equal(group_finish(&builder, &group), MPI_SUCCESS);
    assert_int_equal(group_publish(group, &world_model, &groups[index]), MPI_SUCCESS);
}

static void random_operations_agree_with_the_model_and_keep_strides(void **state)
{
    (void)state;
    enum { WHOLES = 3 };
    const char *chosen = getenv("TERN_TEST_SEED");
    srandom(seed = chosen ? (unsigned)strtoul(chosen, NULL, 10) : 1);
    for (int i = 0; i < GROUPS; i++) {
        groups[i] = MPI_GROUP_EMPTY;
        if (i < WHOLES)
            make_whole(i);
    }
    for (round_number = 0; round_number < ROUNDS; round_number++) {
        int a = draw(GROUPS), b = draw(GROUPS), replaced = WHOLES + draw(GROUPS - WHOLES);
        struct model model = {0};
        MPI_Group made;
        check_pair(a, b);
        if (draw(2))
            combine(a, b, &model, &made);
        else if (!select_ranks(a, &model, &made))
            continue;
        check(made, &model);
        assert_int_equal(api_group_free(&groups[replaced]), MPI_SUCCESS);
        groups[replaced] = made;
        models[replaced] = model;
    }
    for (int i = 0; i < GROUPS; i++)
        assert_int_equal(api_group_free(&groups[i]), MPI_SUCCESS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_operations_agree_with_the_model_and_keep_strides),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
