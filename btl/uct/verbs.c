#include "btl/uct/verbs.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

/* ---- Fork ---- */

/* Vendors have given older kernels the same, which only the library can tell. */
static bool library_finds_fork_safe(void)
{
    enum { FORK_UNNEEDED = 2 };
    void *library = dlopen("libibverbs.so.1", RTLD_NOW | RTLD_NOLOAD);
    int (*ask)(void) = library ? dlsym(library, "ibv_is_fork_initialized") : NULL;
    return ask && ask() == FORK_UNNEEDED;
}

bool verbs_fork_copies_pinned_pages(void)
{
    struct utsname system;
    return (uname(&system) == 0 && strverscmp(system.release, "5.13") >= 0) ||
           library_finds_fork_safe();
}

/* ---- Guards ---- */

#if __has_include(<infiniband/verbs.h>)
#include <infiniband/verbs.h>

enum { MOST_GUARDS = 16, WORDS_TO_SEARCH = 6 };

/* The thread that opens transports writes all but `has_tripped`, and `context` last. UCX's own
 * thread polls too, and reads the rest only once it has found its context. */
struct verbs_guard {
    struct ibv_context *_Atomic context;
    int (*poll)(struct ibv_cq *queue, int most, struct ibv_wc completions[]);
    int spared;
    atomic_bool has_tripped;
};

static struct verbs_guard guards[MOST_GUARDS];

static struct verbs_guard *guard_of(const struct ibv_context *context)
{
    for (size_t i = 0; i < MOST_GUARDS; i++)
        if (guards[i].context == context)
            return &guards[i];
    return NULL;
}

static int poll_guarded(struct ibv_cq *queue, int most, struct ibv_wc completions[])
{
    struct verbs_guard *guard = guard_of(queue->context);
    int count = guard->poll(queue, most, completions);
    if (count <= 0 || (queue->channel && queue->channel->fd == guard->spared))
        return count;
    int good = 0;
    while (good < count && completions[good].status == IBV_WC_SUCCESS)
        good++;
    if (good < count)
        guard->has_tripped = true;
    return good;
}

static bool is_mapped(const void *address)
{
    uintptr_t page = (uintptr_t)address & -(uintptr_t)getpagesize();
    return (uintptr_t)address % sizeof(void *) == 0 && msync((void *)page, 1, MS_ASYNC) == 0;
}

/* UCT does not give it out. Near the start of a domain, after pointers that vary with the release,
 * are its protection domain and then its context, and the one points at the other. */
static struct ibv_context *context_of(uct_md_h md)
{
    void *words[WORDS_TO_SEARCH];
    memcpy(words, md, sizeof words);
    for (size_t i = 0; i + 1 < WORDS_TO_SEARCH; i++)
        if (words[i] && words[i + 1] && is_mapped(words[i]) &&
            ((const struct ibv_pd *)words[i])->context == words[i + 1])
            return words[i + 1];
    return NULL;
}

struct verbs_guard *verbs_guard(uct_md_h md, int spared)
{
    struct ibv_context *context = context_of(md);
    struct verbs_guard *guard = guard_of(NULL);
    if (!context || !guard || guard_of(context))
        return NULL;
    guard->spared = spared;
    guard->poll = context->ops.poll_cq;
    guard->has_tripped = false;
    guard->context = context;
    __atomic_store_n(&context->ops.poll_cq, poll_guarded, __ATOMIC_RELEASE);
    return guard;
}

bool verbs_guard_has_tripped(const struct verbs_guard *guard)
{
    return guard && guard->has_tripped;
}

void verbs_guard_end(struct verbs_guard *guard)
{
    if (guard)
        atomic_exchange(&guard->context, NULL)->ops.poll_cq = guard->poll;
}

#else

struct verbs_guard *verbs_guard(uct_md_h md, int spared)
{
    (void)md, (void)spared;
    return NULL;
}

bool verbs_guard_has_tripped(const struct verbs_guard *guard)
{
    return guard;
}

void verbs_guard_end(struct verbs_guard *guard)
{
    (void)guard;
}

#endif
