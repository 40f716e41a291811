#include "ompi/core/fatal.h"

#include "ompi/core/api.h"
#include "ompi/core/error_code.h"
#include "ompi/core/state.h"
#include "opal/util/escape.h"

#include <stdio.h>

/* For the errors whose message says what is wrong, but not what to do. */
static const char *remedy_for(int code)
{
    switch (code) {
    case MPI_ERR_TRUNCATE:
        return "Make the receiving buffer as large as the data; MPI_Probe gives a message's size.";
    case MPI_ERR_NO_MEM:
        return "Run fewer ranks on this host, or raise its limits on memory.";
    case MPI_ERR_PROC_ABORTED:
        return "Look for the cause in that rank's output, or in the network.";
    case MPI_ERR_NO_SPACE:
    case MPI_ERR_QUOTA:
        return "Free some space, or write to another file system.";
    case MPI_ERR_NO_SUCH_FILE:
    case MPI_ERR_ACCESS:
        return "Check the file's path and permissions on every host.";
    case MPI_ERR_BUFFER:
    case MPI_ERR_COUNT:
    case MPI_ERR_TYPE:
    case MPI_ERR_TAG:
    case MPI_ERR_COMM:
    case MPI_ERR_RANK:
    case MPI_ERR_ROOT:
    case MPI_ERR_ARG:
        /* In MPI_Init, the fault is a parameter's. */
        return runtime_is_running() ? "Correct that argument of the call." : NULL;
    default:
        return NULL;
    }
}

_Noreturn void fatal_end_job(const char *call, int code)
{
    char string[MPI_MAX_ERROR_STRING], host[MPI_MAX_PROCESSOR_NAME], who[32] = "a process";
    int length;
    api_get_processor_name(host, &length);
    if (!error_code_string(code, string) || !*string)
        snprintf(string, sizeof string, "error code %d", code);
    if (runtime.job)
        snprintf(who, sizeof who, "rank %u", runtime.job->exchange.rank);
    const char *remedy = remedy_for(code);
    const char *escape =
        runtime_is_running() ? " To handle errors instead, set MPI_ERRORS_RETURN." : "";

    /* One write, so that the lines of several ranks don't interleave. */
    char message[sizeof string + sizeof host + STATUS_TEXT_MAX + 384];
    snprintf(message, sizeof message,
             "tern: %s on %s: %s failed: %s\n      %s%s%s\n      The job ends here.%s\n", who,
             ESCAPED(host), call, status_text(), ESCAPED(string), remedy ? ". " : "",
             remedy ? remedy : "", escape);
    fflush(stdout);
    fputs(message, stderr);
    fflush(stderr);
    job_abort(runtime.job, code > 0 && code <= MPI_ERR_ABI ? code : MPI_ERR_OTHER);
}
