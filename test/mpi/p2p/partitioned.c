/* Partitioned communication, from rank 0 to the last rank. */
#include "test/support/message.h"

#include <malloc.h>

enum { PARTS = 6 };

static MPI_Request prepare_send(const struct message *out)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (world_rank == 0)
        MPI_Psend_init(out->data, PARTS, out->count / PARTS, MPI_BYTE, world_size - 1, 0, WORLD,
                       MPI_INFO_NULL, &request);
    return request;
}

static MPI_Request prepare_receive(const struct message *in, int parts)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (world_rank == world_size - 1)
        MPI_Precv_init(in->data, parts, in->count / parts, MPI_BYTE, 0, 0, WORLD, MPI_INFO_NULL,
                       &request);
    return request;
}

static void check_rounds(size_t bytes, int receive_parts)
{
    const bool receiving = world_rank == world_size - 1;
    struct message out = message_blank(bytes, CONTIGUOUS);
    struct message in = message_blank(bytes, CONTIGUOUS);
    MPI_Request requests[] = {prepare_send(&out), prepare_receive(&in, receive_parts)};
    for (int round = 0; round < 3; round++) {
        test_context("%zu bytes into %d partitions, round %d", bytes, receive_parts, round);
        if (receiving)
            MPI_Start(&requests[1]);
        if (world_rank == 0) {
            MPI_Start(&requests[0]);
            message_stamp(&out, round);
            MPI_Pready_list(2, (int[]){4, 1}, requests[0]);
            MPI_Pready_range(2, 3, requests[0]);
            MPI_Pready(0, requests[0]);
        }
        MPI_Barrier(WORLD);
        int arrived = 0;
        if (receiving) {
            MPI_Parrived(requests[1], receive_parts - 1, &arrived);
            CHECK(!arrived, "the last partition arrived before it was ready");
            check_pending(requests[1]);
        }
        MPI_Barrier(WORLD);
        if (world_rank == 0)
            MPI_Pready(PARTS - 1, requests[0]);
        for (int part = 0; part < receive_parts && receiving; part += arrived != 0)
            MPI_Parrived(requests[1], part, &arrived);
        if (receiving)
            message_check(&in, round, bytes);
        MPI_Status statuses[2];
        MPI_Waitall(2, requests, statuses);
        if (receiving)
            check_status(&statuses[1], 0, 0, bytes);
    }
    finish(&requests[0]);
    finish(&requests[1]);
    message_free(&out);
    message_free(&in);
}

static void partitions_may_differ_and_be_readied_in_any_order(void)
{
    static const int parts[] = {1, 4, PARTS, 12};
    static const size_t sizes[] = {0, 12, 12 * 1001, 12 * 40001};
    for (int i = 0; i < LENGTH(sizes); i++)
        for (int j = 0; j < LENGTH(parts); j++)
            check_rounds(sizes[i], parts[j]);
}

/* There are enough partitions for several to share a message. The first and the last are each made
 * ready alone, in turn. */
