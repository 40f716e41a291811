/* Joins whatever job started it, with no MPI above, and takes the steps in its arguments:
 *
 *   spawn [ N KEY=VALUE... -- COMMAND ARGUMENT... ]...   on rank 0; prints a failure
 *   cancel [ ... ]...       the same, but gives up on the children at once
 *   repeat N STEP           and fails if this process or its parent gains descriptors or memory
 *   on RANK STEP            other ranks skip the step, which has no [ ]
 *   publish S P, lookup S, unpublish S P                 each prints its result
 *   describe, fence, leave, join, childless, say TEXT, lines N TEXT, getenv NAME, system COMMAND,
 *   touch FILE, await FILE, hang, exit N, abort N, raise N
 *
 * A port is a file in the working directory, which the children's rank 0 creates to connect. With
 * `early` as the first word, the steps come before that. */
#include "opal/job/job.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_PROGRAMS = 4, MOST_WORDS = 64 };

static struct job *job;
static volatile sig_atomic_t has_had_sigchld;

static void require(bool holds, const char *rule)
{
    if (holds)
        return;
    fprintf(stderr, "not so: %s (%s)\n", rule, status_text());
    job_abort(job, EXIT_FAILURE);
}

static bool is(const char *word, const char *expected)
{
    return word && strcmp(word, expected) == 0;
}

static int number(const char *word)
{
    return (int)strtol(word, NULL, 10);
}

static void touch(const char *path)
{
    require(close(open(path, O_WRONLY | O_CREAT, 0600)) == 0, "a file can be made");
}

static void await(const char *path, bool exists)
{
    while ((access(path, F_OK) == 0) != exists)
        usleep(200);
}

static void fence(void)
{
    struct exchange *exchange = &job->exchange;
    static uint32_t fences;
    uint32_t value = ++fences + exchange->rank, next = (exchange->rank + 1) % exchange->size;
    require(exchange->put(exchange, "value", &value, sizeof value) == TERN_OK &&
                exchange->fence(exchange) == TERN_OK &&
                exchange->get(exchange, next, "value", &value, &(size_t){sizeof value}) ==
                    TERN_OK &&
                value == fences + next,
            "a fence shows the latest put");
    require(exchange->fence(exchange) == TERN_OK, "no rank leaves during another's look-up");
}

static void connect_to_parent(void)
{
    fence();
    if (job->exchange.rank == 0) {
        touch(job->parent_port);
        await(job->parent_port, false);
    }
    fence();
}

/* ---- Spawning ---- */

static char **take_program(char **words, struct job_program *program, char **arguments)
{
    static const char *const keys[] = {"wdir=", "path=", "host=", "hostfile=", "env="};
    const char **values[] = {&program->directory, &program->path, &program->host,
                             &program->hostfile, &program->environment};
    *program = (struct job_program){.count = (uint32_t)number(*words), .arguments = arguments};
    while (*++words && !is(*words, "--"))
        for (size_t i = 0; i < LENGTH_OF(keys); i++)
            if (strncmp(*words, keys[i], strlen(keys[i])) == 0)
                *values[i] = *words + strlen(keys[i]);
    program->command = *++words;
    for (int depth = 0; (depth += is(words[1], "[") - is(words[1], "]")) >= 0; words++)
        *arguments++ = is(words[1], "(colon)") ? ":" : words[1]; /* which launchers would take */
    *arguments = NULL;
    return words + 2;
}

static char **spawn(char **words, bool cancels)
{
    struct job_program programs[MOST_PROGRAMS];
    char *arguments[MOST_PROGRAMS][MOST_WORDS], directory[JOB_PORT_MAX / 2], port[JOB_PORT_MAX];
    size_t count = 0;
    for (; is(*words, "["); count++)
        words = take_program(words + 1, &programs[count], arguments[count]);
    if (job->exchange.rank != 0)
        return words;
    static unsigned spawns;
    require(getcwd(directory, sizeof directory), "the directory has a short name");
    snprintf(port, sizeof port, "%s/secret-%d-%u", directory, getpid(), spawns++);
    struct job_spawn *begun = NULL;
    enum tern_status status = job_spawn(job, programs, count, port, &begun);
    bool has_begun = status == TERN_OK;
    while (status == TERN_OK && !cancels && unlink(port) != 0)
        if ((status = job_spawn_check(begun)) == TERN_PENDING)
            status = usleep(200) && errno != EINTR ? TERN_FAILED : TERN_OK;
    if (status != TERN_OK)
        printf("failed: %s\n", status_text());
    if (has_begun)
        job_spawn_end(begun, status == TERN_OK && !cancels);
    return words;
}

/* ---- Leaks ---- */

