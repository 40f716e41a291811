/* The engine's exchange, over Open MPI's modex. All that a process puts travels as one blob under
 * one key, because Open MPI takes seconds to give up on a key that was never put. */
#include "contrib/openmpi/adapter.h"
#include "opal/job/modex.h"

static char blob_key[] = "pml.tern.modex";
static struct modex_blob published;
static struct modex_cache fetched;

static opal_process_name_t name_of(opal_vpid_t rank)
{
    return (opal_process_name_t){.jobid = OPAL_PROC_MY_NAME.jobid, .vpid = rank};
}

static enum tern_status put(struct exchange *self, const char *key, const void *value, size_t bytes)
{
    (void)self;
    return modex_put(&published, key, value, bytes);
}

static enum tern_status fence(struct exchange *self)
{
    /* A job of one may have no launcher. */
    if (self->size == 1)
        return TERN_OK;
    modex_cache_clear(&fetched);
    int error;
    OPAL_MODEX_SEND_STRING(error, HOST_GLOBAL, blob_key, published.data, published.bytes)
    return !error && host_commit_and_fence()
               ? TERN_OK
               : status_fail(TERN_FAILED, "the launcher failed to exchange the ranks' addresses");
}

static enum tern_status get(struct exchange *self, uint32_t rank, const char *key, void *value,
                            size_t *bytes)
{
    const struct modex_blob *blob =
        rank == self->rank ? &published : modex_cache_find(&fetched, rank);
    if (blob)
        return modex_get(*blob, rank, key, value, bytes);
    opal_process_name_t name = name_of(rank);
    uint8_t *data = NULL;
    size_t length = 0;
    int error;
    OPAL_MODEX_RECV_STRING(error, blob_key, &name, &data, &length)
    enum tern_status status =
        error ? status_fail(TERN_FAILED, "rank %u published no addresses for pml tern", rank)
              : modex_get((struct modex_blob){(char *)data, length}, rank, key, value, bytes);
    free(data);
    return status;
}

/* Runs in the thread of Open MPI's PMIx client, which owns `value`. */
static void complete_fetch(int error, host_value *value, void *fetch)
{
    if (!error && value && value->type == HOST_BYTE_OBJECT)
        modex_complete(
            fetch, TERN_OK,
            (struct modex_blob){(char *)value->data.bo.bytes, (size_t)value->data.bo.size});
    else
        modex_complete(fetch, TERN_FAILED, (struct modex_blob){0});
}

static void start_fetch(struct modex_cache *cache, struct modex_fetch *fetch)
{
    (void)cache;
    opal_process_name_t name = name_of(fetch->rank);
    host_value *value = host_get_if_local(&name, blob_key);
    if (value) {
        complete_fetch(0, value, fetch);
        host_release(value);
        return;
    }
    int error = host_get_nb(&name, blob_key, complete_fetch, fetch);
    if (error)
        complete_fetch(error, NULL, fetch);
}

static enum tern_status fetch(struct exchange *self, uint32_t rank)
{
    return rank == self->rank ? TERN_OK : modex_cache_fetch(&fetched, rank, start_fetch);
}

static int by_value(const void *one, const void *other)
{
    uint32_t a = *(const uint32_t *)one, b = *(const uint32_t *)other;
    return (a > b) - (a < b);
}

/* Open MPI records its processes' locality only after it has chosen the PML. */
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
                                  .get = get,
                                  .fetch = fetch,
                                  .node_of = modex_node_of,
                                  .id = OPAL_PROC_MY_NAME.jobid};
    enum tern_status status = find_local_ranks(exchange);
    /* This also keeps the blob from being empty, which Open MPI cannot carry. */
    return status == TERN_OK ? modex_put_node(exchange) : status;
}

void adapter_close_exchange(struct exchange *exchange)
{
    free((void *)exchange->local_ranks);
    exchange->local_ranks = NULL;
    modex_cache_clear(&fetched);
    free(published.data);
    published = (struct modex_blob){0};
}
