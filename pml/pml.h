/* The engine's interface: tagged messages between the processes of a job.
 *
 * Messages from one process are matched in the order sent, and receives in the order posted.
 * The caller owns each request's memory, and keeps it, its buffer and its layout alive until the
 * request is done. With `threaded` set, any thread may make any call. */
#ifndef TERN_PML_PML_H
#define TERN_PML_PML_H

#include "bml/task.h"
#include "opal/job/exchange.h"
#include "opal/param/param.h"
#include "pml/base/request.h"

struct pml_message;

/* Makes the changes to the environment that parameters ask for. That is safe only before the
 * launcher's library or a driver has started a thread. */
enum tern_status pml_prepare_environment(void);

/* Collective over the job. */
enum tern_status pml_open(struct exchange *exchange, bool threaded, struct pml **opened);

/* The same for an owner with a protocol of its own. Its client of the BML gets the id CLIENT_OWNER,
 * and the kind of packet WIRE_OWNERS. */
enum tern_status pml_open_with_client(struct exchange *exchange, bool threaded,
                                      const struct bml_client *client, struct pml **opened);

/* Lets operations go on while the program is outside MPI, until pml_close: see bml/background.h.
 * An owner that uses a network transport must call it, soon after pml_open. */
enum tern_status pml_start_background(struct pml *engine);

/* Ends that early, for an owner that is about to read the engine without its lock. */
void pml_stop_background(struct pml *engine);

/* False before that is started, after it has ended, and if the user has turned it off. */
bool pml_works_in_background(const struct pml *engine);

/* Has a worker thread call `task->run`, which may block for long, as on a file. Tasks start in
 * order, and a few run at once. A task may start sends and receives, arrange callbacks, offload
 * tasks and call pml_finish, under the rules for pml_when_done_anywhere; it must not wait or poll.
 * False if background progress is off or no thread can be had: the caller then does the work. Any
 * thread or callback may call this. pml_close waits for the tasks. */
bool pml_offload(struct pml *engine, struct bml_task *task);

/* Gives an array, by process of this job, of the lowest rank on that process's host. The engine
 * owns it, and every rank's is the same. The first call may ask the launcher once for each host,
 * but needs no other rank. An error has its message set, and a later call tries again. It takes the
 * engine's lock. */
enum tern_status pml_hosts(struct pml *engine, const uint32_t **hosts);

/* Whether a peer has been lost, or one has passed a failure on. */
bool pml_knows_of_failure(struct pml *engine);

/* This process starts no more collective operations but those that end the job. If it knows of a
 * failure, the others that wait for it in one then fail too. */
void pml_begin_ending(struct pml *engine);

/* For the end of a job, once no process will post another receive: waits until each cancellable
 * send has either been received or, if no receive wants it, been withdrawn. */
void pml_resolve_sends(struct pml *engine);

/* Delivers the packets still queued, then frees the engine. The caller has made sure, by a
 * barrier, that no process waits for a transfer from this one. */
void pml_close(struct pml *engine);

/* The parameter tables of the engine and its built-in transports; null past the last. */
const struct param_table *pml_param_table(size_t index);

/* The same for the modules that are installed, which this loads. */
const struct param_table *pml_module_param_table(size_t index);

/* The same for only those that pml_open would load for this job. */
const struct param_table *pml_chosen_module_param_table(struct exchange *exchange, size_t index);

/* ---- Sending. `process` indexes bml/process.h's table; the receiver sees `envelope.source` */

/* Sends a small message at once with no request, or returns false having done nothing. */
bool pml_send_now(struct pml *engine, uint32_t process, struct pml_envelope envelope,
                  const struct dt_buffer *data);

/* Starts a send. `mode` is a combination of enum pml_send_mode. Errors show in the request. */
void pml_send(struct pml *engine, struct pml_request *request, uint32_t process,
              struct pml_envelope envelope, const struct dt_buffer *data, unsigned mode);

/* Sends a notice of failure in place of a message. It is ordered and matched like one, but never
 * waits for its receive, which ends with TERN_SENDER_FAILED, an untouched buffer, and `code` in
 * `result.bytes`. `code` is not 0. */
COLD void pml_send_failure(struct pml *engine, struct pml_request *request, uint32_t process,
                           struct pml_envelope envelope, uint32_t code);

