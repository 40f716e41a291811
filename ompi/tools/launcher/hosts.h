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
    uint32_t port;  /* for ssh; 0 unless given */
    /* From malloc; null unless given. */
    char *user;    /* for ssh */
    char *address; /* a name or address of the interface that its ranks are to use */
};

/* Each host once, in the order first named. */
struct host_list {
    struct host *hosts; /* from malloc */
    uint32_t count;
    uint32_t slots;   /* of all its hosts */
    uint32_t ranks;   /* of the programs that run on it */
    bool round_robin; /* over the hosts, instead of filling each in turn */
    bool wraps;       /* further ranks go round the slots again, instead of evenly over the hosts */
    uint32_t run; /* how many ranks in a row each host gets in numbering them; 0 for its slots */
    uint32_t cpus_per_slot; /* if a batch system has said; else 0 */
    const char *limit;      /* what has lowered max_slots, for a message; or null */
};

/* Adds slots to a host, and returns its entry. `name` is shorter than HOST_NAME_BYTES. */
struct host *hosts_add(struct host_list *list, const char *name, uint32_t slots,
                       uint32_t max_slots);

/* The list's entry for another list's host, which is added with no slots if need be. It gets any
 * user, port or address that it lacks from `host`. */
struct host *hosts_merge(struct host_list *list, const struct host *host);

/* A hostfile's hosts, in its order. If any are `named`, then only those, with the slots named. */
struct host_list hosts_select(const struct host_list *file, const struct host_list *named);

/* The hosts `named`, with the users, ports and addresses that an earlier hostfile gave them. */
struct host_list hosts_complete(const struct host_list *named, const struct host_list *file);

void hosts_remove_local(struct host_list *list);

/* Leaves an empty list. */
void hosts_free(struct host_list *list);

/* The list's entry for the same host; or null. */
struct host *hosts_find(const struct host_list *list, const struct host *host);

/* Fills the slots, then places any further ranks. */
void hosts_place(struct host_list *list);

/* Whether the name leads to one of this host's addresses. This one may ask a name server. */
bool hosts_resolves_here(const char *name);

/* If it does, a network of that one address, such as 10.0.0.1/32, from malloc; else null. */
char *hosts_own_network(const char *name);

#endif
