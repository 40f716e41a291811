/* Chooses how to join from the environment that the launcher left. */
#include "opal/job/client.h"
#include "opal/job/host_table.h"
#include "opal/job/modex.h"
#include "opal/job/reconnect.h"
#include "opal/job/wire.h"
#include "opal/sys/launcher.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

/* The environment describes the launch only until the first join, so later ones go by this. */
static struct membership {
    pid_t process;
    uint32_t joins;
    const struct job_protocol *protocol; /* null if the launcher allows no more */
    int32_t application, universe;       /* -1 where the launcher's own word holds */
    char parent_port[JOB_PORT_MAX];
} membership;

enum { ANY_VALUE = -1, UNLESS_ALONE = -2, FINGERPRINT_BYTES = 17 };

static const char use_another[] = "use Tern's mpirun, or a launcher that offers PMIx or PMI_FD";

/* Variables that show that a launcher started, or may have started, several processes. */
static const struct launcher_sign {
    const char *variable;
    int32_t above; /* the value must exceed this; UNLESS_ALONE: PMI_SIZE must not be 1 */
    const char *remedy;
} launcher_signs[] = {
    {"PMI_PORT", ANY_VALUE, "Tern speaks PMI only over PMI_FD: run Hydra without -pmi-port"},
    {"PMIX_NAMESPACE", ANY_VALUE, use_another},
    {"PMIX_RANK", ANY_VALUE, use_another},
    {"PALS_RANKID", UNLESS_ALONE, "use srun --mpi=pmix, or PALS's mpiexec --pmi=pmix"},
    {"ALPS_APP_PE", UNLESS_ALONE, use_another},
    {"PMI_SIZE", 1, use_another},
    {"OMPI_COMM_WORLD_SIZE", 1, use_another},
    {"MV2_COMM_WORLD_SIZE", 1, use_another},
    {"SLURM_STEP_NUM_TASKS", 1, "use srun --mpi=pmix or --mpi=pmi2"},
    {"FLUX_JOB_SIZE", 1, "use flux run -o pmi=simple"},
    {"JSM_NAMESPACE_SIZE", 1, use_another},
};

int32_t job_variable(const char *name)
{
    return wire_number(getenv(name));
}

enum tern_status job_reserve_local_ranks(struct job_client *client, size_t count)
{
    client->local_ranks = calloc(size_max(count, 1), sizeof *client->local_ranks);
    return client->local_ranks ? TERN_OK
                               : status_fail(TERN_NO_MEMORY, "no memory to list %zu ranks", count);
}

uint64_t job_hash(uint64_t hash, const char *text)
{
    do
        hash = (hash ^ (unsigned char)*text) * 0x100000001b3;
    while (*text++);
    return hash;
}

static void fingerprint_launch(char text[FINGERPRINT_BYTES])
{
    uint64_t hash = JOB_HASH_START;
    for (size_t i = 0; i < LENGTH_OF(launcher_signs); i++) {
        const char *value = getenv(launcher_signs[i].variable);
        hash = job_hash(hash, value ? value : "");
    }
    snprintf(text, FINGERPRINT_BYTES, "%016" PRIx64, hash);
}

static bool started_by_a_rank(void)
{
    char fingerprint[FINGERPRINT_BYTES];
    const char *joined = getenv(WIRE_JOINED_VARIABLE);
    fingerprint_launch(fingerprint);
    return joined && strcmp(joined, fingerprint) == 0;
}

static void hide_launch_from_children(void)
{
    char fingerprint[FINGERPRINT_BYTES];
    fingerprint_launch(fingerprint);
    setenv(WIRE_JOINED_VARIABLE, fingerprint, 1);
    unsetenv("PMI_FD");
    unsetenv(WIRE_LIFELINE_VARIABLE);
    unsetenv(WIRE_MPIRUN_VARIABLE);
    unsetenv(WIRE_PROGRAM_VARIABLE);
    unsetenv(WIRE_PARENT_VARIABLE);
    unsetenv(WIRE_NO_MAPPING_VARIABLE);
}

static bool has_pmi_socket(void)
{
    struct stat file;
    return fstat(job_variable("PMI_FD"), &file) == 0 && S_ISSOCK(file.st_mode);
}

