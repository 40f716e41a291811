/* The channels from a few neighbouring senders to one receiver form a group, and the file holds the
 * groups by their senders, and then by receiver. So one mapping holds a process's outgoing
 * channels, and one for every few senders holds the incoming ones. That takes address space in
 * proportion to the number of processes, and a first message needs no mapping. */
#include "btl/sm/segment.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    GROUP_SIZE = 8,
    /* Cancel slots, for one pair and for all of a sender's pairs. */
    LEAST_SLOTS = 128,
    MOST_SLOTS = 8192,
    SLOTS_PER_SENDER = 65536,
};

static size_t count_groups(const struct sm_segment *segment)
{
    return size_round_up(segment->geometry.processes, segment->group_size) / segment->group_size;
}

/* The groups from the same senders to every receiver. */
static size_t row_bytes(const struct sm_segment *segment)
{
    return segment->geometry.processes * segment->group_bytes;
}

static size_t group_at(const struct sm_segment *segment, size_t row, uint32_t receiver)
{
    return segment->channels_at + row * row_bytes(segment) + receiver * segment->group_bytes;
}

static size_t pool_at(const struct sm_segment *segment, uint32_t owner)
{
    return segment->pools_at + (size_t)owner * segment->geometry.pool_bytes;
}

static size_t area_at(const struct sm_segment *segment, uint32_t owner)
{
    return segment->areas_at + (size_t)owner * segment->geometry.area_bytes;
}

static void lay_out_channel(struct sm_segment *segment)
{
    size_t slots = MOST_SLOTS;
    while (slots > LEAST_SLOTS && slots * (segment->geometry.processes - 1) > SLOTS_PER_SENDER)
        slots /= 2;
    segment->word_count = BTL_WORDS_FIXED + slots;
    segment->channel_bytes = size_round_up(SM_HOME_RING + sizeof(struct sm_channel) +
                                               segment->word_count * sizeof(uint64_t),
                                           SM_SMALL_PAGE);
    segment->home_bytes = size_min(SM_HOME_RING, segment->geometry.ring_bytes);
}

void sm_segment_lay_out(struct sm_segment *segment)
{
    struct sm_geometry *geometry = &segment->geometry;
    size_t processes = geometry->processes, page = segment->page = (size_t)sysconf(_SC_PAGESIZE);
    geometry->pool_bytes -= (uint32_t)(geometry->pool_bytes % page);
    geometry->area_bytes -= (uint32_t)(geometry->area_bytes % page);
    geometry->ring_bytes -= geometry->ring_bytes % CACHE_LINE;
    lay_out_channel(segment);
    geometry->ring_bytes = (uint32_t)size_max(
        size_min(geometry->ring_bytes, geometry->pool_bytes) / page * page, segment->home_bytes);

    segment->group_size = size_min(processes, GROUP_SIZE);
    segment->group_bytes = size_round_up(segment->group_size * segment->channel_bytes, page);
    segment->mailbox_bytes = size_round_up(
        offsetof(struct sm_mailbox, rung) + 2 * size_round_up(processes, 64) / 8, SM_APART);
    segment->board_at = size_round_up(processes * segment->mailbox_bytes, page);
    segment->channels_at =
        size_round_up(segment->board_at + (processes + 1) * BTL_BOARD_PAGE, page);
    segment->pools_at = segment->channels_at + count_groups(segment) * row_bytes(segment);
    segment->areas_at = pool_at(segment, geometry->processes);
    segment->bytes = area_at(segment, geometry->processes);
}

static bool reserve(const struct sm_segment *segment, size_t offset, size_t bytes)
{
    int error;
    do
        error = posix_fallocate(segment->descriptor, (off_t)offset, (off_t)bytes);
    while (error == EINTR);
    errno = error;
    return error == 0;
}

/* At `*next`, which it advances. */
static bool map_next(const struct sm_segment *segment, char **next, size_t offset, size_t bytes)
{
    char *at = *next;
    *next += bytes;
    return !bytes || mmap(at, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
                          segment->descriptor, (off_t)offset) == at;
}

/* The areas are mapped now, as a reader that could not map one later would have no other way. */
static bool map_parts(struct sm_segment *segment)
{
    uint32_t own = segment->local_rank;
    char *next = segment->base;
    bool mapped = map_next(segment, &next, 0, segment->channels_at);
    segment->pool = next;
    mapped &= map_next(segment, &next, pool_at(segment, own), segment->geometry.pool_bytes);
    segment->areas = next;
    mapped &= map_next(segment, &next, segment->areas_at, segment->bytes - segment->areas_at);
    segment->outgoing = next;
    mapped &= map_next(segment, &next, group_at(segment, own / segment->group_size, 0),
                       row_bytes(segment));
    segment->incoming = next;
    for (size_t row = 0; row < count_groups(segment); row++)
        mapped &= map_next(segment, &next, group_at(segment, row, own), segment->group_bytes);
    return mapped;
}

