#include "ompi/tools/launcher/rank_setup.h"
#include "ompi/tools/launcher/relay.h"
#include "ompi/tools/launcher/report.h"
#include "ompi/tools/launcher/search_path.h"
#include "ompi/tools/launcher/spawned.h"
#include "opal/util/escape.h"
#include "opal/util/prefix.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

/* ---- After fork ---- */

static _Noreturn void give_up(const struct relay *relay, int socket, const char *step,
                              const char *object)
{
    int error = errno;
    dprintf(socket, "cmd=" RELAY_START_FAILED " status=%d text=cannot %s '%.200s' as %s: %s\n",
            error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN, step, ESCAPED(object),
            ESCAPED(rank_name(relay->rank.number, relay->command).text), strerror(error));
    _exit(EXIT_CANNOT_RUN);
}

static void set_variable(const char *variable, bool replaces)
{
    char *name = format_or_exit("%.*s", (int)strcspn(variable, "="), variable);
    if (replaces || !getenv(name))
        rank_set_text(name, variable + strlen(name) + 1);
    free(name);
}

/* The rest of what the launcher has set may describe this host, and stays. */
static bool is_parents_to_set(const char *variable)
{
    return BEGINS_WITH(variable, "TERN_",
                       "PATH=", "LD_LIBRARY_PATH=", (WIRE_UNIVERSE_VARIABLE "="));
}

static void inherit_variables(const struct spawn_request *request)
{
    char **kept = environ;
    for (char **variable = environ; *variable; variable++)
        if (!spawn_request_omits(*variable))
            *kept++ = *variable;
    *kept = NULL;
    for (char **variable = request->variables; *variable; variable++)
        set_variable(*variable, is_parents_to_set(*variable));
}

/* From malloc. The directories of `path` may be relative to the parent's. */
static char *find_command(const struct job_program *program)
{
    char *found = strchr(program->command, '/')
                      ? NULL
                      : search_path(program->path, program->command, search_path_is_program);
    char *command = found ? absolute_or_exit(found) : format_or_exit("%s", program->command);
    free(found);
    return command;
}

/* Returns the command. The parent's directory need not exist on this host if wdir is absolute. */
static char *enter_directory(const struct relay *relay, int socket, const char *parents,
                             const struct job_program *program)
{
    const char *wanted = program->directory ? program->directory : "";
    if (chdir(parents) != 0 && *wanted != '/')
        give_up(relay, socket, "enter", parents);
    setenv("PWD", parents, 1);
    char *command = find_command(program), *directory = absolute_or_exit(wanted);
    if (chdir(directory) != 0 || setenv("PWD", directory, 1) != 0)
        give_up(relay, socket, "enter", directory);
    free(directory);
    return command;
}

static _Noreturn void become_child(const struct relay *relay, const struct spawn_request *request,
                                   int socket)
{
    const struct job_program *program = &request->programs[relay->rank.program];
    inherit_variables(request);
    char **arguments = (char **)program->arguments;
    arguments[0] = enter_directory(relay, socket, request->directory, program);
    const char *lines = program->environment;
    for (char *variable; (variable = spawned_next_variable(&lines));) {
        errno = EINVAL;
        if (*variable == '=' || !strchr(variable, '=') || putenv(variable) != 0)
            give_up(relay, socket, "take NAME=VALUE from the info key env's line", variable);
    }
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC), moved = rank_move_descriptor(socket);
    if (moved < 0)
        give_up(relay, socket, "connect", program->command);
    dup2(nothing, STDIN_FILENO);
    rank_set_number("PMI_FD", moved);
    const struct exchange *exchange = &relay->job->exchange;
    uint32_t local_rank = 0;
    exchange_find_local(exchange, exchange->rank, &local_rank);
    rank_set_identity(exchange->rank, exchange->size, local_rank, exchange->local_count);
    rank_exec(arguments);
    give_up(relay, moved, "run", arguments[0]);
}

/* ---- Before ---- */

void relay_start_child(struct relay *relay, const struct spawn_request *request,
                       const sigset_t *signal_mask)
{
    struct rank *rank = &relay->rank;
    if (request->size != relay->job->exchange.size) {
        relay_fail(relay, EXIT_FAILURE, "the launcher has started %u processes instead of %u",
                   relay->job->exchange.size, request->size);
        return;
    }
    for (uint32_t end = request->programs[0].count; rank->number >= end;)
        end += request->programs[++rank->program].count;
    relay->command = request->programs[rank->program].command;
    pid_t self = getpid(), child = -1;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0 || (child = fork()) < 0) {
        relay_fail(relay, EXIT_FAILURE, "cannot start %s: %s",
                   rank_name(rank->number, relay->command).text, strerror(errno));
        return;
    }
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (getppid() != self)
            _exit(EXIT_FAILURE);
        /* So that under Yama too, a program behind a wrapper can take the socket from it. */
        prctl(PR_SET_PTRACER, (unsigned long)self, 0UL, 0UL, 0UL);
        sigprocmask(SIG_SETMASK, signal_mask, NULL);
        become_child(relay, request, ends[1]);
    }
    close(ends[1]);
    rank->pid = child;
    rank->socket = ends[0];
}
