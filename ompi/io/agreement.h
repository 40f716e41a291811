/* The steps that all of a file's processes take together, and what follows when one of them dies.
 *
 * Every collective call on a file is made of two persistent collectives, a vote (an allreduce) and
 * a gather (an allgather), and of shuffles (two-phase exchanges), each of which follows a gather.
 * Both depend on every process. So after a death one step may succeed in some survivors and fail in
 * others, and the next step fails in all.
 *
 * A process whose step fails cannot know what the others will do next. It *withdraws*: it starts
 * one more vote and one more gather, and waits for neither. That is all the others can need of it,
 * beside a shuffle (see shuffle_refuse). From then on its collective calls on the file fail at
 * once, and the file's memory stays until the end of the job. */
#ifndef TERN_OMPI_IO_AGREEMENT_H
#define TERN_OMPI_IO_AGREEMENT_H

#include "ompi/core/failure.h"
#include "ompi/io/hints.h"
#include "ompi/io/pointer.h"
#include "opal/util/spans.h"

/* In a vote, each member becomes the largest that any process gave. */
struct ballot {
    int64_t withdrawn, verdict, same, not_same; /* for the vote itself */
    int64_t lacks_locks, moved_pointer, offset, probe;
    struct pointer_address pointer;
    struct hints hints;
};

/* What each process tells the others in a gather. */
struct summary {
    struct span range; /* of offsets */
    size_t size;       /* in bytes; for a turn at the shared pointer, in etypes */
    int32_t rank;
    int32_t local_rank; /* among the file's processes on its host */
    int32_t withdrawn;
    bool writes, failed, ascends, has_more, asks_for_pointer;
};

enum step { STEP_VOTE, STEP_GATHER };

struct agreement {
    struct comm *comm;
    struct request *requests[2]; /* indexed by step */
    struct ballot ballot;
    struct summary *summaries; /* one for each process */
    struct failure loss;       /* why this process has withdrawn */
    bool is_closing, has_left_vote;
};

/* Takes, once for a file, all the memory without which a process could not tell the others of an
 * error. agreement_close follows even an error. */
int agreement_open(struct agreement *agreement, struct comm *comm);
void agreement_close(struct agreement *agreement);

/* Withdraws because of `error`, and returns it. */
int agreement_withdraw(struct agreement *agreement, int error);

/* These start a step, and give the request to wait for, or null if there is none.
 * agreement_end_step must follow. */
struct request *agreement_start_vote(struct agreement *agreement, const struct ballot *ballot);
struct request *agreement_start_gather(struct agreement *agreement, struct summary own);

/* An error means that this process has withdrawn. Otherwise the step's result can be read. */
int agreement_end_step(struct agreement *agreement, enum step step);

/* Whole steps, for a caller that may wait. */
int agreement_vote(struct agreement *agreement, struct ballot *ballot);
int agreement_gather(struct agreement *agreement, struct summary own);

/* Enters a process's error in a ballot, and a value that has to be the same in all. */
void ballot_sign(struct ballot *ballot, int rank, int error, int64_t same);

/* After the vote: an error in all if any process gave one, or if they differ in that value, which
 * `what` names. */
int ballot_judge(const struct ballot *ballot, const struct failure *own, const char *what);

#endif
