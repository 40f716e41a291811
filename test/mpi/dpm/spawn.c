/* MPI_Comm_spawn, and what the parents and children can then do together. */
#include "test/mpi/dpm/jobs.h"

#include <pthread.h>
#include <stdio.h>

static void messages_of_every_protocol_pass_between_jobs(void)
{
    bool is_child;
    MPI_Comm inter = family(__func__, 3, &is_child);
    CHECK_EQUAL(peers_of(inter), is_child ? 2 : 3);
    for (size_t bytes = 0; bytes < 5 << 20; bytes = 5 * bytes + 3)
        exchange_with_all(inter, bytes);
    MPI_Comm_disconnect(&inter);
    CHECK_EQUAL(inter, MPI_COMM_NULL);
    CHECK_EQUAL(parent_or_null(), MPI_COMM_NULL);
}

static void the_parent_has_its_name_until_it_is_freed(void)
{
    bool is_child;
    MPI_Comm inter = family(__func__, 1, &is_child);
    char name[MPI_MAX_OBJECT_NAME];
    MPI_Comm_get_name(inter, name, &(int){0});
    CHECK(strcmp(name, is_child ? "MPI_COMM_PARENT" : "") == 0, "its name is '%s'", name);
    CHECK_EQUAL(parent_or_null(), is_child ? inter : MPI_COMM_NULL);
    MPI_Comm_free(&inter);
    CHECK_EQUAL(parent_or_null(), MPI_COMM_NULL);
}

static void a_merge_has_one_order_if_both_sides_say_the_same(void)
{
    bool is_child;
    MPI_Comm inter = family(__func__, 2, &is_child), merged;
    MPI_Intercomm_merge(inter, 0, &merged);
    int sides[4], side = is_child;
    MPI_Allgather(&side, 1, MPI_INT, sides, 1, MPI_INT, merged);
    CHECK(sides[0] == sides[1] && sides[1] != sides[2] && sides[2] == sides[3], "they are mixed");
    CHECK_EQUAL(sides[rank_in(merged)], side);
    try_out(merged);
}

/* Each generation is spawned by all those before it. */
static void a_group_grows_by_spawning_and_merging(void)
{
    enum { FULL = 7 };
    MPI_Comm inter = parent_or_null(), all = MPI_COMM_WORLD;
    if (inter != MPI_COMM_NULL)
        MPI_Intercomm_merge(inter, 1, &all);
    while (try_out(all), size_of(all) < FULL)
        MPI_Intercomm_merge(spawn_case(__func__, 2, all), 0, &all);
    MPI_Comm reversed, halves, across;
    MPI_Comm_split(all, 0, -rank_in(all), &reversed);
    CHECK_EQUAL(rank_in(reversed), FULL - 1 - rank_in(all));
    try_out(reversed);
    MPI_Comm_split(all, rank_in(all) % 2, 0, &halves);
    MPI_Intercomm_create(halves, 0, all, 1 - rank_in(all) % 2, 5, &across);
    try_out(across);

    /* A process is the same whichever way it became known. */
    MPI_Group whole, others;
    int translated;
    MPI_Comm_group(all, &whole);
    MPI_Comm_remote_group(across, &others);
    for (int rank = 0; rank < peers_of(across); rank++) {
        MPI_Group_translate_ranks(others, 1, &rank, whole, &translated);
        CHECK_EQUAL(translated, 2 * rank + 1 - rank_in(all) % 2);
    }
    MPI_Group_free(&whole);
    MPI_Group_free(&others);
}

/* Each parent has children of its own, who have never heard of the other's. */
static void cousins_meet_through_their_parents(void)
{
    MPI_Comm inter = parent_or_null(), household, across, all;
    bool is_child = inter != MPI_COMM_NULL;
    if (!is_child)
        inter = spawn_case(__func__, 2, MPI_COMM_SELF);
    MPI_Intercomm_merge(inter, is_child, &household);
    MPI_Intercomm_create(household, 0, MPI_COMM_WORLD, 1 - world_rank, 3, &across);
    try_out(across);
    MPI_Intercomm_merge(across, 0, &all);
    CHECK_EQUAL(size_of(all), 6);
    try_out(all);
}

