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
    struct streams streams = {.tagged = options->tags_output};
    if (options->ranks == 1 && !streams.tagged)
        return streams;
    struct stat output, errors;
    bool is_one_file = fstat(STDOUT_FILENO, &output) == 0 && fstat(STDERR_FILENO, &errors) == 0 &&
                       output.st_dev == errors.st_dev && output.st_ino == errors.st_ino;
    struct relay *first = relay_new(STDOUT_FILENO, STREAMS * options->ranks + 1);
    streams.relays[STREAM_OUTPUT] = first;
    streams.relays[STREAM_ERRORS] =
        is_one_file ? first : relay_new(STDERR_FILENO, options->ranks + 1);
    return streams;
}

static size_t relay_count(const struct streams *streams)
{
    if (streams->relays[STREAM_OUTPUT] != streams->relays[STREAM_ERRORS])
        return STREAMS;
    return streams->relays[STREAM_OUTPUT] != NULL;
}

bool streams_add_rank(const struct streams *streams, uint32_t rank, int ends[STREAMS])
{
    for (int stream = 0; stream < STREAMS; stream++) {
        char tag[32] = "";
        if (streams->tagged)
            snprintf(tag, sizeof tag, "[1,%u]<%s>:", rank, stream ? "stderr" : "stdout");
        if (!streams->relays[stream])
            ends[stream] = fcntl(STDOUT_FILENO + stream, F_DUPFD_CLOEXEC, 0);
        else if (stream == STREAM_ERRORS && relay_count(streams) == 1 && !streams->tagged)
            ends[stream] = fcntl(ends[STREAM_OUTPUT], F_DUPFD_CLOEXEC, 0); /* keeps their order */
        else
            ends[stream] =
                relay_add(streams->relays[stream], rank ? RELAY_LINES : RELAY_PROMPTS, tag);
        if (ends[stream] < 0)
            return false;
    }
    return true;
}

void streams_start(const struct streams *streams)
{
    if (!relay_count(streams))
        return;
    FILE *reports = fdopen(relay_add(streams->relays[STREAM_ERRORS], RELAY_COMMENTS, ""), "w");
    if (!reports)
        report_fatal(EXIT_FAILURE, "cannot make a pipe: %s", strerror(errno));
    setlinebuf(reports);
    for (size_t i = 0; i < relay_count(streams); i++)
        relay_start(streams->relays[i]);
    report_stream = reports;
}

bool streams_close(const struct streams *streams, enum relay_ending ending)
{
    size_t count = relay_count(streams);
    if (count)
        fclose(report_stream);
    report_stream = NULL;
    for (size_t i = 0; i < count; i++)
        relay_stop(streams->relays[i]);
    int error = 0;
    for (size_t i = 0; i < count; i++) {
        int own = relay_finish(streams->relays[i], ending);
        error = error ? error : own;
    }
    if (error)
        report("cannot write the ranks' output: %s", strerror(error));
    return !error;
}
