/* A job of one process, with no launcher. It remembers what it puts. */
#include "opal/job_client.h"

#include <stdlib.h>
#include <string.h>

struct entry {
    struct entry *older;
    size_t bytes;
    char value_then_key[];
};

struct singleton {
    struct job_client client;
    struct entry *newest;
};

static struct singleton *singleton_of(struct exchange *exchange)
{
    return CONTAINER_OF(exchange, struct singleton, client.job.exchange);
}

static enum tern_status singleton_put(struct exchange *exchange, const char *key, const void *value,
                                      size_t bytes)
{
    struct singleton *self = singleton_of(exchange);
    size_t key_bytes = strlen(key) + 1;
    struct entry *entry = malloc(sizeof *entry + bytes + key_bytes);
    if (!entry)
        return status_fail(TERN_NO_MEMORY, "no memory to publish '%s'", key);
    *entry = (struct entry){.older = self->newest, .bytes = bytes};
    if (bytes)
        memcpy(entry->value_then_key, value, bytes);
    memcpy(entry->value_then_key + bytes, key, key_bytes);
    self->newest = entry;
    return TERN_OK;
}

static enum tern_status singleton_fence(struct exchange *exchange)
{
    (void)exchange;
    return TERN_OK;
}

static enum tern_status singleton_get(struct exchange *exchange, uint32_t rank, const char *key,
                                      void *value, size_t *bytes)
{
    for (const struct entry *entry = singleton_of(exchange)->newest; entry; entry = entry->older)
        if (rank == 0 && strcmp(entry->value_then_key + entry->bytes, key) == 0)
            return job_return_value(key, entry->value_then_key, entry->bytes, value, bytes);
    return job_key_not_found(rank, key);
}

static enum tern_status singleton_join(struct job_client *client)
{
    client->job = (struct job){
        .exchange = {.size = 1,
                     .local_count = 1,
                     .put = singleton_put,
                     .fence = singleton_fence,
                     .get = singleton_get},
        .application = -1,
        .universe = -1,
    };
    return job_reserve_local_ranks(client, 1);
}

static void singleton_leave(struct job_client *client)
{
    struct singleton *self = singleton_of(&client->job.exchange);
    while (self->newest) {
        struct entry *entry = self->newest;
        self->newest = entry->older;
        free(entry);
    }
}

static void singleton_abort(struct job_client *client, int code)
{
    (void)client;
    (void)code;
}

const struct job_protocol job_singleton = {sizeof(struct singleton), singleton_join,
                                           singleton_leave, singleton_abort};