static void groups_of_several_jobs_make_communicators(void)
{
    bool is_child;
    MPI_Comm inter = family(__func__, 2, &is_child), merged, made;
    MPI_Intercomm_merge(inter, is_child, &merged);
    MPI_Group whole, odd, even;
    int rank = rank_in(merged);
    MPI_Comm_group(merged, &whole);
    MPI_Group_incl(whole, 2, (int[]){3, 1}, &odd);
    MPI_Group_incl(whole, 2, (int[]){0, 2}, &even);
    MPI_Group own = rank % 2 ? odd : even, other = rank % 2 ? even : odd;
    for (int way = 0; way < 4; way++) {
        test_context("way %d", way);
        if (way == 0)
            MPI_Comm_create(merged, own, &made);
        else if (way == 1)
            MPI_Comm_create_group(merged, own, 9, &made);
        else if (way == 2)
            MPI_Comm_create_from_group(own, "pair", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &made);
        else
            MPI_Intercomm_create_from_groups(own, 1, other, 1, "pairs", MPI_INFO_NULL,
                                             MPI_ERRORS_ARE_FATAL, &made);
        CHECK_EQUAL(rank_in(made), rank == 1 || rank == 2);
        try_out(made);
        MPI_Comm_free(&made);
    }
    MPI_Group_free(&whole);
    MPI_Group_free(&odd);
    MPI_Group_free(&even);
}

static void jobs_on_one_host_share_a_window(void)
{
    bool is_child;
    MPI_Comm inter = family(__func__, 2, &is_child), merged, host;
    MPI_Intercomm_merge(inter, is_child, &merged);
    MPI_Comm_split_type(merged, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    CHECK_EQUAL(size_of(host), 3);
    int *own, *first;
    MPI_Win window;
    MPI_Win_allocate_shared(sizeof(int), sizeof(int), MPI_INFO_NULL, host, (void *)&own, &window);
    *own = 100 + rank_in(host);
    MPI_Win_fence(0, window);
    MPI_Win_shared_query(window, 0, &(MPI_Aint){0}, &(int){0}, (void *)&first);
    for (int rank = 0; rank < 3; rank++)
        CHECK_EQUAL(first[rank], 100 + rank);
    MPI_Win_free(&window);
}

/* The child spins on its own memory, outside MPI, until the parent's accumulate has arrived. */
static void a_child_serves_a_window_while_it_computes(void)
{
    if (getenv("TERN_MCA_mpi_background_progress"))
        test_skip("it needs background progress");
    bool is_child;
    MPI_Comm inter = family(__func__, 1, &is_child), merged;
    MPI_Intercomm_merge(inter, is_child, &merged);
    static long word;
    MPI_Win window;
    MPI_Win_create(&word, sizeof word, 1, MPI_INFO_NULL, merged, &window);
    if (is_child) {
        while (__atomic_load_n(&word, __ATOMIC_ACQUIRE) != 3)
            usleep(1000);
    } else {
        for (int round = 0; round < 3; round++) {
            usleep(80000);
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window);
            MPI_Accumulate(&(long){1}, 1, MPI_LONG, 1, 0, 1, MPI_LONG, MPI_SUM, window);
            MPI_Win_unlock(1, window);
        }
    }
    MPI_Win_free(&window);
}

/* ---- Ending ---- */

/* Nobody frees anything, and the child is in MPI_Finalize long before the receive is posted. */
static void a_child_that_finalizes_still_delivers(void)
{
    enum { BYTES = 1 << 20 };
    static char data[BYTES];
    bool is_child;
    MPI_Comm inter = family(__func__, 1, &is_child);
    if (is_child) {
        MPI_Request request;
        memset(data, 'c', BYTES);
        MPI_Isend(data, BYTES, MPI_CHAR, 0, 0, inter, &request);
        MPI_Request_free(&request);
        return;
    }
    for (double until = MPI_Wtime() + 2.2; MPI_Wtime() < until; usleep(1000)) {
        int found;
        MPI_Iprobe(MPI_ANY_SOURCE, 1, inter, &found, MPI_STATUS_IGNORE);
        CHECK(!found, "a message from nowhere");
    }
    MPI_Recv(data, BYTES, MPI_CHAR, 0, 0, inter, MPI_STATUS_IGNORE);
    CHECK(data[0] == 'c' && data[BYTES - 1] == 'c', "the data is wrong");
}

