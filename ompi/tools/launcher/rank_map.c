#include "ompi/tools/launcher/rank_map.h"

#include "ompi/tools/launcher/report.h"

#include <stdlib.h>
#include <string.h>

struct rank_map rank_map_new(uint32_t ranks)
{
    return (struct rank_map){.host_of = allocate_or_exit(ranks, sizeof(uint32_t))};
}

void rank_map_add(struct rank_map *map, const struct host *host, uint32_t *index)
{
    if (*index == RANKS_MAX) {
        const struct host *entry = hosts_merge(&map->hosts, host);
        *index = (uint32_t)(entry - map->hosts.hosts);
    }
    map->hosts.hosts[*index].ranks++;
    map->host_of[map->ranks++] = *index;
}

static void add_list(struct rank_map *map, const struct host_list *list)
{
    struct {
        uint32_t numbered, index;
    } *progress = allocate_or_exit(list->count, sizeof *progress);
    for (uint32_t i = 0; i < list->count; i++)
        progress[i].index = RANKS_MAX;
    for (uint32_t end = map->ranks + list->ranks; map->ranks < end;)
        for (uint32_t i = 0; i < list->count; i++) {
            const struct host *host = &list->hosts[i];
            uint32_t run = list->run ? list->run : host->slots;
            for (; run && progress[i].numbered < host->ranks; run--, progress[i].numbered++)
                rank_map_add(map, host, &progress[i].index);
        }
    free(progress);
}

struct rank_map rank_map_of(const struct host_list *lists, uint32_t count, uint32_t ranks)
{
    struct rank_map map = rank_map_new(ranks);
    for (uint32_t i = 0; i < count; i++)
        add_list(&map, &lists[i]);
    return map;
}

uint32_t rank_map_run(const struct rank_map *map, uint32_t rank)
{
    uint32_t end = rank;
    while (end < map->ranks && map->host_of[end] == map->host_of[rank])
        end++;
    return end - rank;
}

const char **rank_map_spread(const struct rank_map *map, char *const *of_hosts)
{
    const char **strings = (const char **)allocate_or_exit(map->ranks, sizeof *strings);
    for (uint32_t rank = 0; rank < map->ranks; rank++)
        strings[rank] = of_hosts[map->host_of[rank]];
    return strings;
}

bool rank_map_leaves_this_host(const struct rank_map *map)
{
    return map->hosts.count > 1 || !map->hosts.hosts->is_local;
}

/* From the failure function of Knuth, Morris and Pratt. */
uint32_t rank_map_period(const char *const *strings, uint32_t count)
{
    uint32_t *borders = allocate_or_exit(count, sizeof *borders), border = 0;
    for (uint32_t i = 1; i < count; i++) {
        while (border && strcmp(strings[i], strings[border]) != 0)
            border = borders[border - 1];
        borders[i] = border += strcmp(strings[i], strings[border]) == 0;
    }
    free(borders);
    return count - border;
}

void rank_map_free(struct rank_map *map)
{
    for (uint32_t i = 0; map->cpu_lists && i < map->ranks; i++)
        free(map->cpu_lists[i]);
    free((void *)map->cpu_lists);
    free(map->host_of);
    hosts_free(&map->hosts);
}
