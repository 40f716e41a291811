/* Streams and events. All work waits in one list, and runs as late as the rules allow: when its
 * own stream has been queried often enough, or when something that must follow it runs. */
#include "test/transport/cuda/driver/driver.h"

#include <stdlib.h>

struct CUevent_st {
    struct object object;
    uint64_t marker;
};

static struct work *queue;

static bool is_default(const struct CUstream_st *stream)
{
    return stream == &stream->object.context->default_stream;
}

static bool orders_with(const struct CUstream_st *one, const struct CUstream_st *other)
{
    return one == other ||
           (one->object.context == other->object.context &&
            ((is_default(one) && other->blocking) || (is_default(other) && one->blocking)));
}

/* The earliest work that must come before this. */
static struct work *obstacle(const struct work *work)
{
    for (struct work *other = queue; other != work; other = other->next)
        if (other->number == work->after || orders_with(other->stream, work->stream))
            return other;
    return NULL;
}

static struct work *first_step(struct work *work)
{
    for (struct work *earlier; (earlier = obstacle(work));)
        work = earlier;
    return work;
}

static void perform(struct work *work)
{
    if (work->is_endless)
        undefined("the call waits for a kernel that does not end");
    struct work **link = &queue;
    while (*link != work)
        link = &(*link)->next;
    *link = work->next;
    if (work->run) {
        tally("in flight", -1);
        work->run(work);
    }
    free(work);
}

void lose_all_work(void)
{
    for (struct work *work; (work = queue); free(work)) {
        queue = work->next;
        tally("in flight", work->run ? -1 : 0);
    }
}

static struct work *numbered(uint64_t number)
{
    struct work *work = queue;
    while (work && work->number != number)
        work = work->next;
    return work;
}

static void finish(uint64_t number)
{
    for (struct work *work; (work = numbered(number));)
        perform(first_step(work));
}

/* One query lets at most one copy or kernel run. */
static CUresult query(uint64_t number)
{
    bool spent = false;
    for (struct work *work; (work = numbered(number));) {
        work = first_step(work);
        if (work->is_endless)
            return CUDA_ERROR_NOT_READY;
        if (work->run && (spent || ++work->stream->queries < work->due))
            return CUDA_ERROR_NOT_READY;
        spent = spent || work->run;
        perform(work);
    }
    return CUDA_SUCCESS;
}

bool stream_append(CUstream stream, struct work *work)
{
    static uint64_t last_number;
    static long delay;
    if (!delay)
        delay = setting("DELAY", 4);
    struct work **link = &queue;
    while (*link)
        link = &(*link)->next;
    *link = work;
    work->stream = stream;
    work->number = ++last_number;
    /* Uneven delays let streams overtake each other. */
    const long wait = (long)(work->number * UINT64_C(0x9e3779b97f4a7c15) >> 40);
    work->due = stream->queries + 2 + (delay > 1 ? wait % (delay - 1) : 0);
    if (work->run)
        tally("in flight", 1);
    return !obstacle(work);
}

static uint64_t mark(CUstream stream, uint64_t after)
{
    struct work *marker = zeroed(sizeof *marker);
    marker->after = after;
    const bool reached = stream_append(stream, marker);
    const uint64_t number = marker->number;
    if (reached)
        perform(marker);
    return number;
}

void stream_finish(CUstream stream)
{
    finish(mark(stream, 0));
}

void context_finish(CUcontext context)
{
    for (const struct work *work = queue; work;) {
        if (work->stream->object.context != context) {
            work = work->next;
            continue;
        }
        finish(work->number);
        work = queue;
    }
}

void may_wait(void)
{
    tally("implicit waits", 1);
    for (const struct work *work = queue; work; work = work->next)
        if (work->is_endless)
            undefined("the call may wait for a kernel that does not end");
}

int standin_hold(void *stream)
{
    ENTERED refusal = enter(__func__, NEEDS_CONTEXT);
    CUstream resolved = stream;
    const CUresult result = refusal ? refusal : stream_resolve(&resolved);
    if (result)
        return (int)result;
    struct work *work = zeroed(sizeof *work);
    work->is_endless = true;
    stream_append(resolved, work);
    return CUDA_SUCCESS;
}

void standin_release(void)
{
    ENTERED refusal = enter(__func__, NEEDS_NOTHING);
    for (struct work *work = queue; !refusal && work; work = work->next)
        work->is_endless = false;
}

static const struct work *user_of(const struct region *region, bool blocking_only)
{
    const struct work *work = queue;
    while (work && ((work->uses[0] != region && work->uses[1] != region) ||
                    (blocking_only && !work->from_blocking_call)))
        work = work->next;
    return work;
}

void finish_blocking_calls(const struct region *region)
{
    for (const struct work *work; (work = user_of(region, true));)
        finish(work->number);
}

bool work_uses(const struct region *region)
{
    return user_of(region, false) != NULL;
}

static CUresult stream_find(CUstream *stream)
{
    if (!*stream || *stream == CU_STREAM_LEGACY)
        *stream = &current_context()->default_stream;
    if (*stream == CU_STREAM_PER_THREAD)
        undefined("the stand-in has no per-thread stream");
    return object_check(*stream, "streams");
}

