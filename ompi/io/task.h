/* An access that goes in steps, each of which names the next, and the request of a nonblocking one.
 * Its runner chooses the threads. After an error the steps go on, but do no more work. */
#ifndef TERN_OMPI_IO_TASK_H
#define TERN_OMPI_IO_TASK_H

#include "ompi/io/access.h"
#include "ompi/io/runner.h"

struct task;
typedef void task_step(struct task *task);

struct task {
    struct access access;
    struct request *request; /* null if its runner blocks */
    struct runner runner;
    struct queue_entry entry; /* of a collective access, its fence */
    struct batch batch;
    size_t moved; /* of the batch */
    task_step *then, *after_moving_alone;
    bool is_reported;
    struct failure failure;
    bool is_freed, is_listed; /* these and the link are guarded with the file's `unreported` */
    struct link listed;
};

/* Makes a nonblocking task, at the start of `bytes` of zeros that are freed with its request. Only
 * if that succeeds does it take over the access. */
struct task *task_new(size_t bytes, const struct access *access, int error, MPI_Request *request);

/* Follows a nonblocking task's last step, before its request is done and file_drain can return. */
void task_end(struct task *task);

/* Returns, once, the first error of the file's ended accesses whose requests were freed. */
int task_take_unreported(struct file *file);

/* From now on such errors are printed, as is one that has not been taken. */
void task_close_unreported(struct file *file);

/* Fills the status of a task that has ended, and returns its error. */
int task_result(struct task *task, MPI_Status *status);

/* MPI_Wait, for a call that raises the error itself. */
int task_wait(MPI_Request *request, MPI_Status *status);

/* The stages of a batch: access_next, access_move and access_advance. */
void task_prepare_batch(struct task *task, task_step *then);
void task_move_batch(struct task *task, task_step *then);
void task_settle_batch(struct task *task, task_step *then);

/* The whole access, without the other processes. */
void task_move_alone(struct task *task, task_step *then);

/* Starts an independent nonblocking access. It takes that over, even if it fails. */
int independent_start(struct access *access, MPI_Request *request);

#endif
