/* Joins whatever job started it and checks the exchange's contract, with no MPI above.
 * Rank 0 prints the job's shape. */
#include "opal/job/host_table.h"
#include "opal/job/job.h"

#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Together they take several of the PMI-1 client's chunks. */
static const size_t lengths[] = {0, 1, 255, 256, 257, 512, 700};
enum { LONGEST = 700 };

static struct job *job;

static void require(bool holds, const char *rule)
{
    if (holds)
        return;
    fprintf(stderr, "not so: %s (%s)\n", rule, status_text());
    job_abort(job, EXIT_FAILURE);
}

struct item {
    char key[33];
    unsigned char value[LONGEST];
};

static struct item make_item(uint32_t rank, size_t length)
{
    struct item item;
    snprintf(item.key, sizeof item.key, "the.longest.key.allowed.%08u", (unsigned)(length % 1000));
    for (size_t at = 0; at < length; at++)
        item.value[at] = (unsigned char)(at + at / 251 + (size_t)rank * 7);
    return item;
}

static unsigned failed_look_ups;

static enum tern_status get(struct exchange *exchange, uint32_t rank, const char *key, void *value,
                            size_t *bytes)
{
    enum tern_status status;
    while ((status = exchange->get(exchange, rank, key, value, bytes)) == TERN_FAILED)
        require(++failed_look_ups < 1000, "a failed look-up works when it is tried again");
    return status;
}

/* All ranks are pending at once. */
static void fetch_all(struct exchange *exchange)
{
    for (uint32_t fetched = 0; fetched < exchange->size; sched_yield()) {
        fetched = 0;
        for (uint32_t rank = 0; rank < exchange->size; rank++) {
            enum tern_status status = exchange->fetch(exchange, rank);
            fetched += status == TERN_OK;
            require(status == TERN_OK || status == TERN_PENDING || ++failed_look_ups < 1000,
                    "a failed fetch works when it is tried again");
        }
    }
}

static void check_values(struct exchange *exchange, size_t length)
{
    for (uint32_t rank = 0; rank < exchange->size; rank++) {
        struct item theirs = make_item(rank, length);
        unsigned char got[LONGEST];
        size_t bytes = sizeof got;
        require(get(exchange, rank, theirs.key, got, &bytes) == TERN_OK, "get works");
        require(bytes == length && memcmp(got, theirs.value, length) == 0,
                "get gives what was put");
        bytes = length - 1;
        require(!length || get(exchange, rank, theirs.key, got, &bytes) == TERN_TRUNCATED,
                "too little room is an error");
    }
}

static void check_absence(struct exchange *exchange)
{
    for (uint32_t rank = 0; rank < exchange->size; rank++) {
        size_t bytes = 0;
        require(get(exchange, rank, "absent", NULL, &bytes) == TERN_NOT_FOUND,
                "an absent key is not found");
    }
}

static void check_round(struct exchange *exchange, size_t length)
{
    struct item mine = make_item(exchange->rank, length);
    require(exchange->put(exchange, mine.key, mine.value, length) == TERN_OK, "put works");
    require(exchange->fence(exchange) == TERN_OK, "fence works");
    exchange->fetch(exchange, 0); /* may be unanswered during the first get */
    check_values(exchange, length);
    fetch_all(exchange);
    check_values(exchange, length);
}

static void check_nodes(struct exchange *exchange)
{
    uint32_t own = exchange->node_of(exchange, exchange->rank);
    require(exchange->put(exchange, "own.node", &own, sizeof own) == TERN_OK, "put works");
    require(exchange->fence(exchange) == TERN_OK, "fence works");
    fetch_all(exchange);
    for (uint32_t rank = 0; rank < exchange->size; rank++) {
        uint32_t node = exchange->node_of(exchange, rank), theirs = 0;
        require(node != EXCHANGE_NO_NODE, "every rank has a node id");
        require((node == own) == exchange_find_local(exchange, rank, &(uint32_t){0}),
                "just the local ranks share this one's node id");
        require(get(exchange, rank, "own.node", &theirs, &(size_t){sizeof theirs}) == TERN_OK &&
                    theirs == node,
                "all ranks agree on a node id");
    }
}

static void check_host_table(struct exchange *exchange)
{
    struct host_table table = {0};
    for (enum tern_status status; (status = host_table_advance(&table, exchange)) != TERN_OK;)
        require(status == TERN_PENDING || ++failed_look_ups < 1000, "the host table can be made");
    const uint32_t *own = exchange->local_ranks;
    require(exchange->put(exchange, "own.leader", own, sizeof *own) == TERN_OK, "put works");
    require(exchange->fence(exchange) == TERN_OK, "fence works");
    for (uint32_t rank = 0, theirs; rank < exchange->size; rank++)
        require(get(exchange, rank, "own.leader", &theirs, &(size_t){sizeof theirs}) == TERN_OK &&
                    theirs == table.leaders[rank],
                "the host table has each rank's lowest local rank");
    host_table_free(&table);
}

int main(void)
{
    require(job_join(&job) == TERN_OK, "joining works");
    struct exchange *exchange = &job->exchange;
    require(exchange->fence(exchange) == TERN_OK, "a fence needs no put");
    for (size_t i = 0; i < LENGTH_OF(lengths); i++)
        check_round(exchange, lengths[i]);
    check_absence(exchange);
    require(exchange->fence(exchange) == TERN_OK, "fence works");
    check_absence(exchange); /* with nothing fetched */
    check_nodes(exchange);
    check_host_table(exchange);
    require(exchange->fence(exchange) == TERN_OK, "fence works");
    if (exchange->rank == 0) {
        printf("size %u, local", exchange->size);
        for (uint32_t i = 0; i < exchange->local_count; i++)
            printf(" %u", exchange->local_ranks[i]);
        printf("%s\n", failed_look_ups ? ", after failed look-ups" : "");
    }
    exchange->fetch(exchange, exchange->rank); /* may be unanswered on leaving */
    job_leave(job);
    return EXIT_SUCCESS;
}
