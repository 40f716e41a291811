/* The Wait, Test and Request_get_status families. The three differ only in `enum manner`. */
#include "ompi/comm/raise.h"
#include "ompi/core/api.h"
#include "ompi/core/argument.h"
#include "ompi/request/request.h"

#include <stdio.h>

enum manner { WAIT, TEST, PEEK };

struct request_set {
    int count;
    MPI_Request *handles; /* not written for PEEK */
};

static struct request *active_request(MPI_Request handle)
{
    struct request *request = request_of(handle);
    return request && request->active ? request : NULL;
}

static int check_handle(MPI_Request handle)
{
    return handle == MPI_REQUEST_NULL ? MPI_SUCCESS : request_check(handle, &(struct request *){0});
}

static int check_set(struct request_set set)
{
    int error = request_check_array(set.count, set.handles);
    for (int i = 0; !error && i < set.count; i++)
        error = check_handle(set.handles[i]);
    return error;
}

static void set_empty(MPI_Status *status)
{
    status_fill(status, MPI_ANY_SOURCE, MPI_ANY_TAG, 0, false);
    if (status != MPI_STATUS_IGNORE)
        status->MPI_ERROR = MPI_SUCCESS;
}

static NOINLINE int collect_slowly(struct request *request, MPI_Request *handle, MPI_Status *status,
                                   enum manner manner)
{
    int error = request_report(request, status);
    if (error)
        error_blame(request->comm);
    if (manner == PEEK)
        return error;
    if (request->class->start) {
        request->active = false;
        return error;
    }
    *handle = MPI_REQUEST_NULL;
    int destroyed = request_destroy(request);
    return destroyed ? destroyed : error;
}

static ALWAYS_INLINE void collect_plain(struct request *request, MPI_Request *handle,
                                        MPI_Status *status)
{
    const struct pml_result *result = &request->pml.result;
    if (status != MPI_STATUS_IGNORE)
        status_fill(status, result->source, result->tag, result->bytes, result->cancelled);
    *handle = MPI_REQUEST_NULL;
    request_recycle(request);
}

/* Reports on a request that is done and, unless peeking, frees or deactivates it. */
static ALWAYS_INLINE int collect(struct request *request, MPI_Request *handle, MPI_Status *status,
                                 enum manner manner)
{
    if (UNLIKELY(manner == PEEK || !request->plain || request->pml.result.status != TERN_OK))
        return collect_slowly(request, handle, status, manner);
    collect_plain(request, handle, status);
    return MPI_SUCCESS;
}

/* ---- One request ---- */

static bool is_done(void *request)
{
    return pml_is_done(request);
}

static ALWAYS_INLINE int complete_one(MPI_Request *handle, int *flag, MPI_Status *status,
                                      enum manner manner)
{
    int error = check_handle(*handle);
    if (UNLIKELY(error))
        return error;
    struct request *request = active_request(*handle);
    *flag = true;
    if (!request) {
        set_empty(status);
        return MPI_SUCCESS;
    }
    if (manner == WAIT) {
        request_wait(request);
    } else if (!pml_is_done(&request->pml)) {
        pml_poll_until(runtime.engine, is_done, &request->pml);
        if (!(*flag = pml_is_done(&request->pml)))
            return MPI_SUCCESS;
    }
    return collect(request, handle, status, manner);
}

int api_wait(MPI_Request *request, MPI_Status *status)
{
    return complete_one(request, &(int){0}, status, WAIT);
}

int api_test(MPI_Request *request, int *flag, MPI_Status *status)
{
    return complete_one(request, flag, status, TEST);
}

int api_request_get_status(MPI_Request request, int *flag, MPI_Status *status)
{
    return complete_one(&request, flag, status, PEEK);
}

/* ---- Several statuses ---- */

/* The error fields are set only if some request failed, and then all of them. */
struct report {
    MPI_Status *statuses;
    bool failed;
    char first_failure[STATUS_TEXT_MAX];
};

