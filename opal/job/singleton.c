/* A job of one process, with no launcher. It remembers what it puts. */
#include "opal/job/client.h"
#include "opal/job/modex.h"
#include "opal/sys/cpus.h"

#include <stdlib.h>

struct singleton {
    struct job_client client;
    struct modex_blob published;
};

static struct singleton *singleton_of(struct exchange *exchange)
{
    return CONTAINER_OF(exchange, struct singleton, client.job.exchange);
}

static enum tern_status singleton_put(struct exchange *exchange, const char *key, const void *value,
                                      size_t bytes)
{
    return modex_put(&singleton_of(exchange)->published, key, value, bytes);
}

static enum tern_status singleton_fence(struct exchange *exchange)
{
    (void)exchange;
    return TERN_OK;
}

static enum tern_status singleton_get(struct exchange *exchange, uint32_t rank, const char *key,
                                      void *value, size_t *bytes)
{
    return modex_get(singleton_of(exchange)->published, rank, key, value, bytes);
}

static enum tern_status singleton_fetch(struct exchange *exchange, uint32_t rank)
{
    (void)exchange;
    (void)rank;
    return TERN_OK;
}

static enum tern_status singleton_join(struct job_client *client)
{
    cpu_set_t cpus;
    client->job = (struct job){
        .exchange = {.size = 1,
                     .local_count = 1,
                     .put = singleton_put,
                     .fence = singleton_fence,
                     .get = singleton_get,
                     .fetch = singleton_fetch,
                     .node_of = modex_node_of},
        .application = -1,
        .universe = cpus_of_openmp(&cpus) ? CPU_COUNT(&cpus) : (int32_t)cpus_allowed(),
    };
    return job_reserve_local_ranks(client, 1);
}

static void singleton_leave(struct job_client *client)
{
    free(singleton_of(&client->job.exchange)->published.data);
}

static void singleton_abort(struct job_client *client, int code)
{
    (void)client;
    (void)code;
}

const struct job_protocol job_singleton = {sizeof(struct singleton), singleton_join,
                                           singleton_leave, singleton_abort, NULL};