/* The inode is checked because a wrapper script may have reused the descriptor's number. */
bool job_is_lifeline(int descriptor)
{
    const char *text = getenv(WIRE_LIFELINE_VARIABLE), *inode = text ? strchr(text, ':') : NULL;
    struct stat file;
    return inode && fstat(descriptor, &file) == 0 && S_ISFIFO(file.st_mode) &&
           file.st_ino == strtoull(inode + 1, NULL, 10);
}

/* Only Tern's mpirun holds the write end of the lifeline. When mpirun ends for any reason, the
 * kernel sends this process SIGKILL, even behind a wrapper script. The pipe is opened again to get
 * a file description that only this process owns, and is never closed. */
static void hold_lifeline(int inherited)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", inherited);
    int lifeline = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (lifeline >= 0 && (fcntl(lifeline, F_SETSIG, SIGKILL) ||
                          fcntl(lifeline, F_SETOWN, getpid()) || fcntl(lifeline, F_SETFL, O_ASYNC)))
        close(lifeline);
}

static void hold_inherited_lifeline(void)
{
    const char *text = getenv(WIRE_LIFELINE_VARIABLE);
    int descriptor = text ? (int)strtol(text, NULL, 10) : -1;
    if (job_is_lifeline(descriptor))
        hold_lifeline(descriptor);
}

/* Leaves the protocol as it is if a rank that has joined started this process. That happens when it
 * passes on a copy of its environment from before, as Python's os.environ is. */
static enum tern_status recover_socket(const struct job_protocol **protocol)
{
    struct reconnection found;
    enum tern_status status = reconnect(&found);
    if (status != TERN_OK)
        return status_fail(status,
                           "cannot join the job: PMI_FD=%s is not an open socket; a program "
                           "between the launcher and this one may have closed it, and %s",
                           getenv("PMI_FD"), status_text());
    if (found.lifeline >= 0) {
        hold_lifeline(found.lifeline);
        close(found.lifeline);
    }
    if (found.socket < 0)
        return TERN_OK;
    *protocol = &job_pmi1;
    char number[16];
    snprintf(number, sizeof number, "%d", found.socket);
    return setenv("PMI_FD", number, 1) == 0
               ? TERN_OK
               : status_fail(TERN_NO_MEMORY, "no memory to join the job");
}

static enum tern_status refuse_other_launchers(void)
{
    for (size_t i = 0; i < LENGTH_OF(launcher_signs); i++) {
        const struct launcher_sign *sign = &launcher_signs[i];
        const char *value = getenv(sign->variable);
        if (!value || (sign->above == UNLESS_ALONE && job_variable("PMI_SIZE") == 1))
            continue;
        if (sign->above < 0 || wire_number(value) > sign->above)
            return status_fail(TERN_UNREACHABLE,
                               "cannot join the job of the launcher that set %s=%s; %s",
                               sign->variable, value, sign->remedy);
    }
    return TERN_OK;
}

static enum tern_status choose_protocol(const struct job_protocol **protocol)
{
    *protocol = &job_singleton;
    if (has_pmi_socket()) {
        *protocol = &job_pmi1;
        /* First, so that an mpirun that is already gone shows as a failure to join. */
        hold_inherited_lifeline();
        return TERN_OK;
    }
    if (started_by_a_rank())
        return TERN_OK;
    if (getenv("PMIX_NAMESPACE")) {
        *protocol = &job_pmix;
        return TERN_OK;
    }
    return getenv("PMI_FD") ? recover_socket(protocol) : refuse_other_launchers();
}

static enum tern_status read_environment(pid_t process)
{
    membership = (struct membership){.process = process, .application = -1};
    enum tern_status status = choose_protocol(&membership.protocol);
    if (status != TERN_OK)
        return status;
    launcher_identify();
    membership.universe = job_variable(WIRE_UNIVERSE_VARIABLE);
    const char *port = getenv(WIRE_PARENT_VARIABLE);
    if (membership.protocol != &job_singleton) {
        membership.application = job_variable(WIRE_PROGRAM_VARIABLE);
        snprintf(membership.parent_port, sizeof membership.parent_port, "%s", port ? port : "");
    }
    /* PMIx starts a thread that reads the environment, so that can't be changed afterwards. */
    if (membership.protocol == &job_pmix)
        hide_launch_from_children();
    return TERN_OK;
}

