/* Each process's socket brings the shared segment's descriptor at start-up. After that it wakes its
 * owner, and unlike a futex it can be waited on beside other transports. A second one brings the
 * descriptors of heaps, and a third wakes the progress thread. */
#ifndef TERN_BTL_SM_SOCKET_H
#define TERN_BTL_SM_SOCKET_H

#include "opal/sys/local_socket.h"

/* What the host's first rank decides about the segment. */
struct sm_geometry {
    uint32_t processes;
    uint32_t ring_bytes;             /* the most that a ring may grow to */
    uint32_t pool_bytes, area_bytes; /* for each process */
};

/* What travels with the descriptor. */
struct sm_grant {
    uint64_t secret; /* the recipient's own, from its address: nobody else can forge a grant */
    uint32_t sender; /* its local rank */
    struct sm_geometry geometry;
};

/* False with errno set. */
bool sm_socket_grant(int own, struct local_socket_name to, struct sm_grant grant, int descriptor,
                     bool may_wait);

/* Takes the next grant that has this secret, if one has come. `*descriptor` is -1 if there was no
 * room for it. */
bool sm_socket_receive(int own, uint64_t secret, struct sm_grant *grant, int *descriptor);

/* Waits for the grant that has `grant->secret`, for as long as its sender lives. */
enum tern_status sm_socket_accept(int own, int probe, struct local_socket_name from,
                                  struct sm_grant *grant, int *descriptor);

#endif
