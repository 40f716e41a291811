/* Learning that a peer is gone, and telling one that it has been given up.
 *
 * Each process holds a record lock on its own byte of the segment's file. The kernel drops such a
 * lock when the process ends, keeps it while the process is stopped, and gives none to a forked
 * child, which would keep a socket open. */
#include "btl/sm/sm.h"
#include "opal/sys/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct flock lock_of(uint32_t local_rank)
{
    return (struct flock){
        .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = local_rank, .l_len = 1};
}

void sm_show_life(struct sm *sm)
{
    struct flock lock = lock_of(sm->local_rank);
    if (fcntl(sm->segment.descriptor, F_SETLK, &lock) == 0)
        atomic_store(&sm->mailbox->holds_lock, true);
}

/* False also if that cannot be told. Unlike kill, this sees through a zombie. */
static bool runs(pid_t process)
{
    int handle = process ? (int)syscall(SYS_pidfd_open, process, 0) : -1;
    if (handle < 0) /* with none to spare, the next check may tell */
        return process && (errno == EMFILE || errno == ENFILE || errno == ENOMEM);
    bool has_exited = poll(&(struct pollfd){handle, POLLIN, 0}, 1, 0) > 0;
    close(handle);
    return !has_exited;
}

/* A peer that is still in MPI_Init holds no lock yet, so its socket has to tell. */
static bool has_ended(const struct sm *sm, const struct sm_endpoint *peer)
{
    if (!atomic_load(&peer->mailbox->holds_lock))
        return local_socket_is_gone(sm->probe, peer->mailbox->address.socket);
    struct flock lock = lock_of(peer->local_rank);
    if (fcntl(sm->segment.descriptor, F_GETLK, &lock) != 0 || lock.l_type != F_UNLCK)
        return false;
    /* A live program drops the lock too, if it copies the descriptor and closes the copy. */
    return atomic_load(&peer->mailbox->closed) ||
           local_socket_is_gone(sm->probe, peer->mailbox->address.socket) || !runs(peer->pid);
}

static _Atomic uint64_t *given_up_word(const struct sm *sm, struct sm_mailbox *mailbox,
                                       uint32_t local_rank)
{
    return &mailbox->rung[size_round_up(sm->segment.geometry.processes, 64) / 64 + local_rank / 64];
}

static enum sm_fate fate_of(const struct sm *sm, const struct sm_endpoint *peer)
{
    if (atomic_load(given_up_word(sm, sm->mailbox, peer->local_rank)) >> peer->local_rank % 64 & 1)
        return SM_GAVE_UP;
    if (has_ended(sm, peer))
        return atomic_load(&peer->mailbox->closed) ? SM_LEFT : SM_DIED;
    bool is_starved = peer->refused_since &&
                      clock_coarse_nanoseconds() - peer->refused_since > sm->btl.host->timeout;
    return is_starved ? SM_STARVED : SM_ALIVE;
}

void sm_watch(struct btl_endpoint *endpoint)
{
    struct sm *sm = sm_of(endpoint->btl);
    struct sm_endpoint *peer = sm_endpoint_of(endpoint);
    if (peer->fate != SM_ALIVE || (peer->fate = fate_of(sm, peer)) == SM_ALIVE)
        return;
    sm->has_losses = true;
    endpoint->can_get = endpoint->can_put = false; /* its number may soon be another process's */
    sm->polls_until_review = 0;
}

/* The engine has already stopped all gets and puts, so this only tells the peer. */
void sm_abandon(struct btl_endpoint *endpoint)
{
    const struct sm *sm = sm_of(endpoint->btl);
    struct sm_mailbox *mailbox = sm_endpoint_of(endpoint)->mailbox;
    sm->fifos[sm_endpoint_of(endpoint)->local_rank].is_abandoned = true;
    atomic_fetch_or(given_up_word(sm, mailbox, sm->local_rank), UINT64_C(1) << sm->local_rank % 64);
}

const char *sm_reason_of(enum sm_fate fate)
{
    static const char *const reasons[] = {
        [SM_DIED] = "it ended before MPI_Finalize",
        [SM_GAVE_UP] = "it gave up on this rank",
        [SM_STARVED] = "the system is out of memory for a shared ring to it",
    };
    return reasons[fate];
}
