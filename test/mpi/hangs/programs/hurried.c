/* hurried SCENE: correct traffic and then a deadlock, under a clock that runs fast. A pause of a
 * millisecond then starts deadlock detection, so one run has hundreds of its votes. Ranks also stop
 * at random inside Tern, as they would on a crowded host. */
#include "test/mpi/hangs/programs/scene.h"

#include <poll.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/syscall.h>

enum { HURRY = 1000, ROUNDS = 200, LONGEST_PAUSE = 4000, CALLS_PER_STOP = 200 };
enum { NANOSECONDS = 1000000000 };

static _Atomic int64_t hurried_since;

static int64_t nanoseconds_of(struct timespec time)
{
    return time.tv_sec * NANOSECONDS + time.tv_nsec;
}

static struct timespec timespec_of(int64_t nanoseconds)
{
    return (struct timespec){nanoseconds / NANOSECONDS, nanoseconds % NANOSECONDS};
}

static int64_t real_time(void)
{
    struct timespec now;
    syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
    return nanoseconds_of(now);
}

static void pause_once_in(int chances)
{
    static _Thread_local unsigned seed;
    seed = seed ? seed : (unsigned)gettid();
    if (rand_r(&seed) % chances == 0)
        usleep((unsigned)rand_r(&seed) % LONGEST_PAUSE);
}

/* These two override the C library's functions, for Tern's calls too. */
__attribute__((visibility("default"))) int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    if (!hurried_since || (clock_id != CLOCK_MONOTONIC && clock_id != CLOCK_MONOTONIC_COARSE))
        return (int)syscall(SYS_clock_gettime, clock_id, tp);
    pause_once_in(CALLS_PER_STOP);
    *tp = timespec_of(hurried_since + (real_time() - hurried_since) * HURRY);
    return 0;
}

__attribute__((visibility("default"))) int ppoll(struct pollfd *fds, nfds_t nfds,
                                                 const struct timespec *timeout, const sigset_t *ss)
{
    struct timespec limit = timespec_of(timeout ? nanoseconds_of(*timeout) : 0);
    if (hurried_since)
        limit = timespec_of(nanoseconds_of(limit) / HURRY);
    return (int)syscall(SYS_ppoll, fds, nfds, timeout ? &limit : NULL, ss, sizeof(uint64_t));
}

/* ---- Traffic ---- */

enum step { RELAY, SYNCHRONOUS, PROBE, CANCEL, REDUCE, STEPS };

static void pass(enum step step, int from, int to, int bytes, char *data, MPI_Comm comm)
{
    MPI_Request request;
    if (rank == from && step == SYNCHRONOUS) {
        MPI_Ssend(data, bytes, MPI_BYTE, to, 1, comm);
    } else if (rank == from) {
        if (step == CANCEL) {
            MPI_Issend(data, bytes, MPI_BYTE, to, 2, comm, &request);
            MPI_Cancel(&request);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
        }
        MPI_Send(data, bytes, MPI_BYTE, to, 1, comm);
    } else if (rank == to) {
        if (step == PROBE)
            MPI_Probe(from, 1, comm, MPI_STATUS_IGNORE);
        MPI_Irecv(data, bytes, MPI_BYTE, from, 1, comm, &request);
        MPI_Waitany(1, &request, &(int){0}, MPI_STATUS_IGNORE);
    }
}

/* All ranks draw the same steps. Only the holder of the turn can act, so the others wait. */
static void *take_turns(void *argument)
{
    static const int lengths[] = {0, 8, 4 << 10, 40 << 10, 300 << 10};
    MPI_Comm comm = *(MPI_Comm *)argument;
    char *data = calloc(1, LONG);
    unsigned seed = 1;
    for (int round = 0, holder = 0; round < ROUNDS; round++) {
        enum step step = (enum step)(rand_r(&seed) % STEPS);
        int bytes = lengths[(size_t)rand_r(&seed) % (sizeof lengths / sizeof *lengths)];
        int next = (holder + 1 + rand_r(&seed) % (size - 1)) % size;
        if (rank == holder)
            pause_once_in(1);
        if (step == REDUCE) {
            MPI_Request request;
            MPI_Iallreduce(MPI_IN_PLACE, data, bytes, MPI_BYTE, MPI_BOR, comm, &request);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
        } else {
            pass(step, holder, next, bytes, data, comm);
        }
        holder = next;
    }
    free(data);
    return NULL;
}

/* The report of this final deadlock shows that detection was running. */
static void deadlock(void)
{
    MPI_Barrier(WORLD);
    if (rank == 0)
        puts("all arrived");
    receive((rank + 1) % size, 5);
}

static void traffic(void)
{
    hurried_since = real_time();
    take_turns(&(MPI_Comm){WORLD});
    deadlock();
}

static void threads(void)
{
    MPI_Comm copy;
    MPI_Comm_dup(WORLD, &copy);
    hurried_since = real_time();
    pthread_t other = start(take_turns, &copy);
    take_turns(&(MPI_Comm){WORLD});
    pthread_join(other, NULL);
    deadlock();
}

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {SCENE(traffic), SCENE(threads), {0}};
    return play(scenes, argc, argv);
}
