/* The wraps of the counters that the soak's traffic does not use. */
#include "ompi/coll/tag.h"
#include "ompi/io/file.h"
#include "test/support/harness.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

/* With no room for a file, rank 0 cannot share the pointer's memory, so the others have to ask. */
static MPI_File open_with_a_private_pointer(void)
{
    char name[64];
    int pid = getpid();
    MPI_Bcast(&pid, 1, MPI_INT, 0, MPI_COMM_WORLD);
    snprintf(name, sizeof name, "wraps-%d.data", pid);

    MPI_File file;
    struct rlimit usual;
    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &usual);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, usual.rlim_max});
    const int error = MPI_File_open(MPI_COMM_WORLD, name,
                                    MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE,
                                    MPI_INFO_NULL, &file);
    setrlimit(RLIMIT_FSIZE, &usual);
    CHECK_EQUAL(error, MPI_SUCCESS);
    return file;
}

static void file_questions(void)
{
    enum { WRITES = 6 };
    MPI_File file = open_with_a_private_pointer();
    if (world_rank == 1) {
        atomic_uint *questions = &((struct file *)file)->shared.questions;
        *questions = (unsigned)-WRITES;
        for (MPI_Offset written = 1, position; written <= WRITES; written++) {
            CHECK_EQUAL(MPI_File_write_shared(file, "x", 1, MPI_BYTE, MPI_STATUS_IGNORE),
                        MPI_SUCCESS);
            CHECK_EQUAL(MPI_File_get_position_shared(file, &position), MPI_SUCCESS);
            CHECK_EQUAL(position, written);
        }
        CHECK_EQUAL(*questions, WRITES);
    }
    CHECK_EQUAL(MPI_File_close(&file), MPI_SUCCESS);
}

/* As in ompi/p2p/partitioned.c. A send takes a tag for each partition. */
enum { PARTITION_TAGS = 1 << 30, MOST = 1024, HALF = MOST / 2 };

static void use_up_tags(int count)
{
    for (MPI_Request request; count > 0; count -= MOST) {
        MPI_Psend_init(NULL, count < MOST ? count : MOST, 0, MPI_BYTE, MPI_PROC_NULL, 0,
                       MPI_COMM_WORLD, MPI_INFO_NULL, &request);
        MPI_Request_free(&request);
    }
}

/* One send's tags straddle the wrap, and the next has to pass over those of a send from long ago.
 * They are received last first, so that a shared tag would bring the wrong data. */
static void partition_tags(void)
{
    enum { OLD, STRADDLING, PASSING, SENDS };
    static int data[SENDS][MOST];
    MPI_Request requests[SENDS];
    if (world_rank == 0) {
        use_up_tags(HALF);
        for (int send = OLD; send < SENDS; send++) {
            if (send == STRADDLING)
                use_up_tags(PARTITION_TAGS - 2 * MOST);
            for (int i = 0; i < MOST; i++)
                data[send][i] = send * MOST + i;
            MPI_Psend_init(data[send], MOST, 1, MPI_INT, 1, send, MPI_COMM_WORLD, MPI_INFO_NULL,
                           &requests[send]);
            MPI_Start(&requests[send]);
            MPI_Pready_range(0, MOST - 1, requests[send]);
        }
        MPI_Waitall(SENDS, requests, MPI_STATUSES_IGNORE);
    }
    for (int send = PASSING; send >= OLD && world_rank == 1; send--) {
        MPI_Precv_init(data[send], MOST, 1, MPI_INT, 0, send, MPI_COMM_WORLD, MPI_INFO_NULL,
                       &requests[send]);
        MPI_Start(&requests[send]);
        MPI_Wait(&requests[send], MPI_STATUS_IGNORE);
        for (int i = 0; i < MOST; i++)
            CHECK_EQUAL(data[send][i], send * MOST + i);
    }
    for (int send = OLD; send < SENDS; send++)
        MPI_Request_free(&requests[send]);
}

/* The first broadcast is refused on rank 1. Its tag comes round again while its message waits. */
static void collective_tags(void)
{
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    uint64_t *number = &((struct comm *)comm)->collectives[COLLECTIVE_BLOCKING];
    int value = 111;
    CHECK_EQUAL(MPI_Bcast(&value, world_rank ? -1 : 1, MPI_INT, 0, comm),
                world_rank ? MPI_ERR_COUNT : MPI_SUCCESS);
    MPI_Barrier(MPI_COMM_WORLD);
    for (uint32_t end = COLL_NUMBER_BATCH; end <= COLL_NUMBERS; end += COLL_NUMBER_BATCH) {
        *number = end - 1;
        CHECK_EQUAL(MPI_Bcast(&value, -1, MPI_INT, 0, comm), MPI_ERR_COUNT);
    }
    value = world_rank ? 0 : 222;
    CHECK_EQUAL(MPI_Bcast(&value, 1, MPI_INT, 0, comm), MPI_SUCCESS);
    CHECK_EQUAL(value, 222);
    MPI_Comm_free(&comm);
}

const struct test_case test_cases[] = {
    TEST(collective_tags, 2), TEST(file_questions, 2), TEST(partition_tags, 2), {0}};
