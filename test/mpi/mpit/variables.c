/* MPI_T's control and performance variables, enumerations and categories. */
#include "test/support/harness.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define OK(call) CHECK_EQUAL(call, MPI_SUCCESS)
#define WORLD MPI_COMM_WORLD

enum { LONG = 1 << 20 };
static char data[LONG];
static MPI_T_pvar_session session;

static void open_tools(int level)
{
    int provided;
    OK(MPI_T_init_thread(level, &provided));
    CHECK_EQUAL(provided, level);
    OK(MPI_T_pvar_session_create(&session));
}

static void start_mpi(void)
{
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(WORLD, &world_rank);
}

static MPI_T_cvar_handle control(const char *name)
{
    MPI_T_cvar_handle handle;
    int index, count;
    test_context("%s", name);
    OK(MPI_T_cvar_get_index(name, &index));
    OK(MPI_T_cvar_handle_alloc(index, NULL, &handle, &count));
    return handle;
}

static MPI_T_pvar_handle variable(const char *name, int class, MPI_Comm comm, int wanted_count)
{
    MPI_T_pvar_handle handle;
    int index, count;
    test_context("%s", name);
    OK(MPI_T_pvar_get_index(name, class, &index));
    OK(MPI_T_pvar_handle_alloc(session, index, &comm, &handle, &count));
    CHECK_EQUAL(count, wanted_count);
    return handle;
}

static MPI_T_pvar_handle counter(const char *subject, const char *unit, bool sent)
{
    char name[80];
    snprintf(name, sizeof name, "%s_%s_%s", subject, unit, sent ? "sent" : "received");
    return variable(name, *unit == 'b' ? MPI_T_PVAR_CLASS_AGGREGATE : MPI_T_PVAR_CLASS_COUNTER,
                    MPI_COMM_NULL, 1);
}

static unsigned long long value_of(MPI_T_pvar_handle handle)
{
    unsigned long long value;
    OK(MPI_T_pvar_read(session, handle, &value));
    return value;
}

