#include "ompi/tools/launcher/streams.h"

#include "ompi/tools/launcher/report.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool streams_are_filtered(const struct output_policy *policy)
{
    return policy->prefix || policy->has_tags || policy->has_timestamps ||
           policy->files[STREAM_OUTPUT] || policy->files[STREAM_ERRORS];
}

static const char *const names[] = {"stdout", "stderr"};

static bool is_one_ranks(const char *file)
{
    return pattern_has(file, "rR");
}

/* Makes any missing directories too. */
static int open_file(char *path, bool empties)
{
    int flags = O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY | (empties ? O_TRUNC : 0);
    int file = open(path, flags, 0666);
    if (file >= 0 || errno != ENOENT)
        return file;
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        bool exists = mkdir(path, 0777) == 0 || errno == EEXIST;
        *slash = '/';
        if (!exists)
            return -1;
    }
    return open(path, flags, 0666);
}

void streams_empty_shared_files(const struct output_policy *policy, const struct rank_map *map)
{
    for (int stream = 0; stream < STREAMS; stream++) {
        const char *pattern = policy->files[stream];
        for (uint32_t i = 0; pattern && !is_one_ranks(pattern) && i < map->hosts.count; i++) {
            char *path =
                pattern_expand(pattern, &(struct pattern_values){.host_index = i,
                                                                 .host = map->hosts.hosts[i].name});
            int file = open_file(path, true);
            if (file < 0)
                report_fatal(EXIT_FAILURE, "cannot open %s: %s", path, strerror(errno));
            close(file);
            free(path);
        }
    }
}

const char *streams_job_number(const struct output_policy *policy)
{
    return policy->spawned_number ? policy->spawned_number : "1";
}

/* Tags and times are in Open MPI 4's form. */
static char *prefix_of(const struct output_policy *policy)
{
    const char *own = policy->prefix ? policy->prefix : "";
    const char *time = policy->has_timestamps ? "%T" : "";
    if (policy->has_tags)
        return format_or_exit("%s%s[%s,%%r]<%%s>:", own, time, streams_job_number(policy));
    if (policy->has_timestamps)
        return format_or_exit("%s%s<%%s>:", own, time);
    return policy->prefix ? format_or_exit("%s", own) : NULL;
}

struct streams streams_open(const struct output_policy *policy, uint32_t ranks)
{
    struct streams streams = {.ranks = ranks, .policy = *policy, .prefix = prefix_of(policy)};
    if (ranks == 1 && !streams_are_filtered(policy))
        return streams;
    struct stat output, errors;
    bool is_one_file = fstat(STDOUT_FILENO, &output) == 0 && fstat(STDERR_FILENO, &errors) == 0 &&
                       output.st_dev == errors.st_dev && output.st_ino == errors.st_ino;
    struct iof *first = iof_new(STDOUT_FILENO, STREAMS * ranks + 1);
    streams.iofs[STREAM_OUTPUT] = first;
    streams.iofs[STREAM_ERRORS] = is_one_file ? first : iof_new(STDERR_FILENO, ranks + 1);
    return streams;
}

static size_t iof_count(const struct streams *streams)
{
    if (streams->iofs[STREAM_OUTPUT] != streams->iofs[STREAM_ERRORS])
        return STREAMS;
    return streams->iofs[STREAM_OUTPUT] != NULL;
}

/* Returns null, or the name of a file that does not open. */
static const char *add_file(const struct output_policy *policy, int stream, struct iof_route *route)
{
    int destination = policy->merges ? STREAM_OUTPUT : stream;
    const char *pattern = policy->files[destination];
    if (!pattern)
        return NULL;
    struct pattern_values values = route->values;
    values.stream = names[destination];
    char *path = pattern_expand(pattern, &values);
    route->is_shown = policy->shows_files;
    if (!route->is_shown)
        route->kind = is_one_ranks(pattern) && !policy->merges ? IOF_AT_ONCE : IOF_LINES;
    if ((route->file = open_file(path, is_one_ranks(pattern))) < 0)
        return path;
    free(path);
    return NULL;
}

const char *streams_add_rank(const struct streams *streams, struct pattern_values rank,
                             bool may_prompt, int ends[STREAMS])
{
    const struct output_policy *policy = &streams->policy;
    /* One pipe for both keeps their order. */
    bool is_one_stream =
        iof_count(streams) == 1 && !pattern_has(streams->prefix, "s") &&
        (policy->merges || (!policy->files[STREAM_OUTPUT] && !policy->files[STREAM_ERRORS]));
    /* What is held is lost if a launcher kills the forwarder with the rank. */
    bool is_alone = streams->ranks == 1 && (iof_count(streams) == STREAMS || is_one_stream);
    for (int stream = 0; stream < STREAMS; stream++) {
        if (!streams->iofs[stream]) {
            ends[stream] = fcntl(STDOUT_FILENO + stream, F_DUPFD_CLOEXEC, 0);
        } else if (stream == STREAM_ERRORS && is_one_stream) {
            ends[stream] = fcntl(ends[STREAM_OUTPUT], F_DUPFD_CLOEXEC, 0);
        } else {
            rank.stream = names[stream];
            struct iof_route route = {
                .prefix = streams->prefix, .values = rank, .file = -1, .is_shown = true};
            route.kind = is_alone ? IOF_AT_ONCE : may_prompt ? IOF_PROMPTS : IOF_LINES;
            const char *failed = add_file(policy, stream, &route);
            if (failed)
                return failed;
            ends[stream] = iof_add(streams->iofs[stream], route);
        }
        if (ends[stream] < 0)
            return "a pipe";
    }
    return NULL;
}

void streams_start(const struct streams *streams)
{
    if (!iof_count(streams))
        return;
    struct iof_route route = {.kind = IOF_MESSAGES, .file = -1, .is_shown = true};
    FILE *reports = fdopen(iof_add(streams->iofs[STREAM_ERRORS], route), "w");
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
    if (ending != IOF_CLOSE_SOON) /* or a thread may still use it */
        free(streams->prefix);
    if (error)
        report("cannot write the ranks' output: %s", strerror(error));
    return !error;
}
