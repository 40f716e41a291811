/* Makes rank 0 run out of memory and declare rank 1 failed, although rank 1 is alive. A call then
 * returns a buffer whose remote key the peer still holds. Include this in only one file of a
 * program. It does not work under a sanitizer. */
#ifndef TEST_SUPPORT_STARVE_H
#define TEST_SUPPORT_STARVE_H

#include "test/support/turns.h"

#include <dlfcn.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { TAG_OF_STRAW = 100, TAG_OF_NOTHING };

static _Atomic size_t largest_allocation = SIZE_MAX;

/* CUDA's driver allocates on a thread of its own. If that fails, so do later copies and frees. */
static bool is_in_cuda_driver(const void *code)
{
    Dl_info library;
    return dladdr(code, &library) && strstr(library.dli_fname, "/libcuda.so");
}

/* Overrides the C library's malloc. Under a real limit, Tern could reuse the memory that it frees.
 */
__attribute__((visibility("default"))) void *malloc(size_t size)
{
    if (size > largest_allocation && !is_in_cuda_driver(__builtin_return_address(0)))
        return NULL;
    return memalign(_Alignof(max_align_t), size);
}

/* The message has to be unfinished when rank 0 gives up, so it must not move in the background. */
__attribute__((constructor)) static void keep_messages_in_the_foreground(void)
{
    setenv("TERN_MCA_mpi_background_progress", "false", 0);
}

/* For rank 1: sends an unexpected message, and stays outside MPI until its next turn. */
static inline void send_the_last_straw(pid_t peer)
{
    static char data[8 << 10];
    MPI_Request request;
    await_turn();
    MPI_Isend(data, sizeof data, MPI_BYTE, 0, TAG_OF_STRAW, MPI_COMM_WORLD, &request);
    give_turn(peer);
    await_turn();
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
}

/* For rank 0: fails to store that message, and so gives up on rank 1 while `request` is pending.
 * Returns the request's error code: its own message may or may not have got through. */
static inline int give_up_during(MPI_Request *request, pid_t peer)
{
    MPI_Request never;
    char text[MPI_MAX_ERROR_STRING];
    MPI_Irecv(NULL, 0, MPI_BYTE, 1, TAG_OF_NOTHING, MPI_COMM_WORLD, &never);
    largest_allocation = 0; /* a network is read even while this rank waits for its turn */
    give_turn(peer);
    await_turn();
    const int code = CHECK_CLASS(MPI_Wait(&never, MPI_STATUS_IGNORE), MPI_ERR_NO_MEM);
    largest_allocation = SIZE_MAX;
    MPI_Error_string(code, text, &(int){0});
    CHECK(strstr(text, "gave up on rank 1"), "the message is: %s", text);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    return MPI_Wait(request, MPI_STATUS_IGNORE);
}

/* For rank 1: returns once it has learnt that rank 0 gave up on it. */
static inline void learn_of_it(void)
{
    CHECK(MPI_Recv(NULL, 0, MPI_BYTE, 0, TAG_OF_NOTHING, MPI_COMM_WORLD, MPI_STATUS_IGNORE),
          "a message came from a rank that had given up");
}

#endif