/* ---- Receiving. The source and the tag of the match `bits` may each be MATCH_ANY ---- */

/* With no message there, it fails as soon as a process of `group` that it could match is lost. */
void pml_receive(struct pml *engine, struct pml_request *request, const struct pml_group *group,
                 struct pml_envelope bits, const struct dt_buffer *data);

/* The same for a caller that returns to the program: a long one goes on in the background. */
void pml_start_receive(struct pml *engine, struct pml_request *request,
                       const struct pml_group *group, struct pml_envelope bits,
                       const struct dt_buffer *data);

/* Looks for the message that a receive would get, and waits for one if `block`. With `taken`,
 * it also removes the message from matching, for pml_receive_message. TERN_PENDING: there is none
 * yet. An error has its message set. */
enum tern_status pml_probe(struct pml *engine, const struct pml_group *group,
                           struct pml_envelope bits, bool block, struct pml_result *found,
                           struct pml_message **taken);

void pml_receive_message(struct pml *engine, struct pml_request *request,
                         struct pml_message *message, const struct dt_buffer *data);

/* For the end of a job, when one thread is left: discards the messages that were taken by a probe
 * and never received, whose senders could neither finish nor withdraw them. */
void pml_drop_taken(struct pml *engine);

/* Takes a context's unreceived messages out of matching, so that its id can be used again. Their
 * senders can still cancel them. */
void pml_forget_context(struct pml *engine, uint32_t context);

enum pml_fate {
    PML_KEEP,
    PML_FORGET,  /* as pml_forget_context does */
    PML_DISCARD, /* its sender hears that it was received */
};

/* Asks `judge`, under the engine's lock, what is to become of each unreceived message. */
COLD void pml_sweep_unexpected(struct pml *engine,
                               enum pml_fate (*judge)(struct pml_envelope, const void *),
                               const void *argument);

/* Operations that every process carries out one after another, each under a tag of its own. When a
 * receive of one has to wait, the engine discards the messages for earlier ones. If its
 * source has sent one for a later operation instead, the receive ends with TERN_SENDER_FAILED and
 * the code 0. The functions are called under the engine's lock. */
struct pml_sequence {
    bool (*includes)(struct pml_envelope bits);
    /* Negative if `tag` is that of an earlier operation, positive for a later, and 0 for neither.
     */
    int (*compare)(int64_t tag, int64_t wanted);
    /* Wider than `includes`: any collective operation but those that end the job. */
    bool (*is_collective)(struct pml_envelope envelope);
    /* The context on which that source receives the operations' messages. */
    uint32_t (*context_at)(const struct pml_group *group, int32_t source);
};

/* Before the first receive. */
void pml_set_sequence(struct pml *engine, const struct pml_sequence *sequence);

/* ---- Completion ---- */

/* Tries to withdraw a receive, or a send started as PML_CANCELLABLE, even one already done. The
 * request is then done, at once or later, and `result.cancelled` tells. False if it is known
 * at once that this attempt changes nothing. */
bool pml_cancel(struct pml *engine, struct pml_request *request);

/* Takes one step, without blocking. True if anything moved. */
bool pml_progress(struct pml *engine);

/* Takes steps until nothing more moves, or until `enough`, which may be null, says so. The calling
 * thread asks it, outside the lock, after each step that completed a request or brought a message.
 * True if anything moved. */
bool pml_drain(struct pml *engine, bool (*enough)(void *), void *argument);

/* As pml_drain, for a caller that polls in a loop: an idle call gives way to other processes
 * where they compete for the processor. */
void pml_poll_until(struct pml *engine, bool (*enough)(void *), void *argument);

static inline void pml_poll(struct pml *engine)
{
    pml_poll_until(engine, NULL, NULL);
}

void pml_wait(struct pml *engine, struct pml_request *request);

/* Waits until `ready`, which any thread may evaluate, under the engine's lock: it only reads,
 * and its answer changes only when some request becomes done. */
void pml_wait_until(struct pml *engine, bool (*ready)(const void *), const void *argument);

/* Has waiters evaluate `ready` again, for a callback that has changed its answer. */
void pml_wake_waiters(struct pml *engine);

/* Sets the message of a request's error, for status_text. */
COLD void pml_describe_error(struct pml *engine, const struct pml_request *request);

#endif
