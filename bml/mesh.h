/* A mesh: the transports that are open for one set of processes, which is that of an exchange. This
 * job has one, and so has each junction with other jobs. Its transports know a process by its rank
 * in that exchange. */
#ifndef TERN_BML_MESH_H
#define TERN_BML_MESH_H

#include "btl/btl.h"

enum { BML_MAX_TRANSPORTS = 16 };

struct bml_mesh {
    size_t count, carrier_count; /* of all; and of the first ones, which carry packets */
    struct btl *transports[BML_MAX_TRANSPORTS]; /* in the order of polling: nearest first */
    struct btl_host *host;
    struct btl *witness;                  /* see witness.h; may be null */
    bool look_up_failed;                  /* for a transport that was starting */
    char unopened[STATUS_TEXT_MAX - 150]; /* why selected transports are not among them */

    struct bml_network *networks; /* see networks.h */
    struct bonds *bonds;          /* null if there are none of those */
    /* Where Tern has chosen the transports and found an RDMA device, one of these two is set. */
    struct btl *for_rdma;
    char excuse[STATUS_TEXT_MAX - 150]; /* why no transport for it is open */
};

/* Opens the transports that the parameters select, and puts their addresses in the exchange. The
 * mesh starts as all zeros but for its host, and is closed even after a failure. */
enum tern_status mesh_open(struct bml_mesh *mesh);

/* After the exchange's fence, these two in this order. The first may wait for the host's other
 * processes, and needs no lock. */
enum tern_status mesh_start_on_host(struct bml_mesh *mesh);
enum tern_status mesh_start_networks(struct bml_mesh *mesh);

/* Before closing, poll until this is true. */
bool mesh_has_delivered(struct bml_mesh *mesh);
void mesh_close(struct bml_mesh *mesh);

#endif
