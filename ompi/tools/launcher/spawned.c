#include "ompi/tools/launcher/spawned.h"

#include "ompi/tools/launcher/report.h"
#include "ompi/tools/launcher/string_list.h"
#include "opal/job/spawn_request.h"
#include "opal/job/wire.h"

#include <errno.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

/* The environment and the options point into these. */
static struct modex_blob bytes;
static struct spawn_request request;
static struct string_list command_line;

char *spawned_next_variable(const char **lines)
{
    if (!*lines || !*(*lines += strspn(*lines, "\r\n")))
        return NULL;
    const char *line = *lines;
    size_t length = strcspn(line, "\n");
    *lines += length;
    return format_or_exit("%.*s", (int)length - (line[length - 1] == '\r'), line);
}

static void take_on_parents_state(void)
{
    if (spawn_request_read(STDIN_FILENO, &bytes) != TERN_OK ||
        spawn_request_parse(bytes, &request) != TERN_OK)
        report_fatal(EXIT_FAILURE, "%s", status_text());
    clearenv();
    for (char **variable = request.variables; *variable; variable++)
        if (putenv(*variable) != 0)
            report_fatal(EXIT_FAILURE, "out of memory");
    if (chdir(request.directory) != 0 || setenv("PWD", request.directory, 1) != 0)
        report_fatal(EXIT_CANNOT_RUN, "cannot enter the parent's directory '%s': %s",
                     request.directory, strerror(errno));
    unsetenv("MPIEXEC_TIMEOUT"); /* the first mpirun keeps the time */
    struct rlimit open_files;
    getrlimit(RLIMIT_NOFILE, &open_files);
    open_files.rlim_cur = request.open_files;
    setrlimit(RLIMIT_NOFILE, &open_files);
}

/* An info value that is empty says nothing. */
static bool add_option(const char *option, const char *value)
{
    if (value && *value)
        STRING_LIST_ADD(&command_line, option, value);
    return value && *value;
}

static void add_variables(const struct job_program *program)
{
    const char *lines = program->environment;
    for (char *variable; (variable = spawned_next_variable(&lines)); free(variable)) {
        if (*variable == '=' || !strchr(variable, '='))
            report_fatal(EXIT_USAGE, "the info key env of '%s' needs lines of NAME=VALUE, not '%s'",
                         program->command, variable);
        add_option("-env", variable);
    }
}

static void add_programs(const char *hostfile)
{
    bool shares_hosts = false; /* with the program before, as mpirun does unless told others */
    for (uint32_t i = 0; i < request.program_count; i++) {
        const struct job_program *program = &request.programs[i];
        if (i)
            STRING_LIST_ADD(&command_line, ":");
        bool has_hosts = add_option("--host", program->host);
        has_hosts |= add_option("--hostfile", program->hostfile);
        if (!has_hosts && !shares_hosts && !add_option("--hostfile", hostfile))
            add_option("--host", "localhost");
        shares_hosts = !has_hosts;
        add_option("-wdir", program->directory);
        add_option("-path", program->path);
        add_variables(program);
        STRING_LIST_ADD(&command_line, "-n");
        string_list_add(&command_line, "%u", program->count);
        /* The real words follow after parsing, where none can be taken for mpirun's own. */
        STRING_LIST_ADD(&command_line, "program");
    }
}

struct options spawned_options(const char *hostfile, char *const *words)
{
    take_on_parents_state();
    STRING_LIST_ADD(&command_line, program_invocation_name, "--stdin", "none", "-genvall");
    string_list_add_all(&command_line, (const char *const *)words);
    add_option("-x", WIRE_PARENT_VARIABLE);
    add_programs(hostfile);
    /* The parser puts nulls among the words. The options point into them until mpirun ends. */
    static char **volatile parsed;
    parsed = string_list_borrow(&command_line);
    struct options options = options_parse((int)command_line.count, parsed);
    for (uint32_t i = 0; i < request.program_count; i++)
        options.programs[i].arguments = (char **)request.programs[i].arguments;
    return options;
}

/* A launcher that cannot reach a host ends the whole run, or waits for ever. */
static void check_host(const struct host *host)
{
    struct addrinfo *addresses = NULL;
    int error = host->is_local ? 0 : getaddrinfo(host->name, NULL, NULL, &addresses);
    if (error)
        report_fatal(EXIT_FAILURE, "cannot spawn on the host '%s': %s", host->name,
                     gai_strerror(error));
    if (addresses)
        freeaddrinfo(addresses);
}

_Noreturn void spawned_print_hosts(void)
{
    dup2(STDIN_FILENO, STDERR_FILENO);
    struct options options = spawned_options(NULL, (char *[]){NULL});
    const struct rank_map *map = &options.map;
    for (uint32_t i = 0; i < map->hosts.count; i++)
        check_host(&map->hosts.hosts[i]);
    for (uint32_t rank = 0, run; rank < map->ranks; rank += run) {
        run = rank_map_run(map, rank);
        fprintf(stderr, "%s%s:%u", rank ? "," : WIRE_HOSTS_PREFIX, rank_map_host(map, rank)->name,
                run);
    }
    fputc('\n', stderr);
    _exit(EXIT_SUCCESS);
}
