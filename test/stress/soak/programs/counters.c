#include "test/stress/soak/programs/counters.h"

#include "bml/words.h"
#include "btl/sm/sm.h"
#include "ompi/comm/comm.h"
#include "ompi/request/request.h"
#include "pml/cancel/state.h"
#include "pml/match/state.h"
#include "pml/rndv/claim.h"
#include "pml/rndv/state.h"
#include "test/support/harness.h"

#include <sched.h>
#include <string.h>

enum kind {
    COMPLETIONS,
    ARRIVALS,
    IDLE_POLLS,
    AGES,
    SEND_IDS,
    RENDEZVOUS_IDS,
    CANCEL_IDS,
    CLAIMS,
    COLLECTIVES,
    LAPS,
    SWEEPS,
    KINDS
};

static const char *const names[KINDS] = {
    [COMPLETIONS] = "completions",
    [ARRIVALS] = "arrivals",
    [IDLE_POLLS] = "idle polls",
    [AGES] = "the age of receives",
    [SEND_IDS] = "the generation of send ids",
    [RENDEZVOUS_IDS] = "the generation of rendezvous ids",
    [CANCEL_IDS] = "cancel ids",
    [CLAIMS] = "the generation of claims",
    [COLLECTIVES] = "nonblocking collectives",
    [LAPS] = "a ring's lap",
    [SWEEPS] = "sweeps",
};

/* Keeps the progress thread out. Counters are nothing that a sleeper has to be woken for. */
static struct biased_lock *engine_lock;

static void lock_engine(void)
{
    while (!biased_lock_try(engine_lock))
        sched_yield();
}

/* ---- What has been wound ---- */

typedef uint32_t reader(const void *counter);

static struct wound {
    enum kind kind;
    reader *read;
    const void *counter;
    uint32_t value;
} wound[1024];
static size_t wound_count;

static uint32_t read_narrow(const void *counter)
{
    return *(const atomic_uint *)counter;
}

static uint32_t read_wide(const void *counter)
{
    return (uint32_t) * (const uint64_t *)counter;
}

static uint32_t read_claim(const void *word)
{
    return (uint32_t)(*(const _Atomic uint64_t *)word >> 2 * CLAIM_BITS);
}

/* Slots are added only once all the earlier ones are in use. */
static uint32_t read_ids(const void *table)
{
    const struct ids *ids = table;
    size_t least = UINT32_MAX;
    for (uint32_t i = 0; i < ids->capacity; i++)
        least = size_min(least, ids->slots[i].generation);
    return (uint32_t)least;
}

static void note(enum kind kind, reader *read, const void *counter)
{
    CHECK(wound_count < LENGTH_OF(wound), "too many ranks for the list of counters");
    wound[wound_count++] = (struct wound){kind, read, counter, read(counter)};
}

const char *counters_unwrapped(void)
{
    enum { WOUND, WRAPPED };
    unsigned kinds[2] = {0};
    lock_engine();
    for (const struct wound *it = wound; it < wound + wound_count; it++) {
        kinds[WOUND] |= 1U << it->kind;
        kinds[WRAPPED] |= (unsigned)(it->read(it->counter) < it->value) << it->kind;
    }
    biased_lock_release(engine_lock);
    MPI_Allreduce(MPI_IN_PLACE, kinds, 2, MPI_UNSIGNED, MPI_BOR, MPI_COMM_WORLD);
    const unsigned left = kinds[WOUND] & ~kinds[WRAPPED];
    return left ? names[__builtin_ctz(left)] : NULL;
}

/* ---- Winding. A counter that this set-up has not used so far is left alone. ---- */

static void wind_narrow(enum kind kind, void *counter)
{
    if (!read_narrow(counter))
        return;
    *(atomic_uint *)counter = UINT32_MAX;
    note(kind, read_narrow, counter);
}

static void wind_wide(enum kind kind, uint64_t *counter)
{
    if (!*counter)
        return;
    *counter |= UINT32_MAX;
    note(kind, read_wide, counter);
}

static void wind_ids(enum kind kind, struct ids *ids)
{
    for (uint32_t i = 0; i < ids->capacity; i++) {
        CHECK(!ids->slots[i].item, "%s: one is still in use", names[kind]);
        ids->slots[i].generation = UINT32_MAX;
    }
    if (ids->capacity)
        note(kind, read_ids, ids);
}

