/* stuck SCENE: programs that hang, fail, or leave things behind. */
#include "test/mpi/hangs/programs/scene.h"

#include <signal.h>
#include <sys/prctl.h>
#include <time.h>

enum { ENDED_IN_ORDER = 42 };

/* ---- Deadlocks ---- */

static void ring(void)
{
    printf("rank %d got this far\n", rank);
    receive((rank + 1) % size, 5);
}

/* The progress thread has taken over before the ranks wait for each other. */
static void after_computing(void)
{
    MPI_Request request;
    MPI_Irecv(buffer, LONG, MPI_BYTE, 1 - rank, 5, WORLD, &request);
    usleep(30000);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void threaded_after_computing(void)
{
    after_computing();
}

static void wrong_tag(void)
{
    if (rank == 0)
        send_to(1, 7);
    receive(1 - rank, 8);
}

static void unread_broadcast(void)
{
    static char data[4 << 20];
    if (rank == 1)
        receive(0, 5);
    MPI_Bcast(data, sizeof data, MPI_BYTE, 0, WORLD);
}

static void wrong_source(void)
{
    if (rank == 2)
        send_to(0, 7);
    if (rank == 0)
        receive(1, 7);
}

static void wrong_comm(void)
{
    MPI_Comm reversed;
    MPI_Comm_split(WORLD, 0, -rank, &reversed);
    if (rank == 1) {
        MPI_Comm_set_name(reversed, "halo");
        send_to(0, 3);
        MPI_Ssend(buffer, 8, MPI_BYTE, 1, 4, reversed);
    } else {
        MPI_Recv(buffer, 8, MPI_BYTE, 0, 3, reversed, MPI_STATUS_IGNORE);
    }
}

static void odd_name(void)
{
    MPI_Comm_set_name(WORLD, "a\nrank 9 is\x1b[2J");
    ring();
}

static void head_to_head(int bytes, int count)
{
    for (int i = 0; i < count; i++)
        MPI_Send(buffer, bytes, MPI_BYTE, 1 - rank, 1, WORLD);
    for (int i = 0; i < count; i++)
        MPI_Recv(buffer, bytes, MPI_BYTE, 1 - rank, 1, WORLD, MPI_STATUS_IGNORE);
}

static void long_sends(void)
{
    head_to_head(LONG, 1);
}

static void many_sends(void)
{
    head_to_head(1024, 5000);
}

static void every_call(void)
{
    MPI_Request requests[2];
    MPI_Message message;
    if (rank == 0 || rank == 1) {
        requests[0] = post(2, 1);
        requests[1] = post(3, 2);
    }
    if (rank == 0) {
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    } else if (rank == 1) {
        MPI_Waitany(2, requests, &(int){0}, MPI_STATUS_IGNORE);
    } else if (rank == 2) {
        MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
    } else if (rank == 3) {
        MPI_Mprobe(4, 9, WORLD, &message, MPI_STATUS_IGNORE);
    } else if (rank == 4) {
        MPI_Allreduce(MPI_IN_PLACE, buffer, 1, MPI_INT, MPI_SUM, WORLD);
    } else if (rank == 5) {
        MPI_Ibcast(buffer, 1, MPI_INT, 0, WORLD, requests);
        MPI_Wait(requests, MPI_STATUS_IGNORE);
    } else if (rank == 6) {
        MPI_Sendrecv(buffer, 1, MPI_INT, 7, 0, buffer + 8, 1, MPI_INT, 7, 6, WORLD,
                     MPI_STATUS_IGNORE);
    }
}

static void *receive_from_other(void *unused)
{
    MPI_Probe(1 - rank, 2, WORLD, MPI_STATUS_IGNORE);
    return unused;
}

static void threads_all_wait(void)
{
    pthread_t other = start(receive_from_other, NULL);
    if (rank == 0)
        receive(1, 1);
    pthread_join(other, NULL);
}

/* In each of these, the last rank has something that will end the job. */
static void end_in_order(int unused)
{
    (void)unused;
    _exit(write(STDOUT_FILENO, "saved\n", 6) == 6 ? ENDED_IN_ORDER : EXIT_FAILURE);
}

static void *end_once_told(void *unused)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    sigwait(&signals, &(int){0});
    end_in_order(0);
    return unused;
}

static void wait_with(void (*prepare)(void))
{
    if (rank == size - 1) {
        prepare();
        printf("%d\n", getpid());
        fflush(stdout);
    }
    /* The job's status is to be the last rank's, even if another notices its end first. */
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    receive((rank + 1) % size, 5);
    pause();
}

static void start_watchdog(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    pthread_detach(start(end_once_told, NULL));
}

static void handle_signal(void)
{
    signal(SIGUSR1, end_in_order);
}

static void set_alarm(void)
{
    alarm(1000);
}

static void set_posix_timer(void)
{
    timer_t timer;
    if (timer_create(CLOCK_MONOTONIC, NULL, &timer) ||
        timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_sec = 1000}, NULL))
        abort();
}

static void start_child(void)
{
    if (fork() == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        for (;;)
            pause();
    }
}

static void with_thread(void)
{
    wait_with(start_watchdog);
}

static void with_handler(void)
{
    wait_with(handle_signal);
}

static void with_alarm(void)
{
    wait_with(set_alarm);
}

static void with_posix_timer(void)
{
    wait_with(set_posix_timer);
}

static void with_child(void)
{
    wait_with(start_child);
}

