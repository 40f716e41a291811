/* Teams: the processes among which an algorithm runs, and how they lie on the machine.
 *
 * A communicator's team is split by host, and a host's by cache, so a process is in at most five:
 * the whole, its own group and a team of leaders, and those two again within its host. Nothing here
 * changes once it is built, and nothing here calls the engine. */
#ifndef TERN_OMPI_COLL_TEAM_H
#define TERN_OMPI_COLL_TEAM_H

#include "opal/util/compiler.h"

#include <stdbool.h>

enum { TEAM_IDS = 5 };

/* Its members are numbered from 0, and algorithms call those numbers ranks. */
struct team {
    int size, rank;
    const int *ranks; /* each member's rank in the communicator; null if that is its number */
    int hosts;
    uint8_t id;                /* tells it from this process's other teams */
    bool is_shared;            /* its members can read each other's posts */
    const struct split *split; /* null unless it has several groups, and one of several members */
};

static inline int team_member(const struct team *team, int rank)
{
    return team->ranks ? team->ranks[rank] : rank;
}

/* Modulo the size. `distance` is at most the size, either way. */
static inline int team_rank_after(const struct team *team, int rank, int64_t distance)
{
    int64_t sum = rank + distance, size = team->size;
    return (int)(sum < 0 ? sum + size : sum >= size ? sum - size : sum);
}

/* ---- Groups ---- */

/* A team's members, sorted by group. The groups are in the order of their first members, and a
 * member's *position* is its place in that sorted list. It is the same in all of them. */
struct partition {
    int count, smallest, largest; /* the groups, and their sizes */
    int *starts;                  /* the position of each group's first member, and of the end */
    int *members, *positions;     /* each other's inverse; null if every group is consecutive */
};

/* Members with the same key form a group, which is cut evenly if it has more than `most`. False
 * without memory. */
bool partition_init(struct partition *partition, const uint32_t keys[], int size, int most);
void partition_destroy(struct partition *partition);

static inline int partition_size(const struct partition *partition, int group)
{
    return partition->starts[group + 1] - partition->starts[group];
}

static inline int partition_member(const struct partition *partition, int group, int index)
{
    int position = partition->starts[group] + index;
    return partition->members ? partition->members[position] : position;
}

struct seat {
    int group, index;
};

struct seat partition_seat(const struct partition *partition, int member);

/* ---- One member's view of the groups ---- */

/* Every group has the same number of leaders, evenly spaced, so that they are near different
 * adapters. The leaders with the same number form a team. */
struct split {
    const struct partition *groups;
    struct seat own;
    int leaders;
    bool is_by_host;
    struct team within; /* this process's group */
    struct team across; /* its team of leaders, in the order of the groups; empty if it is none */
};

static inline int split_leader_step(const struct split *split, int group)
{
    return partition_size(split->groups, group) / split->leaders;
}

/* The index in this process's group of the leader with that number. */
static inline int split_own_leader(const struct split *split, int leader)
{
    return leader * split_leader_step(split, split->own.group);
}

/* The member's number among its group's leaders; or -1. */
static inline int split_leader_at(const struct split *split, struct seat seat)
{
    int step = split_leader_step(split, seat.group);
    return seat.index % step == 0 && seat.index / step < split->leaders ? seat.index / step : -1;
}

/* `groups` must outlast it. The caller may then set `within.is_shared` and `within.split`. False
 * without memory, and it must be destroyed all the same. */
bool split_init(struct split *split, const struct team *whole, const struct partition *groups,
                int most_leaders);
void split_destroy(struct split *split);

#endif
