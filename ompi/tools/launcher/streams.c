#include "ompi/tools/launcher/streams.h"

#include "ompi/tools/launcher/report.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct streams streams_open(const struct options *options)
{
    struct streams streams = {.tagged = options->tags_output,
                              .debugged_rank = options->debugged_rank};
    if (options->ranks == 1 && !streams.tagged)
        return streams;
    struct stat output, errors;
    bool is_one_file = fstat(STDOUT_FILENO, &output) == 0 && fstat(STDERR_FILENO, &errors) == 0 &&
                       output.st_dev == errors.st_dev && output.st_ino == errors.st_ino;
    struct iof *first = iof_new(STDOUT_FILENO, STREAMS * options->ranks + 1);
    streams.iofs[STREAM_OUTPUT] = first;
    streams.iofs[STREAM_ERRORS] = is_one_file ? first : iof_new(STDERR_FILENO, options->ranks + 1);
    return streams;
}

static size_t iof_count(const struct streams *streams)
{
    if (streams->iofs[STREAM_OUTPUT] != streams->iofs[STREAM_ERRORS])
        return STREAMS;
    return streams->iofs[STREAM_OUTPUT] != NULL;
}

bool streams_add_rank(const struct streams *streams, uint32_t rank, int ends[STREAMS])
{
    for (int stream = 0; stream < STREAMS; stream++) {
        char tag[32] = "";
        if (streams->tagged)
            snprintf(tag, sizeof tag, "[1,%u]<%s>:", rank, stream ? "stderr" : "stdout");
        if (!streams->iofs[stream] || rank == streams->debugged_rank)
            ends[stream] = fcntl(STDOUT_FILENO + stream, F_DUPFD_CLOEXEC, 0);
        else if (stream == STREAM_ERRORS && iof_count(streams) == 1 && !streams->tagged)
            ends[stream] = fcntl(ends[STREAM_OUTPUT], F_DUPFD_CLOEXEC, 0); /* keeps their order */
        else
            ends[stream] = iof_add(streams->iofs[stream], rank ? IOF_LINES : IOF_PROMPTS, tag);
        if (ends[stream] < 0)
            return false;
    }
    return true;
}

void streams_start(const struct streams *streams)
{
    if (!iof_count(streams))
        return;
    FILE *reports = fdopen(iof_add(streams->iofs[STREAM_ERRORS], IOF_MESSAGES, ""), "w");
    if (!reports)
        report_fatal(EXIT_FAILURE, "cannot make a pipe: %s", strerror(errno));
    setlinebuf(reports);
    for (size_t i = 0; i < iof_count(streams); i++)
        iof_start(streams->iofs[i]);
    report_stream = reports;
}

bool streams_close(const struct streams *streams, enum iof_ending ending)
{
    size_t count = iof_count(streams);
    if (count)
        fclose(report_stream);
    report_stream = NULL;
    for (size_t i = 0; i < count; i++)
        iof_stop(streams->iofs[i]);
    int error = 0;
    for (size_t i = 0; i < count; i++) {
        int own = iof_finish(streams->iofs[i], ending);
        error = error ? error : own;
    }
    if (error)
        report("cannot write the ranks' output: %s", strerror(error));
    return !error;
}