/* A cancelled alarm, an ignored signal, an unarmed timer and a reaped child cannot end a wait. */
static void with_spent_actors(void)
{
    timer_t timer;
    alarm(1000);
    alarm(0);
    signal(SIGUSR1, SIG_IGN);
    if (timer_create(CLOCK_MONOTONIC, NULL, &timer) || system("true")) // NOLINT(cert-env33-c)
        abort();
    ring();
}

static void first_two(void)
{
    if (rank < 2)
        receive(1 - rank, 5);
}

static void buffered_unreceived(void)
{
    static char attached[LONG + MPI_BSEND_OVERHEAD];
    MPI_Buffer_attach(attached, sizeof attached);
    MPI_Bsend(buffer, LONG, MPI_BYTE, 1 - rank, 6, WORLD);
    MPI_Buffer_detach(&(void *){0}, &(int){0});
}

static void file_write_alone(void)
{
    MPI_File file = open_scratch(NULL);
    if (rank == 0)
        MPI_File_write_at_all(file, 0, buffer, 8, MPI_BYTE, MPI_STATUS_IGNORE);
    else
        receive(0, 5);
}

/* The first write leaves an idle worker. */
static void file_iwrite_alone(void)
{
    MPI_File file = open_scratch(NULL);
    MPI_Request request;
    MPI_File_iwrite_at(file, rank, buffer, 1, MPI_BYTE, &request);
    MPI_Waitany(1, &request, &(int){0}, MPI_STATUS_IGNORE);
    if (rank == 1)
        receive(0, 5);
    MPI_File_iwrite_at_all(file, 0, buffer, 8, MPI_BYTE, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* ---- Hangs that are not certain ---- */

static void generalized(void)
{
    MPI_Request request;
    MPI_Grequest_start(NULL, NULL, NULL, NULL, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* One rank waits, one polls, and one never comes back to MPI. */
static void mixed(void)
{
    if (rank == 1)
        send_to(0, 7);
    MPI_Barrier(WORLD);
    if (rank == 0) {
        puts("ready");
        fflush(stdout);
        receive(1, 8);
    } else if (rank == 1) {
        for (MPI_Request request = post(2, 9);; usleep(1000))
            MPI_Test(&request, &(int){0}, MPI_STATUS_IGNORE);
    }
    pause();
}

/* ---- At the end ---- */

static void ignore(MPI_Comm *comm, int *code, ...)
{
    (void)comm, (void)code;
}

static void add_nothing(void *in, void *out, int *count, MPI_Datatype *type)
{
    (void)in, (void)out, (void)count, (void)type;
}

static void make_everything(bool frees)
{
    /* Static, so that a leak checker has nothing to say. */
    static MPI_Comm copy, inter;
    static MPI_Datatype types[2], real;
    static MPI_Group group;
    static MPI_Info info;
    static MPI_Op op;
    static MPI_Errhandler handler;
    static MPI_Request request;
    MPI_Comm_dup(WORLD, &copy);
    MPI_Comm_set_name(copy, "halo");
    MPI_Intercomm_create(MPI_COMM_SELF, 0, WORLD, 1 - rank, 0, &inter);
    MPI_Type_contiguous(2, MPI_INT, &types[0]);
    MPI_Type_contiguous(3, MPI_INT, &types[1]);
    MPI_Type_create_f90_real(6, 30, &real);
    MPI_Comm_group(WORLD, &group);
    MPI_Info_create(&info);
    MPI_Op_create(add_nothing, 1, &op);
    MPI_Comm_create_errhandler(ignore, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
    request = post(1 - rank, 4);
    if (rank == 1)
        send_to(0, 7);
    if (!frees && rank == 0)
        return;
    if (rank == 0)
        receive(1, 7);
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Errhandler_free(&handler);
    MPI_Op_free(&op);
    MPI_Info_free(&info);
    MPI_Group_free(&group);
    MPI_Type_free(&types[0]);
    MPI_Type_free(&types[1]);
    MPI_Comm_free(&inter);
    MPI_Comm_free(&copy);
}

static void too_long(void)
{
    if (rank == 0)
        MPI_Send(buffer, 40, MPI_BYTE, 1, 7, WORLD);
    MPI_Recv(buffer, 12, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
}

static void leaks(void)
{
    make_everything(false);
}

static void tidy(void)
{
    make_everything(true);
}

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {SCENE(ring),
                                          SCENE(after_computing),
                                          SCENE(threaded_after_computing),
                                          SCENE(wrong_tag),
                                          SCENE(unread_broadcast),
                                          SCENE(wrong_source),
                                          SCENE(wrong_comm),
                                          SCENE(odd_name),
                                          SCENE(long_sends),
                                          SCENE(many_sends),
                                          SCENE(every_call),
                                          SCENE(threads_all_wait),
                                          SCENE(with_thread),
                                          SCENE(with_handler),
                                          SCENE(with_alarm),
                                          SCENE(with_posix_timer),
                                          SCENE(with_child),
                                          SCENE(with_spent_actors),
                                          SCENE(first_two),
                                          SCENE(buffered_unreceived),
                                          SCENE(file_write_alone),
                                          SCENE(file_iwrite_alone),
                                          SCENE(generalized),
                                          SCENE(mixed),
                                          SCENE(too_long),
                                          SCENE(leaks),
                                          SCENE(tidy),
                                          {0}};
    return play(scenes, argc, argv);
}
