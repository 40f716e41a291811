/* Opening and closing the engine. */
#include "pml/engine.h"

#include "opal/accelerator/accelerator.h"
#include "opal/sys/barrier.h"
#include "opal/sys/clock.h"
#include "pml/exhaustion.h"
#include "pml/failure.h"
#include "pml/hangs/hangs.h"
#include "pml/observer/observer.h"
#include "pml/receive.h"
#include "pml/staging/staging.h"
#include "pml/unexpected.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define AT(member) offsetof(struct pml_settings, member)
static const struct param params[] = {
    {"pml_ob1_protocol", PARAM_CHOICE, AT(protocol), "auto", .choices = "auto,eager,copy,get,put",
     .help = "Forces a protocol for every message that is not empty. Where it cannot be used, get "
             "falls back to put, and put to copy."},
    {"pml_ob1_unexpected_budget", PARAM_SIZE, AT(unexpected_budget), "64m", .max = SIZE_MAX / 2,
     .help = "The memory for messages that arrive before their receives. Past it, senders wait "
             "for the receive."},
    {"pml_ob1_recv_pipeline_depth", PARAM_SIZE, AT(pipeline_depth), "4", .min = 1, .max = 1024,
     .help = "How many pieces of one message may be in flight by get or put."},
    {"pml_ob1_rdma_chunk", PARAM_SIZE, AT(rdma_chunk), "512k", .min = 4 << 10, .max = 1 << 30,
     .help = "The longest piece of a get or put."},
    {"pml_ob1_rdma_min_block", PARAM_SIZE, AT(rdma_min_block), "32k", .min = 1, .max = SIZE_MAX / 2,
     .help = "A non-contiguous buffer moves by get or put, with no staging, if its blocks are "
             "this long on average."},
    {"pml_ob1_uncached_stores", PARAM_CHOICE, AT(uncached), "auto", .choices = "auto,never,always",
     .help = "Whether fragments are written to shared memory past the caches. With auto, they are "
             "on AMD's processors, for as long as that is measured to be faster."},
    {"pml_ob1_free_list_inc", PARAM_SIZE, AT(free_list_inc), "256", .min = 1, .max = 1 << 20,
     .help = "By how many entries the pool for unexpected messages grows."},
};
static const struct param_table param_table = {params, LENGTH_OF(params)};

const struct param_table *pml_param_table(size_t index)
{
    static const struct param_table *const own[] = {&param_table, &backoff_params, &hangs_params,
                                                    &observer_params, &accelerator_params};
    return index < LENGTH_OF(own) ? own[index] : bml_param_table(index - LENGTH_OF(own));
}

const struct param_table *pml_module_param_table(size_t index)
{
    return bml_module_param_table(index);
}

const struct param_table *pml_chosen_module_param_table(struct exchange *exchange, size_t index)
{
    return bml_chosen_module_param_table(exchange, index);
}

static void destroy(struct pml *engine)
{
    for (struct pml_peer *peer = engine->first_peer, *next; peer; peer = next) {
        next = peer->next;
        free(peer->rails);
        free(peer);
    }
    if (engine->wake_descriptor >= 0)
        close(engine->wake_descriptor);
    observer_close(engine);
    exhaustion_close(engine);
    free(engine->suspects);
    match_destroy(&engine->matcher);
    pool_destroy(&engine->messages);
    ids_destroy(&engine->sends);
    ids_destroy(&engine->transfers);
    free(engine->peers);
    free(engine);
}

static enum tern_status set_up(struct pml *engine, struct exchange *exchange, bool threaded)
{
    engine->lock.enabled = threaded;
    engine->host = (struct btl_host){.exchange = exchange,
                                     .deliver = pml_deliver,
                                     .lost = failure_on_lost,
                                     .short_of_memory = exhaustion_in_transport};
    engine->wake_descriptor = threaded ? eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) : -1;
    engine->joined_barriers = exchange->local_count > 1 && barrier_join();
    atomic_init(&engine->next_patrol, clock_coarse_nanoseconds() + SECOND);
    list_init(&engine->finished);
    list_init(&engine->pulling);
    list_init(&engine->sleepers);
    list_init(&engine->abandoned);
    list_init(&engine->taken);
    match_init(&engine->matcher);
    staging_open(engine);
    if (threaded && engine->wake_descriptor < 0)
        return status_fail(TERN_FAILED, "cannot make an eventfd: %s", strerror(errno));

    engine->peers = malloc(exchange->size * sizeof(struct pml_peer *));
    if (!engine->peers)
        return status_fail(TERN_NO_MEMORY, "out of memory");
    for (uint32_t process = 0; process < exchange->size; process++)
        engine->peers[process] = &engine->stranger;

    enum tern_status status = param_read(&param_table, &engine->settings);
    pool_init(&engine->messages, sizeof(struct pml_message), engine->settings.free_list_inc);
    exhaustion_open(engine);
    if (status == TERN_OK)
        status = backoff_open(&engine->backoff, exchange->local_count, threaded);
    if (status == TERN_OK)
        status = observer_open(engine);
    return status == TERN_OK ? bml_open(&engine->bml, &engine->host) : status;
}

enum tern_status pml_open(struct exchange *exchange, bool threaded, struct pml **engine)
{
    *engine = calloc(1, sizeof **engine);
    if (!*engine)
        return status_fail(TERN_NO_MEMORY, "out of memory");
    enum tern_status status = set_up(*engine, exchange, threaded);
    if (status != TERN_OK) {
        destroy(*engine);
        *engine = NULL;
    } else if ((status = hangs_open(*engine)) != TERN_OK) {
        pml_close(*engine);
        *engine = NULL;
    }
    return status;
}

void pml_close(struct pml *engine)
{
    while (engine->slow_calls)
        sched_yield();
    for (bool moved; (moved = pml_progress(engine)) || !list_is_empty(&engine->bml.backlog);)
        if (!moved)
            sched_yield();
    hangs_close(engine);
    unexpected_drop_all(engine);
    for (uint32_t i = 0; i < engine->transfers.capacity; i++)
        if (engine->transfers.slots[i].item)
            transfer_free(engine->transfers.slots[i].item);
    staging_close(engine);
    bml_close(&engine->bml);
    destroy(engine);
}
