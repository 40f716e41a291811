/* Finds the local ranks when the launcher does not list them. Each rank publishes its host's
 * identity. Reading them all would cost every rank N look-ups, so the job is divided into runs of
 * about sqrt(N) consecutive ranks. The first rank of each run hashes that run's ranks by host into
 * sqrt(N) buckets and publishes them. Every rank then reads its own host's bucket from each run. */
#include "opal/job/client.h"
#include "opal/sys/host.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

struct member {
    uint64_t host, rank;
};

struct bucket_key {
    char text[32];
};

static struct bucket_key key_of(uint64_t bucket)
{
    struct bucket_key key;
    snprintf(key.text, sizeof key.text, "hosts.%" PRIu64, bucket);
    return key;
}

/* `run` and `bucket` have room for `run_length` members each. Empty buckets are published too, so
 * that any look-up that fails is an error. */
static enum tern_status sort_run(struct exchange *exchange, uint32_t run_length, struct member *run,
                                 struct member *bucket)
{
    size_t count = size_min(run_length, exchange->size - exchange->rank);
    enum tern_status status = TERN_OK;
    for (uint32_t i = 0; status == TERN_OK && i < count; i++) {
        run[i].rank = exchange->rank + i;
        status = exchange->get(exchange, exchange->rank + i, "host.id", &run[i].host,
                               &(size_t){sizeof run[i].host});
    }
    for (uint32_t number = 0; status == TERN_OK && number < run_length; number++) {
        size_t filled = 0;
        for (size_t i = 0; i < count; i++)
            if (run[i].host % run_length == number)
                bucket[filled++] = run[i];
        status = exchange->put(exchange, key_of(number).text, bucket, filled * sizeof *bucket);
    }
    return status;
}

static enum tern_status read_buckets(struct job_client *client, uint64_t host, uint32_t run_length,
                                     struct member *bucket)
{
    struct exchange *exchange = &client->job.exchange;
    enum tern_status status = job_reserve_local_ranks(client, exchange->size);
    for (uint32_t first = 0; status == TERN_OK && first < exchange->size; first += run_length) {
        size_t bytes = size_min(run_length, exchange->size - first) * sizeof *bucket;
        status = exchange->get(exchange, first, key_of(host % run_length).text, bucket, &bytes);
        for (size_t i = 0; status == TERN_OK && i < bytes / sizeof *bucket; i++)
            if (bucket[i].host == host)
                client->local_ranks[exchange->local_count++] = (uint32_t)bucket[i].rank;
    }
    return status;
}

enum tern_status job_compare_hosts(struct job_client *client)
{
    struct exchange *exchange = &client->job.exchange;
    uint64_t host = host_identity();
    uint32_t run_length = 1;
    while (run_length * run_length < exchange->size)
        run_length++;
    struct member *members = calloc(2 * (size_t)run_length, sizeof *members);
    if (!members)
        return status_fail(TERN_NO_MEMORY, "out of memory");
    enum tern_status status = exchange->put(exchange, "host.id", &host, sizeof host);
    if (status == TERN_OK)
        status = exchange->fence(exchange);
    if (status == TERN_OK && exchange->rank % run_length == 0)
        status = sort_run(exchange, run_length, members, members + run_length);
    if (status == TERN_OK)
        status = exchange->fence(exchange);
    if (status == TERN_OK)
        status = read_buckets(client, host, run_length, members);
    free(members);
    return status == TERN_OK
               ? TERN_OK
               : status_fail(status, "cannot learn which ranks share a host: %s", status_text());
}
