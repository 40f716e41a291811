/* Ports, published names and MPI_Comm_join. */
#include "test/mpi/dpm/jobs.h"

#include <arpa/inet.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

static MPI_Info timeout_of(const char *seconds)
{
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "timeout", seconds);
    return info;
}

/* Rank 0 opens it, and tells the others. */
static void open_for_all(char port[MPI_MAX_PORT_NAME], MPI_Comm comm)
{
    memset(port, 0, MPI_MAX_PORT_NAME);
    if (rank_in(comm) == 0)
        MPI_Open_port(MPI_INFO_NULL, port);
    MPI_Bcast(port, MPI_MAX_PORT_NAME, MPI_CHAR, 0, comm);
}

static void halves_of_one_job_connect_with_any_roots(void)
{
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm half, inter;
    open_for_all(port, MPI_COMM_WORLD);
    MPI_Comm_split(MPI_COMM_WORLD, world_rank < 2, -world_rank, &half);
    bool is_root = rank_in(half) == 1;
    (world_rank < 2 ? MPI_Comm_accept : MPI_Comm_connect)(is_root ? port : NULL, MPI_INFO_NULL, 1,
                                                          half, &inter);
    CHECK_EQUAL(peers_of(inter), world_rank < 2 ? 3 : 2);
    try_out(inter);
    MPI_Comm_disconnect(&inter);
    MPI_Comm_free(&half);
}

static void jobs_that_connect_again_and_again_take_nothing_more(void)
{
    bool is_child;
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm inter = family(__func__, 2, &is_child), merged;
    MPI_Group first, latest;
    int descriptors = 0, likeness;
    MPI_Intercomm_merge(inter, is_child, &merged);
    open_for_all(port, merged);
    MPI_Comm_disconnect(&merged);
    MPI_Comm_remote_group(inter, &first);
    for (int round = 0; round < 30; round++) {
        try_out(inter);
        MPI_Comm_disconnect(&inter);
        (is_child ? MPI_Comm_connect : MPI_Comm_accept)(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD,
                                                        &inter);
        if (round == 5)
            descriptors = count_entries("/proc/self/fd");
    }
    CHECK(count_entries("/proc/self/fd") <= descriptors + 1, "descriptors are left open");
    MPI_Comm_remote_group(inter, &latest);
    MPI_Group_compare(first, latest, &likeness);
    CHECK_EQUAL(likeness, MPI_IDENT);
    MPI_Group_free(&first);
    MPI_Group_free(&latest);
    MPI_Comm_disconnect(&inter);
}

struct call {
    char port[MPI_MAX_PORT_NAME];
    bool accepts;
    MPI_Comm comm;
};

static void *make_call(void *argument)
{
    struct call *call = argument;
    MPI_Comm inter;
    (call->accepts ? MPI_Comm_accept : MPI_Comm_connect)(call->port, MPI_INFO_NULL, 0, call->comm,
                                                         &inter);
    try_out(inter);
    MPI_Comm_disconnect(&inter);
    MPI_Comm_free(&call->comm);
    return NULL;
}

