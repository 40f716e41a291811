/* The host of each rank, and its cores if a rankfile or an ordered list names them. */
#ifndef TERN_OMPI_TOOLS_LAUNCHER_RANK_MAP_H
#define TERN_OMPI_TOOLS_LAUNCHER_RANK_MAP_H

#include "ompi/tools/launcher/hosts.h"

struct rank_map {
    struct host_list hosts; /* each host that has ranks, once, in the order of their first ranks */
    uint32_t ranks;
    uint32_t *host_of; /* for each rank, an index in `hosts` */
    char **cpu_lists;  /* for each rank, from malloc; or null */
};

/* An empty map with room for that many ranks. */
struct rank_map rank_map_new(uint32_t ranks);

/* Puts the next rank on `host`. `*index` caches its place in the map, and starts as RANKS_MAX. */
void rank_map_add(struct rank_map *map, const struct host *host, uint32_t *index);

/* Numbers the `ranks` that hosts_place has given the hosts of these lists. */
struct rank_map rank_map_of(const struct host_list *lists, uint32_t count, uint32_t ranks);

static inline const struct host *rank_map_host(const struct rank_map *map, uint32_t rank)
{
    return &map->hosts.hosts[map->host_of[rank]];
}

/* How many ranks from `rank` on are on its host. */
uint32_t rank_map_run(const struct rank_map *map, uint32_t rank);

/* From a string for each host, an array from malloc with one for each rank. */
const char **rank_map_spread(const struct rank_map *map, char *const *of_hosts);

bool rank_map_leaves_this_host(const struct rank_map *map);

/* The length of the shortest list that gives these `count` strings when it is repeated. */
uint32_t rank_map_period(const char *const *strings, uint32_t count);

void rank_map_free(struct rank_map *map);

#endif