static void pass(int messages, int bytes)
{
    for (int i = 0; i < messages; i++)
        if (world_rank == 0)
            MPI_Send(data, bytes, MPI_BYTE, 1, 0, WORLD);
        else
            MPI_Recv(data, LONG, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
}

static void calls_work_until_the_last_finalize_whatever_mpi_does(void)
{
    int count, before;
    CHECK_EQUAL(MPI_T_cvar_get_num(&count), MPI_T_ERR_NOT_INITIALIZED);
    CHECK_EQUAL(MPI_T_finalize(), MPI_T_ERR_NOT_INITIALIZED);
    open_tools(MPI_THREAD_SINGLE);
    open_tools(MPI_THREAD_SINGLE);
    OK(MPI_T_cvar_get_num(&before));
    start_mpi();
    MPI_T_pvar_handle queue =
        variable("pml_ob1_posted_recvq_length", MPI_T_PVAR_CLASS_SIZE, WORLD, 1);
    OK(MPI_T_finalize());
    MPI_Finalize();
    unsigned length = 9;
    OK(MPI_T_pvar_read(session, queue, &length));
    CHECK_EQUAL(length, 0);
    OK(MPI_T_finalize());
    CHECK_EQUAL(MPI_T_pvar_read(session, queue, &length), MPI_T_ERR_NOT_INITIALIZED);

    OK(MPI_T_init_thread(MPI_THREAD_SINGLE, &count));
    CHECK_EQUAL(MPI_T_pvar_read(session, queue, &length), MPI_T_ERR_INVALID_SESSION);
    OK(MPI_T_cvar_get_num(&count));
    CHECK_EQUAL(count, before);
    OK(MPI_T_finalize());
}

static void misuse_gets_its_own_code(void)
{
    open_tools(MPI_THREAD_SINGLE);
    MPI_T_cvar_handle setting = control("pml_summary"), stale = setting;
    MPI_T_pvar_handle handle,
        gauge = variable("pml_ob1_unexpected_bytes", MPI_T_PVAR_CLASS_LEVEL, MPI_COMM_NULL, 1);
    MPI_T_pvar_session other;
    int number;
    OK(MPI_T_cvar_handle_free(&setting));
    CHECK_EQUAL(setting, MPI_T_CVAR_HANDLE_NULL);
    CHECK_EQUAL(MPI_T_cvar_read(stale, data), MPI_T_ERR_INVALID_HANDLE);
    CHECK_EQUAL(MPI_T_cvar_handle_alloc(-1, NULL, &setting, &number), MPI_T_ERR_INVALID_INDEX);
    CHECK_EQUAL(MPI_T_cvar_get_num(NULL), MPI_T_ERR_INVALID);
    CHECK_EQUAL(MPI_T_enum_get_info(MPI_T_ENUM_NULL, &number, NULL, NULL),
                MPI_T_ERR_INVALID_HANDLE);
    CHECK_EQUAL(MPI_T_category_get_cvars(1 << 30, 1, &number), MPI_T_ERR_INVALID_INDEX);
    CHECK_EQUAL(MPI_T_pvar_get_index("pml_ob1_unexpected_bytes", MPI_T_PVAR_CLASS_TIMER, &number),
                MPI_T_ERR_INVALID_NAME);
    CHECK_EQUAL(MPI_T_pvar_handle_alloc(session, 1 << 30, NULL, &handle, &number),
                MPI_T_ERR_INVALID_INDEX);
    CHECK_EQUAL(MPI_T_pvar_handle_alloc(session, 0, &(MPI_Comm){MPI_COMM_NULL}, &handle, &number),
                MPI_T_ERR_INVALID);
    CHECK_EQUAL(MPI_T_pvar_start(session, gauge), MPI_T_ERR_PVAR_NO_STARTSTOP);
    CHECK_EQUAL(MPI_T_pvar_reset(session, gauge), MPI_T_ERR_PVAR_NO_WRITE);
    CHECK_EQUAL(MPI_T_pvar_readreset(session, gauge, data), MPI_T_ERR_PVAR_NO_WRITE);
    CHECK_EQUAL(MPI_T_pvar_read(session, MPI_T_PVAR_ALL_HANDLES, data), MPI_T_ERR_INVALID_HANDLE);
    OK(MPI_T_pvar_session_create(&other));
    CHECK_EQUAL(MPI_T_pvar_read(other, gauge, data), MPI_T_ERR_INVALID_HANDLE);
    OK(MPI_T_pvar_session_free(&other));
    CHECK_EQUAL(MPI_T_pvar_start(other, MPI_T_PVAR_ALL_HANDLES), MPI_T_ERR_INVALID_SESSION);
    OK(MPI_T_finalize());
}

static void every_item_is_in_one_category_under_its_prefix(void)
{
    int (*const counts[])(int *) = {MPI_T_cvar_get_num, MPI_T_pvar_get_num, MPI_T_event_get_num};
    int (*const lists[])(int, int, int[]) = {MPI_T_category_get_cvars, MPI_T_category_get_pvars,
                                             MPI_T_category_get_events};
    int categories, members[3], indices[256], total, top, below;
    open_tools(MPI_THREAD_SINGLE);
    OK(MPI_T_category_get_num(&categories));
    for (int kind = 0; kind < 3; kind++) {
        int seen[256] = {0};
        for (int i = 0; i < categories; i++) {
            OK(MPI_T_category_get_info(i, NULL, NULL, NULL, NULL, &members[0], &members[1], NULL));
            OK(MPI_T_category_get_num_events(i, &members[2]));
            OK(lists[kind](i, 256, indices));
            while (members[kind]--)
                seen[indices[members[kind]]]++;
        }
        OK(counts[kind](&total));
        while (total--)
            CHECK(seen[total] == 1, "item %d of kind %d: %d times", total, kind, seen[total]);
    }
    OK(MPI_T_category_get_index("pml", &top));
    OK(MPI_T_category_get_index("pml_ob1", &below));
    OK(MPI_T_category_get_categories(top, 1, indices));
    CHECK_EQUAL(indices[0], below);
    OK(MPI_T_finalize());
}

static void a_setting_is_checked_and_can_be_written_only_before_init(void)
{
    char text[4096];
    unsigned long size;
    setenv("TERN_MCA_pml_ob1_rdma_chunk", "8k", 1);
    open_tools(MPI_THREAD_SINGLE);
    MPI_T_cvar_handle chunk = control("pml_ob1_rdma_chunk"), transports = control("btl");
    OK(MPI_T_cvar_read(chunk, &size));
    CHECK_EQUAL(size, 8192);
    CHECK_EQUAL(MPI_T_cvar_write(chunk, &(unsigned long){1}), MPI_T_ERR_INVALID);
    CHECK_EQUAL(MPI_T_cvar_write(control("pml_summary"), &(int){2}), MPI_T_ERR_INVALID);
    OK(MPI_T_cvar_write(chunk, &(unsigned long){1 << 16}));
    OK(MPI_T_cvar_write(transports, "self"));
    start_mpi();
    CHECK_EQUAL(MPI_T_cvar_write(chunk, &size), MPI_T_ERR_CVAR_SET_NEVER);
    OK(MPI_T_cvar_read(chunk, &size));
    CHECK_EQUAL(size, 1 << 16);
    OK(MPI_T_cvar_read(transports, text));
    CHECK(strcmp(text, "self") == 0, "it is %s", text);
    OK(MPI_T_finalize());
}

static void check_rules_are_writable(int level, bool are_writable)
{
    char text[4096];
    int index, scope, sum;
    setenv("TERN_MCA_coll_allreduce_algorithm", "rabenseifner", 1);
    open_tools(MPI_THREAD_SINGLE);
    MPI_T_cvar_handle rules = control("coll_allreduce_algorithm");
    MPI_Init_thread(NULL, NULL, level, &level);
    OK(MPI_T_cvar_get_index("coll_allreduce_algorithm", &index));
    OK(MPI_T_cvar_get_info(index, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, &scope));
    CHECK_EQUAL(scope, are_writable ? MPI_T_SCOPE_ALL_EQ : MPI_T_SCOPE_READONLY);
    int refusal = are_writable ? MPI_SUCCESS : MPI_T_ERR_CVAR_SET_NEVER;
    CHECK_EQUAL(MPI_T_cvar_write(rules, ""), refusal);
    CHECK_EQUAL(MPI_T_cvar_write(rules, "shared_linear"), refusal);
    CHECK_EQUAL(MPI_T_cvar_write(rules, "shared_direct,ring"),
                refusal ? refusal : MPI_T_ERR_INVALID);
    CHECK_EQUAL(MPI_T_cvar_write(control("coll_leaders"), &(unsigned long){1}),
                MPI_T_ERR_CVAR_SET_NEVER);
    OK(MPI_T_cvar_read(rules, text));
    CHECK(strcmp(text, are_writable ? "shared_linear" : "rabenseifner") == 0, "it is %s", text);
    MPI_Allreduce(&(int){1}, &sum, 1, MPI_INT, MPI_SUM, WORLD);
    CHECK_EQUAL(sum, 2);
    MPI_Finalize();
    CHECK_EQUAL(MPI_T_cvar_write(rules, ""), MPI_T_ERR_CVAR_SET_NEVER);
    OK(MPI_T_finalize());
}

static void the_rules_of_a_collective_can_be_written_while_mpi_runs(void)
{
    check_rules_are_writable(MPI_THREAD_SERIALIZED, true);
}

static void the_rules_of_a_collective_are_fixed_if_threads_may_read_them(void)
{
    check_rules_are_writable(MPI_THREAD_MULTIPLE, false);
}

/* Also shows that what is written takes effect, and that handles may come before MPI_Init. */
static void count_protocol(const char *protocol, const char *transport)
{
    static const char *const subjects[] = {"pml_ob1_eager", "pml_ob1_copy", "pml_ob1_get",
                                           "pml_ob1_put",   "btl_sm",       "btl_tcp"};
    MPI_T_pvar_handle handles[6][2][2];
    MPI_T_enum choices;
    char name[32];
    int index, choice = 0, item = 0;
    open_tools(MPI_THREAD_SINGLE);
    OK(MPI_T_cvar_get_index("pml_ob1_protocol", &index));
    OK(MPI_T_cvar_get_info(index, NULL, NULL, NULL, NULL, &choices, NULL, NULL, NULL, NULL));
    do
        OK(MPI_T_enum_get_item(choices, item++, &choice, name, &(int){sizeof name}));
    while (strcmp(name, protocol) != 0);
    OK(MPI_T_cvar_write(control("pml_ob1_protocol"), &choice));
    OK(MPI_T_cvar_write(control("btl"), *transport == 's' ? "self,sm" : "self,tcp"));
    OK(MPI_T_cvar_write(control("btl_tcp_if_include"), "lo"));
    for (int i = 0; i < 24; i++)
        handles[i / 4][i / 2 % 2][i % 2] =
            counter(subjects[i / 4], i & 2 ? "bytes" : "messages", i & 1);
    OK(MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES));

    start_mpi();
    pass(3, LONG);
    OK(MPI_T_pvar_stop(session, MPI_T_PVAR_ALL_HANDLES));
    MPI_Finalize();
    for (int i = 0; i < 24; i++) {
        const char *subject = strrchr(subjects[i / 4], '_') + 1;
        bool used =
            (i & 1) == !world_rank && (!strcmp(subject, protocol) || !strcmp(subject, transport));
        test_context("%s, counter %d", subject, i % 4);
        CHECK_EQUAL(value_of(handles[i / 4][i / 2 % 2][i % 2]), used * 3 * (i & 2 ? LONG : 1));
    }
    OK(MPI_T_finalize());
}

