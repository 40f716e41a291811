#include "ompi/tools/launcher/debugger.h"

#include "ompi/tools/launcher/report.h"
#include "ompi/tools/launcher/search_path.h"
#include "ompi/tools/launcher/string_list.h"
#include "ompi/tools/launcher/subprocess.h"
#include "opal/job/wire.h"
#include "opal/sys/cpus.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MOST_AT_ONCE = 16,     /* each gdb may take hundreds of megabytes */
    MOST_GENERATIONS = 16, /* of wrappers */
    GDB_SECONDS = 30,      /* it cannot attach to a process that is stuck in the kernel */
};

bool debugger_is_installed(void)
{
    char *path = search_path(getenv("PATH"), "gdb", search_path_is_program);
    bool found = path != NULL;
    free(path);
    return found;
}

char **debugger_command(char **arguments)
{
    /* gdb would look in the working directory before PATH. */
    search_path_resolve(getenv("PATH"), arguments);
    struct string_list command = {0};
    STRING_LIST_ADD(&command, "gdb", "-quiet", "-return-child-result", "--args");
    string_list_add_all(&command, (const char *const *)arguments);
    return command.items;
}

/* ---- Stacks ---- */

struct trace {
    uint32_t rank;
    pid_t pid, gdb;
    int output, error; /* an errno if gdb did not start */
};

/* The traces in progress, oldest first. */
struct traces {
    struct trace at[MOST_AT_ONCE];
    size_t count, most;
    FILE *to;
};

static int spawn_gdb(struct trace *trace)
{
    struct string_list command = {0};
    /* Without the variable, gdb asks no server for debugging information. */
    STRING_LIST_ADD(&command, "env", "-u", "DEBUGINFOD_URLS", "timeout", "--foreground", "-sKILL");
    string_list_add(&command, "%d", GDB_SECONDS);
    STRING_LIST_ADD(&command, "gdb", "-batch", "-nx", "-ex", "thread apply all -ascending bt 100",
                    "-p");
    string_list_add(&command, "%d", trace->pid);
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&files, trace->output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&files, trace->output, STDERR_FILENO);
    int error = subprocess_start(&trace->gdb, "env", command.items, &files, NULL);
    posix_spawn_file_actions_destroy(&files);
    string_list_free(&command);
    return error;
}

/* Copies gdb's threads and frames, or all its lines. Returns whether there were any. */
static bool copy_lines(FILE *from, FILE *to, bool all)
{
    bool copied = false;
    char *line = NULL;
    rewind(from);
    for (size_t room = 0; getline(&line, &room, from) > 0;)
        if (all || *line == '#' || strncmp(line, "Thread ", strlen("Thread ")) == 0)
            copied = fprintf(to, "  %s", line) > 0;
    free(line);
    return copied;
}

static void finish_oldest(struct traces *traces)
{
    struct trace trace = traces->at[0];
    memmove(traces->at, traces->at + 1, --traces->count * sizeof trace);
    if (!trace.error)
        waitpid(trace.gdb, NULL, 0);
    /* In one piece, as other ranks may be printing theirs. */
    char *text = NULL;
    size_t length = 0;
    FILE *whole = open_memstream(&text, &length), *output = fdopen(trace.output, "r");
    if (!whole)
        report_fatal(EXIT_FAILURE, "out of memory");
    fprintf(whole, "stack of rank %u (pid %d):\n", trace.rank, trace.pid);
    if (trace.error || !output)
        fprintf(whole, "  cannot run gdb: %s\n", strerror(trace.error ? trace.error : errno));
    else if (!copy_lines(output, whole, false) && !copy_lines(output, whole, true))
        fputs("  gdb gave no answer\n", whole);
    if (output)
        fclose(output);
    fclose(whole);
    fwrite(text, 1, length, traces->to);
    free(text);
}

static void start_trace(struct traces *traces, uint32_t rank, pid_t pid)
{
    if (traces->count == traces->most)
        finish_oldest(traces);
    struct trace *trace = &traces->at[traces->count++];
    *trace = (struct trace){.rank = rank, .pid = pid, .output = memfd_create("stack", MFD_CLOEXEC)};
    trace->error = trace->output < 0 ? errno : spawn_gdb(trace);
}

static FILE *open_about(pid_t pid, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/%s", pid, pid, name);
    return fopen(path, "re");
}

static bool has_loaded_mpi(pid_t pid)
{
    FILE *maps = open_about(pid, "maps");
    char *line = NULL;
    bool found = false;
    for (size_t room = 0; maps && !found && getline(&line, &room, maps) > 0;)
        found = strstr(line, "/libmpi") != NULL;
    free(line);
    if (maps)
        fclose(maps);
    return found;
}

/* A process that has children and no MPI library is a wrapper. */
static void trace_below(struct traces *traces, uint32_t rank, pid_t pid, int generation)
{
    bool is_wrapper = false;
    FILE *children =
        generation < MOST_GENERATIONS && !has_loaded_mpi(pid) ? open_about(pid, "children") : NULL;
    for (char word[16]; children && fscanf(children, "%15s", word) == 1; is_wrapper = true)
        trace_below(traces, rank, wire_number(word), generation + 1);
    if (children)
        fclose(children);
    if (!is_wrapper)
        start_trace(traces, rank, pid);
}

void debugger_print_stacks(const pid_t *ranks, uint32_t count, uint32_t first, FILE *to)
{
    struct traces traces = {.most = size_min(cpus_allowed(), MOST_AT_ONCE), .to = to};
    for (uint32_t i = 0; i < count; i++)
        if (ranks[i])
            trace_below(&traces, first + i, ranks[i], 0);
    while (traces.count)
        finish_oldest(&traces);
    fflush(to);
}
