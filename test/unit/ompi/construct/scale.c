/* What collective calls cost one rank of a job of 100,000, in messages, bytes and memory. */
#include "ompi/comm/comm.h"
#include "ompi/core/api.h"
#include "ompi/request/request.h"
#include "test/unit/ompi/construct/pretended.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { RANKS = 100000, LOG_RANKS = 17 };

/* Two allreduces and an allgather, each with about a send and a receive for each bit of the size.
 */
enum { MOST_MESSAGES = 8 * LOG_RANKS };

/* The first communicator or request takes a slab of them. A byte for each rank would be more. */
enum { MOST_HEAP = 64 * 1024 };

static int open_first_rank(void **state)
{
    (void)state;
    pretended_open(0, RANKS);
    pretended_begin_counting();
    return 0;
}

static int close_job(void **state)
{
    (void)state;
    pretended_close();
    return 0;
}

/* Checks the call that made `handle`, and begins counting for the next. */
static void check_cheap(MPI_Comm handle, int size, uint32_t stride)
{
    struct pretended_cost cost = pretended_cost();
    print_message("%zu messages, %zu bytes sent and received, %zu bytes of heap\n", cost.messages,
                  cost.bytes, cost.peak_heap);
    assert_in_range(cost.messages, LOG_RANKS, MOST_MESSAGES);
    assert_in_range(cost.bytes, 0, 8 * MOST_MESSAGES);
    assert_in_range(cost.peak_heap, 0, MOST_HEAP);
    const struct comm *comm = comm_find(handle);
    assert_int_equal(comm->size, size);
    assert_int_equal(comm->strided.count, size);
    assert_int_equal(comm_peer(comm, size - 1).process, (uint32_t)(size - 1) * stride);
    pretended_begin_counting();
}

static void a_duplicate_takes_logarithmic_steps_and_constant_memory(void **state)
{
    (void)state;
    MPI_Comm copy;
    assert_int_equal(api_comm_dup(MPI_COMM_WORLD, &copy), MPI_SUCCESS);
    check_cheap(copy, RANKS, 1);
    assert_ptr_equal(comm_find(copy)->peers, comm_world.peers);
}

static void so_does_a_nonblocking_duplicate(void **state)
{
    (void)state;
    MPI_Comm copy;
    MPI_Request request;
    assert_int_equal(api_comm_idup(MPI_COMM_WORLD, &copy, &request), MPI_SUCCESS);
    struct request *made = (struct request *)request;
    assert_true(pml_is_done(&made->pml));
    assert_int_equal(request_report(made, MPI_STATUS_IGNORE), MPI_SUCCESS);
    request_destroy(made);
    check_cheap(copy, RANKS, 1);
}

static void so_do_grids_and_their_rows_and_columns(void **state)
{
    (void)state;
    MPI_Comm grid, part;
    assert_int_equal(api_cart_create(MPI_COMM_WORLD, 3, (int[]){400, 50, 4}, (int[3]){0}, 0, &grid),
                     MPI_SUCCESS);
    check_cheap(grid, 400 * 50 * 4, 1);
    assert_int_equal(api_cart_sub(grid, (int[]){1, 1, 0}, &part), MPI_SUCCESS);
    check_cheap(part, 400 * 50, 4);
    assert_int_equal(api_cart_sub(grid, (int[]){1, 0, 0}, &part), MPI_SUCCESS);
    check_cheap(part, 400, 50 * 4);
}

static void a_leaf_of_a_gather_or_scatter_allocates_nothing(void **state)
{
    (void)state;
    char block[1024] = {0};
    pretended_open(RANKS - 1, RANKS);
    assert_int_equal(api_barrier(MPI_COMM_WORLD), MPI_SUCCESS); /* finds the hosts, once */
    pretended_begin_counting();
    assert_int_equal(
        api_gather(block, sizeof block, MPI_BYTE, NULL, 0, MPI_BYTE, 0, MPI_COMM_WORLD),
        MPI_SUCCESS);
    assert_int_equal(
        api_scatter(NULL, 0, MPI_BYTE, block, sizeof block, MPI_BYTE, 0, MPI_COMM_WORLD),
        MPI_SUCCESS);
    assert_int_equal(pretended_cost().messages, 2);
    assert_int_equal(pretended_cost().peak_heap, 0);
}

int main(void)
{
#define AS_FIRST_RANK(test) cmocka_unit_test_setup_teardown(test, open_first_rank, close_job)
    const struct CMUnitTest tests[] = {
        AS_FIRST_RANK(a_duplicate_takes_logarithmic_steps_and_constant_memory),
        AS_FIRST_RANK(so_does_a_nonblocking_duplicate),
        AS_FIRST_RANK(so_do_grids_and_their_rows_and_columns),
        cmocka_unit_test_teardown(a_leaf_of_a_gather_or_scatter_allocates_nothing, close_job),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