static MPI_Status *status_at(const struct report *report, int position)
{
    return report->statuses == MPI_STATUSES_IGNORE ? MPI_STATUS_IGNORE
                                                   : &report->statuses[position];
}

static COLD void note_outcome(struct report *report, int position, int index, int error)
{
    if (!report->failed)
        snprintf(report->first_failure, sizeof report->first_failure, "request %d failed: %.350s",
                 index, status_text());
    for (int i = 0; report->statuses && !report->failed && i < position; i++)
        report->statuses[i].MPI_ERROR = MPI_SUCCESS;
    if (report->statuses)
        report->statuses[position].MPI_ERROR = error;
    report->failed = true;
}

static ALWAYS_INLINE void collect_into(struct report *report, int position, struct request_set set,
                                       int index, struct request *request, enum manner manner)
{
    int error = collect(request, &set.handles[index], status_at(report, position), manner);
    if (UNLIKELY(error || report->failed))
        note_outcome(report, position, index, error);
}

static int conclude(const struct report *report)
{
    return report->failed ? error_fail(MPI_ERR_IN_STATUS, "%s", report->first_failure)
                          : MPI_SUCCESS;
}

/* ---- All ---- */

/* Drops those that are done from the front of the set, so that none is looked at twice. */
static bool all_done(void *argument)
{
    struct request_set *rest = argument;
    for (; rest->count > 0; rest->count--, rest->handles++) {
        const struct request *request = active_request(*rest->handles);
        if (request && !pml_is_done(&request->pml))
            return false;
    }
    return true;
}

/* From position `first` on. The statuses before it are those of requests that succeeded. */
static NOINLINE int complete_all(struct request_set set, int first, int *flag, MPI_Status *statuses,
                                 enum manner manner)
{
    int error = check_set(set);
    if (error)
        return error;
    struct request_set rest = set;
    if (manner != WAIT && !(*flag = all_done(&rest))) {
        pml_poll_until(runtime.engine, all_done, &rest);
        if (!(*flag = all_done(&rest)))
            return MPI_SUCCESS;
    }
    struct report report;
    report.statuses = statuses;
    report.failed = false;
    for (int i = first; i < set.count; i++) {
        struct request *request = active_request(set.handles[i]);
        if (request) {
            request_wait(request);
            collect_into(&report, i, set, i, request, manner);
        } else {
            set_empty(status_at(&report, i));
        }
    }
    return conclude(&report);
}

/* Plain requests that succeed are finished in one pass, with no check of the handles ahead. */
int api_waitall(int count, MPI_Request array_of_requests[], MPI_Status *array_of_statuses)
{
    if (UNLIKELY(!array_of_requests))
        return request_check_array(count, array_of_requests);
    int i = 0;
    for (; i < count; i++) {
        struct request *request = request_of(array_of_requests[i]);
        if (UNLIKELY(!request || !request->plain))
            break;
        pml_wait(runtime.engine, &request->pml);
        if (UNLIKELY(request->pml.result.status != TERN_OK))
            break;
        collect_plain(request, &array_of_requests[i],
                      array_of_statuses ? &array_of_statuses[i] : MPI_STATUS_IGNORE);
    }
    return i == count ? MPI_SUCCESS
                      : complete_all((struct request_set){count, array_of_requests}, i, &(int){0},
                                     array_of_statuses, WAIT);
}

int api_testall(int count, MPI_Request array_of_requests[], int *flag,
                MPI_Status *array_of_statuses)
{
    return complete_all((struct request_set){count, array_of_requests}, 0, flag, array_of_statuses,
                        TEST);
}

int api_request_get_status_all(int count, const MPI_Request array_of_requests[], int *flag,
                               MPI_Status *array_of_statuses)
{
    return complete_all((struct request_set){count, (MPI_Request *)array_of_requests}, 0, flag,
                        array_of_statuses, PEEK);
}

/* ---- Any and some ---- */

