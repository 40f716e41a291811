/* What every call goes through: the lock, the counters, injected failures and reports. */
#include "test/transport/cuda/driver/driver.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_COUNTERS = 256, NAME_BYTES = 64 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static const char *calling = "";
static bool initialised, tracing;

static struct counter {
    const char *name;
    long value, most;
} counters[MOST_COUNTERS];

static struct failure {
    char prefix[NAME_BYTES];
    long calls_left;
    CUresult error;
    enum { ONCE, ALWAYS, STICKY, FATAL } how;
    bool struck;
} failure;

static bool begins(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static void report(const char *format, va_list arguments)
{
    char text[512];
    vsnprintf(text, sizeof text, format, arguments);
    fprintf(stderr, "CUDA stand-in, process %d, in %s: %s\n", getpid(), calling, text);
}

CUresult misuse(CUresult error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    report(format, arguments);
    va_end(arguments);
    tally("misuses", 1);
    return error;
}

void undefined(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    report(format, arguments);
    va_end(arguments);
    abort();
}

void *zeroed(size_t size)
{
    void *memory = calloc(1, size);
    if (!memory)
        undefined("the host is out of memory");
    return memory;
}

long setting(const char *name, long otherwise)
{
    char variable[NAME_BYTES];
    snprintf(variable, sizeof variable, "CUDA_STANDIN_%s", name);
    const char *text = getenv(variable);
    return text && *text ? strtol(text, NULL, 0) : otherwise;
}

/* Names are literals. Two copies of one get a counter each, which standin_count adds up. */
void tally(const char *name, long change)
{
    struct counter *counter = counters;
    const bool call = begins(name, "cu");
    while (counter->name && counter->name != name && (call || strcmp(counter->name, name) != 0))
        counter++;
    if (counter == &counters[MOST_COUNTERS - 1])
        undefined("too many counters");
    counter->name = name;
    counter->value += change;
    if (counter->value > counter->most)
        counter->most = counter->value;
}

static bool names_call(const char *name, const char *function)
{
    const size_t length = strcspn(name, "$");
    return strncmp(function, name, length) == 0 &&
           (!name[length] || !function[length] || function[length] == '_');
}

long standin_count(const char *name)
{
    long sum = 0;
    pthread_mutex_lock(&lock);
    for (struct counter *counter = counters; counter->name; counter++) {
        if (begins(name, "most ") && strcmp(counter->name, name + strlen("most ")) == 0) {
            sum = counter->most;
            counter->most = counter->value;
        } else if (begins(name, "cu") ? names_call(name, counter->name)
                                      : strcmp(counter->name, name) == 0) {
            sum += counter->value;
        }
    }
    pthread_mutex_unlock(&lock);
    return sum;
}

static void plan_failure(const char *text)
{
    failure = (struct failure){0};
    if (!text || !*text)
        return;
    const size_t length = strcspn(text, ":");
    if (length >= NAME_BYTES || !text[length])
        undefined("'%s' is not PREFIX:N:ERROR[:HOW]", text);
    memcpy(failure.prefix, text, length);
    char *rest = NULL;
    failure.calls_left = strtol(text + length + 1, &rest, 10);
    if (*rest == ':')
        failure.error = (CUresult)strtol(rest + 1, &rest, 10);
    static const char *const hows[] = {"", ":always", ":sticky", ":fatal"};
    while (failure.how <= FATAL && strcmp(rest, hows[failure.how]) != 0)
        failure.how++;
    if (failure.how > FATAL || failure.calls_left < 1 || !failure.error)
        undefined("'%s' is not PREFIX:N:ERROR[:HOW]", text);
}

void standin_fail(const char *text)
{
    pthread_mutex_lock(&lock);
    plan_failure(text);
    pthread_mutex_unlock(&lock);
}

static bool work_is_lost(void)
{
    return failure.struck && failure.how >= STICKY;
}

static bool fails(const char *function, enum need need)
{
    if (!failure.error)
        return false;
    if (work_is_lost())
        return need >= NEEDS_HEALTH || (failure.how == FATAL && begins(function, "cuPointer"));
    const bool named = strcmp(failure.prefix, "work") != 0
                           ? begins(function, failure.prefix)
                           : begins(function, "cuLaunch") ||
                                 (begins(function, "cuMemcpy") && strstr(function, "Async"));
    if (!named)
        return false;
    if (failure.struck)
        return failure.how == ALWAYS;
    failure.struck = --failure.calls_left == 0;
    return failure.struck;
}

CUresult enter(const char *function, enum need need)
{
    pthread_mutex_lock(&lock);
    calling = function;
    tally(function, 1);
    if (tracing)
        fprintf(stderr, "CUDA stand-in, process %d: %s\n", getpid(), function);
    if (need >= NEEDS_INIT && !initialised)
        return CUDA_ERROR_NOT_INITIALIZED;
    if (need == NEEDS_CONTEXT && !current_context())
        return misuse(CUDA_ERROR_INVALID_CONTEXT, "this thread has no current context");
    if (need == NEEDS_CONTEXT && !current_context()->active)
        return misuse(CUDA_ERROR_CONTEXT_IS_DESTROYED, "the current context is destroyed");
    if (!fails(function, need))
        return check_capture_mode(function);
    tally("failures injected", 1);
    if (work_is_lost())
        lose_all_work();
    return failure.error;
}

void leave(const CUresult *refusal)
{
    (void)refusal;
    pthread_mutex_unlock(&lock);
}

__attribute__((constructor)) static void read_settings(void)
{
    tracing = setting("TRACE", 0);
    plan_failure(getenv("CUDA_STANDIN_FAIL"));
}

CUresult cuInit(unsigned Flags)
{
    ENTERED refusal = enter(__func__, NEEDS_NOTHING);
    if (refusal || initialised)
        return refusal;
    if (Flags)
        return misuse(CUDA_ERROR_INVALID_VALUE, "the flags must be 0");
    const long count = setting("DEVICES", 2);
    if (count < 1)
        return CUDA_ERROR_NO_DEVICE;
    device_count = count < MOST_DEVICES ? (int)count : MOST_DEVICES;
    memory_start();
    initialised = true;
    return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *driverVersion)
{
    *driverVersion = CUDA_VERSION;
    return CUDA_SUCCESS;
}

// clang-format off
#define ERROR(name, text) {CUDA_ERROR_##name, {"CUDA_ERROR_" #name, text}}
// clang-format on

static CUresult describe(CUresult error, int column, const char **text)
{
    static const struct {
        CUresult error;
        const char *texts[2];
    } errors[] = {
        {CUDA_SUCCESS, {"CUDA_SUCCESS", "all is well"}},
        ERROR(INVALID_VALUE, "an argument is wrong"),
        ERROR(OUT_OF_MEMORY, "the memory is used up"),
        ERROR(NOT_INITIALIZED, "cuInit has not succeeded"),
        ERROR(NO_DEVICE, "there is no device"),
        ERROR(INVALID_DEVICE, "there is no such device"),
        ERROR(INVALID_CONTEXT, "the context is wrong"),
        ERROR(MAP_FAILED, "the memory could not be mapped"),
        ERROR(ALREADY_MAPPED, "the memory is mapped already"),
        ERROR(ECC_UNCORRECTABLE, "the device's memory is faulty"),
        ERROR(PEER_ACCESS_UNSUPPORTED, "the devices cannot reach each other"),
        ERROR(INVALID_PTX, "the PTX is malformed"),
        ERROR(JIT_COMPILER_NOT_FOUND, "there is no compiler for PTX"),
        ERROR(UNSUPPORTED_PTX_VERSION, "the PTX is newer than the driver"),
        ERROR(INVALID_HANDLE, "a handle is wrong"),
        ERROR(NOT_FOUND, "there is no such thing"),
        ERROR(NOT_READY, "the work is not done yet"),
        ERROR(ILLEGAL_ADDRESS, "a kernel used a wrong address"),
        ERROR(CONTEXT_IS_DESTROYED, "the context is destroyed"),
        ERROR(HOST_MEMORY_ALREADY_REGISTERED, "the memory is registered already"),
        ERROR(HOST_MEMORY_NOT_REGISTERED, "the memory is not registered"),
        ERROR(LAUNCH_FAILED, "a kernel failed"),
        ERROR(NOT_PERMITTED, "that is not allowed"),
        ERROR(STREAM_CAPTURE_UNSUPPORTED, "that may not be done during a capture"),
        ERROR(STREAM_CAPTURE_INVALIDATED, "the capture was broken"),
        ERROR(STREAM_CAPTURE_IMPLICIT, "that would wait for a stream that is captured"),
        ERROR(NOT_SUPPORTED, "that is not offered here"),
        ERROR(UNKNOWN, "something went wrong"),
    };
    *text = NULL;
    for (size_t i = 0; i < sizeof errors / sizeof *errors; i++)
        if (errors[i].error == error)
            *text = errors[i].texts[column];
    return *text ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorName(CUresult error, const char **pStr)
{
    return describe(error, 0, pStr);
}

CUresult cuGetErrorString(CUresult error, const char **pStr)
{
    return describe(error, 1, pStr);
}