static void an_empty_partition_arrives_only_when_it_is_ready(void)
{
    enum { MANY = 3000, GROUP = 3, FEW = MANY / GROUP };
    MPI_Request request;
    if (world_rank == 0)
        MPI_Psend_init(NULL, MANY, 0, MPI_INT, 1, 0, WORLD, MPI_INFO_NULL, &request);
    else
        MPI_Precv_init(NULL, FEW, 0, MPI_INT, 0, 0, WORLD, MPI_INFO_NULL, &request);
    for (int ready = 0; ready < FEW; ready += FEW - 1) {
        MPI_Start(&request);
        if (world_rank == 0)
            MPI_Pready_range(ready * GROUP, ready * GROUP + GROUP - 1, request);
        for (int arrived = world_rank == 0; !arrived;)
            MPI_Parrived(request, ready, &arrived);
        for (int part = 0, arrived; world_rank == 1 && part < FEW; part++) {
            MPI_Parrived(request, part, &arrived);
            CHECK(!arrived == (part != ready), "partition %d, with only %d ready", part, ready);
        }
        MPI_Barrier(WORLD);
        for (int part = 0; world_rank == 0 && part < MANY; part++)
            if (part / GROUP != ready)
                MPI_Pready(part, request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Request_free(&request);
}

static void requests_pair_in_order_of_creation_and_apart_from_plain_messages(void)
{
    struct message messages[2];
    MPI_Request requests[2];
    struct message plain = message_blank(8, CONTIGUOUS);
    MPI_Request wildcard = start_receive(&plain, NONBLOCKING, MPI_ANY_SOURCE, MPI_ANY_TAG);
    for (int i = 0; i < 2; i++) {
        messages[i] = message_stamped(PARTS * 100, CONTIGUOUS, world_rank == 0 ? i : 9);
        requests[i] = world_rank ? prepare_receive(&messages[i], 2) : prepare_send(&messages[i]);
    }
    for (int i = 1; i >= 0; i--) {
        MPI_Start(&requests[i]);
        if (world_rank == 0)
            MPI_Pready_range(0, PARTS - 1, requests[i]);
        finish(&requests[i]);
        message_check(&messages[i], i, messages[i].bytes);
        message_free(&messages[i]);
    }
    send_stamped(plain.bytes, 5, 1 - world_rank, 0);
    finish(&wildcard);
    message_check(&plain, 5, plain.bytes);
    message_free(&plain);
}

/* The sender's partitions end inside the receiver's blocks, and the last message is a short one. */
static void thousands_of_partitions_fill_any_layout(void)
{
    enum { MANY = 2051 };
    for (int i = 0; i < SHAPES * 2; i++) {
        const int each = i % 2 ? 3 : 211;
        test_context("shape %d, %d bytes each", i / 2, each);
        struct message message = world_rank ? message_blank((size_t)MANY * each, i / 2)
                                            : message_stamped((size_t)MANY * each, CONTIGUOUS, i);
        MPI_Request request;
        if (world_rank == 0)
            MPI_Psend_init(message.data, MANY, each, MPI_BYTE, 1, 0, WORLD, MPI_INFO_NULL,
                           &request);
        else
            MPI_Precv_init(message.data, 1, message.count, message.type, 0, 0, WORLD, MPI_INFO_NULL,
                           &request);
        MPI_Start(&request);
        for (int part = MANY - 1; part >= 0 && world_rank == 0; part--)
            MPI_Pready(part, request);
        finish(&request);
        message_check(&message, i, message.bytes);
        message_free(&message);
    }
}

static void a_short_receive_is_filled_and_fails(void)
{
    for (int i = 1; i < TYPICAL_SIZES; i++) {
        const size_t bytes = typical_sizes[i];
        struct message message = world_rank ? message_blank(2 * bytes + 1, CONTIGUOUS)
                                            : message_stamped(PARTS * bytes, CONTIGUOUS, i);
        MPI_Request request = world_rank ? prepare_receive(&message, 1) : prepare_send(&message);
        MPI_Start(&request);
        if (world_rank == 0)
            MPI_Pready_range(0, PARTS - 1, request);
        CHECK_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE),
                    world_rank ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
        MPI_Request_free(&request);
        message_check(&message, i, message.bytes);
        message_free(&message);
    }
}

/* Rank 1 frees its first receive, and the communicator, before rank 0 has made a send. */
static void a_request_freed_unpaired_keeps_its_turn(void)
{
    MPI_Comm comm;
    MPI_Request requests[2];
    int values[] = {0, world_rank ? 0 : 7};
    MPI_Comm_dup(WORLD, &comm);
    if (world_rank == 0)
        MPI_Barrier(WORLD);
    for (int i = 0; i < 2; i++)
        if (world_rank == 0)
            MPI_Psend_init(&values[i], 1, 1, MPI_INT, 1, 0, comm, MPI_INFO_NULL, &requests[i]);
        else
            MPI_Precv_init(&values[i], 1, 1, MPI_INT, 0, 0, comm, MPI_INFO_NULL, &requests[i]);
    MPI_Request_free(&requests[0]);
    MPI_Comm_free(&comm);
    if (world_rank == 1)
        MPI_Barrier(WORLD);
    MPI_Start(&requests[1]);
    if (world_rank == 0)
        MPI_Pready(0, requests[1]);
    finish(&requests[1]);
    CHECK_EQUAL(values[1], 7);
}

/* A communicator's integer handle is valid until the communicator is destroyed. The receive on
 * MPI_COMM_WORLD is left to MPI_Finalize. */
static void a_request_that_is_never_paired_keeps_nothing_alive(void)
{
    MPI_Comm comms[] = {MPI_COMM_NULL, WORLD};
    MPI_Datatype type;
    int values[3];
    MPI_Comm_dup(WORLD, &comms[0]);
    MPI_Type_vector(2, 1, 2, MPI_INT, &type);
    MPI_Type_commit(&type);
    const int comm_integer = MPI_Comm_toint(comms[0]), type_integer = MPI_Type_toint(type);
    for (int i = 0; i < LENGTH(comms); i++) {
        MPI_Request request;
        MPI_Precv_init(values, 1, 1, type, 0, 0, comms[i], MPI_INFO_NULL, &request);
        MPI_Request_free(&request);
    }
    MPI_Type_free(&type);
    MPI_Comm_free(&comms[0]);
    CHECK_EQUAL(MPI_Type_fromint(type_integer), MPI_DATATYPE_NULL);
    CHECK_EQUAL(MPI_Comm_fromint(comm_integer), MPI_COMM_NULL);
}

/* In each round, rank 1 frees its receive and the communicator before rank 0 makes its send. */
static void requests_freed_before_they_pair_do_not_pile_up(void)
{
    enum { WARM_UP = 600, ROUNDS = WARM_UP + 4096 };
    size_t before = 0;
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Comm comm;
        MPI_Request request;
        if (round == WARM_UP)
            before = mallinfo2().uordblks;
        MPI_Comm_dup(WORLD, &comm);
        if (world_rank == 0) {
            MPI_Barrier(WORLD);
            MPI_Psend_init(&round, 1, 1, MPI_INT, 1, 0, comm, MPI_INFO_NULL, &request);
        } else {
            MPI_Precv_init(&round, 1, 1, MPI_INT, 0, 0, comm, MPI_INFO_NULL, &request);
        }
        MPI_Request_free(&request);
        MPI_Comm_free(&comm);
        if (world_rank == 1)
            MPI_Barrier(WORLD);
    }
    const size_t after = mallinfo2().uordblks;
    /* Freed requests are reclaimed some hundreds at a time. All would take over 1 MiB. */
    CHECK(after < before + 512 * KIB, "memory in use grew from %zu to %zu bytes", before, after);
}

const struct test_case test_cases[] = {
    TEST(partitions_may_differ_and_be_readied_in_any_order, 1),
    TEST(partitions_may_differ_and_be_readied_in_any_order, 2),
    TEST(an_empty_partition_arrives_only_when_it_is_ready, 2),
    TEST(requests_pair_in_order_of_creation_and_apart_from_plain_messages, 2),
    TEST(thousands_of_partitions_fill_any_layout, 2),
    TEST(a_short_receive_is_filled_and_fails, 2),
    TEST(a_request_freed_unpaired_keeps_its_turn, 2),
    TEST(a_request_that_is_never_paired_keeps_nothing_alive, 1),
    TEST(requests_freed_before_they_pair_do_not_pile_up, 2),
    {0},
};