enum { NONE_DONE = -1, NONE_ACTIVE = -2 };

static int first_done(const struct request_set *set)
{
    int result = NONE_ACTIVE;
    for (int i = 0; i < set->count; i++) {
        const struct request *request = active_request(set->handles[i]);
        if (request && pml_is_done(&request->pml))
            return i;
        result = request ? NONE_DONE : result;
    }
    return result;
}

static bool any_done(const void *set)
{
    return first_done(set) != NONE_DONE;
}

static bool is_enough(void *set)
{
    return any_done(set);
}

static int seek_done(struct request_set *set, enum manner manner)
{
    int first = first_done(set);
    if (first != NONE_DONE)
        return first;
    if (manner == WAIT)
        pml_wait_until(runtime.engine, any_done, set);
    else
        pml_poll_until(runtime.engine, is_enough, set);
    return first_done(set);
}

static int complete_any(struct request_set set, int *index, int *flag, MPI_Status *status,
                        enum manner manner)
{
    int error = check_set(set);
    if (error)
        return error;
    int first = seek_done(&set, manner);
    *flag = first != NONE_DONE;
    *index = first >= 0 ? first : MPI_UNDEFINED;
    if (first == NONE_ACTIVE)
        set_empty(status);
    return first >= 0 ? collect(request_of(set.handles[first]), &set.handles[first], status, manner)
                      : MPI_SUCCESS;
}

int api_waitany(int count, MPI_Request array_of_requests[], int *indx, MPI_Status *status)
{
    return complete_any((struct request_set){count, array_of_requests}, indx, &(int){0}, status,
                        WAIT);
}

int api_testany(int count, MPI_Request array_of_requests[], int *indx, int *flag,
                MPI_Status *status)
{
    return complete_any((struct request_set){count, array_of_requests}, indx, flag, status, TEST);
}

int api_request_get_status_any(int count, const MPI_Request array_of_requests[], int *indx,
                               int *flag, MPI_Status *status)
{
    return complete_any((struct request_set){count, (MPI_Request *)array_of_requests}, indx, flag,
                        status, PEEK);
}

static int complete_some(struct request_set set, int *outcount, int indices[], MPI_Status *statuses,
                         enum manner manner)
{
    int error = check_set(set);
    if (!error)
        error = argument_check_array("array_of_indices", indices, set.count);
    if (error)
        return error;

    /* Make progress even if a request is done already. Otherwise one that is always done would
     * starve the rest. */
    pml_drain(runtime.engine, all_done, &(struct request_set){set.count, set.handles});
    int first = seek_done(&set, manner);
    struct report report;
    report.statuses = statuses;
    report.failed = false;
    *outcount = first == NONE_ACTIVE ? MPI_UNDEFINED : 0;
    for (int i = first; i >= 0 && i < set.count; i++) {
        struct request *request = active_request(set.handles[i]);
        if (request && pml_is_done(&request->pml)) {
            indices[*outcount] = i;
            collect_into(&report, (*outcount)++, set, i, request, manner);
        }
    }
    return conclude(&report);
}

int api_waitsome(int incount, MPI_Request array_of_requests[], int *outcount,
                 int array_of_indices[], MPI_Status *array_of_statuses)
{
    return complete_some((struct request_set){incount, array_of_requests}, outcount,
                         array_of_indices, array_of_statuses, WAIT);
}

int api_testsome(int incount, MPI_Request array_of_requests[], int *outcount,
                 int array_of_indices[], MPI_Status *array_of_statuses)
{
    return complete_some((struct request_set){incount, array_of_requests}, outcount,
                         array_of_indices, array_of_statuses, TEST);
}

int api_request_get_status_some(int incount, const MPI_Request array_of_requests[], int *outcount,
                                int array_of_indices[], MPI_Status *array_of_statuses)
{
    return complete_some((struct request_set){incount, (MPI_Request *)array_of_requests}, outcount,
                         array_of_indices, array_of_statuses, PEEK);
}
