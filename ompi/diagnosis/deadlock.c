/* The one report of a deadlock: every rank's view, and who waits for whom. */
#include "ompi/core/api.h"
#include "ompi/core/state.h"
#include "ompi/diagnosis/view.h"
#include "opal/sys/clock.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

/* How long to wait for a rank that was stopped, or blocked on its output, just after the vote. */
static const uint64_t answer_timeout = 5 * (uint64_t)SECOND;

enum { MOST_HOPS = 16 };

struct page {
    atomic_bool written; /* set by its rank, once the view is complete */
    uint32_t walk;       /* written by local rank 0: which search for a cycle, from 1, visited it */
    enum hangs_actor actor;
    struct view view;
};
_Static_assert(sizeof(struct page) <= HANGS_PAGE, "a view fits its page");

static struct page *page_of(uint32_t local_rank)
{
    return hangs_page(runtime.engine, local_rank);
}

static uint32_t rank_at(uint32_t local_rank)
{
    return runtime.job->exchange.local_ranks[local_rank];
}

/* The local rank of the process that this one waits for. */
static uint32_t awaited_by(uint32_t local_rank)
{
    const struct page *page = page_of(local_rank);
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
    while ((at = awaited_by(at)) != first);
    if (length > MOST_HOPS)
        text_add(&line, "%" PRIu32 " more -> ", length - MOST_HOPS);
    dprintf(STDERR_FILENO, "cycle: %srank %" PRIu32 "\n", line.bytes, rank_at(first));
}

static bool print_cycles(uint32_t count)
{
    bool found = false;
    for (uint32_t start = 0; start < count; start++) {
        uint32_t local_rank = start;
        for (; local_rank != NO_PROCESS && !page_of(local_rank)->walk;
             local_rank = awaited_by(local_rank))
            page_of(local_rank)->walk = start + 1;
        if (local_rank == NO_PROCESS || page_of(local_rank)->walk != start + 1)
            continue;
        print_cycle(local_rank);
        found = true;
    }
    return found;
}

/* A rank in MPI_Finalize waits for all who are not. */
static void print_cycle_through_finalize(uint32_t count)
{
    for (uint32_t local_rank = 0; local_rank < count; local_rank++) {
        uint32_t next = awaited_by(local_rank);
        if (next != NO_PROCESS && page_of(next)->written && page_of(next)->view.finalizing) {
            dprintf(STDERR_FILENO,
                    "cycle: rank %" PRIu32 " -> rank %" PRIu32 " (in MPI_Finalize) -> rank %" PRIu32
                    "\n",
                    rank_at(local_rank), rank_at(next), rank_at(local_rank));
            return;
        }
    }
}

/* Whether a thread, timer, child or other host could still end the wait. If so, it prints why. */
static bool goes_on(const struct exchange *job)
{
    static const char *const reasons[] = {
        [ACTOR_THREAD] = "has another thread",
        [ACTOR_TIMER] = "has set a timer",
        [ACTOR_HANDLER] = "handles a signal that schedulers send",
        [ACTOR_CHILD] = "has a child process",
    };
    for (uint32_t local_rank = 0; local_rank < job->local_count; local_rank++) {
        const struct page *page = page_of(local_rank);
        const char *reason = page->written ? reasons[page->actor] : "did not answer";
        if (reason) {
            dprintf(STDERR_FILENO, "The job goes on waiting, as rank %" PRIu32 " %s.\n",
                    rank_at(local_rank), reason);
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

    /* Counted in naps, so that time in which the whole job stands still does not count. */
    uint64_t naps = answer_timeout / MILLISECOND;
    for (uint32_t local_rank = 0; local_rank < job->local_count; local_rank++)
        for (; !page_of(local_rank)->written && naps > 0; naps--)
            usleep(1000);
    dprintf(STDERR_FILENO, "tern: deadlock: every rank of this host waits, and nothing is on its "
                           "way to any of them\n");
    for (uint32_t local_rank = 0; local_rank < job->local_count; local_rank++)
        if (page_of(local_rank)->written)
            dprintf(STDERR_FILENO, "%s", page_of(local_rank)->view.text.bytes);
        else
            dprintf(STDERR_FILENO, "rank %" PRIu32 " did not answer\n", rank_at(local_rank));
    if (!print_cycles(job->local_count))
        print_cycle_through_finalize(job->local_count);
    if (goes_on(job))
        return;
    dprintf(STDERR_FILENO, "The job ends here. To let it wait instead, as for a debugger, set "
                           "pml_detect_deadlock to false.\n");
    job_abort(runtime.job, MPI_ERR_OTHER);
}