/* Two jobs of children, which do not know each other, make several connections at the same time. */
static void threads_connect_the_same_two_jobs_at_once(void)
{
    enum { THREADS = 4, ROUNDS = 3 };
    struct call calls[THREADS] = {0};
    MPI_Comm parent = parent_or_null();
    for (int round = 0; parent == MPI_COMM_NULL && round < ROUNDS; round++) {
        MPI_Comm jobs[] = {spawn_case(__func__, 2, MPI_COMM_SELF),
                           spawn_case(__func__, 2, MPI_COMM_SELF)};
        for (int job = 0; job < 2; job++) {
            MPI_Bcast(&job, 1, MPI_INT, MPI_ROOT, jobs[job]);
            MPI_Bcast(calls, sizeof calls, MPI_BYTE, MPI_ROOT, jobs[job]);
            MPI_Recv(calls, sizeof calls, MPI_BYTE, 0, 0, jobs[job], MPI_STATUS_IGNORE);
            MPI_Comm_disconnect(&jobs[job]);
        }
    }
    if (parent == MPI_COMM_NULL)
        return;
    int job;
    pthread_t threads[THREADS];
    MPI_Bcast(&job, 1, MPI_INT, 0, parent);
    MPI_Bcast(calls, sizeof calls, MPI_BYTE, 0, parent);
    for (int i = 0; i < THREADS; i++) {
        if ((calls[i].accepts = job == 0))
            open_for_all(calls[i].port, MPI_COMM_WORLD);
        MPI_Comm_dup(MPI_COMM_WORLD, &calls[i].comm);
    }
    if (world_rank == 0)
        MPI_Send(calls, sizeof calls, MPI_BYTE, 0, 0, parent);
    MPI_Comm_disconnect(&parent);
    for (int i = 0; i < THREADS; i++)
        CHECK_EQUAL(pthread_create(&threads[i], NULL, make_call, &calls[i]), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static void one_port_serves_callers_that_came_at_once(void)
{
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm inter;
    int sum = 0, caller;
    open_for_all(port, MPI_COMM_WORLD);
    for (int call = 1; world_rank == 0 && call < world_size; call++, sum += caller) {
        usleep(20000);
        MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &inter);
        MPI_Recv(&caller, 1, MPI_INT, 0, 0, inter, MPI_STATUS_IGNORE);
        MPI_Comm_disconnect(&inter);
    }
    if (world_rank == 0) {
        CHECK_EQUAL(sum, 10);
        MPI_Close_port(port);
        return;
    }
    MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &inter);
    MPI_Send(&world_rank, 1, MPI_INT, 0, 0, inter);
    MPI_Comm_disconnect(&inter);
}

/* ---- What a port refuses ---- */

static void a_bad_or_closed_port_fails_on_every_caller(void)
{
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm inter;
    open_for_all(port, MPI_COMM_WORLD);
    if (world_rank == 0)
        MPI_Close_port(port);
    CHECK_CLASS(MPI_Close_port(port), MPI_ERR_PORT);
    const char *names[] = {port, "", "tern:", "tag#0$port#1", "tern:0:0,127.0.0.1:99999"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        CHECK_CLASS(MPI_Comm_connect(names[i], MPI_INFO_NULL, 0, MPI_COMM_WORLD, &inter),
                    MPI_ERR_PORT);
        CHECK_CLASS(MPI_Comm_accept(names[i], MPI_INFO_NULL, 0, MPI_COMM_WORLD, &inter),
                    MPI_ERR_PORT);
        CHECK_EQUAL(inter, MPI_COMM_NULL);
    }
    MPI_Info info = timeout_of("soon");
    CHECK_CLASS(MPI_Comm_connect(port, info, 0, MPI_COMM_WORLD, &inter), MPI_ERR_INFO_VALUE);
    MPI_Info_free(&info);
}

static int dial_loopback(const char *port)
{
    const char *address = strstr(port, ",127.0.0.1:");
    CHECK(address, "'%s' has no address on loopback", port);
    struct sockaddr_in to = {.sin_family = AF_INET,
                             .sin_port =
                                 htons((uint16_t)strtol(strchr(address, ':') + 1, NULL, 10)),
                             .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int stranger = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(connect(stranger, (struct sockaddr *)&to, sizeof to) == 0, "cannot connect");
    return stranger;
}

/* Silent strangers, a wrong secret and a caller that has given up all come before the right one. */
static void only_a_caller_with_the_secret_uses_up_an_accept(void)
{
    enum { STRANGERS = 40 };
    char port[MPI_MAX_PORT_NAME], other[MPI_MAX_PORT_NAME + 4];
    MPI_Comm inter;
    MPI_Info second = timeout_of("1");
    int strangers[STRANGERS];
    open_for_all(port, MPI_COMM_WORLD);
    if (world_rank == 1)
        CHECK_CLASS(MPI_Comm_connect(port, second, 0, MPI_COMM_SELF, &inter), MPI_ERR_PORT);
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank == 0) {
        MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &inter);
    } else {
        for (int i = 0; i < STRANGERS; i++)
            strangers[i] = dial_loopback(port);
        snprintf(other, sizeof other, "%s", port);
        other[10] = other[10] == '0' ? '1' : '0';
        CHECK_CLASS(MPI_Comm_connect(other, MPI_INFO_NULL, 0, MPI_COMM_SELF, &inter), MPI_ERR_PORT);
        snprintf(other, sizeof other, " %s\r\n", port); /* as from a file */
        MPI_Comm_connect(other, MPI_INFO_NULL, 0, MPI_COMM_SELF, &inter);
        for (int i = 0; i < STRANGERS; i++)
            close(strangers[i]);
    }
    try_out(inter);
    MPI_Comm_disconnect(&inter);
    if (world_rank == 0)
        CHECK_CLASS(MPI_Comm_accept(port, second, 0, MPI_COMM_SELF, &inter), MPI_ERR_PORT);
    MPI_Info_free(&second);
}

