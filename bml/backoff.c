#include "bml/backoff.h"

#include "opal/sys/clock.h"
#include "opal/sys/cpus.h"

#include <sched.h>
#include <sys/resource.h>

enum {
    SPINS_PER_CLOCK = 64,
    SLOW_YIELD = 1500, /* nanoseconds: about two context switches */
    QUICK_YIELDS = 16, /* in a row, to believe that the processor is ours again */
    SLOW_YIELDS_PER_AUDIT = 32,
    POLLS_PER_YIELD = 256,
    RATIONED_MICROSECONDS = 10,
};

#define DAY_MICROSECONDS ((size_t)24 * 3600 * 1000000)
#define AT(member) offsetof(struct backoff_policy, member)
static const struct param params[] = {
    {"mpi_spin_microseconds", PARAM_MICROSECONDS, AT(spin_microseconds), "50",
     .max = DAY_MICROSECONDS,
     .help = "How long a blocked call spins before it starts to yield the processor."},
    {"mpi_yield_microseconds", PARAM_MICROSECONDS, AT(yield_microseconds), "2000",
     .max = DAY_MICROSECONDS, .help = "How long a blocked call then yields before it sleeps."},
    {"mpi_yield_when_idle", PARAM_BOOL, AT(always_yield), "false",
     .help = "Never spin. Without this, Tern stops spinning when it finds the processor shared."},
};
const struct param_table backoff_params = {params, LENGTH_OF(params)};

enum tern_status backoff_open(struct backoff_policy *policy, size_t local_processes, bool threaded)
{
    enum tern_status status = param_read(&backoff_params, policy);
    policy->threaded = threaded;

    /* A mask of one processor is more likely a binding than a crowd; yields will tell. */
    size_t allowed = cpus_allowed();
    atomic_init(&policy->crowding, allowed > 1 && allowed < local_processes ? QUICK_YIELDS : 0);
    atomic_init(&policy->idle_polls, 0);
    atomic_init(&policy->slow_yields, 0);
    atomic_init(&policy->switches, 0);
    atomic_init(&policy->is_yielding, false);

    size_t busy = allowed > 1 ? size_min(allowed, local_processes) : local_processes;
    if (cpus_quota("") < (double)busy) {
        policy->spin_microseconds = size_min(policy->spin_microseconds, RATIONED_MICROSECONDS);
        policy->yield_microseconds = size_min(policy->yield_microseconds, RATIONED_MICROSECONDS);
    }
    param_adjust("mpi_spin_microseconds", policy->spin_microseconds);
    param_adjust("mpi_yield_microseconds", policy->yield_microseconds);
    return status;
}

bool backoff_is_crowded(const struct backoff_policy *policy)
{
    return policy->always_yield || atomic_load_explicit(&policy->crowding, memory_order_relaxed);
}

/* Some kernels take that long for any yield, so their count of switches has the last word. It costs
 * a system call, which a crowded process makes only now and then. */
static bool others_ran(struct backoff_policy *policy, bool was_crowded)
{
    unsigned slow = atomic_load_explicit(&policy->slow_yields, memory_order_relaxed) + 1;
    bool audits = !was_crowded || slow >= SLOW_YIELDS_PER_AUDIT;
    atomic_store_explicit(&policy->slow_yields, audits ? 0 : slow, memory_order_relaxed);
    struct rusage usage;
    if (!audits || getrusage(RUSAGE_SELF, &usage) != 0)
        return true;
    unsigned switches = (unsigned)usage.ru_nivcsw;
    return switches - atomic_exchange(&policy->switches, switches) > slow / 4;
}

/* Returns the time after it. */
static uint64_t yield(struct backoff_policy *policy, uint64_t before)
{
    atomic_store_explicit(&policy->is_yielding, true, memory_order_relaxed);
    sched_yield();
    atomic_store_explicit(&policy->is_yielding, false, memory_order_relaxed);
    uint64_t after = clock_nanoseconds();
    unsigned crowding = atomic_load_explicit(&policy->crowding, memory_order_relaxed);
    if (after - before > SLOW_YIELD)
        crowding = others_ran(policy, crowding) ? QUICK_YIELDS : 0;
    else
        crowding -= crowding > 0;
    atomic_store_explicit(&policy->crowding, crowding, memory_order_relaxed);
    return after;
}

/* Whether to spin for another stretch. The first one reads no clock. */
static bool keeps_spinning(struct backoff_policy *policy, struct backoff *backoff)
{
    enum { UNTIMED = 1 };
    if (backoff->began == 0) {
        backoff->began = UNTIMED;
        /* Among threads, an answer that comes at once saves two context switches. */
        return policy->spin_microseconds && (!backoff_is_crowded(policy) || policy->threaded);
    }
    if (backoff_is_crowded(policy))
        return false;
    uint64_t now = clock_nanoseconds();
    if (backoff->began == UNTIMED)
        backoff->began = now;
    return now - backoff->began < policy->spin_microseconds * MICROSECOND;
}

enum backoff_phase backoff_advance(struct backoff_policy *policy, struct backoff *backoff)
{
    if (backoff->phase == BACKOFF_SLEEP)
        return BACKOFF_SLEEP;
    if (backoff->phase == BACKOFF_SPIN && keeps_spinning(policy, backoff)) {
        backoff->spins_left = SPINS_PER_CLOCK;
        return BACKOFF_SPIN;
    }
    uint64_t now = clock_nanoseconds();
    if (backoff->phase == BACKOFF_SPIN)
        backoff->began = now;
    bool long_enough =
        yield(policy, now) - backoff->began >= policy->yield_microseconds * MICROSECOND;
    backoff->phase = long_enough ? BACKOFF_SLEEP : BACKOFF_YIELD;
    return BACKOFF_YIELD;
}

void backoff_idle_poll(struct backoff_policy *policy)
{
    unsigned polls = atomic_load_explicit(&policy->idle_polls, memory_order_relaxed) + 1;
    atomic_store_explicit(&policy->idle_polls, polls, memory_order_relaxed);
    if (backoff_is_crowded(policy) || polls % POLLS_PER_YIELD == 0)
        yield(policy, clock_nanoseconds());
}
