#include "btl/sm/segment.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

/* A process maps the channels that it writes and those that it reads: 7 MiB at most, until
 * thousands of processes push the rings down to their least size. */
enum { BYTES_PER_SENDER = 3584 << 10, LEAST_RING = 1 << 10, PAGE = 4 << 10 };

static void lay_out(struct sm_segment *segment)
{
    /* A word for each record that the ring can hold, and the fixed ones. */
    size_t words = 1;
    while (words < segment->ring_bytes / CACHE_LINE)
        words *= 2;
    segment->word_count = BTL_WORDS_FIXED + words;
    segment->ring_at = sizeof(struct sm_channel) + segment->word_count * sizeof(uint64_t);
    segment->channel_bytes = segment->ring_at + segment->ring_bytes;
    if (segment->channel_bytes > 2 * (size_t)PAGE)
        segment->channel_bytes = size_round_up(segment->channel_bytes, PAGE);

    size_t processes = segment->processes;
    segment->mailbox_bytes = size_round_up(
        offsetof(struct sm_mailbox, rung) + 2 * size_round_up(processes, 64) / 8, SM_APART);
    segment->channels_at = size_round_up(processes * segment->mailbox_bytes, PAGE);
    segment->board_at =
        size_round_up(segment->channels_at + processes * processes * segment->channel_bytes, PAGE);
    segment->bytes = segment->board_at + (processes + 1) * BTL_BOARD_PAGE;
}

uint32_t sm_ring_bytes(uint32_t processes, size_t wanted)
{
    size_t share = BYTES_PER_SENDER / (processes - 1);
    struct sm_segment trial = {
        .processes = processes,
        .ring_bytes = (uint32_t)size_max(size_min(wanted, share) / LEAST_RING, 1) * LEAST_RING};
    for (lay_out(&trial); trial.channel_bytes > share && trial.ring_bytes > LEAST_RING;
         lay_out(&trial))
        trial.ring_bytes -= LEAST_RING;
    return trial.ring_bytes;
}

static bool reserve(int descriptor, size_t offset, size_t bytes)
{
    int error;
    do
        error = posix_fallocate(descriptor, (off_t)offset, (off_t)bytes);
    while (error == EINTR);
    errno = error;
    return error == 0;
}

enum tern_status sm_segment_attach(struct sm_segment *segment, int descriptor)
{
    lay_out(segment);
    segment->descriptor = descriptor;
    void *base = mmap(NULL, segment->bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (base == MAP_FAILED)
        return status_fail(TERN_NO_MEMORY,
                           "cannot map %zu MiB of address space for shared memory: %s; raise "
                           "`ulimit -v` or lower btl_sm_ring_size",
                           segment->bytes >> 20, strerror(errno));
    /* A core dump would otherwise fill in every unused channel. */
    madvise(base, segment->bytes, MADV_DONTDUMP);
    segment->base = base;
    return TERN_OK;
}

enum tern_status sm_segment_create(struct sm_segment *segment)
{
    lay_out(segment);
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < segment->bytes)
        return status_fail(TERN_NO_MEMORY,
                           "shared memory needs a nameless file of %zu KiB; raise `ulimit -f` or "
                           "lower btl_sm_ring_size",
                           segment->bytes >> 10);
    segment->descriptor = memfd_create("tern", MFD_CLOEXEC);
    if (segment->descriptor < 0 || ftruncate(segment->descriptor, (off_t)segment->bytes) != 0 ||
        !reserve(segment->descriptor, 0, segment->channels_at))
        return status_fail(TERN_NO_MEMORY, "cannot create shared memory: %s", strerror(errno));
    return sm_segment_attach(segment, segment->descriptor);
}

void sm_segment_close(struct sm_segment *segment)
{
    if (segment->base)
        munmap(segment->base, segment->bytes);
    if (segment->descriptor >= 0)
        close(segment->descriptor);
}

bool sm_segment_reserve(const struct sm_segment *segment, const struct sm_channel *channel)
{
    return reserve(segment->descriptor, (size_t)((const char *)channel - segment->base),
                   segment->channel_bytes);
}

void *sm_segment_board(const struct sm_segment *segment)
{
    return reserve(segment->descriptor, segment->board_at, segment->bytes - segment->board_at)
               ? segment->base + segment->board_at
               : NULL;
}

/* Kernels before 5.14 refuse, and channels so small that they share pages need no help. */
void sm_segment_touch(const struct sm_segment *segment, struct sm_channel *channel)
{
    enum { POPULATE_WRITE = 23 }; /* MADV_POPULATE_WRITE, which older headers lack */
    if (segment->channel_bytes % PAGE == 0)
        madvise(channel, segment->channel_bytes, POPULATE_WRITE);
}
