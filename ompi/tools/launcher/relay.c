#include "ompi/tools/launcher/relay.h"

#include "ompi/tools/launcher/report.h"
#include "ompi/tools/launcher/spawn.h"
#include "opal/sys/clock.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#define ENDING_KEY "relay.ending"

void relay_fail(struct relay *relay, int status, const char *format, ...)
{
    if (*relay->message)
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(relay->message, sizeof relay->message, format, arguments);
    va_end(arguments);
    relay->status = status;
    relay->ends_run = true;
}

static void require(const struct relay *relay, enum tern_status status)
{
    if (status == TERN_OK)
        return;
    report("%s", status_text());
    job_abort(relay->job, EXIT_FAILURE);
}

static void reap_child(struct relay *relay)
{
    struct rank *rank = &relay->rank;
    int status = 0;
    for (pid_t exited = 0; !exited || exited != rank->pid;)
        if ((exited = waitpid(-1, &status, WNOHANG)) <= 0)
            return;
    rank->pid = 0;
    while (relay_serve(relay))
        continue;
    if (*relay->message)
        return;
    struct rank_name name = rank_name(rank->number, relay->command);
    if (WIFSIGNALED(status))
        relay_fail(relay, EXIT_SIGNAL_BASE + WTERMSIG(status), "%s was killed by signal %d (%s)",
                   name.text, WTERMSIG(status), strsignal(WTERMSIG(status)));
    else if (WEXITSTATUS(status))
        relay_fail(relay, WEXITSTATUS(status), "%s exited with status %d", name.text,
                   WEXITSTATUS(status));
    else if (rank->phase == RANK_FINALIZED)
        relay_fail(relay, EXIT_SUCCESS, "%s ended without connecting to its parent", name.text);
    else
        relay_fail(relay, EXIT_FAILURE, "%s exited without calling %s", name.text,
                   rank->joins ? "MPI_Finalize" : "MPI_Init");
    relay->ends_run = WIFSIGNALED(status) || rank->phase != RANK_FINALIZED;
}

/* The launcher signals the whole process group, so the child has each signal already. */
static void wait_for_child(struct relay *relay, int signals, int milliseconds)
{
    struct pollfd watched[] = {{signals, POLLIN, 0}, {relay->rank.socket, POLLIN, 0}};
    poll(watched, LENGTH_OF(watched), milliseconds);
    if (watched[0].revents &&
        read(signals, &(struct signalfd_siginfo){0}, sizeof(struct signalfd_siginfo)) > 0)
        reap_child(relay);
    relay_serve(relay);
}

/* Serves the child until the parent has said whether it connected. */
static void await_verdict(struct relay *relay, int signals)
{
    /* The launcher answers each relay's look-ups, so those of a large job ask less often. */
    int pause = 20 + (int)relay->job->exchange.size;
    bool has_told = false, has_posted = false;
    for (uint64_t ask_at = 0; relay->verdict == SPAWN_UNDECIDED;) {
        bool must_tell = *relay->message && !has_told;
        if (!must_tell && clock_nanoseconds() < ask_at) {
            wait_for_child(relay, signals, pause);
            continue;
        }
        require(relay, spawn_read_verdict(relay->job, relay->id, &relay->verdict));
        ask_at = clock_nanoseconds() + (uint64_t)pause * MILLISECOND;
        if (must_tell && relay->verdict == SPAWN_UNDECIDED)
            has_posted = spawn_post_failure(relay->job, relay->id, relay->message);
        has_told |= must_tell;
    }
    if (has_posted)
        spawn_withdraw_failure(relay->job, relay->id);
}

static bool is_ending(const struct relay *relay, uint32_t rank)
{
    struct exchange *exchange = &relay->job->exchange;
    enum tern_status status = exchange->get(exchange, rank, ENDING_KEY, NULL, &(size_t){0});
    if (status != TERN_NOT_FOUND)
        require(relay, status);
    return status == TERN_OK;
}

/* Other relays may be in a fence for their children, and cannot see the verdict until this one has
 * come too. So all take part in fences until the same one shows that all are ending. */
static void end_together(struct relay *relay)
{
    if (relay->rank.pid) {
        kill(relay->rank.pid, SIGKILL);
        waitpid(relay->rank.pid, NULL, 0);
    }
    spawn_kill_orphans(); /* which would hold the launcher's pipes open */
    struct exchange *exchange = &relay->job->exchange;
    require(relay, exchange->put(exchange, ENDING_KEY, NULL, 0));
    for (uint32_t rank = 0; rank < exchange->size;) {
        require(relay, exchange->fence(exchange));
        while (rank < exchange->size && is_ending(relay, rank))
            rank++;
    }
    /* PRRTE never answers a look-up of a rank that has exited. */
    require(relay, exchange->fence(exchange));
}

/* From here on the child's end is this process's. */
static int finish(struct relay *relay, int signals)
{
    while (!*relay->message)
        wait_for_child(relay, signals, -1);
    if (relay->status)
        report("%s", relay->message);
    if (relay->ends_run)
        job_abort(relay->job, relay->status);
    return relay->status;
}

int relay_run(void)
{
    /* Before PMIx starts its thread. */
    sigset_t all, original_mask, exits;
    sigfillset(&all);
    sigemptyset(&exits);
    sigaddset(&exits, SIGCHLD);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &all, &original_mask);
    int signals = signalfd(-1, &exits, SFD_CLOEXEC);
    if (signals < 0)
        report_fatal(EXIT_FAILURE, "cannot watch for signals: %s", strerror(errno));

    prctl(PR_SET_CHILD_SUBREAPER, 1);
    struct relay relay = {0};
    list_init(&relay.spawns);
    rank_socket_init(&relay.rank);
    require(&relay, job_join(&relay.job));
    relay.rank.number = relay.job->exchange.rank;
    struct modex_blob bytes = {0};
    struct spawn_request request = {0};
    enum tern_status fetched = spawn_fetch_request(relay.job, &relay.id, &bytes);
    if (fetched != TERN_NOT_FOUND) {
        require(&relay, fetched);
        require(&relay, spawn_request_parse(bytes, &request));
        relay_start_child(&relay, &request, &original_mask);
        await_verdict(&relay, signals);
    }
    int status = EXIT_SUCCESS;
    if (relay.verdict == SPAWN_CONNECTED)
        status = finish(&relay, signals);
    else
        end_together(&relay);
    relay_cancel_spawns(&relay);
    job_leave(relay.job);
    spawn_request_free(&request);
    free(bytes.data);
    return status;
}
