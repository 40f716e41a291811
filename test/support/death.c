#include "test/support/death.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { TAG_ORDER, TAG_GREETING, TAG_GO, TAG_OUTLIVED, TAG_CREATION };

/* ---- Steps ---- */

static atomic_int steps_left; /* 0 while no death is due */

static void count_step(MPI_T_event_instance event, MPI_T_event_registration registration,
                       MPI_T_cb_safety safety, void *unused)
{
    (void)event, (void)registration, (void)safety, (void)unused;
    if (steps_left > 0 && --steps_left == 0)
        raise(SIGKILL);
}

static void watch(const char *name)
{
    int index;
    MPI_T_event_registration registration;
    CHECK_EQUAL(MPI_T_event_get_index(name, &index), MPI_SUCCESS);
    CHECK_EQUAL(MPI_T_event_handle_alloc(index, NULL, MPI_INFO_NULL, &registration), MPI_SUCCESS);
    CHECK_EQUAL(MPI_T_event_register_callback(registration, MPI_T_CB_REQUIRE_MPI_RESTRICTED,
                                              MPI_INFO_NULL, NULL, count_step),
                MPI_SUCCESS);
}

void death_after(int steps)
{
    static bool watching;
    if (steps == 0)
        raise(SIGKILL);
    if (!watching) {
        CHECK_EQUAL(MPI_T_init_thread(MPI_THREAD_MULTIPLE, &(int){0}), MPI_SUCCESS);
        watch("pml_ob1_request_activated");
        watch("pml_ob1_request_completed");
        watching = true;
    }
    steps_left = steps;
}

/* ---- The sweep ---- */

static struct trial {
    int scene, victim_rank, steps;
} trial;

static int victim; /* as a rank of the world */
static MPI_Comm survivors;
static bool has_failed;

int death_victim(void)
{
    return trial.victim_rank;
}

bool death_check(const char *file, int line, const char *what, int code)
{
    if (code != MPI_SUCCESS) {
        test_check_class(file, line, what, code, MPI_ERR_PROC_ABORTED);
        has_failed = true;
    }
    return code == MPI_SUCCESS;
}

void death_arm(void)
{
    if (world_rank == victim) {
        MPI_Recv(NULL, 0, MPI_BYTE, 0, TAG_GO, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        death_after(trial.steps);
        return;
    }
    MPI_Barrier(survivors);
    if (world_rank == 0)
        MPI_Send(NULL, 0, MPI_BYTE, victim, TAG_GO, MPI_COMM_WORLD);
}

/* The first `count` processes, with the victim among them if `victim_rank` is one of the ranks. */
static MPI_Comm make_comm(int count, int victim_rank)
{
    int *members = test_alloc((size_t)count * sizeof *members);
    for (int rank = 0; rank < count; rank++)
        members[rank] = rank == victim_rank ? victim : rank - (rank > victim_rank);
    MPI_Group world, group;
    MPI_Comm comm;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, count, members, &group);
    MPI_Comm_create_group(MPI_COMM_WORLD, group, TAG_CREATION, &comm);
    MPI_Group_free(&group);
    MPI_Group_free(&world);
    free(members);
    return comm;
}

static void play_trial(int ranks, void (*play)(MPI_Comm, int))
{
    if (world_rank == 0)
        printf("trial %d %d %d\n", trial.scene, trial.victim_rank, trial.steps);
    fflush(stdout);
    test_context("scene %d, in which rank %d dies after %d steps", trial.scene, trial.victim_rank,
                 trial.steps);
    has_failed = false;
    MPI_Comm comm = make_comm(ranks, trial.victim_rank);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    play(comm, trial.scene);
    steps_left = 0;
    MPI_Comm_free(&comm);
}

/* The victim first sends to every survivor, which connects them, so that tcp sees its death at
 * once. */
static _Noreturn void be_victim(int ranks, void (*play)(MPI_Comm, int))
{
    victim = world_rank;
    for (;;) {
        MPI_Recv(&trial, sizeof trial, MPI_BYTE, 0, TAG_ORDER, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        for (int rank = 0; rank < ranks - 1; rank++)
            MPI_Send(NULL, 0, MPI_BYTE, rank, TAG_GREETING, MPI_COMM_WORLD);
        play_trial(ranks, play);
        CHECK(!has_failed, "a call failed although nobody died");
        MPI_Send(NULL, 0, MPI_BYTE, 0, TAG_OUTLIVED, MPI_COMM_WORLD);
    }
}

static bool victim_has_died(void)
{
    int died = false;
    if (world_rank == 0) {
        test_expect_error();
        int code =
            MPI_Recv(NULL, 0, MPI_BYTE, victim, TAG_OUTLIVED, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        died = code != MPI_SUCCESS;
        CHECK_CLASS(code, died ? MPI_ERR_PROC_ABORTED : MPI_SUCCESS);
    }
    MPI_Allreduce(MPI_IN_PLACE, &died, 1, MPI_INT, MPI_LOR, survivors);
    CHECK(died || !has_failed, "a call failed although nobody died");
    return died;
}

void death_sweep(int ranks, int scenes, void (*play)(MPI_Comm comm, int scene))
{
    /* The first trial, and how many scenes and ranks to go on by. */
    const char *plan = getenv("TERN_TEST_SWEEP");
    int scene_stride, rank_stride;
    // NOLINTNEXTLINE(cert-err34-c): death.py wrote the numbers
    CHECK(plan && sscanf(plan, "%d %d %d %d %d", &trial.scene, &trial.victim_rank, &trial.steps,
                         &scene_stride, &rank_stride) == 5,
          "this case is for test/support/death.py to run");
    if (world_rank >= ranks - 1)
        be_victim(ranks, play);

    survivors = make_comm(ranks - 1, ranks);
    for (victim = ranks - 1; victim < world_size && trial.scene < scenes;) {
        if (world_rank == 0)
            MPI_Send(&trial, sizeof trial, MPI_BYTE, victim, TAG_ORDER, MPI_COMM_WORLD);
        MPI_Recv(NULL, 0, MPI_BYTE, victim, TAG_GREETING, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        play_trial(ranks, play);
        if (victim_has_died()) {
            victim++;
            trial.steps++;
            continue;
        }
        trial.steps = 0;
        trial.victim_rank += rank_stride;
        trial.scene += trial.victim_rank / ranks * scene_stride;
        trial.victim_rank %= ranks;
    }
    MPI_Barrier(survivors);
    if (world_rank == 0 && trial.scene < scenes)
        printf("next %d %d %d\n", trial.scene, trial.victim_rank, trial.steps);
    else if (world_rank == 0)
        puts("swept");
    fflush(stdout);
    for (;;)
        pause();
}