static void disconnecting_completes_freed_requests(void)
{
    enum { BYTES = 8 << 20 };
    bool is_child;
    MPI_Comm inter = family(__func__, 1, &is_child);
    char *data = test_alloc(BYTES);
    MPI_Request request;
    if (is_child)
        MPI_Isend(memset(data, 'c', BYTES), BYTES, MPI_CHAR, 0, 0, inter, &request);
    else
        MPI_Irecv(data, BYTES, MPI_CHAR, 0, 0, inter, &request);
    MPI_Request_free(&request);
    MPI_Comm_disconnect(&inter);
    CHECK(!memchr(data, 0, BYTES), "the message has not all arrived");
    memset(data, 0, BYTES);
    free(data);
}

static bool is_running(int pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d", pid);
    return access(path, F_OK) == 0;
}

static void await_end_of(int pid)
{
    while (is_running(pid))
        MPI_Iprobe(0, 0, MPI_COMM_WORLD, &(int){0}, MPI_STATUS_IGNORE);
}

/* The parent stays in the job until the child's process is gone. */
static void a_child_that_never_disconnects_ends_once_its_parent_has_let_go(void)
{
    bool is_child;
    MPI_Comm inter = family(__func__, 1, &is_child);
    int pid = getpid();
    if (is_child) {
        MPI_Send(&pid, 1, MPI_INT, 0, 0, inter);
        return;
    }
    MPI_Recv(&pid, 1, MPI_INT, 0, 0, inter, MPI_STATUS_IGNORE);
    MPI_Comm_free(&inter);
    await_end_of(pid);
}

/* If the child ended, they would fail as for a lost process. */
static void requests_on_a_freed_communicator_keep_the_other_job(void)
{
    bool is_child;
    MPI_Comm inter = family(__func__, 1, &is_child);
    int pid = getpid(), unused = 0;
    if (is_child) {
        MPI_Send(&pid, 1, MPI_INT, 0, 0, inter);
        return;
    }
    MPI_Request requests[2];
    MPI_Recv(&pid, 1, MPI_INT, 0, 0, inter, MPI_STATUS_IGNORE);
    MPI_Irecv(&unused, 1, MPI_INT, MPI_ANY_SOURCE, 1, inter, &requests[0]);
    MPI_Issend(&pid, 1, MPI_INT, 0, 1, inter, &requests[1]);
    MPI_Comm_free(&inter);
    for (double until = MPI_Wtime() + 0.5; MPI_Wtime() < until; usleep(1000))
        MPI_Iprobe(0, 0, MPI_COMM_WORLD, &(int){0}, MPI_STATUS_IGNORE);
    CHECK(is_running(pid), "the child has ended");
    for (size_t i = 0; i < 2; i++) {
        MPI_Status status;
        int is_cancelled;
        MPI_Cancel(&requests[i]);
        MPI_Wait(&requests[i], &status);
        MPI_Test_cancelled(&status, &is_cancelled);
        CHECK(is_cancelled, "request %zu was not cancelled", i);
    }
    await_end_of(pid);
}

static void finalizing_lets_go_of_a_freed_communicator_that_a_request_still_names(void)
{
    static int unused;
    bool is_child;
    MPI_Comm inter = family(__func__, 1, &is_child);
    MPI_Request request;
    if (is_child) {
        MPI_Comm_disconnect(&inter);
        return;
    }
    MPI_Irecv(&unused, 1, MPI_INT, 0, 0, inter, &request);
    MPI_Request_free(&request);
    MPI_Comm_free(&inter);
}

/* ---- Failures ---- */

