#include "ompi/tools/launcher/child_start.h"

#include "ompi/tools/launcher/child_jobs.h"
#include "ompi/tools/launcher/report.h"
#include "ompi/tools/launcher/string_list.h"
#include "ompi/tools/launcher/subprocess.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

static void write_host(FILE *file, const struct host *host, uint32_t slots)
{
    fprintf(file, "%s slots=%u", host->name, slots);
    if (host->user)
        fprintf(file, " user=%s", host->user);
    if (host->port)
        fprintf(file, " port=%u", host->port);
    if (host->address)
        fprintf(file, " ifhn=%s", host->address);
    fputc('\n', file);
}

/* The slots that are left on the hosts that this mpirun was given. When all are taken, the hosts
 * are filled again. */
static void write_free_slots(FILE *file, const struct host_list *list, uint32_t spawned)
{
    if (!list || list->count < 2) {
        fputs("localhost\n", file);
        return;
    }
    bool is_full = (uint64_t)list->ranks + spawned >= list->slots;
    for (const struct host *host = list->hosts; host < list->hosts + list->count; host++) {
        uint32_t unused = host->slots - (uint32_t)size_min(host->ranks, host->slots);
        uint32_t taken = (uint32_t)size_min(unused, spawned);
        uint32_t slots = is_full ? host->slots : unused - taken;
        spawned -= taken;
        if (slots)
            write_host(file, host, slots);
    }
}

static void add_option(struct string_list *command, const char *option, const char *value)
{
    if (value)
        STRING_LIST_ADD(command, option, value);
}

static struct string_list command_for(const struct launch *launch, int32_t id)
{
    const struct options *options = &launch->options;
    struct string_list command = {0};
    STRING_LIST_ADD(&command, program_invocation_name, CHILD_JOB_OPTION);
    string_list_add(&command, "%s.%d", streams_job_number(&options->output), id);
    add_option(&command, "--launcher", options->launcher);
    add_option(&command, "-launcher-exec", options->ssh);
    add_option(&command, "-iface", options->interface);
    add_option(&command, "-prepend-pattern", options->output.prefix);
    if (options->output.has_tags)
        STRING_LIST_ADD(&command, "--tag-output");
    if (options->output.has_timestamps)
        STRING_LIST_ADD(&command, "--timestamp-output");
    return command;
}

/* The further mpirun's descriptors. Copying one overwrites no other, as 3 is taken here for as long
 * as mpirun runs. */
struct gifts {
    int request, output[STREAMS], uplink, free_slots;
};

static int run(char *const command[], const sigset_t *signal_mask, struct gifts gifts, pid_t *pid)
{
    /* By its real path, which gives the process its name. */
    char *self = realpath("/proc/self/exe", NULL);
    if (!self)
        return errno;
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    int error = posix_spawn_file_actions_adddup2(&files, gifts.request, STDIN_FILENO);
    for (int stream = 0; stream < STREAMS && !error; stream++)
        error =
            posix_spawn_file_actions_adddup2(&files, gifts.output[stream], STDOUT_FILENO + stream);
    if (!error)
        error = posix_spawn_file_actions_adddup2(&files, gifts.uplink, UPLINK_DESCRIPTOR);
    if (!error)
        error = posix_spawn_file_actions_adddup2(&files, gifts.free_slots, FREE_SLOTS_DESCRIPTOR);
    if (!error)
        error = subprocess_start(pid, self, command, &files, signal_mask);
    posix_spawn_file_actions_destroy(&files);
    free(self);
    return error;
}

static int run_with_uplink(const struct launch *launch, int32_t id, struct gifts gifts, pid_t *pid,
                           int *uplink)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return errno;
    gifts.uplink = ends[1];
    struct string_list command = command_for(launch, id);
    int error = run(command.items, &launch->signal_mask, gifts, pid);
    string_list_free(&command);
    close(ends[1]);
    if (error)
        close(ends[0]);
    *uplink = ends[0];
    return error;
}

/* The job's output goes through this mpirun's forwarders, which a lone rank has not needed. */
static int run_with_output(struct launch *launch, int32_t id, struct gifts gifts, pid_t *pid,
                           int *uplink)
{
    struct iof **iofs = launch->streams.iofs;
    if (!iofs[STREAM_OUTPUT]) {
        launch->streams = streams_open(&(struct output_policy){0}, 0);
        streams_start(&launch->streams);
    }
    int output = iof_add_later(iofs[STREAM_OUTPUT]);
    if (output < 0)
        return errno;
    bool is_one_file = iofs[STREAM_OUTPUT] == iofs[STREAM_ERRORS];
    gifts.output[STREAM_OUTPUT] = output;
    gifts.output[STREAM_ERRORS] = is_one_file ? output : iof_add_later(iofs[STREAM_ERRORS]);
    int error =
        gifts.output[STREAM_ERRORS] < 0 ? errno : run_with_uplink(launch, id, gifts, pid, uplink);
    close(output);
    if (!is_one_file && gifts.output[STREAM_ERRORS] >= 0)
        close(gifts.output[STREAM_ERRORS]);
    return error;
}

int child_start(struct launch *launch, int32_t id, int request, uint32_t spawned, pid_t *pid,
                int *uplink)
{
    struct gifts gifts = {.request = request, .free_slots = memfd_create("hosts", MFD_CLOEXEC)};
    if (gifts.free_slots < 0)
        return errno;
    FILE *file = fdopen(gifts.free_slots, "w");
    if (!file)
        report_fatal(EXIT_FAILURE, "out of memory");
    write_free_slots(file, launch->options.host_lists, spawned);
    int error = fflush(file) == 0 ? run_with_output(launch, id, gifts, pid, uplink) : errno;
    fclose(file);
    return error;
}
