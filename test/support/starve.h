/* Makes rank 0 give up on rank 1, which lives on: that is how a call comes to return a buffer that
 * its peer still knows of. For one file of a program, and not under a sanitizer. */
#ifndef TEST_SUPPORT_STARVE_H
#define TEST_SUPPORT_STARVE_H

#include "test/support/turns.h"

#include <malloc.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { TAG_OF_STRAW = 100, TAG_OF_NOTHING };

static _Atomic size_t largest_allocation = SIZE_MAX;

/* This takes the C library's place. Under a real limit, what Tern frees would serve it again. */
__attribute__((visibility("default"))) void *malloc(size_t size)
{
    return size > largest_allocation ? NULL : memalign(_Alignof(max_align_t), size);
}

/* Rank 1's part: a message that rank 0 has no receive for, and no more MPI until its next turn. */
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

/* Rank 0's. Returns the request's code: its message may or may not have got through by then. */
static inline int give_up_during(MPI_Request *request, pid_t peer)
{
    MPI_Request never;
    char text[MPI_MAX_ERROR_STRING];
    MPI_Irecv(NULL, 0, MPI_BYTE, 1, TAG_OF_NOTHING, MPI_COMM_WORLD, &never);
    give_turn(peer);
    await_turn();
    largest_allocation = 0;
    const int code = CHECK_CLASS(MPI_Wait(&never, MPI_STATUS_IGNORE), MPI_ERR_NO_MEM);
    largest_allocation = SIZE_MAX;
    MPI_Error_string(code, text, &(int){0});
    CHECK(strstr(text, "gave up on rank 1"), "the message is: %s", text);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    return MPI_Wait(request, MPI_STATUS_IGNORE);
}

/* For rank 1: it ends only once that rank has learnt that it was given up. */
static inline void learn_of_it(void)
{
    CHECK(MPI_Recv(NULL, 0, MPI_BYTE, 0, TAG_OF_NOTHING, MPI_COMM_WORLD, MPI_STATUS_IGNORE),
          "a message came from a rank that had given up");
}

#endif