static void a_spawn_that_fails_fails_on_every_parent(void)
{
    static const struct {
        char *command, *directory, *reason;
    } attempts[] = {{"/no/such/program", "/", "/no/such/program"},
                    {"true", "/no/such/directory", "/no/such/directory"},
                    {"true", "/", "true"},
                    {"false", "/", "false"}};
    for (size_t i = 0; i < sizeof attempts / sizeof *attempts; i++) {
        MPI_Comm children = MPI_COMM_WORLD;
        MPI_Info info;
        int codes[3] = {0, 0, 0};
        char text[MPI_MAX_ERROR_STRING];
        MPI_Info_create(&info);
        MPI_Info_set(info, "wdir", attempts[i].directory);
        int code = CHECK_CLASS(MPI_Comm_spawn(attempts[i].command, MPI_ARGV_NULL, 2, info, 1,
                                              MPI_COMM_WORLD, &children, codes),
                               MPI_ERR_SPAWN);
        MPI_Info_free(&info);
        MPI_Error_string(code, text, &(int){0});
        CHECK(strstr(text, attempts[i].reason), "the message is '%s'", text);
        CHECK_EQUAL(children, MPI_COMM_NULL);
        CHECK(codes[0] == MPI_ERR_SPAWN && codes[1] == MPI_ERR_SPAWN && !codes[2], "wrong codes");
    }
    try_out(MPI_COMM_WORLD);
}

static void bad_arguments_at_the_root_fail_on_every_parent(void)
{
    MPI_Comm made;
    int *none = MPI_ERRCODES_IGNORE;
    CHECK_CLASS(MPI_Comm_spawn("true", NULL, -1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &made, none),
                MPI_ERR_ARG);
    CHECK_CLASS(MPI_Comm_spawn(NULL, NULL, 1, MPI_INFO_NULL, 1, MPI_COMM_WORLD, &made, none),
                MPI_ERR_ARG);
    CHECK_CLASS(MPI_Comm_spawn("true", NULL, 1, MPI_INFO_NULL, 2, MPI_COMM_WORLD, &made, none),
                MPI_ERR_ROOT);
    CHECK_CLASS(MPI_Comm_spawn_multiple(0, NULL, NULL, NULL, NULL, 0, MPI_COMM_WORLD, &made, none),
                MPI_ERR_ARG);
    try_out(MPI_COMM_WORLD);
}

/* ---- Threads ---- */

static void *spawn_a_few(void *argument)
{
    for (int round = 0; round < 4; round++) {
        MPI_Comm inter = spawn_case("threads_spawn_at_once", 2, *(MPI_Comm *)argument);
        try_out(inter);
        MPI_Comm_disconnect(&inter);
    }
    return NULL;
}

static void threads_spawn_at_once(void)
{
    enum { THREADS = 3 };
    MPI_Comm parent = parent_or_null(), comms[THREADS];
    pthread_t threads[THREADS];
    if (parent != MPI_COMM_NULL) {
        try_out(parent);
        MPI_Comm_disconnect(&parent);
        return;
    }
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
    for (int i = 0; i < THREADS; i++)
        CHECK_EQUAL(pthread_create(&threads[i], NULL, spawn_a_few, &comms[i]), 0);
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        MPI_Comm_free(&comms[i]);
    }
}

const struct test_case test_cases[] = {
    TEST(messages_of_every_protocol_pass_between_jobs, 2),
    TEST(the_parent_has_its_name_until_it_is_freed, 1),
    TEST(a_merge_has_one_order_if_both_sides_say_the_same, 2),
    TEST(a_group_grows_by_spawning_and_merging, 1),
    TEST(cousins_meet_through_their_parents, 2),
    TEST(groups_of_several_jobs_make_communicators, 2),
    TEST(jobs_on_one_host_share_a_window, 1),
    TEST_BACKGROUND(a_child_serves_a_window_while_it_computes, 1),
    TEST(a_child_that_finalizes_still_delivers, 1),
    TEST(disconnecting_completes_freed_requests, 1),
    TEST(a_child_that_never_disconnects_ends_once_its_parent_has_let_go, 1),
    TEST(requests_on_a_freed_communicator_keep_the_other_job, 1),
    TEST(finalizing_lets_go_of_a_freed_communicator_that_a_request_still_names, 1),
    TEST(a_spawn_that_fails_fails_on_every_parent, 3),
    TEST(bad_arguments_at_the_root_fail_on_every_parent, 2),
    TEST_THREADED(threads_spawn_at_once, 2),
    {0},
};
