/* The one report of a deadlock: every rank's view, and who waits for whom. */
#include "ompi/api/api.h"
#include "ompi/core/runtime.h"
#include "ompi/diagnosis/view.h"
#include "opal/sys/clock.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

/* For ranks that are stopped, or stuck on their output, just after the verdict. */
static const uint64_t patience = 5 * (uint64_t)SECOND;

enum { MOST_HOPS = 16 };

struct page {
    atomic_bool written; /* by its rank, after the view */
    uint32_t walk;       /* by the first rank: the search for a cycle that came by, from 1 */
    enum hangs_actor actor;
    struct view view;
};
_Static_assert(sizeof(struct page) <= HANGS_PAGE, "a view fits its page");

static struct page *page_of(uint32_t place)
{
    return hangs_page(runtime.engine, place);
}

static uint32_t rank_at(uint32_t place)
{
    return runtime.job->exchange.local_ranks[place];
}

/* The place of the rank that this one waits for. */
static uint32_t follow(uint32_t place)
{
    const struct page *page = page_of(place);
    if (page->written && !page->view.finalizing)
        for (uint32_t next = 0; next < runtime.job->exchange.local_count; next++)
            if (rank_at(next) == page->view.awaited)
                return next;
    return NO_PROCESS;
}

static void print_cycle(uint32_t first)
{
    struct text line = {0};
    uint32_t length = 0, at = first;
    do
        if (length++ < MOST_HOPS)
            text_add(&line, "rank %" PRIu32 " -> ", rank_at(at));
    while ((at = follow(at)) != first);
    if (length > MOST_HOPS)
        text_add(&line, "%" PRIu32 " more -> ", length - MOST_HOPS);
    dprintf(STDERR_FILENO, "cycle: %srank %" PRIu32 "\n", line.bytes, rank_at(first));
}

static bool print_cycles(uint32_t count)
{
    bool found = false;
    for (uint32_t start = 0; start < count; start++) {
        uint32_t place = start;
        for (; place != NO_PROCESS && !page_of(place)->walk; place = follow(place))
            page_of(place)->walk = start + 1;
        if (place == NO_PROCESS || page_of(place)->walk != start + 1)
            continue;
        print_cycle(place);
        found = true;
    }
    return found;
}

/* A rank in MPI_Finalize waits for all who are not. */
static void print_cycle_through_finalize(uint32_t count)
{
    for (uint32_t place = 0; place < count; place++) {
        uint32_t next = follow(place);
        if (next != NO_PROCESS && page_of(next)->written && page_of(next)->view.finalizing) {
            dprintf(STDERR_FILENO,
                    "cycle: rank %" PRIu32 " -> rank %" PRIu32 " (in MPI_Finalize) -> rank %" PRIu32
                    "\n",
                    rank_at(place), rank_at(next), rank_at(place));
            return;
        }
    }
}

/* Says so if something could still act in the job. */
static bool goes_on(const struct exchange *job)
{
    static const char *const reasons[] = {
        [ACTOR_THREAD] = "has another thread",
        [ACTOR_TIMER] = "has set a timer",
        [ACTOR_HANDLER] = "handles a signal that schedulers send",
        [ACTOR_CHILD] = "has a child process",
    };
    for (uint32_t place = 0; place < job->local_count; place++) {
        const struct page *page = page_of(place);
        const char *reason = page->written ? reasons[page->actor] : "did not answer";
        if (reason) {
            dprintf(STDERR_FILENO, "The job goes on waiting, as rank %" PRIu32 " %s.\n",
                    rank_at(place), reason);
            return true;
        }
    }
    if (job->local_count < job->size)
        dprintf(STDERR_FILENO, "The job goes on waiting, as it has ranks on other hosts.\n");
    return job->local_count < job->size;
}

void deadlock_report(struct pml *engine, const struct view *view)
{
    const struct exchange *job = &runtime.job->exchange;
    uint32_t own = 0;
    while (rank_at(own) != job->rank)
        own++;
    fflush(stdout); /* the launcher may be about to kill this process */
    struct page *page = hangs_page(engine, own);
    page->view = *view;
    page->actor = hangs_find_actor(engine);
    page->written = true;
    if (own)
        return;

    uint64_t deadline = clock_nanoseconds() + patience;
    for (uint32_t place = 0; place < job->local_count; place++)
        while (!page_of(place)->written && clock_nanoseconds() < deadline)
            usleep(1000);
    dprintf(STDERR_FILENO, "tern: deadlock: every rank of this host waits, and nothing is on its "
                           "way to any of them\n");
    for (uint32_t place = 0; place < job->local_count; place++)
        if (page_of(place)->written)
            dprintf(STDERR_FILENO, "%s", page_of(place)->view.text.bytes);
        else
            dprintf(STDERR_FILENO, "rank %" PRIu32 " did not answer\n", rank_at(place));
    if (!print_cycles(job->local_count))
        print_cycle_through_finalize(job->local_count);
    if (goes_on(job))
        return;
    dprintf(STDERR_FILENO, "The job ends here. To let it wait instead, as for a debugger, set "
                           "pml_detect_deadlock to false.\n");
    job_abort(runtime.job, MPI_ERR_OTHER);
}
