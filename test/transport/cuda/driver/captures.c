/* What a graph capture forbids. The stand-in records nothing, and its graphs are empty. */
#include "test/transport/cuda/driver/driver.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

struct capture {
    struct capture *next;
    CUstream stream;
    CUstreamCaptureMode mode;
    pthread_t thread;
    bool is_broken;
};

static struct capture *captures;
static _Thread_local CUstreamCaptureMode own_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

/* NVIDIA gives no list of the calls that are "potentially unsafe". So every call is, but those that
 * only ask, or only queue work. */
static bool is_safe(const char *function)
{
    static const char *const safe[] = {"cuPointerGet",
                                       "cuDeviceGet",
                                       "cuCtxGet",
                                       "cuCtxPush",
                                       "cuCtxPop",
                                       "cuCtxSetCurrent",
                                       "cuMemcpyAsync",
                                       "cuMemcpy2DAsync",
                                       "cuMemcpy3DAsync",
                                       "cuMemsetD8Async",
                                       "cuLaunchKernel",
                                       "cuEventRecord",
                                       "cuStreamBeginCapture",
                                       "cuStreamEndCapture",
                                       "cuThreadExchange",
                                       "standin_"};
    for (size_t i = 0; i < sizeof safe / sizeof *safe; i++)
        if (strncmp(function, safe[i], strlen(safe[i])) == 0)
            return true;
    return false;
}

static bool binds_this_thread(const struct capture *capture)
{
    if (own_mode == CU_STREAM_CAPTURE_MODE_RELAXED)
        return false;
    return pthread_equal(capture->thread, pthread_self())
               ? capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED
               : own_mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
                     capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
}

CUresult check_capture_mode(const char *function)
{
    for (struct capture *capture = captures; capture; capture = capture->next)
        if (binds_this_thread(capture) && !is_safe(function)) {
            capture->is_broken = true;
            return misuse(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "a graph is being captured");
        }
    return CUDA_SUCCESS;
}

CUresult check_wait(CUcontext context, bool whole)
{
    for (struct capture *capture = captures; capture; capture = capture->next)
        if (capture->stream->object.context == context && (whole || capture->stream->blocking)) {
            capture->is_broken = true;
            return misuse(whole ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED
                                : CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
                          "that waits for a captured stream");
        }
    return CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    ENTERED refusal = enter(__func__, NEEDS_INIT);
    if (refusal)
        return refusal;
    const CUstreamCaptureMode former = own_mode;
    own_mode = *mode;
    *mode = former;
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream hStream, CUstreamCaptureMode mode)
{
    ENTERED refusal = enter(__func__, NEEDS_CONTEXT);
    const CUresult result = refusal ? refusal : object_check(hStream, "streams");
    if (result)
        return result;
    if (hStream->capture)
        return misuse(CUDA_ERROR_INVALID_VALUE, "the stream is captured already");
    hStream->capture = zeroed(sizeof *hStream->capture);
    *hStream->capture = (struct capture){captures, hStream, mode, pthread_self(), false};
    captures = hStream->capture;
    return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream hStream, CUgraph *phGraph)
{
    ENTERED refusal = enter(__func__, NEEDS_CONTEXT);
    const CUresult result = refusal ? refusal : object_check(hStream, "streams");
    if (result)
        return result;
    if (!hStream->capture)
        return misuse(CUDA_ERROR_INVALID_VALUE, "the stream is not captured");
    struct capture **link = &captures;
    while (*link != hStream->capture)
        link = &(*link)->next;
    *link = hStream->capture->next;
    const bool is_broken = hStream->capture->is_broken;
    free(hStream->capture);
    hStream->capture = NULL;
    *phGraph = NULL;
    return is_broken ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
}