static void wind_claims(const struct btl_words *words)
{
    for (size_t i = 0; i < WORD_CLAIM_COUNT && words->count; i++)
        if (words->at[i]) {
            words->at[i] = (uint64_t)(CLAIM_GENERATIONS - 1) << 2 * CLAIM_BITS;
            note(CLAIMS, read_claim, &words->at[i]);
        }
}

/* Its position passes a multiple of 2^32 as the lap wraps. Returns by how much that moved. */
static uint32_t wind_ring(struct ring *ring)
{
    const uint32_t step = -(uint32_t)(ring->lap_began + ring->size);
    ring->lap_began += step;
    ring->next_report += step;
    wind_narrow(LAPS, &ring->lap);
    return step;
}

static bool is_named(const struct btl *btl, const char *name)
{
    return strcmp(btl->component->name, name) == 0;
}

static struct sm_endpoint *shared_memory_to(const struct pml *engine, int rank)
{
    struct btl_endpoint *endpoint = bml_peer_at(&engine->bml, (uint32_t)rank)->endpoint;
    return is_named(endpoint->btl, "sm") ? (struct sm_endpoint *)endpoint : NULL;
}

/* Each end winds a ring just after the same message, and in between the reader sees no stamp. */
static void wind_rings(const struct pml *engine)
{
    for (int step = 1; step < world_size; step++) {
        const int to = (world_rank + step) % world_size;
        const int from = (world_rank + world_size - step) % world_size;
        MPI_Send(NULL, 0, MPI_BYTE, to, 0, MPI_COMM_WORLD);
        struct sm_endpoint *peer = shared_memory_to(engine, to);
        if (peer)
            wind_ring(&peer->ring.writer);
        MPI_Recv(NULL, 0, MPI_BYTE, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        peer = shared_memory_to(engine, from);
        if (peer) {
            struct ring *ring = &sm_of(peer->ring.endpoint.btl)->fifos[peer->local_rank].ring;
            *ring->consumed += wind_ring(ring);
        }
    }
}

/* After two exchanges of all with all, every notice has arrived, and so has any answer to it. */
static void let_packets_settle(void)
{
    for (int step = 0; step < 2 * world_size; step++)
        MPI_Sendrecv(NULL, 0, MPI_BYTE, (world_rank + step) % world_size, 0, NULL, 0, MPI_BYTE,
                     (world_rank + 2 * world_size - step) % world_size, 0, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
}

/* The library exports no such thing, but a pending send leads there. */
static struct pml *find_engine(void)
{
    MPI_Request send;
    MPI_Issend(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_SELF, &send);
    struct pml *engine = pml_of(((struct request *)send)->pml.peer->bml);
    MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    MPI_Wait(&send, MPI_STATUS_IGNORE);
    return engine;
}

void counters_wind(MPI_Comm comm)
{
    struct pml *engine = find_engine();
    let_packets_settle();
    wind_rings(engine);
    engine_lock = &engine->bml.lock;
    lock_engine();
    wind_narrow(COMPLETIONS, &engine->bml.completions);
    wind_narrow(ARRIVALS, &engine->bml.arrivals);
    wind_narrow(IDLE_POLLS, &engine->bml.waiters.backoff.idle_polls);
    wind_wide(COLLECTIVES, &((struct comm *)comm)->collectives[COLLECTIVE_NONBLOCKING]);
    wind_wide(AGES, &match_of(&engine->bml)->matcher.next_age);
    wind_ids(SEND_IDS, &engine->sends);
    wind_ids(RENDEZVOUS_IDS, &rndv_of(&engine->bml)->sends);
    wind_ids(RENDEZVOUS_IDS, &rndv_of(&engine->bml)->receives);
    for (struct bml_peer *peer = engine->bml.processes.first_peer; peer; peer = peer->next) {
        wind_wide(CANCEL_IDS, &cancel_peer_of(peer)->sent);
        wind_wide(CANCEL_IDS, &cancel_peer_of(peer)->received);
        wind_claims(&peer->endpoint->incoming);
    }
    for (size_t i = 0; i < engine->bml.mesh.count; i++) {
        struct btl *btl = engine->bml.mesh.transports[i];
        if (is_named(btl, "sm"))
            wind_narrow(SWEEPS, &sm_of(btl)->next_swept);
    }
    biased_lock_release(engine_lock);
    MPI_Barrier(MPI_COMM_WORLD);
}
