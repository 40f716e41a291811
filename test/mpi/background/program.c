/* The progress thread respects the program's functions and settings. */
#include "test/mpi/background/steps.h"

#include <fenv.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/syscall.h>

static atomic_int calls_here, calls_elsewhere;

static void count_call(void)
{
    ++*(syscall(SYS_gettid) == getpid() ? &calls_here : &calls_elsewhere);
}

// NOLINTNEXTLINE(readability-non-const-parameter): the standard fixes the signature
static void add(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)type;
    count_call();
    for (int i = 0; i < *count; i++)
        ((int *)inout)[i] += ((const int *)in)[i];
}

/* Rank 0 is away while the other's operand comes, and returns once `is_over` says so. */
static void reduce_while_away(bool (*is_over)(void))
{
    MPI_Op op;
    MPI_Request request;
    int sum = 1 + world_rank;
    MPI_Op_create(add, true, &op);
    const pid_t peer = begin_turns();
    if (world_rank == 1)
        await_turn();
    MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, op, WORLD, &request);
    if (world_rank == 1)
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    give_turn(peer);
    if (world_rank == 0)
        await_turn();
    for (int looks = 0; world_rank == 0 && !is_over(); looks++) {
        CHECK(looks < 20000, "the function was never called");
        usleep(1000);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_EQUAL(sum, 3);
    MPI_Op_free(&op);
}

static bool was_called_elsewhere(void)
{
    return calls_elsewhere > 0;
}

static void a_user_operation_waits_for_the_program(void)
{
    reduce_while_away(after_a_while);
    CHECK(calls_here > 0, "the function was never called");
    CHECK_EQUAL(calls_elsewhere, 0);
}

static void a_user_operation_waits_even_if_a_tool_has_threads(void)
{
    MPI_T_init_thread(MPI_THREAD_MULTIPLE, &(int){0});
    start_with("TERN_MCA_mpi_background_progress", "true");
    a_user_operation_waits_for_the_program();
    MPI_T_finalize();
}

static void a_user_operation_runs_in_the_background_if_the_thread_level_allows(void)
{
    reduce_while_away(was_called_elsewhere);
}

static void hear(MPI_T_event_instance event, MPI_T_event_registration registration,
                 MPI_T_cb_safety safety, void *data)
{
    (void)event, (void)registration, (void)safety, (void)data;
    count_call();
}

static void a_tool_hears_of_background_work_in_the_programs_thread(void)
{
    int index;
    MPI_T_event_registration registration;
    MPI_T_init_thread(MPI_THREAD_SINGLE, &(int){0});
    CHECK_EQUAL(MPI_T_event_get_index("pml_ob1_request_completed", &index), MPI_SUCCESS);
    MPI_T_event_handle_alloc(index, NULL, MPI_INFO_NULL, &registration);
    MPI_T_event_register_callback(registration, MPI_T_CB_REQUIRE_MPI_RESTRICTED, MPI_INFO_NULL,
                                  NULL, hear);
    receive_in_background();
    MPI_Barrier(WORLD);
    CHECK(calls_here > 0, "nothing was heard");
    CHECK_EQUAL(calls_elsewhere, 0);
    MPI_T_finalize();
}

static void a_reduction_rounds_as_the_program_did_when_it_started_it(void)
{
    receive_in_background(); /* the thread begins with the default mode */
    double sum = world_rank ? 0x1p-60 : 1;
    MPI_Request request;
    const pid_t peer = begin_turns();
    if (world_rank == 1)
        await_turn();
    fesetround(FE_UPWARD);
    MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, WORLD, &request);
    fesetround(FE_TONEAREST);
    give_turn(peer);
    if (world_rank == 0) {
        await_turn();
        after_a_while();
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(sum > 1, "the sum was rounded down");
    CHECK_EQUAL(fegetround(), FE_TONEAREST);
}

static void the_thread_runs_where_the_rank_could_when_mpi_started(void)
{
    cpu_set_t ranks, one, threads;
    sched_getaffinity(0, sizeof ranks, &ranks);
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    receive_in_background();
    if (world_rank == 1)
        return;
    CHECK_EQUAL(sched_getaffinity(progress_thread(), sizeof threads, &threads), 0);
    CHECK(CPU_EQUAL(&threads, &ranks), "it has %d of %d", CPU_COUNT(&threads), CPU_COUNT(&ranks));
}

const struct test_case test_cases[] = {
    TEST_BACKGROUND(a_user_operation_waits_for_the_program, 2),
    TEST_BARE(a_user_operation_waits_even_if_a_tool_has_threads, 2),
    TEST_THREADED(a_user_operation_runs_in_the_background_if_the_thread_level_allows, 2),
    TEST_BACKGROUND(a_tool_hears_of_background_work_in_the_programs_thread, 2),
    TEST_BACKGROUND(a_reduction_rounds_as_the_program_did_when_it_started_it, 2),
    TEST(the_thread_runs_where_the_rank_could_when_mpi_started, 2),
    {0},
};
