/* Buffered sends: the buffers of the process, of sessions and of communicators, and what is in
 * them.
 *
 * A buffer admits any messages whose packed sizes add up to no more than its own: bookkeeping is
 * kept elsewhere, and a message that fits only in pieces is placed on the heap instead. */
#ifndef TERN_OMPI_P2P_BSEND_H
#define TERN_OMPI_P2P_BSEND_H

#include "ompi/comm/comm.h"
#include "opal/sys/lock.h"

struct bsend_buffer {
    char *base; /* or MPI_BUFFER_AUTOMATIC */
    size_t size, used;
    struct link placed;  /* the slots that lie in it, by address */
    struct link *newest; /* in `placed`, or the list itself: where the search for space begins */
    size_t slot_count;
    uint64_t slots_made;
    struct link flushes;
};

/* One message's room. */
struct bsend_slot {
    struct bsend_buffer *buffer; /* null once released */
    char *data;
    size_t bytes;
    uint64_t number;
    bool on_heap;
    struct link link;
};

/* Guards every buffer and message. It is taken before the engine's lock. */
extern struct lock bsend_lock;

/* With the lock held. Fails with MPI_ERR_BUFFER or MPI_ERR_NO_MEM. */
int bsend_take_slot(const struct comm *comm, size_t bytes, struct bsend_slot *slot);
void bsend_release_slot(struct bsend_slot *slot);

/* For MPI_Comm_free: waits for the messages in the communicator's buffer, and detaches it. */
void bsend_leave_comm(struct comm *comm);

/* The same for a session's buffer, and for the process's. */
void bsend_leave_session(struct session *session);
void bsend_leave_process(void);

/* Under the engine's lock: whether a pending send is a buffered one of that session. */
bool bsend_lingers_in(const struct pml_request *send, const struct session *session);

/* For ompi/runtime/. The second comes once nothing is pending. */
void bsend_follow_thread_level(void);
void bsend_close(void);

#endif