CUresult stream_resolve(CUstream *stream)
{
    const CUresult result = stream_find(stream);
    if (!result && (*stream)->object.context != current_context())
        return misuse(CUDA_ERROR_INVALID_HANDLE, "the stream is not the current context's");
    return result;
}

static CUresult enter_for_stream(const char *function, CUstream *stream)
{
    const CUresult refusal = enter(function, NEEDS_CONTEXT);
    return refusal ? refusal : stream_find(stream);
}

static CUresult enter_for_event(const char *function, enum need need, CUevent event)
{
    const CUresult refusal = enter(function, need);
    return refusal ? refusal : object_check(event, "events");
}

static CUresult stream_create(CUstream *stream, unsigned flags)
{
    if (flags > CU_STREAM_NON_BLOCKING)
        return misuse(CUDA_ERROR_INVALID_VALUE, "unknown flags");
    *stream = object_create("streams", sizeof **stream);
    (*stream)->blocking = flags != CU_STREAM_NON_BLOCKING;
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *phStream, unsigned Flags)
{
    ENTERED refusal = enter(__func__, NEEDS_CONTEXT);
    return refusal ? refusal : stream_create(phStream, Flags);
}

CUresult cuStreamCreateWithPriority(CUstream *phStream, unsigned flags, int priority)
{
    (void)priority;
    ENTERED refusal = enter(__func__, NEEDS_CONTEXT);
    return refusal ? refusal : stream_create(phStream, flags);
}

CUresult cuCtxGetStreamPriorityRange(int *leastPriority, int *greatestPriority)
{
    ENTERED refusal = enter(__func__, NEEDS_CONTEXT);
    if (!refusal && leastPriority)
        *leastPriority = 0;
    if (!refusal && greatestPriority)
        *greatestPriority = -5;
    return refusal;
}

CUresult cuStreamDestroy(CUstream hStream)
{
    ENTERED refusal = enter_for_stream(__func__, &hStream);
    if (refusal)
        return refusal;
    if (is_default(hStream))
        return misuse(CUDA_ERROR_INVALID_HANDLE, "the default stream cannot be destroyed");
    object_destroy(&hStream->object);
    return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream hStream)
{
    ENTERED refusal = enter_for_stream(__func__, &hStream);
    const CUresult result =
        refusal || !is_default(hStream) ? refusal : check_wait(hStream->object.context, false);
    if (!result)
        stream_finish(hStream);
    return result;
}

CUresult cuStreamQuery(CUstream hStream)
{
    ENTERED refusal = enter_for_stream(__func__, &hStream);
    if (refusal)
        return refusal;
    uint64_t last = 0;
    for (const struct work *work = queue; work; work = work->next)
        if (work->stream == hStream || (is_default(hStream) && orders_with(work->stream, hStream)))
            last = work->number;
    return query(last);
}

CUresult cuStreamWaitEvent(CUstream hStream, CUevent hEvent, unsigned Flags)
{
    (void)Flags;
    ENTERED refusal = enter_for_event(__func__, NEEDS_CONTEXT, hEvent);
    const CUresult result = refusal ? refusal : stream_find(&hStream);
    if (!result)
        mark(hStream, hEvent->marker);
    return result;
}

CUresult cuCtxSynchronize(void)
{
    ENTERED refusal = enter(__func__, NEEDS_CONTEXT);
    const CUresult result = refusal ? refusal : check_wait(current_context(), true);
    if (!result)
        context_finish(current_context());
    return result;
}

CUresult cuEventCreate(CUevent *phEvent, unsigned Flags)
{
    ENTERED refusal = enter(__func__, NEEDS_CONTEXT);
    if (refusal)
        return refusal;
    if (Flags > 7 || ((Flags & CU_EVENT_INTERPROCESS) && !(Flags & CU_EVENT_DISABLE_TIMING)))
        return misuse(CUDA_ERROR_INVALID_VALUE, "the flags are wrong");
    *phEvent = object_create("events", sizeof **phEvent);
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent hEvent, CUstream hStream)
{
    ENTERED refusal = enter_for_event(__func__, NEEDS_CONTEXT, hEvent);
    const CUresult result = refusal ? refusal : stream_find(&hStream);
    if (result)
        return result;
    if (hEvent->object.context != hStream->object.context)
        return misuse(CUDA_ERROR_INVALID_HANDLE, "the event and the stream differ in context");
    hEvent->marker = mark(hStream, 0);
    return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent hEvent)
{
    ENTERED refusal = enter_for_event(__func__, NEEDS_HEALTH, hEvent);
    return refusal ? refusal : query(hEvent->marker);
}

CUresult cuEventSynchronize(CUevent hEvent)
{
    ENTERED refusal = enter_for_event(__func__, NEEDS_CONTEXT, hEvent);
    if (!refusal)
        finish(hEvent->marker);
    return refusal;
}

CUresult cuEventDestroy(CUevent hEvent)
{
    ENTERED refusal = enter_for_event(__func__, NEEDS_CONTEXT, hEvent);
    if (!refusal)
        object_destroy(&hEvent->object);
    return refusal;
}
