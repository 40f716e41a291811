/* A rank gives up on a live peer that has mapped its device buffer. */
#include "test/support/starve.h"
#include "test/transport/cuda/pair.h"

static struct buffer start(unsigned message, MPI_Request *request, int sender)
{
    gpu_start();
    struct buffer buffer = buffer_create(DEVICE, LINE, MIB);
    buffer_fill(&buffer, message, world_rank == sender ? buffer.bytes : 0);
    if (world_rank == sender)
        MPI_Isend(buffer.address, buffer.count, buffer.type, 1 - sender, 1, MPI_COMM_WORLD,
                  request);
    return buffer;
}

static void end(struct buffer *buffer)
{
    buffer_destroy(buffer);
    CHECK(MPI_Finalize(), "MPI_Finalize missed the loss");
}

static void a_receive_buffer_is_not_written_once_given_back(void)
{
    MPI_Request request;
    struct buffer buffer = start(1, &request, 1);
    const pid_t peer = begin_turns();
    if (world_rank == 0) {
        MPI_Irecv(buffer.address, buffer.count, buffer.type, 1, 1, MPI_COMM_WORLD, &request);
        if (give_up_during(&request, peer) == MPI_SUCCESS)
            buffer_check(&buffer, 1, buffer.bytes);
        buffer_fill(&buffer, 2, buffer.bytes);
        give_turn(peer);
        await_turn();
        buffer_check(&buffer, 2, buffer.bytes);
    } else {
        send_the_last_straw(peer);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        learn_of_it();
        give_turn(peer);
    }
    end(&buffer);
}

static void a_send_buffer_is_not_read_once_given_back(void)
{
    MPI_Request request;
    struct buffer buffer = start(1, &request, 0);
    const pid_t peer = begin_turns();
    if (world_rank == 0) {
        CHECK(give_up_during(&request, peer), "a long send ended without its receive");
        buffer_fill(&buffer, 2, buffer.bytes);
        give_turn(peer);
        await_turn();
    } else {
        send_the_last_straw(peer);
        CHECK_CLASS(MPI_Recv(buffer.address, buffer.count, buffer.type, 0, 1, MPI_COMM_WORLD,
                             MPI_STATUS_IGNORE),
                    MPI_ERR_PROC_ABORTED);
        buffer_check(&buffer, 1, 0);
        give_turn(peer);
    }
    end(&buffer);
}

static void a_lost_peers_memory_is_unmapped(void)
{
    gpu_needs_standin();
    MPI_Request request = MPI_REQUEST_NULL;
    struct buffer buffer = start(1, &request, 1);
    if (world_rank == 0)
        MPI_Irecv(buffer.address, buffer.count, buffer.type, 1, 1, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_EQUAL(summed(gpu_count("imports")), 1);
    const pid_t peer = begin_turns();
    if (world_rank == 0) {
        give_up_during(&request, peer);
        CHECK_EQUAL(gpu_count("imports"), 0);
        give_turn(peer);
        await_turn();
    } else {
        send_the_last_straw(peer);
        learn_of_it();
        CHECK_EQUAL(gpu_count("imports"), 0);
        give_turn(peer);
    }
    end(&buffer);
}

/* From its second use on, the sender's GPU writes such a buffer itself. */
static void a_host_buffer_is_not_written_by_the_peers_gpu_once_given_back(void)
{
    gpu_start();
    struct buffer buffer = buffer_create(DEVICE, LINE, MIB);
    char *host;
    MPI_Request request;
    MPI_Alloc_mem(MIB, MPI_INFO_NULL, &host);
    buffer_fill(&buffer, 1, MIB);
    for (int use = 0; use < 2; use++)
        MPI_Bcast(world_rank ? buffer.address : host, MIB, MPI_BYTE, 1, MPI_COMM_WORLD);
    if (world_rank == 1)
        MPI_Isend(buffer.address, MIB, MPI_BYTE, 0, 1, MPI_COMM_WORLD, &request);
    const pid_t peer = begin_turns();
    if (world_rank == 0) {
        MPI_Irecv(host, MIB, MPI_BYTE, 1, 1, MPI_COMM_WORLD, &request);
        MPI_Test(&request, &(int){0}, MPI_STATUS_IGNORE);
        CHECK(give_up_during(&request, peer), "a message came from a rank outside MPI");
        memset(host, 0, MIB);
        give_turn(peer);
        await_turn();
        CHECK(!*host && !memcmp(host, host + 1, MIB - 1), "the buffer was written");
    } else {
        send_the_last_straw(peer);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        learn_of_it();
        give_turn(peer);
    }
    MPI_Free_mem(host);
    end(&buffer);
}

/* Its copies from the GPU are under way, or wait for their turn. */
static void short_sends_to_a_lost_peer_fail_and_free_their_buffers(void)
{
    enum { SENDS = 4 };
    setenv("CUDA_STANDIN_DELAY", "2000000000", 1);
    gpu_needs_standin();
    gpu_start();
    struct buffer buffer = buffer_create(DEVICE, LINE, 100);
    MPI_Request requests[SENDS];
    const pid_t peer = begin_turns();
    if (world_rank == 0) {
        for (int i = 0; i < SENDS; i++)
            MPI_Isend(buffer.address, buffer.count, buffer.type, 1, 1, MPI_COMM_WORLD,
                      &requests[i]);
        CHECK(give_up_during(&requests[0], peer), "a send ended before its copy");
        for (int i = 1; i < SENDS; i++)
            CHECK(MPI_Wait(&requests[i], MPI_STATUS_IGNORE), "send %d succeeded", i);
        CHECK_EQUAL(gpu_count("in flight"), 0);
        give_turn(peer);
    } else {
        send_the_last_straw(peer);
        learn_of_it();
    }
    end(&buffer);
}

const struct test_case test_cases[] = {
    TEST(a_host_buffer_is_not_written_by_the_peers_gpu_once_given_back, 2),
    TEST(short_sends_to_a_lost_peer_fail_and_free_their_buffers, 2),
    TEST(a_receive_buffer_is_not_written_once_given_back, 2),
    TEST(a_send_buffer_is_not_read_once_given_back, 2),
    TEST(a_lost_peers_memory_is_unmapped, 2),
    {0},
};
