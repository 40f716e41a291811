#include "ompi/tools/launcher/child_jobs.h"

#include "ompi/tools/launcher/child_start.h"
#include "ompi/tools/launcher/report.h"
#include "opal/sys/clock.h"
#include "opal/util/status.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* Longer than a job's own mpirun takes to kill the ranks and write their last output. */
static const uint64_t patience = 3 * (uint64_t)SECOND;

struct child_job {
    struct link link;
    int32_t id;
    uint32_t size;
    const struct rank *parent; /* null after the verdict */
    bool has_connected;
    pid_t pid;        /* 0 once it has exited */
    int uplink;       /* -1 once it has exited or handed over */
    uint64_t kill_at; /* 0 unless it has been told to end */
    /* What it has reported. */
    int status;
    bool ends_run, has_failed;
    char message[STATUS_TEXT_MAX];
    struct rank_name unfinalized;
};

/* ---- What a job reports ---- */

static void pass_on(struct launch *launch, struct child_job *job)
{
    if (!job->has_connected)
        return;
    if (job->has_failed)
        launch_record(launch, job->status, "%s", job->message);
    if (*job->unfinalized.text)
        launch_miss_finalize(launch, job->unfinalized);
    if (job->ends_run)
        launch_end(launch);
}

static void take_message(struct child_job *job, char *line)
{
    line[strcspn(line, "\n")] = '\0';
    const char *text = wire_text(line);
    if (strncmp(line, "cmd=", strlen("cmd=")) != 0) {
        const char *after_name = strstr(line, ": ");
        text = after_name ? after_name + 2 : line;
    } else if (wire_field_is(line, "cmd", UPLINK_ENDING)) {
        job->ends_run = true;
    } else if (text && wire_field_is(line, "cmd", UPLINK_UNFINALIZED)) {
        snprintf(job->unfinalized.text, sizeof job->unfinalized.text, "%s", text);
        return;
    }
    if (!text || job->has_failed)
        return;
    snprintf(job->message, sizeof job->message, "%.*s", STATUS_TEXT_MAX - 1, text);
    job->has_failed = wire_field_is(line, "cmd", UPLINK_FAILED);
    job->status = wire_number_field(line, "status");
}

static void close_uplink(struct child_job *job)
{
    if (job->uplink >= 0)
        close(job->uplink);
    job->uplink = -1;
}

static void read_uplink(struct child_job *job)
{
    char line[WIRE_LINE_MAX];
    while (job->uplink >= 0) {
        ssize_t got = recv(job->uplink, line, sizeof line - 1, MSG_DONTWAIT);
        if (got < 0 && errno == EAGAIN)
            return;
        if (got > 0) {
            line[got] = '\0';
            take_message(job, line);
            continue;
        }
        close_uplink(job);
        if (job->kill_at && job->pid) /* it has become another launcher, which did not hear */
            kill(job->pid, SIGTERM);
    }
}

void child_jobs_watch(const struct launch *launch, struct pollfd *watched)
{
    LIST_EACH (struct child_job, job, &launch->children, link)
        *watched++ = (struct pollfd){.fd = job->uplink, .events = POLLIN};
}

void child_jobs_listen(struct launch *launch, const struct pollfd *watched)
{
    LIST_EACH (struct child_job, job, &launch->children, link)
        if (watched++->revents) {
            read_uplink(job);
            pass_on(launch, job);
        }
}

/* A launcher that has been handed the job says no more than its status. A mistake in the request
 * has left its message. */
static void explain_exit(struct child_job *job, int wait_status)
{
    job->has_failed = job->ends_run = true;
    bool was_killed = WIFSIGNALED(wait_status);
    job->status = was_killed ? EXIT_SIGNAL_BASE + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
    if (was_killed || job->has_connected || !*job->message)
        snprintf(job->message, sizeof job->message, "the launcher of a spawned job %s %d",
                 was_killed ? "was killed by signal" : "exited with status",
                 was_killed ? WTERMSIG(wait_status) : job->status);
}

void child_jobs_reap(struct launch *launch, pid_t pid, int wait_status)
{
    LIST_EACH (struct child_job, job, &launch->children, link) {
        if (job->pid != pid)
            continue;
        job->pid = 0;
        read_uplink(job);
        close_uplink(job);
        if (wait_status && (!job->has_failed || WIFSIGNALED(wait_status)))
            explain_exit(job, wait_status);
        pass_on(launch, job);
    }
}

