#include "ompi/tools/launcher/report.h"

#include "opal/util/escape.h"

#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

FILE *report_stream;

static PRINTF_LIKE(2, 0) void print(FILE *stream, const char *format, va_list arguments)
{
    /* One write, so that the ranks' output cannot split the line. */
    char text[1024];
    vsnprintf(text, sizeof text, format, arguments);
    fprintf(stream, "%s: %s\n", program_invocation_short_name, ESCAPED(text));
}

void report_list(const char *format, va_list arguments)
{
    print(report_stream ? report_stream : stderr, format, arguments);
}

void report(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    report_list(format, arguments);
    va_end(arguments);
}

_Noreturn void report_fatal(int status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print(stderr, format, arguments);
    va_end(arguments);
    _exit(status);
}

void report_bad_option(char **argv, const struct option *options)
{
    const char *word = argv[optind - 1];
    size_t completions = 0;
    for (const struct option *option = options; option->name; option++) {
        if (optopt == option->val) {
            report(option->has_arg ? "a value must follow '%s'"
                                   : "'%s': this option takes no value",
                   word);
            return;
        }
        completions += !optopt && strncmp(option->name, word + 2, strcspn(word + 2, "=")) == 0;
    }
    if (optopt)
        report("unknown option '-%c'", optopt);
    else
        report(completions ? "ambiguous option '%s'; give more of its name" : "unknown option '%s'",
               word);
}

void *allocate_or_exit(size_t count, size_t bytes)
{
    void *memory = calloc(count, bytes);
    if (!memory)
        report_fatal(EXIT_FAILURE, "out of memory");
    return memory;
}

void *reallocate_or_exit(void *memory, size_t count, size_t bytes)
{
    if (!(memory = reallocarray(memory, count, bytes)))
        report_fatal(EXIT_FAILURE, "out of memory");
    return memory;
}

char *format_or_exit(const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0)
        report_fatal(EXIT_FAILURE, "out of memory");
    va_end(arguments);
    return text;
}

char *absolute_or_exit(const char *path)
{
    if (*path == '/')
        return format_or_exit("%s", path);
    char *directory = get_current_dir_name();
    if (!directory)
        report_fatal(EXIT_FAILURE, "cannot name the working directory: %s", strerror(errno));
    char *absolute = format_or_exit("%s%s%s", directory, *path && directory[1] ? "/" : "", path);
    free(directory);
    return absolute;
}
