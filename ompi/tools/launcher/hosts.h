/* The hosts that a command line names, and how many ranks each gets. Only hosts_resolves_here uses
 * DNS. A mistake ends mpirun with a message. */
#ifndef TERN_OMPI_TOOLS_LAUNCHER_HOSTS_H
#define TERN_OMPI_TOOLS_LAUNCHER_HOSTS_H

#include <stdbool.h>
#include <stdint.h>

enum { RANKS_MAX = 1 << 20, HOST_NAME_BYTES = 256 };

struct host {
    char name[HOST_NAME_BYTES];
    bool is_local;
    uint32_t slots, max_slots;
    uint32_t ranks; /* set by hosts_place */
};

/* Each host once, in the order first named. */
struct host_list {
    struct host *hosts; /* from malloc */
    uint32_t count;
    uint32_t slots;    /* of all its hosts */
    uint32_t ranks;    /* of the programs that run on it */
    bool round_robin;  /* over the hosts, instead of filling each in turn */
    const char *limit; /* what has lowered max_slots, for a message; or null */
};

/* Adds slots to a host. `name` is shorter than HOST_NAME_BYTES. */
void hosts_add(struct host_list *list, const char *name, uint32_t slots, uint32_t max_slots);

/* The list's entry for the same host; or null. */
struct host *hosts_find(const struct host_list *list, const struct host *host);

/* Fills the slots, then spreads any further ranks evenly. Returns whether a remote host got ranks.
 */
bool hosts_place(struct host_list *list);

/* Whether the name leads to one of this host's addresses. This one may ask a name server. */
bool hosts_resolves_here(const char *name);

#endif