static void *close_soon(void *port)
{
    usleep(100000);
    MPI_Close_port(port);
    return NULL;
}

static void closing_a_port_ends_another_threads_accept(void)
{
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm inter;
    pthread_t thread;
    MPI_Open_port(MPI_INFO_NULL, port);
    CHECK_EQUAL(pthread_create(&thread, NULL, close_soon, port), 0);
    CHECK_CLASS(MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &inter), MPI_ERR_PORT);
    pthread_join(thread, NULL);
}

/* ---- Names and sockets ---- */

static void a_name_is_found_while_it_is_published(void)
{
    char service[100], port[MPI_MAX_PORT_NAME], found[MPI_MAX_PORT_NAME];
    open_for_all(port, MPI_COMM_WORLD);
    snprintf(service, sizeof service, "a b=c/../\n$(%.20s)", port);
    CHECK_CLASS(MPI_Lookup_name(service, MPI_INFO_NULL, found), MPI_ERR_NAME);
    CHECK_CLASS(MPI_Unpublish_name(service, MPI_INFO_NULL, port), MPI_ERR_SERVICE);
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank == 0)
        MPI_Publish_name(service, MPI_INFO_NULL, port);
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK_CLASS(MPI_Publish_name(service, MPI_INFO_NULL, "another"), MPI_ERR_SERVICE);
    MPI_Lookup_name(service, MPI_INFO_NULL, found);
    CHECK(strcmp(found, port) == 0, "it found '%s'", found);
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank == 0)
        MPI_Unpublish_name(service, MPI_INFO_NULL, port);
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK_CLASS(MPI_Lookup_name(service, MPI_INFO_NULL, found), MPI_ERR_NAME);
}

static void joining_leaves_the_socket_as_it_was(void)
{
    bool is_child;
    MPI_Comm inter = family(__func__, 1, &is_child), joined;
    struct sockaddr_un address = {AF_UNIX, ""};
    int pid = getpid(), end = socket(AF_UNIX, SOCK_STREAM, 0);
    MPI_Bcast(&pid, 1, MPI_INT, is_child ? 0 : MPI_ROOT, inter);
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "tern-test-join-%d", pid);
    if (!is_child)
        CHECK(!bind(end, (void *)&address, sizeof address) && !listen(end, 1), "cannot listen");
    MPI_Comm_disconnect(&inter);
    if (is_child)
        CHECK(connect(end, (void *)&address, sizeof address) == 0, "cannot connect");
    else
        end = accept(end, NULL, NULL);
    MPI_Comm_join(end, &joined);
    char got[8];
    CHECK_EQUAL(write(end, "after", 5), 5);
    CHECK_EQUAL(read(end, got, sizeof got), 5);
    CHECK(memcmp(got, "after", 5) == 0, "it read '%.5s'", got);
    try_out(joined);
    MPI_Comm_disconnect(&joined);
    close(end);
    CHECK_CLASS(MPI_Comm_join(end, &joined), MPI_ERR_ARG);
}

const struct test_case test_cases[] = {
    TEST(halves_of_one_job_connect_with_any_roots, 5),
    TEST(jobs_that_connect_again_and_again_take_nothing_more, 2),
    TEST_THREADED(threads_connect_the_same_two_jobs_at_once, 1),
    TEST(one_port_serves_callers_that_came_at_once, 5),
    TEST(a_bad_or_closed_port_fails_on_every_caller, 2),
    TEST(only_a_caller_with_the_secret_uses_up_an_accept, 2),
    TEST_THREADED(closing_a_port_ends_another_threads_accept, 1),
    TEST(a_name_is_found_while_it_is_published, 2),
    TEST(joining_leaves_the_socket_as_it_was, 1),
    {0},
};