/* ---- Ending ---- */

static void end_job(struct child_job *job)
{
    if (!job->pid || job->kill_at)
        return;
    job->kill_at = clock_nanoseconds() + patience;
    if (job->uplink >= 0)
        shutdown(job->uplink, SHUT_WR);
    else
        kill(job->pid, SIGTERM);
}

void child_jobs_end(struct launch *launch, const struct rank *parent)
{
    LIST_EACH (struct child_job, job, &launch->children, link)
        if (!parent) {
            end_job(job);
        } else if (job->parent == parent) {
            end_job(job);
            job->parent = NULL;
        }
}

void child_jobs_signal(const struct launch *launch, int signal)
{
    LIST_EACH (struct child_job, job, &launch->children, link)
        if (job->pid)
            kill(job->pid, signal);
}

uint64_t child_jobs_tidy(struct launch *launch, uint64_t now)
{
    uint64_t next = 0;
    LIST_EACH (struct child_job, job, &launch->children, link)
        if (!job->pid && !job->parent) {
            list_remove(&job->link);
            launch->child_count--;
            free(job);
        } else if (job->pid && job->kill_at && job->kill_at <= now) {
            kill(job->pid, SIGKILL);
        } else if (job->pid && job->kill_at && (!next || job->kill_at < next)) {
            next = job->kill_at;
        }
    return next;
}

void child_jobs_list(const struct launch *launch, pid_t *pids)
{
    LIST_EACH (struct child_job, job, &launch->children, link)
        *pids++ = job->pid;
}

/* ---- The ranks' requests ---- */

static void serve_spawn(struct launch *launch, struct rank *rank, const char *line)
{
    static int32_t last_id;
    struct child_job job = {.id = last_id = (last_id + 1) % INT32_MAX,
                            .size = (uint32_t)wire_number_field(line, "size"),
                            .parent = rank};
    uint32_t running = 0;
    LIST_EACH (struct child_job, other, &launch->children, link)
        running += other->pid ? other->size : 0;
    int error = launch->ending ? ECANCELED
                : rank->file < 0
                    ? EMFILE /* the kernel has dropped it */
                    : child_start(launch, job.id, rank->file, running, &job.pid, &job.uplink);
    if (error) {
        snprintf(job.message, sizeof job.message, "mpirun cannot start another job: %s",
                 strerror(error));
    } else {
        struct child_job *kept = allocate_or_exit(1, sizeof job);
        *kept = job;
        list_append(&launch->children, &kept->link);
        launch->child_count++;
    }
    rank_socket_answer_spawn(rank, job.id, job.message);
}

static struct child_job *find(struct launch *launch, const struct rank *rank, int32_t id)
{
    LIST_EACH (struct child_job, job, &launch->children, link)
        if (job->id == id && job->parent == rank)
            return job;
    return NULL;
}

static const char *why_hopeless(const struct child_job *job)
{
    if (!job)
        return "mpirun knows no such spawn";
    if (job->has_failed)
        return job->message;
    return job->pid ? NULL : "the spawned processes ended without connecting to their parent";
}

static void take_verdict(struct launch *launch, struct child_job *job, bool has_connected)
{
    job->parent = NULL;
    job->has_connected = has_connected;
    if (has_connected)
        pass_on(launch, job);
    else
        end_job(job);
}

bool child_jobs_serve(struct launch *launch, struct rank *rank, const char *line)
{
    int32_t id = wire_number_field(line, "id");
    struct child_job *job = find(launch, rank, id);
    if (wire_field_is(line, "cmd", WIRE_SPAWN)) {
        serve_spawn(launch, rank, line);
    } else if (wire_field_is(line, "cmd", WIRE_SPAWN_CHECK)) {
        rank_socket_answer_spawn(rank, id, why_hopeless(job));
    } else if (wire_field_is(line, "cmd", WIRE_SPAWN_END)) {
        if (job)
            take_verdict(launch, job, wire_field_is(line, "connected", "1"));
        rank_socket_answer_spawn(rank, id, NULL);
    } else {
        return false;
    }
    return true;
}
