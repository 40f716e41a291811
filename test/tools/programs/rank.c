/* An MPI program that behaves, or misbehaves, as its arguments say: rank BEHAVIOUR [ARGUMENT]. */
#include <mpi.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static int rank, size;

static void wait_for_ever(void)
{
    for (;;)
        pause();
}

/* Returns on the last rank, once the others are past MPI_Init. They never return. */
static void single_out_the_last(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank < size - 1)
        wait_for_ever();
}

static void print_sum_of_ranks(void)
{
    int sum = 0;
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0)
        printf("size %d, sum %d\n", size, sum);
    fflush(stdout);
}

static void print_application(void)
{
    int *application = NULL, found = 0;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &application, &found);
    printf("rank %d, application %d\n", rank, found ? *application : -1);
}

static void print_control_variable(const char *name)
{
    int index = 0, count = 0;
    unsigned long value = 0;
    MPI_T_cvar_handle handle;
    MPI_T_init_thread(MPI_THREAD_SINGLE, &count);
    MPI_T_cvar_get_index(name, &index);
    MPI_T_cvar_handle_alloc(index, NULL, &handle, &count);
    MPI_T_cvar_read(handle, &value);
    MPI_T_finalize();
    printf("%lu\n", value);
}

static void abort_in_a_child(int code)
{
    pid_t child = fork();
    if (child == 0)
        MPI_Abort(MPI_COMM_WORLD, code);
    int status = 0;
    if (waitpid(child, &status, 0) != child || WEXITSTATUS(status) != code)
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
}

static bool is_child;

/* AddressSanitizer's allocator is not safe across fork: if another thread held its lock, the
 * child's search for leaks would wait for ever. */
__attribute__((visibility("default"))) int __lsan_is_turned_off(void); // NOLINT
int __lsan_is_turned_off(void)                                         // NOLINT
{
    return is_child;
}

/* The child scribbles over its copy of a buffer that the parent is receiving into. */
static void fork_during_a_receive(void)
{
    static char incoming[1 << 20], outgoing[sizeof incoming];
    MPI_Request request;
    memset(outgoing, 7, sizeof outgoing);
    MPI_Irecv(incoming, sizeof incoming, MPI_CHAR, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &request);
    pid_t child = fork();
    is_child = child == 0;
    if (is_child)
        exit(*(char *)memset(incoming, 0, sizeof incoming));
    MPI_Send(outgoing, sizeof outgoing, MPI_CHAR, (rank + 1) % size, 0, MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    int status = 0;
    if (waitpid(child, &status, 0) != child || status ||
        memcmp(incoming, outgoing, sizeof incoming) != 0)
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
}

/* A letter for each signal: handled, ignored or neither; in capitals if it is blocked. */
static void describe_signals(char letters[NSIG])
{
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action = {0};
        sigaction(number, NULL, &action);
        int kind = action.sa_handler == SIG_DFL ? 0 : action.sa_handler == SIG_IGN ? 1 : 2;
        letters[number - 1] = (sigismember(&blocked, number) == 1 ? "NIH" : "nih")[kind];
    }
}

static void print_signals(const char *before)
{
    char now[NSIG] = "";
    fork_during_a_receive();
    describe_signals(now);
    printf("%s\n%s\n", before, now);
}

int main(int argc, char **argv)
{
    const char *behaviour = argc > 1 ? argv[1] : "sum", *argument = argc > 2 ? argv[2] : "0";
    int number = (int)strtol(argument, NULL, 10);
    char signals[NSIG] = "";
    describe_signals(signals);
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    if (strcmp(behaviour, "abort") == 0) {
        single_out_the_last();
        printf("last words");
        MPI_Abort(MPI_COMM_WORLD, number);
    } else if (strcmp(behaviour, "exit") == 0) {
        single_out_the_last();
        _exit(number);
    } else if (strcmp(behaviour, "raise") == 0) {
        single_out_the_last();
        raise(number);
    } else if (strcmp(behaviour, "all_exit") == 0) {
        print_sum_of_ranks();
        _exit(number);
    } else if (strcmp(behaviour, "hang") == 0) {
        dprintf(STDOUT_FILENO, "%d\n", getpid());
        wait_for_ever();
    } else if (strcmp(behaviour, "application") == 0) {
        print_application();
    } else if (strcmp(behaviour, "control") == 0) {
        print_control_variable(argument);
    } else if (strcmp(behaviour, "receive") == 0) {
        dprintf(STDOUT_FILENO, "%d\n", getpid());
        if (rank == 0)
            MPI_Recv(NULL, 0, MPI_INT, 1, number, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        wait_for_ever();
    } else if (strcmp(behaviour, "fork") == 0) {
        fork_during_a_receive();
    } else if (strcmp(behaviour, "signals") == 0) {
        print_signals(signals);
    } else if (strcmp(behaviour, "child_aborts") == 0) {
        abort_in_a_child(number);
    } else if (strcmp(behaviour, "system") == 0 && system(argument) != 0) {
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    }
    print_sum_of_ranks();
    MPI_Finalize();
    return EXIT_SUCCESS;
}
