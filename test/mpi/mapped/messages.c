/* Messages from and to memory that the peer maps. */
#include "test/support/turns.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#define WORLD MPI_COMM_WORLD
enum { KIB = 1024, MIB = KIB * KIB, SHORT = 16 * KIB };

static unsigned char byte_of(int stamp, size_t at)
{
    return (unsigned char)(1 + ((size_t)stamp * 31 + at * 7 + (at >> 10)) % 251);
}

static unsigned char *stamp(unsigned char *data, size_t bytes, int value)
{
    for (size_t at = 0; at < bytes; at++)
        data[at] = byte_of(value, at);
    return data;
}

static void check(const unsigned char *data, size_t bytes, int value)
{
    for (size_t at = 0; at < bytes; at++)
        CHECK(data[at] == byte_of(value, at), "byte %zu of message %d is wrong", at, value);
}

static unsigned char *allocate(size_t bytes)
{
    void *data = NULL;
    MPI_Alloc_mem((MPI_Aint)bytes, MPI_INFO_NULL, &data);
    memset(data, 0, bytes);
    return data;
}

/* Of the mappings of heaps, this process's own among them. */
static size_t heap_bytes(const char *field)
{
    FILE *file = fopen("/proc/self/smaps", "re");
    size_t total = 0;
    bool is_heap = false;
    for (char line[512]; fgets(line, sizeof line, file);)
        if (strchr(line, '-') && strchr(line, '-') < strchr(line, ' '))
            is_heap = strstr(line, "tern-heap") != NULL;
        else if (is_heap && strncmp(line, field, strlen(field)) == 0)
            total += strtoul(line + strlen(field), NULL, 10) * KIB;
    fclose(file);
    return total;
}

static void need_mapped_memory(void)
{
    if (!heap_bytes("Size:"))
        test_skip("MPI_Alloc_mem gives private memory here");
}