static int compare_ranks(const void *a, const void *b)
{
    uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
    return (left > right) - (left < right);
}

static enum tern_status sort_local_ranks(struct job_client *client)
{
    struct exchange *exchange = &client->job.exchange;
    uint32_t *ranks = client->local_ranks;
    uint32_t count = exchange->local_count;
    qsort(ranks, count, sizeof *ranks, compare_ranks);
    exchange->local_ranks = ranks;
    if (!bsearch(&exchange->rank, ranks, count, sizeof *ranks, compare_ranks) ||
        ranks[count - 1] >= exchange->size)
        return status_fail(TERN_FAILED,
                           "the launcher's list of this host's ranks does not fit rank %" PRIu32
                           " of %" PRIu32,
                           exchange->rank, exchange->size);
    return TERN_OK;
}

static void free_client(struct job_client *client)
{
    free(client->local_ranks);
    free(client);
}

static enum tern_status join(struct job_client *client)
{
    enum tern_status status = client->protocol->join(client);
    if (status == TERN_OK)
        status = sort_local_ranks(client);
    struct exchange *exchange = &client->job.exchange;
    if (status == TERN_OK && exchange->node_of == modex_node_of &&
        exchange->local_count < exchange->size)
        status = modex_put_node(exchange);
    return status == TERN_OK ? host_table_publish(exchange) : status;
}

enum tern_status job_join(struct job **job)
{
    pid_t process = getpid();
    bool is_first = membership.process != process || !membership.joins;
    enum tern_status status = is_first ? read_environment(process) : TERN_OK;
    if (status != TERN_OK)
        return status;
    const struct job_protocol *protocol = membership.protocol;
    if (!protocol)
        return status_fail(TERN_UNAVAILABLE,
                           "cannot join the job again: a launcher that speaks PMI-1, such as "
                           "Hydra, lets a process start MPI only once; keep a session open in "
                           "between");
    struct job_client *client = calloc(1, protocol->bytes);
    if (!client)
        return status_fail(TERN_NO_MEMORY, "no memory to join the job");
    *client =
        (struct job_client){.protocol = protocol, .owner = process, .joins = membership.joins};
    list_init(&client->names);
    if ((status = join(client)) != TERN_OK) {
        if (is_first)
            unsetenv(WIRE_JOINED_VARIABLE); /* or a second try would start a job of one */
        free_client(client);
        return status_fail(status, "cannot join the job: %s", status_text());
    }
    if (is_first && protocol == &job_pmi1)
        hide_launch_from_children();
    membership.joins++;
    if (client->is_last)
        membership.protocol = NULL;
    *job = &client->job;
    if (membership.application >= 0)
        (*job)->application = membership.application;
    if (membership.universe > 0)
        (*job)->universe = membership.universe;
    if (*membership.parent_port && !client->follows_another)
        (*job)->parent_port = membership.parent_port;
    return TERN_OK;
}

void job_leave(struct job *job)
{
    struct job_client *client = job_client_of(job);
    job_unpublish_all(client);
    job_leave_adopter(client);
    if (client->owner == getpid())
        client->protocol->leave(client);
    free_client(client);
}

/* After an abort, Hydra drops output that it has not yet read, and that output says why the job
 * aborts. */
static void let_launcher_read(int stream)
{
    enum { MOST_MILLISECONDS = 250 };
    struct stat file;
    if (fstat(stream, &file) != 0 || !S_ISFIFO(file.st_mode))
        return;
    for (int waited = 0, unread = 0;
         waited < MOST_MILLISECONDS && ioctl(stream, FIONREAD, &unread) == 0 && unread > 0;
         waited++)
        usleep(1000);
}

_Noreturn void job_abort(struct job *job, int code)
{
    /* Not fflush(NULL): a thread that is waiting for input holds that stream's lock. */
    fflush(stdout);
    fflush(stderr);
    struct job_client *client = job ? CONTAINER_OF(job, struct job_client, job) : NULL;
    if (client && client->owner == getpid()) {
        let_launcher_read(STDOUT_FILENO);
        let_launcher_read(STDERR_FILENO);
        client->protocol->abort(client, job->reports_aborts ? code : wire_exit_status(code));
    }
    _exit(wire_exit_status(code));
}
