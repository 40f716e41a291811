#include "pml/exhaustion.h"

#include "opal/sys/clock.h"
#include "pml/failure.h"
#include "pml/unexpected.h"

#include <sys/mman.h>

/* More than the rings to one process hold. It is never touched, so it takes no pages. */
enum { RESERVE_BYTES = 4 << 20 };

static const uint64_t patience = 5 * (uint64_t)SECOND;

void exhaustion_open(struct pml *engine)
{
    engine->exhaustion.full_budget = engine->settings.unexpected_budget;
    exhaustion_recover(engine);
}

void exhaustion_close(struct pml *engine)
{
    if (engine->exhaustion.reserve)
        munmap(engine->exhaustion.reserve, RESERVE_BYTES);
    engine->exhaustion.reserve = NULL;
}

bool exhaustion_relieve(struct pml *engine)
{
    bool had_reserve = engine->exhaustion.reserve != NULL;
    exhaustion_close(engine);
    /* At least 1, or the senders would stay throttled with nothing left to free. */
    engine->settings.unexpected_budget =
        size_min(engine->settings.unexpected_budget, size_max(engine->unexpected_bytes, 1));
    return had_reserve;
}

void exhaustion_recover(struct pml *engine)
{
    if (engine->exhaustion.reserve)
        return;
    void *reserve =
        mmap(NULL, RESERVE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (reserve == MAP_FAILED)
        return;
    engine->exhaustion.reserve = reserve;
    engine->settings.unexpected_budget = engine->exhaustion.full_budget;
}

/* A request that completes may free memory, so each one starts the time anew. */
static bool has_waited_enough(struct pml *engine)
{
    struct pml_exhaustion *exhaustion = &engine->exhaustion;
    unsigned completions = atomic_load_explicit(&engine->completions, memory_order_relaxed);
    uint64_t now = clock_coarse_nanoseconds();
    if (!exhaustion->refused_since || completions != exhaustion->completions) {
        exhaustion->refused_since = now;
        exhaustion->completions = completions;
    }
    return now - exhaustion->refused_since >= patience;
}

static bool gives_up(struct pml *engine, uint32_t process, const char *what)
{
    if (!has_waited_enough(engine))
        return false;
    engine->exhaustion.refused_since = 0;
    if (engine->peers[process]->usable)
        failure_of_memory(engine->peers[process], what);
    else
        failure_of_unconnected(engine, process);
    return true;
}

NOINLINE enum btl_verdict exhaustion_refuse(struct pml *engine, uint32_t process)
{
    struct pml_peer *peer = engine->peers[process];
    if (!peer->may_connect)
        exhaustion_relieve(engine);
    if (peer->usable)
        unexpected_throttle(peer);
    return gives_up(engine, process, "a message from it") ? BTL_TAKEN : BTL_REFUSED;
}

void exhaustion_in_transport(struct btl_host *host, uint32_t process)
{
    struct pml *engine = CONTAINER_OF(host, struct pml, host);
    exhaustion_relieve(engine);
    gives_up(engine, process, "the connection to it");
}