static void both_ends_count_eager_messages(void)
{
    count_protocol("eager", "sm");
}

static void both_ends_count_copies(void)
{
    count_protocol("copy", "sm");
}

static void both_ends_count_gets(void)
{
    count_protocol("get", "tcp");
}

static void both_ends_count_puts(void)
{
    count_protocol("put", "tcp");
}

static void a_counter_counts_exactly_while_it_is_started(void)
{
    unsigned long long value;
    pass(5, 8);
    open_tools(MPI_THREAD_SINGLE);
    MPI_T_pvar_handle first = counter("pml_ob1_eager", "messages", world_rank == 0);
    MPI_T_pvar_handle second = counter("btl_sm", "bytes", world_rank == 0);
    pass(7, 8);
    OK(MPI_T_pvar_start(session, first));
    pass(100, 8);
    OK(MPI_T_pvar_start(session, second));
    pass(10, 8);
    OK(MPI_T_pvar_stop(session, first));
    pass(1, 8);
    OK(MPI_T_pvar_readreset(session, second, &value));
    CHECK_EQUAL(value, 88);
    OK(MPI_T_pvar_stop(session, second));
    pass(3, 8);
    CHECK_EQUAL(value_of(first), 110);
    CHECK_EQUAL(value_of(second), 0);
    OK(MPI_T_pvar_write(session, first, &(unsigned long long){1000}));
    OK(MPI_T_pvar_start(session, first));
    pass(2, 8);
    CHECK_EQUAL(value_of(first), 1002);
    OK(MPI_T_pvar_reset(session, MPI_T_PVAR_ALL_HANDLES));
    CHECK_EQUAL(value_of(first), 0);
    OK(MPI_T_finalize());
}

