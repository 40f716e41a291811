/* The options for the ranks' standard input, output and error. */
#include "ompi/tools/launcher/option_table.h"

#include "ompi/tools/launcher/pattern.h"
#include "ompi/tools/launcher/report.h"
#include "opal/job/wire.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

static void take_input(struct options *options, char **values)
{
    int32_t rank = strcmp(values[0], "none") == 0 ? RANKS_MAX : wire_number(values[0]);
    if (rank < 0 || rank > RANKS_MAX)
        report_fatal(EXIT_USAGE, "--stdin needs a rank or none, not '%s'", values[0]);
    options->input_rank = (uint32_t)rank;
}

static void take_tagging(struct options *options)
{
    options->output.has_tags = true;
}

static void take_timestamps(struct options *options)
{
    options->output.has_timestamps = true;
}

static void take_merging(struct options *options)
{
    options->output.merges = true;
    dup2(STDOUT_FILENO, STDERR_FILENO);
}

static void take_prepending(struct options *options)
{
    options->output.prefix = OUTPUT_RANK_PREFIX;
}

static void take_prefix(struct options *options, char **values)
{
    pattern_check("-prepend-pattern", values[0], "rgpht");
    options->output.prefix = values[0];
}

/* `pattern` goes after `literal`, a path in which % means itself. */
static void set_file(struct options *options, int stream, const char *literal, const char *pattern)
{
    char *absolute = absolute_or_exit(literal), *escaped = pattern_escape(absolute);
    free(options->output.files[stream]);
    options->output.files[stream] =
        format_or_exit("%s%s%s", escaped, escaped[1] ? "/" : "", pattern);
    free(escaped);
    free(absolute);
}

static void take_file_pattern(struct options *options, int stream, const char *pattern)
{
    const char *name = stream == STREAM_OUTPUT ? "-outfile-pattern" : "-errfile-pattern";
    if (!*pattern)
        report_fatal(EXIT_USAGE, "%s names no file", name);
    pattern_check(name, pattern, "rgph");
    set_file(options, stream, *pattern == '/' ? "/" : "", pattern + (*pattern == '/'));
}

static void take_output_pattern(struct options *options, char **values)
{
    take_file_pattern(options, STREAM_OUTPUT, values[0]);
}

static void take_error_pattern(struct options *options, char **values)
{
    take_file_pattern(options, STREAM_ERRORS, values[0]);
}

/* DIRECTORY[:QUALIFIER,...]. A colon that no qualifier follows is part of the name. */
static void take_output_directory(struct options *options, char **values)
{
    bool has_job = true;
    options->output.shows_files = true;
    for (char *colon; (colon = strrchr(values[0], ':'));) {
        char *last = strchr(colon, ',') ? strrchr(colon, ',') : colon;
        if (strcasecmp(last + 1, "nocopy") == 0)
            options->output.shows_files = false;
        else if (strcasecmp(last + 1, "nojobid") == 0)
            has_job = false;
        else
            break;
        *last = '\0';
    }
    if (!*values[0])
        report_fatal(EXIT_USAGE, "--output-filename names no directory");
    for (int stream = 0; stream < STREAMS; stream++)
        set_file(options, stream, values[0], has_job ? "1/rank.%R/%s" : "rank.%R/%s");
}

static void take_output(struct options *options, char **values)
{
    for (char *word; (word = strsep(values, ","));) {
        char *equals = strchr(word, '=');
        if (strcasecmp(word, "tag") == 0)
            take_tagging(options);
        else if (strcasecmp(word, "timestamp") == 0)
            take_timestamps(options);
        else if (strcasecmp(word, "merge") == 0 || strcasecmp(word, "merge-stderr-to-stdout") == 0)
            take_merging(options);
        else if (strncasecmp(word, "dir=", 4) == 0 || strncasecmp(word, "directory=", 10) == 0)
            take_output_directory(options, (char *[]){equals + 1});
        else
            report_fatal(EXIT_USAGE, "--output needs tag, timestamp, merge or dir=DIR, not '%s'",
                         word);
    }
}

const struct option option_output[] = {
    {"--stdin -s", "RANK|none", "which rank gets the standard input", .take = take_input},
    {"--tag-output", "", "begin each line with its rank and stream", .take_flag = take_tagging},
    {"--timestamp-output", "", "begin each line with the time", .take_flag = take_timestamps},
    {"-l -prepend-rank", "", "begin each line with [RANK]", .take_flag = take_prepending,
     .is_hydras = true},
    {"-prepend-pattern", "PATTERN", "begin each line with this; %r is the rank, %h the host",
     .take = take_prefix, .is_hydras = true},
    {"--merge-stderr-to-stdout", "", "write errors to the standard output",
     .take_flag = take_merging},
    {"--output-filename", "DIR", "copy the output to DIR/1/rank.N/stdout and stderr",
     .take = take_output_directory},
    {"-outfile-pattern -outfile", "PATTERN", "write the output to these files instead",
     .take = take_output_pattern, .is_hydras = true},
    {"-errfile-pattern -errfile", "PATTERN", "write the errors to these files instead",
     .take = take_error_pattern, .is_hydras = true},
    {"--output", "WORD,...", "tag, timestamp, merge or dir=DIR", .take = take_output},
    {"-ordered-output", "", .help = "accepted; lines are never mixed"},
    {0},
};
