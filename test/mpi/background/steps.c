#include "test/mpi/background/steps.h"

#include <glob.h>
#include <stdio.h>

/* ---- What /proc says ---- */

bool read_thread_file(pid_t thread, const char *name, char *text, size_t room)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%d/%s", thread, name);
    FILE *file = fopen(path, "r");
    if (!file)
        return false;
    const bool is_read = fread(text, 1, room - 1, file) > 0;
    fclose(file);
    return is_read;
}

/* The number after `label` in a thread's file; 0 for a label alone, and -1 without it. */
static long read_field(pid_t thread, const char *name, const char *label)
{
    char text[8192] = "";
    const char *found =
        read_thread_file(thread, name, text, sizeof text) ? strstr(text, label) : NULL;
    return found ? strtol(found + strlen(label), NULL, 10) : -1;
}

pid_t progress_thread(void)
{
    glob_t threads;
    pid_t found = 0;
    CHECK_EQUAL(glob("/proc/self/task/*", 0, NULL, &threads), 0);
    for (size_t i = 0; i < threads.gl_pathc; i++) {
        const pid_t thread = (pid_t)strtol(strrchr(threads.gl_pathv[i], '/') + 1, NULL, 10);
        if (read_field(thread, "comm", "tern-progress") == 0)
            found = thread;
    }
    globfree(&threads);
    return found;
}

long wake_ups(void)
{
    const long count = read_field(progress_thread(), "status", "\nvoluntary_ctxt_switches:");
    CHECK(count >= 0, "there is no progress thread");
    return count;
}

/* ---- Steps ---- */

void start_with(const char *name, const char *value)
{
    setenv(name, value, 1);
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(WORLD, &world_rank);
    MPI_Comm_size(WORLD, &world_size);
}

void receive_in_background(void)
{
    struct message message = message_stamped(LONG, CONTIGUOUS, world_rank);
    const pid_t peer = begin_turns();
    if (world_rank == 0) {
        MPI_Request request = start_receive(&message, NONBLOCKING, 1, 1);
        give_turn(peer);
        await_turn();
        finish(&request);
    } else {
        await_turn();
        start_send(&message, SYNCHRONOUS, BLOCKING, 0, 1);
        give_turn(peer);
    }
    message_check(&message, 1, LONG);
    message_free(&message);
}

void receive_in_foreground(void)
{
    struct message message = message_stamped(LONG, CONTIGUOUS, world_rank);
    MPI_Request request;
    const pid_t peer = begin_turns();
    if (world_rank == 0) {
        request = start_receive(&message, NONBLOCKING, 1, 1);
        give_turn(peer);
        await_turn();
    } else {
        await_turn();
        request = start_send(&message, SYNCHRONOUS, NONBLOCKING, 0, 1);
        for (int looks = 0; looks < 10; looks++) {
            usleep(5000);
            check_pending(request);
        }
        give_turn(peer);
    }
    finish(&request);
    message_check(&message, 1, LONG);
    message_free(&message);
    CHECK_EQUAL(progress_thread(), 0);
}

void reuse_cancel_slots(void)
{
    for (int i = 0; i < 10000; i++) {
        MPI_Request request;
        MPI_Isend(NULL, 0, MPI_BYTE, 1 - world_rank, 3, WORLD, &request);
        MPI_Recv(NULL, 0, MPI_BYTE, 1 - world_rank, 3, WORLD, MPI_STATUS_IGNORE);
        finish(&request);
    }
}

bool after_a_while(void)
{
    usleep(50000);
    return true;
}