static void check_lengths(MPI_T_pvar_handle handle, unsigned of_rank_1, unsigned of_rank_2)
{
    unsigned lengths[3];
    OK(MPI_T_pvar_read(session, handle, lengths));
    CHECK(lengths[0] == 0 && lengths[1] == of_rank_1 && lengths[2] == of_rank_2, "%u, %u and %u",
          lengths[0], lengths[1], lengths[2]);
}

static void queues_are_measured_by_communicator_and_peer(void)
{
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    for (int i = 0; world_rank && i <= world_rank; i++)
        MPI_Send(data, 100, MPI_BYTE, 0, i, comm);
    if (world_rank) {
        MPI_Ssend(NULL, 0, MPI_BYTE, 0, 0, WORLD);
        /* What MPI_Finalize sends would count among the unexpected bytes. */
        MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
    } else {
        open_tools(MPI_THREAD_SINGLE);
        const int size = MPI_T_PVAR_CLASS_SIZE, level = MPI_T_PVAR_CLASS_LEVEL;
        MPI_T_pvar_handle unexpected = variable("pml_ob1_unexpected_msgq_length", size, comm, 3),
                          elsewhere = variable("pml_ob1_unexpected_msgq_length", size, WORLD, 3),
                          posted = variable("pml_ob1_posted_recvq_length", size, comm, 3),
                          wild = variable("pml_ob1_any_source_recvq_length", size, comm, 1),
                          bytes = variable("pml_ob1_unexpected_bytes", level, comm, 1),
                          memory = variable("pml_ob1_unexpected_memory", level, comm, 1);
        MPI_Request requests[3];
        unsigned length;
        for (int i = 0; i < 3; i++)
            MPI_Irecv(NULL, 0, MPI_BYTE, i ? 2 : MPI_ANY_SOURCE, 99, comm, &requests[i]);
        for (int rank = 1; rank < 3; rank++)
            MPI_Recv(NULL, 0, MPI_BYTE, rank, 0, WORLD, MPI_STATUS_IGNORE);
        check_lengths(unexpected, 2, 3);
        check_lengths(elsewhere, 0, 0);
        check_lengths(posted, 0, 2);
        OK(MPI_T_pvar_read(session, wild, &length));
        CHECK_EQUAL(length, 1);
        CHECK_EQUAL(value_of(bytes), 500);
        CHECK(value_of(memory) > 500, "the entries take memory too");

        for (int i = 0; i < 5; i++)
            MPI_Recv(data, 100, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, MPI_STATUS_IGNORE);
        for (int i = 0; i < 3; i++)
            MPI_Cancel(&requests[i]);
        MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
        check_lengths(unexpected, 0, 0);
        check_lengths(posted, 0, 0);
        CHECK_EQUAL(value_of(bytes), 0);
        OK(MPI_T_finalize());
        for (int rank = 1; rank < 3; rank++)
            MPI_Send(NULL, 0, MPI_BYTE, rank, 0, WORLD);
    }
    MPI_Comm_free(&comm);
}

