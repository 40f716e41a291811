/* Ranks in different network namespaces, as in containers. A socket looks names up in the namespace
 * where it was made, whoever holds it. So the host's first rank makes sockets for each rank that is
 * elsewhere, under the names which that rank has published, and from then on nothing differs.
 *
 * They travel over a rendezvous socket in /dev/shm or the temporary directory, which only this user
 * can connect to. There is one at a time, and it is unlinked as soon as its rank has connected. */
#ifndef TERN_BTL_SM_NETNS_H
#define TERN_BTL_SM_NETNS_H

#include "opal/util/status.h"

enum { SM_DIRECTORIES = 2 };

/* Part of a rank's address. */
struct sm_netns {
    uint64_t id;                          /* 0 if it cannot be told */
    uint64_t directories[SM_DIRECTORIES]; /* the same number wherever one is mounted; or 0 */
    uint64_t rendezvous;                  /* random: names the socket at which this rank is met */
};

struct sm;

/* Fills in all but `rendezvous`. */
void sm_netns_describe(struct sm_netns *netns);

/* For the first rank, once the mailboxes have their addresses. It does nothing in most jobs. */
enum tern_status sm_netns_admit_all(const struct sm *sm);

/* For the others. Replaces this rank's sockets if the first rank's namespace is another. */
enum tern_status sm_netns_join(struct sm *sm, const struct sm_netns *own,
                               const struct sm_netns *first, uint64_t secret);

#endif
