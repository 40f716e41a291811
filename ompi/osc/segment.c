/* The first of a host's ranks makes a memfd and lays it out. It passes the descriptor to each of
 * the others over a socket that lasts only as long as that takes. */
#include "ompi/osc/segment.h"

#include "ompi/construct/split.h"
#include "ompi/core/api.h"
#include "ompi/osc/window.h"
#include "opal/heap/file.h"
#include "opal/heap/heap.h"
#include "opal/sys/local_socket.h"
#include "opal/sys/process.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <unistd.h>

enum { TAG_PART, TAG_ADDRESS, TAG_VERDICT };

struct address {
    uint64_t secret;
    struct local_socket_name socket; /* empty if the rank could not open one */
};

/* What travels with the descriptor. */
struct grant {
    uint64_t secret, bytes, alignment;
};

/* ---- Neighbours ---- */

static int compare_ranks(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

static int make_lists(struct osc_neighbours *neighbours, size_t room)
{
    *neighbours = (struct osc_neighbours){calloc(room, sizeof(int)),
                                          calloc(room, sizeof(struct osc_part)), 0};
    return neighbours->ranks && neighbours->parts ? MPI_SUCCESS : error_no_memory();
}

static int find_among_jobs(struct comm *comm, struct osc_neighbours *neighbours)
{
    struct coll coll;
    uint64_t own;
    coll_init(&coll, comm, coll_next_tag(comm, COLLECTIVE_BLOCKING), NULL);
    int error = make_lists(neighbours, (size_t)comm->size);
    coll_fail(&coll, error);
    const uint64_t *hosts = split_gather_hosts(&coll, comm, &own);
    for (int rank = 0; !error && !coll.error && rank < comm->size; rank++)
        if (hosts[rank] == own)
            neighbours->ranks[neighbours->count++] = rank;
    return coll_end(&coll, error);
}

int osc_find_neighbours(struct comm *comm, struct osc_neighbours *neighbours)
{
    const struct exchange *job = &runtime.job->exchange;
    if (comm_is_mixed(comm))
        return find_among_jobs(comm, neighbours);
    int error = make_lists(neighbours, job->local_count);
    if (error)
        return error;
    for (uint32_t i = 0; i < job->local_count; i++) {
        int rank = group_rank(comm->peers, job->local_ranks[i]);
        if (rank != MPI_UNDEFINED)
            neighbours->ranks[neighbours->count++] = rank;
    }
    qsort(neighbours->ranks, neighbours->count, sizeof(int), compare_ranks);
    return MPI_SUCCESS;
}

void osc_free_neighbours(struct osc_neighbours *neighbours)
{
    free(neighbours->ranks);
    free(neighbours->parts);
}

/* ---- The file and its layout ---- */

static int fail_to_share(const char *step, size_t bytes)
{
    return error_fail(errno == ENOMEM ? MPI_ERR_NO_MEM : MPI_ERR_RMA_SHARED,
                      "cannot %s %zu bytes of shared memory: %s", step, bytes, strerror(errno));
}

static void init_control(struct osc_control *control, int rank, uint64_t offset)
{
    pthread_mutexattr_t attributes;
    *control = (struct osc_control){.rank = rank, .offset = offset};
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&control->mutex, &attributes);
    pthread_mutexattr_destroy(&attributes);
}

/* Writes the control blocks too, unless they are null. The result has SIZE_MAX bytes if it is too
 * large. A part of a page or more gets pages of its own, which then lie on its rank's NUMA node. */
static struct osc_part lay_out(const struct osc_neighbours *neighbours, bool are_adjacent,
                               struct osc_control controls[])
{
    const size_t page = (size_t)getpagesize(), most = PTRDIFF_MAX / 4;
    struct osc_part whole = {neighbours->count * sizeof(struct osc_control), page};
    for (size_t i = 0; i < neighbours->count; i++)
        whole.alignment = size_max(whole.alignment, neighbours->parts[i].alignment);
    for (size_t i = 0; i < neighbours->count; i++) {
        struct osc_part part = neighbours->parts[i];
        if (whole.bytes > most || whole.alignment > most || part.bytes > most)
            return (struct osc_part){SIZE_MAX, page};
        if (!are_adjacent)
            whole.bytes =
                size_round_up(whole.bytes, size_max(part.alignment, part.bytes >= page ? page : 1));
        else if (i == 0)
            whole.bytes = size_round_up(whole.bytes, whole.alignment);
        if (controls)
            init_control(&controls[i], neighbours->ranks[i], whole.bytes);
        whole.bytes += part.bytes;
    }
    whole.bytes = size_round_up(whole.bytes + 1, page); /* an empty last part has an address too */
    return whole;
}