static atomic_bool finalizing, finished;

static void *sample(void *unused)
{
    MPI_T_pvar_handle bytes =
        variable("pml_ob1_unexpected_bytes", MPI_T_PVAR_CLASS_LEVEL, MPI_COMM_NULL, 1);
    MPI_T_pvar_handle sent = counter("btl_sm", "messages", true);
    while (!finished) {
        OK(MPI_T_pvar_start(session, sent));
        /* MPI_Finalize sends messages of another length. */
        CHECK(value_of(bytes) % 8 == 0 || finalizing, "a part of a message is counted");
        OK(MPI_T_pvar_stop(session, sent));
    }
    return unused;
}

static void a_tools_thread_may_sample_a_program_that_has_one_thread(void)
{
    pthread_t sampler;
    open_tools(MPI_THREAD_MULTIPLE);
    pthread_create(&sampler, NULL, sample, NULL);
    start_mpi();
    pass(20000, 8);
    finalizing = true;
    MPI_Barrier(WORLD);
    MPI_Finalize();
    finished = true;
    pthread_join(sampler, NULL);
    OK(MPI_T_finalize());
}

const struct test_case test_cases[] = {
    TEST_BARE(calls_work_until_the_last_finalize_whatever_mpi_does, 1),
    TEST(misuse_gets_its_own_code, 1),
    TEST(every_item_is_in_one_category_under_its_prefix, 1),
    TEST_BARE(the_rules_of_a_collective_can_be_written_while_mpi_runs, 2),
    TEST_BARE(the_rules_of_a_collective_are_fixed_if_threads_may_read_them, 2),
    TEST_BARE(a_setting_is_checked_and_can_be_written_only_before_init, 1),
    TEST_BARE(both_ends_count_eager_messages, 2),
    TEST_BARE(both_ends_count_copies, 2),
    TEST_BARE(both_ends_count_gets, 2),
    TEST_BARE(both_ends_count_puts, 2),
    TEST(a_counter_counts_exactly_while_it_is_started, 2),
    TEST(queues_are_measured_by_communicator_and_peer, 3),
    TEST_BARE(a_tools_thread_may_sample_a_program_that_has_one_thread, 2),
    {0},
};
