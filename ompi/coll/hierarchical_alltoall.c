/* The hierarchical all-to-all, for short blocks: one message goes from each group to each other.
 *
 * The members of a group divide all the groups among them, in runs. Each member is the *agent* for
 * its run: it collects its group's blocks for those groups, swaps them with their agents, and hands
 * out what came. So every member, and with it every adapter, has a share of the work. */
#include "ompi/coll/stages.h"

static int agent_for(int group, int groups, int members)
{
    return (int)((int64_t)group * members / groups);
}

/* An agent's groups, and the positions of their members. */
struct run {
    int first, end;
    size_t start, count;
};

static struct run run_of(const struct partition *groups, int agent, int members)
{
    struct run run = {.first = (int)(((int64_t)agent * groups->count + members - 1) / members),
                      .end = (int)(((int64_t)(agent + 1) * groups->count + members - 1) / members)};
    run.start = (size_t)groups->starts[run.first];
    run.count = (size_t)groups->starts[run.end] - run.start;
    return run;
}

/* An agent holds a block for each pair of a member of its own group and a member of its run. `rows`
 * has them by the first, and `messages` by the group of the second, and then by their receivers. */
struct exchange_plan {
    const struct partition *groups;
    struct run run;
    size_t members, block;
    char *rows, *messages;
};

static void rows_to_messages(const void *argument)
{
    const struct exchange_plan *plan = argument;
    for (size_t other = 0; other < plan->run.count; other++)
        for (size_t member = 0; member < plan->members; member++)
            copy_bytes(plan->messages + (other * plan->members + member) * plan->block,
                       plan->rows + (member * plan->run.count + other) * plan->block, plan->block);
}

static void messages_to_rows(const void *argument)
{
    const struct exchange_plan *plan = argument;
    const char *from = plan->messages;
    for (int group = plan->run.first; group < plan->run.end; group++) {
        size_t column = (size_t)plan->groups->starts[group] - plan->run.start;
        size_t bytes = (size_t)partition_size(plan->groups, group) * plan->block;
        for (size_t member = 0; member < plan->members; member++, from += bytes)
            copy_bytes(plan->rows + (member * plan->run.count + column) * plan->block, from, bytes);
    }
}

/* Moves the members' sorted vectors to the agents' rows, or back. Sends come first, so that a
 * process without memory for all these transfers at once can still pass its failure on. */
static void with_agents(struct coll *coll, enum direction direction,
                        const struct exchange_plan *plan, void *sorted)
{
    const struct team *team = &coll->team;
    size_t row = plan->run.count * plan->block;
    for (int pass = 0; pass < 2; pass++) {
        bool sending = pass == 0, as_member = sending == (direction == TOWARD_ROOT);
        for (int distance = 1; distance < team->size; distance++) {
            int peer = team_rank_after(team, team->rank, sending ? distance : -distance);
            struct run run = run_of(plan->groups, peer, team->size);
            if (as_member && run.count)
                coll_send_or_receive(coll, sending, peer,
                                     dt_contiguous(packed_at(sorted, run.start * plan->block),
                                                   run.count * plan->block));
            else if (!as_member && plan->run.count)
                coll_send_or_receive(coll, sending, peer,
                                     dt_contiguous(packed_at(plan->rows, (size_t)peer * row), row));
        }
    }
    void *own = packed_at(sorted, plan->run.start * plan->block);
    void *own_row = packed_at(plan->rows, (size_t)team->rank * row);
    coll_move(coll, direction == TOWARD_ROOT ? own_row : own,
              direction == TOWARD_ROOT ? own : own_row, row);
    coll_wait(coll);
}

static void with_other_groups(struct coll *coll, const struct exchange_plan *plan, int own,
                              void *leaving, void *arriving)
{
    const struct partition *groups = plan->groups;
    size_t column = plan->members * plan->block;
    for (int pass = 0; pass < 2; pass++)
        for (int group = plan->run.first; group < plan->run.end; group++) {
            int size = partition_size(groups, group);
            size_t at = ((size_t)groups->starts[group] - plan->run.start) * column;
            size_t bytes = (size_t)size * column;
            if (group != own)
                coll_send_or_receive(
                    coll, pass == 0,
                    partition_member(groups, group, agent_for(own, groups->count, size)),
                    dt_contiguous(packed_at(pass == 0 ? leaving : arriving, at), bytes));
            else if (pass == 1)
                coll_move(coll, packed_at(arriving, at), packed_at(leaving, at), bytes);
        }
    coll_wait(coll);
}

void alltoall_hierarchical(struct coll *coll, const struct blocks *sent,
                           const struct blocks *received)
{
    struct stages stages;
    stages_begin(coll, &stages);
    const struct split *split = stages.split;
    int ranks = coll->team.size;
    struct chunks chunks = {.each = received->largest};
    struct exchange_plan plan = {split->groups,
                                 run_of(split->groups, split->own.index, split->within.size),
                                 (size_t)split->within.size, .block = chunks.each};
    size_t held = plan.members * plan.run.count * plan.block;
    size_t transfers = 2 * size_max(plan.members, (size_t)(plan.run.end - plan.run.first));
    if (!coll_reserve(coll, transfers))
        coll_lack_memory(coll, transfers * sizeof(struct transfer));
    plan.rows = coll_scratch(coll, held);
    plan.messages = coll_scratch(coll, held);

    /* The copy of a process's own block reports a difference between the two lengths. */
    if (sent->largest != received->largest)
        coll_copy(coll, blocks_at(received, coll->team.rank), blocks_at(sent, coll->team.rank));
    void *out = blocks_room(coll, sent, ranks);
    void *sorted = stages_sorted_room(coll, &stages, out, received->total);
    blocks_pack(coll, sent, ranks, out);
    stages_shuffle(coll, &stages, SORT, &chunks, out, sorted);
    stage_within(coll, &stages);
    with_agents(coll, TOWARD_ROOT, &plan, sorted);

    coll_call(coll, rows_to_messages, &plan, sizeof plan);
    coll->team = stages.whole;
    with_other_groups(coll, &plan, split->own.group, plan.messages, plan.rows);
    char *arrived = plan.rows;
    plan.rows = plan.messages;
    plan.messages = arrived;
    coll_call(coll, messages_to_rows, &plan, sizeof plan);

    void *in = blocks_room(coll, received, ranks);
    sorted = split->groups->members ? sorted : in;
    stage_within(coll, &stages);
    with_agents(coll, FROM_ROOT, &plan, sorted);
    stages_shuffle(coll, &stages, UNSORT, &chunks, in, sorted);
    blocks_unpack(coll, received, ranks, in);
    stages_end(coll, &stages);
}