/* The kernel charges nothing for a file's size. So it is asked whether it would give the process
 * that much private memory, as malloc would ask. */
static int check_size(size_t bytes)
{
    void *probe =
        mmap(NULL, size_max(bytes, 1), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (probe == MAP_FAILED)
        return error_fail(MPI_ERR_NO_MEM, "cannot allocate %zu bytes", bytes);
    munmap(probe, size_max(bytes, 1));
    return MPI_SUCCESS;
}

static int make_file(size_t bytes, int *descriptor)
{
    struct rlimit limit;
    if (bytes == SIZE_MAX)
        return error_fail(MPI_ERR_NO_MEM, "the window is larger than the address space");
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < bytes) /* or SIGXFSZ would come */
        return error_fail(MPI_ERR_RMA_SHARED,
                          "%zu bytes of shared memory are more than `ulimit -f` allows", bytes);
    *descriptor = memfd_create("tern-window", MFD_CLOEXEC);
    if (*descriptor < 0 || ftruncate(*descriptor, (off_t)bytes) != 0 ||
        (heap_accounting_is_strict() && fallocate(*descriptor, 0, 0, (off_t)bytes) != 0))
        return fail_to_share("make", bytes);
    return MPI_SUCCESS;
}

static int map_file(struct osc_segment *segment, int descriptor, struct grant grant)
{
    size_t slack = grant.alignment - (size_t)getpagesize();
    char *wide = mmap(NULL, grant.bytes + slack, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (wide == MAP_FAILED)
        return fail_to_share("map", grant.bytes);
    size_t before = size_round_up((uintptr_t)wide, grant.alignment) - (uintptr_t)wide;
    void *start = mmap(wide + before, grant.bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
                       descriptor, 0);
    if (start == MAP_FAILED) {
        int error = fail_to_share("map", grant.bytes);
        munmap(wide, grant.bytes + slack);
        return error;
    }
    if (before)
        munmap(wide, before);
    if (slack > before)
        munmap(wide + before + grant.bytes, slack - before);
    segment->controls = start;
    segment->mapped_bytes = grant.bytes;
    return MPI_SUCCESS;
}

/* ---- Passing it on ---- */

/* Descriptors that are on their way count against the sender, until their recipients have run. */
static int pass_descriptor(int own, struct address to, struct grant grant, int descriptor)
{
    enum { MOST_NAPS = 60000 };
    grant.secret = to.secret;
    for (int naps = 0; !local_socket_send(own, to.socket, (struct iovec){&grant, sizeof grant},
                                          descriptor, false);
         naps++) {
        if ((errno != EAGAIN && errno != ETOOMANYREFS) || naps == MOST_NAPS)
            return fail_to_share("pass on", grant.bytes);
        if (!pml_progress(runtime.engine))
            usleep(1000);
    }
    return MPI_SUCCESS;
}

/* Whatever fails, each neighbour is heard and answered. */
static void lead(struct osc_segment *segment, MPI_Comm comm,
                 const struct osc_neighbours *neighbours, bool are_adjacent, int own,
                 struct failure *failure)
{
    for (size_t i = 1; i < neighbours->count; i++)
        failure_note(failure, api_recv(&neighbours->parts[i], sizeof(struct osc_part), MPI_BYTE,
                                       neighbours->ranks[i], TAG_PART, comm, MPI_STATUS_IGNORE));
    struct osc_part whole = lay_out(neighbours, are_adjacent, NULL);
    struct grant grant = {.bytes = whole.bytes, .alignment = whole.alignment};
    int descriptor = -1;
    if (!failure->error)
        failure_note(failure, make_file(whole.bytes, &descriptor));
    if (!failure->error)
        failure_note(failure, map_file(segment, descriptor, grant));
    if (!failure->error)
        lay_out(neighbours, are_adjacent, segment->controls);
    for (size_t i = 1; i < neighbours->count; i++) {
        struct address to = {0};
        failure_note(failure, api_recv(&to, sizeof to, MPI_BYTE, neighbours->ranks[i], TAG_ADDRESS,
                                       comm, MPI_STATUS_IGNORE));
        if (!failure->error && to.socket.length)
            failure_note(failure, pass_descriptor(own, to, grant, descriptor));
        failure_note(failure, api_send(failure, failure->error ? sizeof *failure : 0, MPI_BYTE,
                                       neighbours->ranks[i], TAG_VERDICT, comm));
    }
    if (descriptor >= 0)
        close(descriptor);
}

static void follow(struct osc_segment *segment, MPI_Comm comm, int leader, struct osc_part part,
                   int own, struct address address, struct failure *failure)
{
    struct failure verdict = {0};
    failure_note(failure, api_send(&part, sizeof part, MPI_BYTE, leader, TAG_PART, comm));
    failure_note(failure, api_send(&address, sizeof address, MPI_BYTE, leader, TAG_ADDRESS, comm));
    failure_note(failure, api_recv(&verdict, sizeof verdict, MPI_BYTE, leader, TAG_VERDICT, comm,
                                   MPI_STATUS_IGNORE));
    failure_note(failure, failure_recall(&verdict));
    if (failure->error)
        return;
    struct grant grant;
    int descriptor;
    if (!local_socket_receive(own, address.secret, (struct iovec){&grant, sizeof grant},
                              &descriptor) ||
        descriptor < 0) {
        failure_note(failure,
                     error_fail(MPI_ERR_RMA_SHARED,
                                "no shared memory came from rank %d: it is in another network "
                                "namespace, or `ulimit -n` leaves no descriptor",
                                leader));
        return;
    }
    failure_note(failure, map_file(segment, descriptor, grant));
    close(descriptor);
}

int osc_segment_share(struct osc_segment *segment, struct comm *comm,
                      const struct osc_neighbours *neighbours, struct osc_part part,
                      bool are_adjacent, void **memory)
{
    struct failure failure = {0};
    struct address address = {0};
    int own = -1;
    failure_note(&failure, check_size(part.bytes));
    if (getrandom(&address.secret, sizeof address.secret, 0) != sizeof address.secret)
        failure_note(&failure, fail_to_share("protect", part.bytes));
    if (!failure.error && local_socket_open(&own, &address.socket) != TERN_OK)
        failure_note(&failure, MPI_ERR_RMA_SHARED);
    neighbours->parts[0] = part;
    if (comm->rank == neighbours->ranks[0])
        lead(segment, comm_handle(comm), neighbours, are_adjacent, own, &failure);
    else
        follow(segment, comm_handle(comm), neighbours->ranks[0], part, own, address, &failure);
    if (own >= 0)
        close(own);
    if (failure.error)
        return failure_recall(&failure);
    segment->count = neighbours->count;
    *memory = (char *)segment->controls + osc_segment_find(segment, comm->rank)->offset;
    return MPI_SUCCESS;
}

/* ---- The rest ---- */

int osc_segment_make_private(struct osc_segment *segment, int rank, struct osc_part part,
                             void **memory)
{
    if (!(segment->controls = aligned_alloc(CACHE_LINE, sizeof(struct osc_control))) ||
        !(*memory = segment->private_memory = heap_allocate(part.bytes, part.alignment)))
        return error_fail(MPI_ERR_NO_MEM, "cannot allocate %zu bytes", part.bytes);
    segment->count = 1;
    init_control(segment->controls, rank, 0);
    return MPI_SUCCESS;
}

void osc_segment_close(struct osc_segment *segment)
{
    if (segment->mapped_bytes)
        munmap(segment->controls, segment->mapped_bytes);
    else
        free(segment->controls);
    heap_free(segment->private_memory);
    *segment = (struct osc_segment){0};
}

/* The liveness check cannot tell, as this thread may hold the engine's lock. A count that is up for
 * less than a tick of the coarse clock costs no system call. */
static bool has_died(const struct osc_control *other, uint64_t waited_since)
{
    return clock_coarse_nanoseconds() != waited_since && osc.pid_namespace &&
           other->pid_namespace == osc.pid_namespace && process_has_exited(other->pid);
}

int osc_await_neighbours(const struct osc_segment *segment, enum osc_activity activity)
{
    uint64_t began = clock_coarse_nanoseconds(), tries = 0;
    for (const struct osc_control *other = segment->controls;
         other < segment->controls + segment->count; other++)
        for (; other->activities[activity] && !has_died(other, began); lock_pause(++tries))
            if (clock_coarse_nanoseconds() - began > osc.engine->bml.host.timeout)
                return error_fail(MPI_ERR_PROC_ABORTED,
                                  "rank %d has stopped or died in the middle of an operation",
                                  (int)other->rank);
    return MPI_SUCCESS;
}

struct osc_control *osc_segment_find(const struct osc_segment *segment, int rank)
{
    _Static_assert(offsetof(struct osc_control, rank) == 0, "compare_ranks reads it there");
    return bsearch(&rank, segment->controls, segment->count, sizeof(struct osc_control),
                   compare_ranks);
}
