/* The host of every rank of a job. Making the table needs no other rank's help, and costs at most
 * one look-up for each host. Every rank's table is the same. */
#ifndef TERN_OPAL_JOB_HOST_TABLE_H
#define TERN_OPAL_JOB_HOST_TABLE_H

#include "opal/job/exchange.h"

/* Starts as all zeros. */
struct host_table {
    uint32_t *leaders;     /* by rank: the lowest rank on its host */
    uint32_t known;        /* the entries below this are filled in */
    struct rank_run *runs; /* room for one host's list, while the table is being made */
};

/* Before the fence, in every rank: publishes what the others will look up, if anything. */
enum tern_status host_table_publish(struct exchange *exchange);

/* Learns of one more host, so that the caller can release its lock between look-ups. TERN_OK: the
 * table is whole. TERN_PENDING: call again. After an error, a later call goes on from there. */
enum tern_status host_table_advance(struct host_table *table, struct exchange *exchange);

void host_table_free(struct host_table *table);

#endif