enum tern_status sm_segment_attach(struct sm_segment *segment, int descriptor)
{
    sm_segment_lay_out(segment);
    segment->descriptor = descriptor;
    segment->mapped_bytes = segment->channels_at + segment->geometry.pool_bytes +
                            (segment->bytes - segment->areas_at) + row_bytes(segment) +
                            count_groups(segment) * segment->group_bytes;
    void *base = mmap(NULL, segment->mapped_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    segment->base = base == MAP_FAILED ? NULL : base;
    if (!segment->base || !map_parts(segment))
        return status_fail(TERN_NO_MEMORY,
                           "cannot map %zu MiB of address space for shared memory: %s; raise "
                           "`ulimit -v`, or lower btl_sm_pool_size or btl_sm_slots_size",
                           segment->mapped_bytes >> 20, strerror(errno));
    /* A core dump would otherwise fill in every unused channel. */
    madvise(base, segment->mapped_bytes, MADV_DONTDUMP);
    return TERN_OK;
}

enum tern_status sm_segment_create(struct sm_segment *segment)
{
    sm_segment_lay_out(segment);
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < segment->bytes)
        return status_fail(TERN_NO_MEMORY,
                           "shared memory needs a nameless file of %zu KiB; raise `ulimit -f` or "
                           "lower btl_sm_pool_size",
                           segment->bytes >> 10);
    segment->descriptor = memfd_create("tern", MFD_CLOEXEC);
    if (segment->descriptor < 0 || ftruncate(segment->descriptor, (off_t)segment->bytes) != 0 ||
        !reserve(segment, 0, segment->board_at))
        return status_fail(TERN_NO_MEMORY, "cannot create shared memory: %s", strerror(errno));
    return sm_segment_attach(segment, segment->descriptor);
}

void sm_segment_close(struct sm_segment *segment)
{
    if (segment->base)
        munmap(segment->base, segment->mapped_bytes);
    if (segment->descriptor >= 0)
        close(segment->descriptor);
}

enum { POPULATE_READ = 22, POPULATE_WRITE = 23 }; /* MADV_..., which older headers lack */

/* One call allocates the pages and spares their first use a fault. Kernels before 5.14 refuse it.
 */
static bool populate(const struct sm_segment *segment, char *address, size_t offset, size_t bytes)
{
    size_t before = (uintptr_t)address % segment->page;
    return madvise(address - before, before + bytes, POPULATE_WRITE) == 0 ||
           reserve(segment, offset, bytes);
}

bool sm_segment_reserve_channel(const struct sm_segment *segment, uint32_t receiver,
                                enum sm_reserved part)
{
    char *from =
        (char *)sm_channel_to(segment, receiver) - (part == SM_WHOLE ? SM_HOME_RING : SM_FIRST_LAP);
    size_t row_at = group_at(segment, segment->local_rank / segment->group_size, 0);
    return populate(segment, from, row_at + (size_t)(from - segment->outgoing),
                    part == SM_WHOLE ? segment->channel_bytes : SM_SMALL_PAGE);
}

void *sm_segment_board(const struct sm_segment *segment)
{
    return reserve(segment, segment->board_at, segment->channels_at - segment->board_at)
               ? segment->base + segment->board_at
               : NULL;
}

void *sm_segment_reserve_ring(const struct sm_segment *segment, size_t offset, size_t bytes)
{
    char *ring = segment->pool + offset;
    return populate(segment, ring, pool_at(segment, segment->local_rank) + offset, bytes) ? ring
                                                                                          : NULL;
}

void sm_segment_release_ring(const struct sm_segment *segment, size_t offset, size_t bytes)
{
    /* A ring has to start as zeros. */
    if (madvise(segment->pool + offset, bytes, MADV_REMOVE) != 0)
        memset(segment->pool + offset, 0, bytes);
}

bool sm_segment_reserve_area(const struct sm_segment *segment, uint32_t owner, size_t offset,
                             size_t bytes)
{
    return populate(segment, sm_area_of(segment, owner) + offset, area_at(segment, owner) + offset,
                    bytes);
}

void *sm_segment_map_ring(const struct sm_segment *segment, uint32_t owner, uint64_t offset,
                          size_t bytes)
{
    size_t pool_bytes = segment->geometry.pool_bytes;
    if (offset > pool_bytes || bytes > pool_bytes - offset)
        return NULL;
    /* The reader never writes, but between AMD's cores a read-only mapping takes a third longer. */
    void *ring = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, segment->descriptor,
                      (off_t)(pool_at(segment, owner) + offset));
    if (ring == MAP_FAILED)
        return NULL;
    madvise(ring, bytes, POPULATE_READ);
    return ring;
}
