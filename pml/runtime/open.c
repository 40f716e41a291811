/* Opening and closing the engine. */
#include "bml/selection.h"
#include "opal/accelerator/accelerator.h"
#include "pml/base/bounce.h"
#include "pml/cancel/cancel.h"
#include "pml/collectives.h"
#include "pml/eager/eager.h"
#include "pml/liveness.h"
#include "pml/match/match.h"
#include "pml/observe/hangs.h"
#include "pml/observe/observer.h"
#include "pml/rndv/rndv.h"
#include "pml/slots/client.h"

#include <sched.h>
#include <stdlib.h>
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
    {"pml_ob1_free_list_inc", PARAM_SIZE, AT(free_list_inc), "256", .min = 1, .max = 1 << 20,
     .help = "By how many entries the pool for unexpected messages grows."},
};
static const struct param_table param_table = {params, LENGTH_OF(params)};

const struct param_table *pml_param_table(size_t index)
{
    static const struct param_table *const own[] = {&param_table,           &backoff_params,
                                                    &bml_background_params, &hangs_params,
                                                    &observer_params,       &accelerator_params};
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

enum tern_status pml_open_with_client(struct exchange *exchange, bool threaded,
                                      const struct bml_client *client, struct pml **opened)
{
    const struct bml_client *const clients[PML_CLIENTS] = {
        [CLIENT_REQUESTS] = &pml_requests_client,
        [CLIENT_CANCEL] = &cancel_client,
        [CLIENT_MATCH] = &match_client,
        [CLIENT_EAGER] = &eager_client,
        [CLIENT_RNDV] = &rndv_client,
        [CLIENT_BOUNCE] = &bounce_client,
        [CLIENT_SLOTS] = &slots_client,
        [CLIENT_LIVENESS] = &liveness_client,
        [CLIENT_COLLECTIVES] = &collectives_client,
        [CLIENT_OWNER] = client,
        [CLIENT_OBSERVER] = &observer_client,
        [CLIENT_HANGS] = &hangs_client,
    };
    *opened = NULL;
    struct pml *engine = calloc(1, sizeof *engine);
    if (!engine)
        return status_fail(TERN_NO_MEMORY, "out of memory");
    engine->calls_back_on_any_thread = threaded;
    enum tern_status status = param_read(&param_table, &engine->settings);
    if (status == TERN_OK &&
        (status = bml_open(&engine->bml, exchange, threaded, clients, PML_CLIENTS)) != TERN_OK)
        bml_close(&engine->bml);
    if (status == TERN_OK)
        *opened = engine;
    else
        free(engine);
    return status;
}

enum tern_status pml_open(struct exchange *exchange, bool threaded, struct pml **opened)
{
    static const struct bml_client none;
    return pml_open_with_client(exchange, threaded, &none, opened);
}

/* A transport holds many shorter messages without the receiver's help. */
static size_t long_receive(const struct pml *engine)
{
    enum { ALWAYS_LONG = 8 << 10 };
    enum pml_protocol protocol = engine->settings.protocol;
    size_t bytes = protocol == PML_AUTO || protocol == PML_EAGER ? ALWAYS_LONG : 1;
    bytes = size_min(bytes, accelerator_settings.eager_bytes + 1); /* the sender may use a GPU */
    for (size_t i = 0; i < engine->bml.mesh.count; i++)
        bytes = size_min(bytes, engine->bml.mesh.transports[i]->eager_limit + 1);
    return bytes;
}

enum tern_status pml_start_background(struct pml *engine)
{
    engine->long_receive = long_receive(engine);
    return bml_start_background(&engine->bml);
}

void pml_stop_background(struct pml *engine)
{
    bml_stop_background(&engine->bml);
}

bool pml_works_in_background(const struct pml *engine)
{
    return atomic_load_explicit(&engine->bml.background.is_enabled, memory_order_relaxed);
}

bool pml_offload(struct pml *engine, struct bml_task *task)
{
    return bml_offload(&engine->bml, task);
}

void pml_close(struct pml *engine)
{
    enum { POLLS_BEFORE_NAPS = 10000 };
    bml_stop_background(&engine->bml);
    while (engine->slow_calls)
        sched_yield();
    for (size_t idle_polls = 0;;)
        if (pml_progress(engine))
            idle_polls = 0;
        else if (bml_has_delivered(&engine->bml))
            break;
        else if (idle_polls++ < POLLS_BEFORE_NAPS)
            sched_yield();
        else /* the peer may be stopped in a debugger */
            usleep(1000);
    bml_close(&engine->bml);
    free(engine);
}
