#include "test/unit/ompi/construct/pretended.h"

#include "ompi/coll/scratch.h"
#include "ompi/comm/comm.h"
#include "ompi/core/api.h"
#include "ompi/request/request.h"
#include "pml/jobs.h"
#include "pml/slots/slots.h"

#include <malloc.h>
#include <stdlib.h>

static struct job job;
static struct pretended_cost cost;
static size_t heap_before;

void pretended_open(uint32_t rank, uint32_t size)
{
    job.exchange = (struct exchange){
        .rank = rank, .size = size, .local_count = 1, .local_ranks = &job.exchange.rank};
    runtime.job = &job;
    if (param_read(library_param_table(0), &runtime.settings) != TERN_OK)
        abort();
    request_open();
    comm_show_world(true);
    if (type_open() || comm_open())
        abort();
}

void pretended_close(void)
{
    comm_close();
    scratch_close();
    type_close();
    request_close();
}

static size_t heap(void)
{
    struct mallinfo2 info = mallinfo2();
    return info.uordblks + info.hblkhd;
}

static void note_heap(void)
{
    cost.peak_heap = size_max(cost.peak_heap, size_max(heap(), heap_before) - heap_before);
}

void pretended_begin_counting(void)
{
    scratch_close(); /* or a block that an earlier call left would go uncounted */
    cost = (struct pretended_cost){0};
    heap_before = heap();
}

struct pretended_cost pretended_cost(void)
{
    note_heap();
    return cost;
}

static void count(size_t bytes)
{
    cost.messages++;
    cost.bytes += bytes;
    note_heap();
}

/* ---- The engine ---- */

#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters)

bool pml_send_now(struct pml *engine, uint32_t process, struct pml_envelope envelope,
                  const struct dt_buffer *data)
{
    if (process >= job.exchange.size)
        abort();
    count(data->bytes);
    return true;
}

void pml_receive(struct pml *engine, struct pml_request *request, const struct pml_group *group,
                 struct pml_envelope bits, const struct dt_buffer *data)
{
    count(data->bytes);
    if (data->bytes)
        memset(data->base, 0, data->bytes);
    request->result = (struct pml_result){.bytes = data->bytes, .source = bits.source};
    request->done = true;
}

void pml_begin(struct pml_request *request)
{
    request->result = (struct pml_result){0};
    request->done = false;
}

void pml_finish(struct pml *engine, struct pml_request *request)
{
    request->done = true;
}

void pml_wait(struct pml *engine, struct pml_request *request)
{
    if (!request->done)
        abort();
}

bool pml_when_done(struct pml *engine, struct pml_request *request, pml_callback *callback)
{
    pml_wait(engine, request);
    return false;
}

bool pml_when_done_anywhere(struct pml *engine, struct pml_request *request, pml_callback *callback)
{
    return pml_when_done(engine, request, callback);
}

void pml_forget_context(struct pml *engine, uint32_t context)
{
}

void pml_sweep_unexpected(struct pml *engine,
                          enum pml_fate (*judge)(struct pml_envelope, const void *),
                          const void *argument)
{
}

enum tern_status pml_hosts(struct pml *engine, const uint32_t **hosts)
{
    enum { MOST_RANKS = 100000, RANKS_PER_HOST = 100 };
    static uint32_t table[MOST_RANKS];
    for (uint32_t rank = 0; rank < MOST_RANKS; rank++)
        table[rank] = rank - rank % RANKS_PER_HOST;
    *hosts = table;
    return TERN_OK;
}

bool pml_host_has_slots(struct pml *engine)
{
    return false;
}

void pml_forget_posts(struct pml *engine, uint32_t context)
{
}

const struct param_table *pml_param_table(size_t index)
{
    return NULL;
}

/* These are never called, but without them the linker would take the real engine. */

void pml_send(struct pml *engine, struct pml_request *request, uint32_t process,
              struct pml_envelope envelope, const struct dt_buffer *data, unsigned mode)
{
    abort();
}

void pml_send_failure(struct pml *engine, struct pml_request *request, uint32_t process,
                      struct pml_envelope envelope, uint32_t code)
{
    abort();
}

uint32_t pml_host_of(struct pml *engine, uint32_t process)
{
    abort();
}

bool pml_precedes(struct pml *engine, uint32_t process, uint32_t other)
{
    abort();
}

void pml_wake_waiters(struct pml *engine)
{
    abort();
}

bool pml_when_done_slow(struct pml *engine, struct pml_request *request, pml_callback *callback)
{
    abort();
}

void pml_leave(struct pml *engine, struct pml_request *request)
{
    abort();
}

bool pml_cancel(struct pml *engine, struct pml_request *request)
{
    abort();
}

void pml_describe_error(struct pml *engine, const struct pml_request *request)
{
    abort();
}

enum pml_post_outcome pml_post(struct pml *engine, struct pml_post *post,
                               struct pml_request *request)
{
    abort();
}

void pml_read_post(struct pml *engine, struct pml_read *read, struct pml_request *request,
                   const struct dt_buffer *data)
{
    abort();
}

void pml_prefetch_post(struct pml *engine, uint32_t process, struct pml_post_name name)
{
    abort();
}

uint32_t pml_domain_of(struct pml *engine, uint32_t local_rank)
{
    abort();
}

void pml_show_progress(struct pml *engine, struct pml_envelope bits)
{
    abort();
}

/* A failed MPI_Comm_dup calls this, whose own file would bring in point-to-point. */
int api_comm_free(MPI_Comm *comm)
{
    abort();
}

// NOLINTEND(misc-unused-parameters)
