#include "bml/memory.h"

#include "bml/failure.h"
#include "opal/sys/clock.h"

#include <stdlib.h>
#include <sys/mman.h>

/* For what the rings to one process hold, and thousands of messages that then come without their
 * data. It is never touched, so it takes no pages. */
enum { RESERVE_BYTES = 8 << 20 };

static const uint64_t patience = 5 * (uint64_t)SECOND;

bool bml_restore_reserve(struct bml *bml)
{
    if (bml->memory.reserve)
        return true;
    void *reserve =
        mmap(NULL, RESERVE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    bml->memory.reserve = reserve == MAP_FAILED ? NULL : reserve;
    return reserve != MAP_FAILED;
}

void bml_release_reserve(struct bml *bml)
{
    if (bml->memory.reserve)
        munmap(bml->memory.reserve, RESERVE_BYTES);
    bml->memory.reserve = NULL;
}

bool bml_relieve(struct bml *bml, struct bml_peer *sender)
{
    bool had_reserve = bml->memory.reserve != NULL;
    bml_release_reserve(bml);
    BML_NOTIFY(bml, short_of_memory, bml, sender);
    return had_reserve;
}

void *bml_allocate(struct bml *bml, size_t bytes)
{
    void *memory = malloc(bytes);
    return memory || !bml_relieve(bml, NULL) ? memory : malloc(bytes);
}

/* A request that completes may free memory, so each one restarts the clock. */
static bool gives_up(struct bml *bml, uint32_t process, const char *what)
{
    struct bml_memory *memory = &bml->memory;
    unsigned completions = atomic_load_explicit(&bml->completions, memory_order_relaxed);
    uint64_t now = clock_coarse_nanoseconds();
    if (!memory->refused_since || completions != memory->completions) {
        memory->refused_since = now;
        memory->completions = completions;
    }
    if (now - memory->refused_since < patience)
        return false;
    memory->refused_since = 0;
    bml_fail_process_for_memory(bml, process, what);
    return true;
}

enum btl_verdict bml_refuse(struct bml *bml, uint32_t process)
{
    if (bml_is_connected(bml_peer_at(bml, process)))
        bml_relieve(bml, bml_peer_at(bml, process));
    return gives_up(bml, process, "a message from it") ? BTL_TAKEN : BTL_REFUSED;
}

void bml_on_short_of_memory(struct btl_host *host, uint32_t process)
{
    bml_relieve(host->bml, NULL);
    gives_up(host->bml, process, "the connection to it");
}

void bml_on_out_of_memory(struct btl_host *host, uint32_t process, const char *what)
{
    bml_fail_process_for_memory(host->bml, process, what);
}
