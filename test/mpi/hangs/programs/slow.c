/* slow SCENE: correct programs that seem to hang. */
#include "test/mpi/hangs/programs/scene.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

/* Twice what it takes to find a deadlock. */
enum { PAUSE = 3 };

static void release_all(void)
{
    if (rank == 1)
        send_to(0, 1);
    else if (rank == 0)
        receive(1, 1);
}

static void computes(void)
{
    if (rank == 1)
        sleep(PAUSE);
    release_all();
}

static void polls(void)
{
    MPI_Request request = rank == 1 ? post(0, 2) : MPI_REQUEST_NULL;
    for (double end = MPI_Wtime() + PAUSE; rank == 1 && MPI_Wtime() < end; usleep(1000)) {
        MPI_Test(&request, &(int){0}, MPI_STATUS_IGNORE);
        MPI_Iprobe(0, 3, WORLD, &(int){0}, MPI_STATUS_IGNORE);
    }
    release_all();
    if (rank == 0)
        send_to(1, 2);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* Rank 1 votes for a deadlock, is stopped inside its wait, and is only then sent what it waits for.
 */
static void stopped(void)
{
    pid_t pid = getpid();
    MPI_Bcast(&pid, sizeof pid, MPI_BYTE, 1, WORLD);
    if (rank == 0) {
        sleep(1);
        kill(pid, SIGSTOP);
        usleep(100000);
        send_to(1, 2);
        if (fork() == 0) {
            sleep(PAUSE);
            _exit(kill(pid, SIGCONT));
        }
    } else {
        receive(0, 2);
    }
    release_all();
    wait(NULL);
}

/* Each rank waits long enough to vote for a deadlock, and then waits again at the same call site.
 */
static void takes_turns(void)
{
    for (int turn = 0; turn < 5; turn++) {
        if (turn % 2 == rank) {
            usleep(800000);
            send_to(1 - rank, 1);
        } else {
            receive(1 - rank, 1);
        }
    }
}

static void *send_late(void *unused)
{
    sleep(PAUSE);
    send_to(0, 1);
    return unused;
}

static void thread_sends_late(void)
{
    pthread_t helper = rank == 1 ? start(send_late, NULL) : 0;
    if (rank == 1) {
        receive(0, 2);
        pthread_join(helper, NULL);
    } else {
        receive(1, 1);
        send_to(1, 2);
    }
}

static void *wait_for_go(void *unused)
{
    receive(0, 2);
    return unused;
}

/* A join with a timeout must not count as blocked for ever. */
static void thread_joins_with_a_timeout(void)
{
    if (rank == 0) {
        receive(1, 1);
        send_to(1, 2);
        return;
    }
    pthread_t waiter = start(wait_for_go, NULL);
    if (pthread_timedjoin_np(waiter, NULL, &(struct timespec){time(NULL) + PAUSE + 1, 0}) == 0)
        abort();
    send_to(0, 1);
    pthread_join(waiter, NULL);
}

static _Atomic pid_t *word;

static void *name_self_and_wait(void *unused)
{
    *word = gettid();
    return wait_for_go(unused);
}

/* To the kernel this is just like pthread_join, but another process ends it. */
static void thread_sleeps_on_a_waiters_id(void)
{
    if (rank == 0) {
        receive(1, 1);
        send_to(1, 2);
        return;
    }
    word = mmap(NULL, sizeof *word, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (fork() == 0) {
        sleep(PAUSE);
        *word = -1;
        _exit(syscall(SYS_futex, word, FUTEX_WAKE, 1, NULL) < 0);
    }
    pthread_t waiter = start(name_self_and_wait, NULL);
    for (pid_t seen; (seen = *word) >= 0;)
        if (seen)
            syscall(SYS_futex, word, FUTEX_WAIT, seen, NULL);
    send_to(0, 1);
    pthread_join(waiter, NULL);
    wait(NULL);
}

static void *complete_late(void *request)
{
    sleep(PAUSE);
    MPI_Grequest_complete(*(MPI_Request *)request);
    return NULL;
}

static void thread_completes_a_request(void)
{
    if (rank == 1) {
        MPI_Request request;
        MPI_Grequest_start(NULL, NULL, NULL, NULL, &request);
        MPI_Request copy = request;
        pthread_t helper = start(complete_late, &copy);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        pthread_join(helper, NULL);
    }
    release_all();
}

static void add_slowly(void *in, void *out, int *count, MPI_Datatype *type)
{
    (void)count, (void)type;
    sleep(PAUSE);
    *(int *)out += *(int *)in;
}

/* The operation runs in whichever thread polls, while the other sleeps. */
static void threads_wait_for_a_slow_reduction(void)
{
    MPI_Op op;
    MPI_Request request;
    int value = 1;
    pthread_t waiter = start(wait_for_go, NULL);
    MPI_Op_create(add_slowly, 1, &op);
    MPI_Ireduce(rank ? &value : MPI_IN_PLACE, &value, 1, MPI_INT, op, 0, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int to = 0; rank == 0 && to < size; to++)
        send_to(to, 2);
    pthread_join(waiter, NULL);
    MPI_Op_free(&op);
}

/* Rank 1 is in MPI_Finalize, and rank 2 in MPI_Buffer_detach, before their messages are wanted. */
static void buffered(void)
{
    static char attached[LONG + MPI_BSEND_OVERHEAD];
    if (rank == 0) {
        sleep(PAUSE);
        for (int from = 1; from < size; from++)
            MPI_Recv(buffer, LONG, MPI_BYTE, from, 1, WORLD, MPI_STATUS_IGNORE);
        return;
    }
    MPI_Buffer_attach(attached, sizeof attached);
    MPI_Bsend(buffer, LONG, MPI_BYTE, 0, 1, WORLD);
    if (rank == 2)
        MPI_Buffer_detach(&(void *){0}, &(int){0});
}

/* A process outside the job holds a lock that a nonblocking collective write needs. */
static void write_to_a_locked_file(bool by_worker)
{
    int descriptor;
    MPI_File file = open_scratch(&descriptor);
    MPI_Request request;
    if (rank == 0) {
        fcntl(descriptor, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK});
        if (fork() == 0)
            _exit((int)sleep(PAUSE));
        close(descriptor);
    }
    MPI_Barrier(WORLD);
    MPI_File_set_atomicity(file, true);
    MPI_File_iwrite_at_all(file, 0, buffer, rank == 1 ? 8 : 0, MPI_BYTE, &request);
    if (by_worker)
        MPI_Waitany(1, &request, &(int){0}, MPI_STATUS_IGNORE);
    else
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    wait(NULL);
}

static void file_is_locked(void)
{
    write_to_a_locked_file(false);
}

static void file_is_locked_for_a_worker(void)
{
    write_to_a_locked_file(true);
}

/* ---- The last rank is on another host ---- */

/* Only the last rank can say whether these sends are cancelled, and it is stopped. */
static void cancels(void)
{
    MPI_Request request;
    MPI_Status status;
    int cancelled;
    MPI_Barrier(WORLD);
    if (rank == size - 1) {
        const pid_t self = getpid();
        if (fork() == 0) {
            sleep(PAUSE);
            _exit(kill(self, SIGCONT));
        }
        raise(SIGSTOP);
        return;
    }
    usleep(200000);
    MPI_Isend(buffer, 4, MPI_BYTE, size - 1, 1, WORLD, &request);
    MPI_Cancel(&request);
    if (rank == 0)
        MPI_Wait(&request, &status);
    else
        MPI_Waitany(1, &request, &(int){0}, &status);
    MPI_Test_cancelled(&status, &cancelled);
    if (!cancelled)
        abort();
}

/* Rank 0 keeps a receive posted for requests to move the shared file pointer. */
static void shares_a_pointer(void)
{
    MPI_File file = open_scratch(NULL);
    if (rank == size - 1) {
        sleep(PAUSE);
        MPI_File_write_shared(file, buffer, 8, MPI_BYTE, MPI_STATUS_IGNORE);
        send_to(0, 1);
    } else if (rank == 0) {
        receive(size - 1, 1);
    }
    MPI_File_close(&file);
}

/* Ranks 0 and 1 wait for the last. */
static void last_is_slow(void)
{
    if (rank == size - 1) {
        sleep(PAUSE);
        send_to(1, 2);
    } else if (rank == 1) {
        receive(MPI_ANY_SOURCE, 2);
    }
    release_all();
}

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {SCENE(computes),
                                          SCENE(polls),
                                          SCENE(stopped),
                                          SCENE(takes_turns),
                                          SCENE(thread_sends_late),
                                          SCENE(thread_joins_with_a_timeout),
                                          SCENE(thread_sleeps_on_a_waiters_id),
                                          SCENE(thread_completes_a_request),
                                          SCENE(threads_wait_for_a_slow_reduction),
                                          SCENE(buffered),
                                          SCENE(file_is_locked),
                                          SCENE(file_is_locked_for_a_worker),
                                          SCENE(cancels),
                                          SCENE(shares_a_pointer),
                                          SCENE(last_is_slow),
                                          {0}};
    return play(scenes, argc, argv);
}