static int count_descriptors(pid_t process)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd", process);
    DIR *list = opendir(path);
    int count = 0;
    while (list && readdir(list))
        count++;
    if (list)
        closedir(list);
    return count;
}

static char **take_step(char **words);

/* mpirun may not have reaped the last few jobs yet. */
static char **repeat(char **words)
{
    enum { SLACK = 20 };
    char **rest = take_step(words + 1);
    int own = count_descriptors(getpid()), parents = count_descriptors(getppid());
    size_t memory = 0;
    for (int round = 1; round < number(*words); round++) {
        take_step(words + 1);
        memory = round <= SLACK ? mallinfo2().uordblks : memory;
    }
    require(count_descriptors(getpid()) == own, "no descriptor leaks");
    require(!job->reports_aborts || count_descriptors(getppid()) < parents + SLACK,
            "no descriptor leaks in mpirun");
    require(mallinfo2().uordblks <= memory + 1024, "no memory leaks");
    return rest;
}

/* ---- Steps ---- */

static void print_result(const char *step, enum tern_status status, const char *success)
{
    printf("%s: %s\n", step, status == TERN_OK ? success : status_text());
}

static void describe(void)
{
    char host[HOST_NAME_MAX + 1] = "", directory[PATH_MAX];
    gethostname(host, sizeof host);
    printf("rank %u of %u, program %d, universe %d, %s, on %s, in %s\n", job->exchange.rank,
           job->exchange.size, job->application, job->universe,
           job->parent_port ? "spawned" : "not spawned", host, getcwd(directory, sizeof directory));
}

static bool take_step_of_no_words(const char *step)
{
    if (is(step, "describe")) {
        describe();
    } else if (is(step, "fence")) {
        fence();
    } else if (is(step, "leave")) {
        job_leave(job);
        job = NULL;
    } else if (is(step, "join")) {
        require(job_join(&job) == TERN_OK, "joining works");
    } else if (is(step, "childless")) {
        require(!has_had_sigchld && waitpid(-1, NULL, WNOHANG | __WALL) < 0, "there is no child");
    } else if (is(step, "hang")) {
        printf("%d\n", getpid());
        for (fflush(stdout);;)
            pause();
    } else {
        return false;
    }
    return true;
}

static bool take_step_of_one_word(const char *step, const char *word)
{
    char port[JOB_PORT_MAX];
    if (is(step, "say"))
        printf("<%s>\n", word);
    else if (is(step, "getenv"))
        printf("%s=%s\n", word, getenv(word) ? getenv(word) : "(unset)");
    else if (is(step, "system"))
        require(system(word) == 0, "the command succeeds"); // NOLINT(cert-env33-c)
    else if (is(step, "touch"))
        touch(word);
    else if (is(step, "await"))
        await(word, true);
    else if (is(step, "lookup"))
        print_result(step, job_look_up_name(job, word, port, sizeof port), port);
    else if (is(step, "exit"))
        exit(number(word));
    else if (is(step, "abort"))
        job_abort(job, number(word));
    else if (is(step, "raise"))
        raise(number(word));
    else
        return false;
    return true;
}

static char **take_step(char **words)
{
    fflush(stdout);
    const char *step = *words++;
    if (is(step, "spawn") || is(step, "cancel"))
        return spawn(words, is(step, "cancel"));
    if (is(step, "repeat"))
        return repeat(words);
    if (is(step, "on"))
        return job->exchange.rank == (uint32_t)number(*words)
                   ? take_step(words + 1)
                   : words + 3 + (strstr(words[1], "publish") != NULL) - is(words[1], "hang");
    if (take_step_of_no_words(step))
        return words;
    if (take_step_of_one_word(step, *words))
        return words + 1;
    if (is(step, "publish"))
        print_result(step, job_publish_name(job, words[0], words[1]), "done");
    else if (is(step, "unpublish"))
        print_result(step, job_unpublish_name(job, words[0], words[1]), "done");
    else
        require(is(step, "lines"), "the step is known");
    for (int i = 0; is(step, "lines") && i < number(words[0]); i++)
        puts(words[1]);
    return words + 2;
}

static void note_sigchld(int signal)
{
    has_had_sigchld = signal;
}

int main(int argc, char **argv)
{
    (void)argc;
    signal(SIGCHLD, note_sigchld);
    require(job_join(&job) == TERN_OK, "joining works");
    bool is_early = is(argv[1], "early");
    if (job->parent_port && !is_early)
        connect_to_parent();
    for (char **words = argv + 1 + is_early; *words;)
        words = take_step(words);
    fflush(stdout);
    if (job && job->parent_port && is_early)
        connect_to_parent();
    if (job)
        job_leave(job);
    return EXIT_SUCCESS;
}
