#include "ompi/coll/team.h"

#include <stdlib.h>

static int ascending(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static void sort(uint64_t entries[], int size)
{
    for (int i = 1; i < size; i++)
        if (entries[i] < entries[i - 1]) {
            qsort(entries, (size_t)size, sizeof *entries, ascending);
            return;
        }
}

/* An entry has a key in its upper half, and a member in its lower. */
static uint64_t entry_of(uint32_t key, uint32_t member)
{
    return (uint64_t)key << 32 | member;
}

static bool begins_group(const uint64_t entries[], int position)
{
    return position == 0 || entries[position] >> 32 != entries[position - 1] >> 32;
}

/* Replaces each key by the first member of its group, and returns how many groups there are. */
static int name_groups(uint64_t entries[], int size, int most)
{
    int count = 0;
    for (int start = 0, end; start < size; start = end) {
        for (end = start + 1; end < size && !begins_group(entries, end); end++)
            continue;
        int64_t length = end - start, pieces = (length + most - 1) / most;
        for (int64_t piece = 0; piece < pieces; piece++, count++) {
            int64_t from = start + piece * length / pieces;
            uint32_t first = (uint32_t)entries[from];
            for (int64_t i = from; i < start + (piece + 1) * length / pieces; i++)
                entries[i] = entry_of(first, (uint32_t)entries[i]);
        }
    }
    return count;
}

static bool fill(struct partition *partition, const uint64_t entries[], int size)
{
    bool is_consecutive = true;
    for (int position = 0; position < size; position++)
        is_consecutive &= (uint32_t)entries[position] == (uint32_t)position;
    size_t starts = (size_t)partition->count + 1;
    partition->starts = calloc(starts + (is_consecutive ? 0 : 2 * (size_t)size), sizeof(int));
    if (!partition->starts)
        return false;
    for (int position = 0, group = 0; position <= size; position++)
        if (position == size || begins_group(entries, position))
            partition->starts[group++] = position;
    partition->smallest = size;
    for (int group = 0; group < partition->count; group++) {
        int members = partition_size(partition, group);
        partition->smallest = members < partition->smallest ? members : partition->smallest;
        partition->largest = members > partition->largest ? members : partition->largest;
    }
    if (is_consecutive)
        return true;
    partition->members = partition->starts + starts;
    partition->positions = partition->members + size;
    for (int position = 0; position < size; position++) {
        partition->members[position] = (int)(uint32_t)entries[position];
        partition->positions[(uint32_t)entries[position]] = position;
    }
    return true;
}

bool partition_init(struct partition *partition, const uint32_t keys[], int size, int most)
{
    *partition = (struct partition){0};
    uint64_t *entries = calloc((size_t)size, sizeof *entries);
    if (!entries)
        return false;
    for (int member = 0; member < size; member++)
        entries[member] = entry_of(keys[member], (uint32_t)member);
    sort(entries, size);
    partition->count = name_groups(entries, size, most);
    sort(entries, size);
    bool is_filled = fill(partition, entries, size);
    free(entries);
    return is_filled;
}

void partition_destroy(struct partition *partition)
{
    free(partition->starts);
}

struct seat partition_seat(const struct partition *partition, int member)
{
    int position = partition->positions ? partition->positions[member] : member, group = 0;
    for (int left = partition->count; left > 1; left -= left / 2)
        group += partition->starts[group + left / 2] <= position ? left / 2 : 0;
    return (struct seat){group, position - partition->starts[group]};
}

bool split_init(struct split *split, const struct team *whole, const struct partition *groups,
                int most_leaders)
{
    *split =
        (struct split){.groups = groups,
                       .own = partition_seat(groups, whole->rank),
                       .leaders = groups->smallest < most_leaders ? groups->smallest : most_leaders,
                       .is_by_host = whole->hosts > 1};
    int size = partition_size(groups, split->own.group);
    int leader = split_leader_at(split, split->own), count = leader >= 0 ? groups->count : 0;
    int *within = calloc((size_t)size + (size_t)count, sizeof *within);
    if (!within)
        return false;
    int *across = within + size;
    for (int index = 0; index < size; index++)
        within[index] = team_member(whole, partition_member(groups, split->own.group, index));
    for (int group = 0; group < count; group++)
        across[group] = team_member(
            whole, partition_member(groups, group, leader * split_leader_step(split, group)));
    split->within = (struct team){.size = size,
                                  .rank = split->own.index,
                                  .ranks = within,
                                  .hosts = 1,
                                  .id = (uint8_t)(2 * whole->id + 1),
                                  .is_shared = whole->is_shared};
    split->across = (struct team){.size = count,
                                  .rank = split->own.group,
                                  .ranks = across,
                                  .hosts = whole->hosts,
                                  .id = (uint8_t)(2 * whole->id + 2),
                                  .is_shared = whole->is_shared};
    return true;
}

void split_destroy(struct split *split)
{
    free((void *)split->within.ranks);
}