/* Afterwards each rank knows that the other can map its heap. */
static void introduce_heaps(void)
{
    unsigned char *data = allocate(2 * (size_t)SHORT);
    need_mapped_memory();
    MPI_Sendrecv(data, SHORT, MPI_BYTE, 1 - world_rank, 0, data + SHORT, SHORT, MPI_BYTE,
                 1 - world_rank, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
    MPI_Free_mem(data);
}

static MPI_Datatype blocks_of(int length, int count)
{
    MPI_Datatype type;
    MPI_Type_vector(count, length, 2 * length, MPI_BYTE, &type);
    MPI_Type_commit(&type);
    return type;
}

/* Where single copy is denied and there is no progress thread, nothing else could do this. */
static void a_receiver_reads_any_layout_while_its_sender_is_away(void)
{
    enum { BYTES = 4 * MIB };
    unsigned char *data = allocate(2 * (size_t)BYTES);
    need_mapped_memory();
    const pid_t peer = begin_turns();
    const int lengths[] = {BYTES, 8};
    for (int i = 0; i < 2; i++) {
        MPI_Datatype type = blocks_of(lengths[i], BYTES / lengths[i]);
        MPI_Request request;
        if (world_rank == 0) {
            for (size_t at = 0; at < BYTES; at++)
                data[at + at / (size_t)lengths[i] * (size_t)lengths[i]] = byte_of(i, at);
            MPI_Isend(data, 1, type, 1, 0, WORLD, &request);
            give_turn(peer);
            await_turn();
            MPI_Wait(&request, MPI_STATUS_IGNORE);
        } else {
            await_turn();
            MPI_Recv(data, BYTES, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
            check(data, BYTES, i);
            give_turn(peer);
        }
        MPI_Type_free(&type);
    }
    MPI_Free_mem(data);
}

static void a_sender_writes_into_a_mapped_receive_buffer(void)
{
    enum { BYTES = 8 * MIB };
    introduce_heaps();
    const bool sends = world_rank == 0;
    unsigned char *data = sends ? stamp(test_alloc(BYTES), BYTES, 1) : allocate(BYTES);
    MPI_Datatype type = blocks_of(8, BYTES / 16);
    if (sends) {
        MPI_Send(data, 1, type, 1, 0, WORLD);
        CHECK(heap_bytes("Rss:") >= BYTES / 2, "it has not touched the peer's heap");
        free(data);
    } else {
        MPI_Recv(data, BYTES / 2, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
        for (size_t at = 0; at < BYTES / 2; at++)
            CHECK(data[at] == byte_of(1, at + at / 8 * 8), "byte %zu is wrong", at);
    }
    MPI_Barrier(WORLD);
    if (!sends)
        MPI_Free_mem(data);
    MPI_Type_free(&type);
}

static void a_short_send_waits_for_no_receive(void)
{
    introduce_heaps();
    unsigned char *data = allocate(SHORT);
    for (int i = 0; i < 200; i++)
        MPI_Send(stamp(data, SHORT, i), SHORT, MPI_BYTE, 1 - world_rank, i, WORLD);
    for (int i = 200; i-- > 0;) {
        MPI_Recv(data, SHORT, MPI_BYTE, 1 - world_rank, i, WORLD, MPI_STATUS_IGNORE);
        check(data, SHORT, i);
    }
    MPI_Free_mem(data);
}

/* Each buffer is overwritten and freed before the receiver comes back. */
static void a_short_send_waits_for_no_receiver(void)
{
    enum { SENDS = 8 };
    introduce_heaps();
    const pid_t peer = begin_turns();
    for (int round = 0; round < 3; round++) {
        unsigned char *data = allocate(SENDS * (size_t)SHORT);
        MPI_Request requests[SENDS];
        if (world_rank == 1)
            await_turn();
        for (int i = 0; i < SENDS; i++)
            if (world_rank == 0)
                MPI_Isend(stamp(data + (size_t)i * SHORT, SHORT, round + i), SHORT - i, MPI_BYTE, 1,
                          0, WORLD, &requests[i]);
            else
                MPI_Irecv(data + (size_t)i * SHORT, SHORT, MPI_BYTE, 0, 0, WORLD, &requests[i]);
        MPI_Waitall(SENDS, requests, MPI_STATUSES_IGNORE);
        if (world_rank == 0) {
            MPI_Send(stamp(data, SHORT, 99), SHORT, MPI_BYTE, 1, 0, WORLD);
        } else {
            for (int i = 0; i < SENDS; i++)
                check(data + (size_t)i * SHORT, (size_t)(SHORT - i), round + i);
            MPI_Recv(data, SHORT, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
            check(data, SHORT, 99);
        }
        memset(data, 0, SENDS * (size_t)SHORT);
        MPI_Free_mem(data);
        give_turn(peer);
        if (world_rank == 0)
            await_turn();
    }
}

/* The copies for the first eight take all the memory that a sender will spend on such. */
static void short_sends_wait_for_none_of_many_receivers(void)
{
    enum { RANKS = 10, LONGEST = 256 * KIB };
    setenv("TERN_MCA_btl_sm_eager_limit", "256k", 1);
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(WORLD, &world_rank);
    unsigned char *data = allocate(LONGEST);
    need_mapped_memory();
    int processes[RANKS];
    gather_processes(processes);
    if (world_rank == 0) {
        for (int rank = 1; rank < RANKS; rank++) {
            MPI_Ssend(data, SHORT, MPI_BYTE, rank, 0, WORLD);
            await_turn();
        }
        for (int rank = 1; rank < RANKS; rank++)
            MPI_Send(stamp(data, LONGEST, rank), rank < RANKS - 1 ? LONGEST : SHORT, MPI_BYTE, rank,
                     0, WORLD);
        for (int rank = 1; rank < RANKS; rank++)
            give_turn(processes[rank]);
    } else {
        MPI_Recv(data, SHORT, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
        give_turn(processes[0]);
        CHECK(turn_has_come((struct timespec){.tv_sec = 20}), "rank 0 is stuck in a send");
        MPI_Recv(data, LONGEST, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
        check(data, world_rank < RANKS - 1 ? LONGEST : SHORT, world_rank);
    }
    MPI_Free_mem(data);
    MPI_Finalize();
}

/* Between two mapped buffers, both cores could share the copy of so long a message. */
static void a_short_send_ends_though_its_receiver_leaves_after_the_match(void)
{
    enum { SENDS = 4, BYTES = 60 * KIB };
    setenv("TERN_MCA_btl_sm_eager_limit", "64k", 1);
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(WORLD, &world_rank);
    introduce_heaps();
    unsigned char *data = allocate(SENDS * (size_t)BYTES);
    const pid_t peer = begin_turns();
    for (int round = 0; round < 50; round++) {
        MPI_Request requests[SENDS];
        for (size_t i = 0; i < SENDS; i++)
            if (world_rank == 0)
                stamp(data + i * BYTES, BYTES, round);
            else
                MPI_Irecv(data + i * BYTES, BYTES, MPI_BYTE, 0, 0, WORLD, &requests[i]);
        MPI_Barrier(WORLD);
        if (world_rank == 0) {
            for (size_t i = 0; i < SENDS; i++)
                MPI_Isend(data + i * BYTES, BYTES, MPI_BYTE, 1, 0, WORLD, &requests[i]);
            MPI_Send(NULL, 0, MPI_BYTE, 1, 1, WORLD);
            MPI_Waitall(SENDS, requests, MPI_STATUSES_IGNORE);
            give_turn(peer);
        } else {
            MPI_Recv(NULL, 0, MPI_BYTE, 0, 1, WORLD, MPI_STATUS_IGNORE);
            await_turn();
            MPI_Waitall(SENDS, requests, MPI_STATUSES_IGNORE);
            for (size_t i = 0; i < SENDS; i++)
                check(data + i * BYTES, BYTES, round);
        }
    }
    MPI_Free_mem(data);
    MPI_Finalize();
}

/* The pauses are about as long as a sender's patience. */
static void a_sender_that_stops_waiting_races_with_its_receiver(void)
{
    introduce_heaps();
    uint64_t *words = (uint64_t *)allocate(SHORT);
    for (uint64_t i = 1; i <= 20000; i++) {
        const size_t last = SHORT / sizeof *words - 1 - test_random() % 500;
        const double pause = (double)(test_random() % 16) * 1e-6;
        const int count = (int)last + 1;
        if (world_rank == 0) {
            words[0] = words[last] = i;
            MPI_Send(words, count, MPI_UINT64_T, 1, 0, WORLD);
            words[0] = words[last] = 0;
        } else {
            for (const double began = MPI_Wtime(); MPI_Wtime() - began < pause;)
                continue;
            MPI_Recv(words, count, MPI_UINT64_T, 0, 0, WORLD, MPI_STATUS_IGNORE);
            CHECK(words[0] == i && words[last] == i, "message %d is wrong", (int)i);
        }
        if (i % 2)
            MPI_Barrier(WORLD);
    }
    MPI_Free_mem(words);
}

/* So many quick ones that both the ring and the mapped copy are tried. */
static void check_quick_exchanges(size_t bytes, bool maps_out, bool maps_in)
{
    enum { WINDOW = 5, STRIDE = 509 };
    const size_t words = bytes / sizeof(uint64_t), total = WINDOW * bytes;
    uint64_t *out = maps_out ? (void *)allocate(total) : test_alloc(total);
    uint64_t *in = maps_in ? (void *)allocate(total) : test_alloc(total);
    for (uint64_t round = 1; round <= 60; round++) {
        MPI_Request requests[2 * WINDOW];
        for (size_t at = 0; at < WINDOW * words; at += STRIDE)
            out[at] = round << 32 | at;
        for (size_t i = 0; i < WINDOW; i++) {
            MPI_Irecv(in + i * words, (int)words, MPI_UINT64_T, 1 - world_rank, 0, WORLD,
                      &requests[2 * i]);
            MPI_Isend(out + i * words, (int)words, MPI_UINT64_T, 1 - world_rank, 0, WORLD,
                      &requests[2 * i + 1]);
        }
        MPI_Waitall(2 * WINDOW, requests, MPI_STATUSES_IGNORE);
        for (size_t at = 0; at < WINDOW * words; at += STRIDE)
            CHECK(in[at] == out[at], "word %zu of round %d is wrong", at, (int)round);
    }
    CHECK(memcmp(in, out, total) == 0, "a byte of %zu is wrong", bytes);
    maps_out ? (void)MPI_Free_mem(out) : free(out);
    maps_in ? (void)MPI_Free_mem(in) : free(in);
}

static void messages_are_right_while_the_ring_is_tried(void)
{
    introduce_heaps();
    const size_t sizes[] = {30000, 200008, MIB + 8};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++)
        for (int ends = 1; ends <= 3; ends++)
            check_quick_exchanges(sizes[i], ends & 1, ends & 2);
}

/* The receiver is away until all have been started. */
static void a_receiver_takes_few_short_messages_past_its_budget(void)
{
    enum { BYTES = 64 * KIB, SENDS = 256, BUDGET = MIB, SLACK = 2 * MIB };
    setenv("TERN_MCA_pml_ob1_unexpected_budget", "1m", 1);
    setenv("TERN_MCA_btl_sm_eager_limit", "64k", 1);
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(WORLD, &world_rank);
    introduce_heaps();
    unsigned char *data = stamp(allocate(BYTES), BYTES, world_rank);
    MPI_Request sends[SENDS];
    const pid_t peer = begin_turns();
    for (int i = 0; world_rank == 0 && i < SENDS; i++)
        MPI_Isend(data, BYTES, MPI_BYTE, 1, 0, WORLD, &sends[i]);
    world_rank == 0 ? give_turn(peer) : await_turn();
    MPI_Barrier(WORLD);
    int left = 0;
    if (world_rank == 0)
        MPI_Testsome(SENDS, sends, &left, (int[SENDS]){0}, MPI_STATUSES_IGNORE);
    CHECK(left * BYTES <= BUDGET + SLACK, "the peer holds %d messages", left);
    MPI_Barrier(WORLD);
    for (int i = 0; world_rank == 1 && i < SENDS; i++) {
        MPI_Recv(data, BYTES, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
        check(data, BYTES, 0);
    }
    if (world_rank == 0)
        MPI_Waitall(SENDS, sends, MPI_STATUSES_IGNORE);
    MPI_Free_mem(data);
    MPI_Finalize();
}

static void a_short_send_is_cancelled_without_its_receiver(void)
{
    introduce_heaps();
    unsigned char *data = allocate(3 * (size_t)SHORT);
    const pid_t peer = begin_turns();
    if (world_rank == 0) {
        MPI_Request requests[3];
        MPI_Status statuses[3];
        int cancelled;
        for (int i = 0; i < 3; i++)
            MPI_Isend(stamp(data + (size_t)i * SHORT, SHORT, i), SHORT, MPI_BYTE, 1, 0, WORLD,
                      &requests[i]);
        MPI_Cancel(&requests[1]);
        MPI_Waitall(3, requests, statuses);
        MPI_Test_cancelled(&statuses[1], &cancelled);
        CHECK(cancelled, "the send was not cancelled");
        memset(data, 0, 3 * (size_t)SHORT);
        give_turn(peer);
    } else {
        await_turn();
        for (int i = 0; i < 3; i += 2) {
            MPI_Recv(data, SHORT, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
            check(data, SHORT, i);
        }
    }
    MPI_Barrier(WORLD);
    MPI_Free_mem(data);
}

/* More of them than a peer remembers, and too long to travel in a packet. */
static void layouts_that_come_and_go_are_not_confused(void)
{
    enum { TYPES = 40, BLOCKS = 600, BLOCK = 128, SPAN = 3 * BLOCKS * BLOCK };
    introduce_heaps();
    unsigned char *data = stamp(allocate(SPAN), SPAN, world_rank);
    static int offsets[TYPES][BLOCKS];
    MPI_Datatype types[TYPES];
    for (int step = 0; step < 10 * TYPES; step++) {
        const int t = step < TYPES ? step : (int)(test_random() % TYPES);
        if (step < TYPES || test_random() % 4 == 0) {
            if (step >= TYPES)
                MPI_Type_free(&types[t]);
            for (int i = 0; i < BLOCKS; i++)
                offsets[t][i] = 3 * BLOCK * i + (int)(test_random() % BLOCK);
            MPI_Type_create_indexed_block(BLOCKS, BLOCK, offsets[t], MPI_BYTE, &types[t]);
            MPI_Type_commit(&types[t]);
        }
        if (world_rank == 0) {
            MPI_Send(data, 1, types[t], 1, 0, WORLD);
            continue;
        }
        MPI_Recv(data, BLOCKS * BLOCK, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
        for (size_t at = 0; at < (size_t)BLOCKS * BLOCK; at++)
            CHECK(data[at] == byte_of(0, (size_t)offsets[t][at / BLOCK] + at % BLOCK),
                  "byte %zu is wrong in step %d", at, step);
    }
    for (int t = 0; t < TYPES; t++)
        MPI_Type_free(&types[t]);
    MPI_Free_mem(data);
}

static void send_from_new_buffers(size_t bytes, int count)
{
    unsigned char *buffers[16];
    const bool sends = world_rank == 0;
    for (int i = 0; i < count; i++) {
        buffers[i] = sends ? stamp(allocate(bytes), bytes, i) : test_alloc(bytes);
        if (sends) {
            MPI_Send(buffers[i], (int)bytes, MPI_BYTE, 1, 0, WORLD);
            continue;
        }
        MPI_Recv(buffers[i], (int)bytes, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
        check(buffers[i], bytes, i);
        free(buffers[i]);
    }
    for (int i = 0; sends && i < count; i++)
        MPI_Free_mem(buffers[i]);
}

static void mappings_stay_within_their_bound(void)
{
    setenv("TERN_MCA_btl_sm_mapped_size", "4m", 1);
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(WORLD, &world_rank);
    introduce_heaps();
    const size_t before = heap_bytes("Size:");
    send_from_new_buffers(MIB, 12);
    send_from_new_buffers(9 * (size_t)MIB, 1);
    if (world_rank == 1)
        CHECK(heap_bytes("Size:") > before && heap_bytes("Size:") <= before + 5 * (size_t)MIB,
              "it has mapped %zu bytes more", heap_bytes("Size:") - before);
    MPI_Finalize();
}

static void a_rank_that_is_short_of_descriptors_gets_copies(void)
{
    if (getenv("TERN_MCA_mpi_shared_heap"))
        test_skip("the receiver would have mappings of its own heap");
    if (world_rank == 1) {
        struct rlimit limit;
        getrlimit(RLIMIT_NOFILE, &limit);
        limit.rlim_cur = 3;
        CHECK_EQUAL(setrlimit(RLIMIT_NOFILE, &limit), 0);
    }
    MPI_Barrier(WORLD);
    send_from_new_buffers(MIB, 2);
    send_from_new_buffers(SHORT, 4);
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    if (world_rank == 1)
        CHECK_EQUAL(heap_bytes("Size:"), 0);
}

/* Where single copy is denied, its fragments may be written past the caches. */
static void a_very_long_private_message_arrives_at_any_alignment(void)
{
    enum { BYTES = 13 * MIB + 37, SHIFT = 19 };
    unsigned char *data = test_alloc(BYTES + 2 * SHIFT);
    if (world_rank == 0) {
        MPI_Send(stamp(data + 1, BYTES, 1), BYTES, MPI_BYTE, 1, 0, WORLD);
    } else {
        MPI_Recv(data + SHIFT, BYTES, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
        check(data + SHIFT, BYTES, 1);
        CHECK(!data[SHIFT - 1] && !data[SHIFT + BYTES], "a byte beside the buffer was written");
    }
    free(data);
}

const struct test_case test_cases[] = {
    TEST(a_receiver_reads_any_layout_while_its_sender_is_away, 2),
    TEST(a_sender_writes_into_a_mapped_receive_buffer, 2),
    TEST(a_short_send_waits_for_no_receive, 2),
    TEST(a_short_send_waits_for_no_receiver, 2),
    TEST_BARE(short_sends_wait_for_none_of_many_receivers, 10),
    TEST_BARE(a_short_send_ends_though_its_receiver_leaves_after_the_match, 2),
    TEST(a_sender_that_stops_waiting_races_with_its_receiver, 2),
    TEST(messages_are_right_while_the_ring_is_tried, 2),
    TEST_BARE(a_receiver_takes_few_short_messages_past_its_budget, 2),
    TEST(a_short_send_is_cancelled_without_its_receiver, 2),
    TEST(layouts_that_come_and_go_are_not_confused, 2),
    TEST_BARE(mappings_stay_within_their_bound, 2),
    TEST(a_rank_that_is_short_of_descriptors_gets_copies, 2),
    TEST(a_very_long_private_message_arrives_at_any_alignment, 2),
    {0},
};
