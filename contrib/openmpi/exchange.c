/* The engine's exchange of addresses, over the host's. All that a process puts travels under one
 * key, as the host takes seconds to give up on a key that was never put. */
#include "contrib/openmpi/adapter.h"
#include "opal/job/bundle.h"

static char bundle_key[] = "pml.tern.bundle";
static struct bundle published;

static opal_process_name_t name_of(opal_vpid_t rank)
{
    return (opal_process_name_t){.jobid = OPAL_PROC_MY_NAME.jobid, .vpid = rank};
}

static enum tern_status put(struct exchange *self, const char *key, const void *value, size_t bytes)
{
    (void)self;
    return bundle_put(&published, key, value, bytes);
}

static enum tern_status fence(struct exchange *self)
{
    /* A job of one may have no launcher. */
    if (self->size == 1)
        return TERN_OK;
    int error;
    OPAL_MODEX_SEND_STRING(error, HOST_GLOBAL, bundle_key, published.data, published.bytes)
    return !error && host_commit_and_fence()
               ? TERN_OK
               : status_fail(TERN_FAILED, "the launcher failed to exchange the ranks' addresses");
}

static enum tern_status get(struct exchange *self, uint32_t rank, const char *key, void *value,
                            size_t *bytes)
{
    if (rank == self->rank)
        return bundle_get(published, rank, key, value, bytes);
    opal_process_name_t name = name_of(rank);
    uint8_t *data = NULL;
    size_t length = 0;
    int error;
    OPAL_MODEX_RECV_STRING(error, bundle_key, &name, &data, &length)
    enum tern_status status =
        error ? status_fail(TERN_FAILED, "rank %u published no addresses for pml tern", rank)
              : bundle_get((struct bundle){(char *)data, length}, rank, key, value, bytes);
    free(data);
    return status;
}

static int by_value(const void *one, const void *other)
{
    uint32_t a = *(const uint32_t *)one, b = *(const uint32_t *)other;
    return (a > b) - (a < b);
}

/* The host's own record of who is near is made only after the PML is chosen. */
static enum tern_status find_local_ranks(struct exchange *exchange)
{
    opal_process_name_t job = name_of(OPAL_VPID_WILDCARD);
    char *list = NULL;
    int error = OMPI_SUCCESS;
    if (exchange->size > 1)
        OPAL_MODEX_RECV_VALUE(error, HOST_LOCAL_PEERS, &job, &list, HOST_STRING)
    uint32_t *ranks = malloc((list ? strlen(list) + 1 : 1) * sizeof *ranks);
    if (ranks) {
        ranks[exchange->local_count++] = exchange->rank;
        for (char *next = error ? NULL : list; next && *next;) {
            unsigned long rank = strtoul(strsep(&next, ","), NULL, 10);
            if (rank < exchange->size && rank != exchange->rank)
                ranks[exchange->local_count++] = (uint32_t)rank;
        }
        qsort(ranks, exchange->local_count, sizeof *ranks, by_value);
    }
    free(list);
    exchange->local_ranks = ranks;
    return ranks ? TERN_OK : status_fail(TERN_NO_MEMORY, "out of memory");
}

enum tern_status adapter_open_exchange(struct exchange *exchange)
{
    *exchange = (struct exchange){.rank = OPAL_PROC_MY_NAME.vpid,
                                  .size = (uint32_t)ompi_proc_world_size(),
                                  .put = put,
                                  .fence = fence,
                                  .get = get};
    enum tern_status status = find_local_ranks(exchange);
    /* The host cannot carry an empty value. */
    return status == TERN_OK ? put(exchange, "tern", NULL, 0) : status;
}

void adapter_close_exchange(struct exchange *exchange)
{
    free((void *)exchange->local_ranks);
    exchange->local_ranks = NULL;
    free(published.data);
    published = (struct bundle){0};
}
