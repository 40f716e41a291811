#include "ompi/io/agreement.h"

#include "ompi/core/api.h"
#include "ompi/request/request.h"

#include <stdlib.h>

int agreement_open(struct agreement *agreement, struct comm *comm)
{
    MPI_Request gather = MPI_REQUEST_NULL, vote = MPI_REQUEST_NULL;
    agreement->comm = comm;
    if (!(agreement->summaries = calloc((size_t)comm->size, sizeof(struct summary))))
        return error_no_memory();
    int error =
        api_allgather_init(MPI_IN_PLACE, 0, MPI_BYTE, agreement->summaries, sizeof(struct summary),
                           MPI_BYTE, comm_handle(comm), MPI_INFO_NULL, &gather);
    if (!error)
        error = api_allreduce_init(MPI_IN_PLACE, &agreement->ballot,
                                   sizeof(struct ballot) / sizeof(int64_t), MPI_INT64_T, MPI_MAX,
                                   comm_handle(comm), MPI_INFO_NULL, &vote);
    agreement->requests[STEP_GATHER] = request_of(gather);
    agreement->requests[STEP_VOTE] = request_of(vote);
    return error;
}

void agreement_close(struct agreement *agreement)
{
    for (size_t step = 0; step < LENGTH_OF(agreement->requests); step++)
        if (agreement->requests[step])
            request_destroy(agreement->requests[step]);
    free(agreement->summaries);
}

static void cast_last_vote(void *argument, int earlier_error)
{
    (void)earlier_error;
    struct agreement *agreement = argument;
    struct request *vote = agreement->requests[STEP_VOTE];
    agreement->ballot = (struct ballot){.withdrawn = agreement->loss.error};
    vote->class->start(vote);
}

/* The last vote and gather are marked as withdrawals. If the failure was not a death, the others
 * would not otherwise learn of it. */
int agreement_withdraw(struct agreement *agreement, int error)
{
    failure_note(&agreement->loss, error);
    struct request *vote = agreement->requests[STEP_VOTE];
    if (vote) {
        agreement->summaries[agreement->comm->rank] = (struct summary){.withdrawn = error};
        /* A vote that this process has left may yet succeed in others, who then begin the next. */
        if (agreement->has_left_vote)
            request_follow(vote, cast_last_vote, agreement);
        else
            cast_last_vote(agreement, error);
        agreement->requests[STEP_GATHER]->class->start(agreement->requests[STEP_GATHER]);
    }
    return failure_recall(&agreement->loss);
}

static struct request *start(struct agreement *agreement, enum step step)
{
    struct request *request = agreement->requests[step];
    int error = request->class->start(request);
    if (error)
        agreement_withdraw(agreement, error);
    return error ? NULL : request;
}

struct request *agreement_start_vote(struct agreement *agreement, const struct ballot *ballot)
{
    if (agreement->loss.error)
        return NULL;
    agreement->ballot = *ballot;
    return start(agreement, STEP_VOTE);
}

struct request *agreement_start_gather(struct agreement *agreement, struct summary own)
{
    if (agreement->loss.error)
        return NULL;
    own.rank = agreement->comm->rank;
    struct summary *slot = &agreement->summaries[own.rank];
    *slot = own;
    return start(agreement, STEP_GATHER);
}

/* The error of some process that has withdrawn. */
static int find_withdrawal(const struct agreement *agreement, enum step step)
{
    int error = step == STEP_VOTE ? (int)agreement->ballot.withdrawn : MPI_SUCCESS;
    for (int rank = 0; step == STEP_GATHER && !error && rank < agreement->comm->size; rank++)
        error = agreement->summaries[rank].withdrawn;
    return error ? error_fail(error, "an earlier call on the file failed in another process")
                 : MPI_SUCCESS;
}

int agreement_end_step(struct agreement *agreement, enum step step)
{
    if (agreement->loss.error)
        return failure_recall(&agreement->loss);
    struct request *request = agreement->requests[step];
    request->active = false;
    int error = request_report(request, MPI_STATUS_IGNORE);
    if (!error)
        error = find_withdrawal(agreement, step);
    return error ? agreement_withdraw(agreement, error) : MPI_SUCCESS;
}

struct race {
    const struct pml_request *vote;
    struct pml_request watch;
};

static bool is_decided(const void *argument)
{
    const struct race *race = argument;
    return pml_is_done(race->vote) || pml_is_done(&race->watch);
}

/* After a death, a program may close its files while other survivors still wait for it elsewhere.
 * So this stops waiting for the last votes once any of the file's processes is lost, which is when
 * a receive from any of them fails. */
static void await_vote_or_loss(struct agreement *agreement, const struct request *vote)
{
    struct race race = {.vote = &vote->pml};
    struct dt_buffer nothing = dt_contiguous(NULL, 0);
    pml_receive(runtime.engine, &race.watch, &agreement->comm->sources,
                comm_match_bits(agreement->comm, CHANNEL_USER, MATCH_ANY, TAG_NEVER_SENT),
                &nothing);
    pml_wait_until(runtime.engine, is_decided, &race);
    pml_cancel(runtime.engine, &race.watch);
    pml_wait(runtime.engine, &race.watch);
    if (pml_is_done(race.vote))
        return;
    agreement->has_left_vote = true;
    pml_describe_error(runtime.engine, &race.watch);
    agreement_withdraw(agreement, error_class_of(race.watch.result.status));
}

static int await(struct agreement *agreement, enum step step, struct request *request)
{
    if (request && agreement->is_closing && pml_knows_of_failure(runtime.engine))
        await_vote_or_loss(agreement, request);
    else if (request)
        pml_wait(runtime.engine, &request->pml);
    return agreement_end_step(agreement, step);
}

int agreement_vote(struct agreement *agreement, struct ballot *ballot)
{
    int error = await(agreement, STEP_VOTE, agreement_start_vote(agreement, ballot));
    if (!error)
        *ballot = agreement->ballot;
    return error;
}

int agreement_gather(struct agreement *agreement, struct summary own)
{
    return await(agreement, STEP_GATHER, agreement_start_gather(agreement, own));
}

/* The lowest rank's error wins, as the others may have failed only because it did. */
void ballot_sign(struct ballot *ballot, int rank, int error, int64_t same)
{
    ballot->verdict = error ? (int64_t)(INT32_MAX - rank) << 32 | error : 0;
    ballot->same = same;
    ballot->not_same = ~same;
}

int ballot_judge(const struct ballot *ballot, const struct failure *own, const char *what)
{
    const int agreed = (int)(ballot->verdict & INT32_MAX);
    const int rank = INT32_MAX - (int)(ballot->verdict >> 32);
    if (!agreed && ballot->same != ~ballot->not_same)
        return error_fail(MPI_ERR_NOT_SAME, "the processes gave different %s: %lld and %lld", what,
                          (long long)~ballot->not_same, (long long)ballot->same);
    if (agreed == own->error)
        return failure_recall(own);
    if (own->error)
        return error_fail(agreed, "the call failed in rank %d, and here too: %.400s", rank,
                          own->text);
    return error_fail(agreed, "the call failed in rank %d of the file's group", rank);
}
