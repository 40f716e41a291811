/* What a job may take of the machine, and how far it can be stretched. */
#include "test/support/message.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { LINE_BYTES = 4096 };

/* A figure from one of /proc's "Name: 123 kB" tables. */
static size_t bytes_in(const char *path, const char *name)
{
    char line[LINE_BYTES] = "";
    FILE *file = fopen(path, "r");
    CHECK(file != NULL, "can't open %s", path);
    while (strncmp(line, name, strlen(name)) != 0)
        CHECK(fgets(line, sizeof line, file), "%s has no %s", path, name);
    fclose(file);
    return strtoull(line + strlen(name), NULL, 10) * KIB;
}

/* The block size is odd, so that an offset which wraps at 32 bits gives wrong data. */
enum { BLOCK = MIB + 1, BLOCKS = 4100 };
static const size_t huge_bytes = (size_t)BLOCK * BLOCKS;

static void receive_huge(unsigned char *in)
{
    MPI_Status status;
    int count = 0;
    MPI_Recv_c(in, (MPI_Count)huge_bytes + 1, MPI_BYTE, 0, 0, WORLD, &status);
    check_status(&status, 0, 0, huge_bytes);
    MPI_Get_count(&status, MPI_BYTE, &count);
    CHECK_EQUAL(count, MPI_UNDEFINED);
    CHECK_EQUAL(in[huge_bytes], 0);
}

/* Only the receiver needs the memory: the sender first repeats one block, and then sends pages
 * that it has mostly never touched, with a number at the start of each block. */
static void a_message_above_4_gib_arrives(void)
{
    /* A shared page is allocated even if it is only read. */
    const size_t needed =
        (getenv("TERN_MCA_mpi_shared_heap") ? 2 : 1) * huge_bytes + huge_bytes / 2;
    int room = bytes_in("/proc/meminfo", "MemAvailable:") > needed;
    MPI_Bcast(&room, 1, MPI_INT, 0, WORLD);
    if (!room)
        test_skip("it needs %zu GiB of free memory", needed >> 30);

    struct message block = message_stamped(BLOCK, CONTIGUOUS, 1);
    unsigned char *huge = test_alloc(huge_bytes + 1);
    if (world_rank == 0) {
        MPI_Datatype repeated;
        MPI_Type_vector(BLOCKS, BLOCK, 0, MPI_BYTE, &repeated);
        MPI_Type_commit(&repeated);
        MPI_Send(block.data, 1, repeated, 1, 0, WORLD);
        MPI_Type_free(&repeated);
        for (size_t i = 0; i < BLOCKS; i++)
            memcpy(huge + i * BLOCK, &i, sizeof i);
        MPI_Send_c(huge, (MPI_Count)huge_bytes, MPI_BYTE, 1, 0, WORLD);
    } else {
        receive_huge(huge);
        for (size_t i = 0; i < BLOCKS; i++)
            CHECK(memcmp(huge + i * BLOCK, block.data, BLOCK) == 0, "block %zu is wrong", i);
        receive_huge(huge);
        memset(block.data, 0, BLOCK);
        for (size_t i = 0; i < BLOCKS; i++) {
            memcpy(block.data, &i, sizeof i);
            CHECK(memcmp(huge + i * BLOCK, block.data, BLOCK) == 0, "block %zu is wrong", i);
        }
    }
    free(huge);
    message_free(&block);
}

static double processor_seconds(void)
{
    return (double)clock() / CLOCKS_PER_SEC;
}

/* Rank 0 sleeps, while each of the others blocks in a different call. */
static void a_blocked_rank_leaves_its_core_idle(void)
{
    check_nothing_left();
    const double start = processor_seconds();
    if (world_rank == 0) {
        sleep(1);
        send_stamped(8, 0, 1, 0);
        MPI_Recv(NULL, 0, MPI_BYTE, 2, 0, WORLD, MPI_STATUS_IGNORE);
    } else if (world_rank == 1) {
        receive_stamped(8, 0, 0, 0);
    } else if (world_rank == 2) {
        MPI_Ssend(NULL, 0, MPI_BYTE, 0, 0, WORLD);
    }
    MPI_Barrier(WORLD);
    const double used = processor_seconds() - start;
    CHECK(used < 0.02, "waiting for a second took %.3f s of processor time", used);
}

static void a_flood_stays_within_the_budget_and_can_be_overtaken(void)
{
    /* Four times the budget. The allowance is for the envelopes, and for a sanitizer's padding. */
    enum { BYTES = 16000, SENDS = 16 * KIB, BUDGET = 64 * MIB, ALLOWANCE = 40 * MIB };
    struct message message = message_stamped(BYTES, CONTIGUOUS, 1);
    const size_t before = bytes_in("/proc/self/status", "VmRSS:");
    MPI_Barrier(WORLD);
    if (world_rank == 0) {
        static MPI_Request sends[SENDS];
        for (int i = 0; i < SENDS; i++)
            sends[i] = start_send(&message, STANDARD, NONBLOCKING, 1, i);
        send_stamped(BYTES, 2, 1, SENDS);
        MPI_Waitall(SENDS, sends, MPI_STATUSES_IGNORE);
    } else {
        receive_stamped(BYTES, 2, 0, SENDS);
        const size_t after = bytes_in("/proc/self/status", "VmRSS:");
        CHECK(after < before + BUDGET + ALLOWANCE, "memory grew by %zu bytes", after - before);
        for (int i = 0; i < SENDS; i++) {
            MPI_Status status;
            message_stamp(&message, 3);
            MPI_Recv(BUFFER(message), 0, MPI_ANY_TAG, WORLD, &status);
            check_status(&status, 0, i, BYTES);
            message_check(&message, 1, BYTES);
        }
    }
    message_free(&message);
}

static void talk_to_everyone(size_t bytes, int times)
{
    struct message out = message_stamped(bytes, CONTIGUOUS, world_rank);
    for (int step = 1; step < world_size; step++) {
        const int from = (world_rank + world_size - step) % world_size;
        for (int i = 0; i < times; i++) {
            MPI_Request send =
                start_send(&out, STANDARD, NONBLOCKING, (world_rank + step) % world_size, 0);
            receive_stamped(bytes, from, from, 0);
            finish(&send);
        }
    }
    message_free(&out);
    MPI_Barrier(WORLD);
}

static void check_nothing_named_is_mapped(void)
{
    char line[LINE_BYTES];
    FILE *maps = fopen("/proc/self/maps", "r");
    CHECK(maps != NULL, "can't read the memory map");
    while (fgets(line, sizeof line, maps))
        CHECK(!strstr(line, "/dev/shm") && !strstr(line, "/SYSV"), "mapped: %s", line);
    fclose(maps);
}

/* Pages that are reserved but untouched show only in the file that the job's ranks share. */
static uint64_t largest_memory_file(void)
{
    uint64_t largest = 0;
    DIR *directory = opendir("/proc/self/fd");
    CHECK(directory != NULL, "can't list descriptors");
    for (const struct dirent *entry; (entry = readdir(directory)) != NULL;) {
        char target[LINE_BYTES] = "";
        struct stat file;
        if (readlinkat(dirfd(directory), entry->d_name, target, sizeof target - 1) > 0 &&
            strstr(target, "memfd:") && fstatat(dirfd(directory), entry->d_name, &file, 0) == 0 &&
            (uint64_t)file.st_blocks * 512 > largest)
            largest = (uint64_t)file.st_blocks * 512;
    }
    closedir(directory);
    return largest;
}

static void shared_memory_is_nameless_and_at_most_8_mib_a_rank(void)
{
    talk_to_everyone(30000, 5);
    check_nothing_named_is_mapped();
    /* PSS divides a page among the ranks that touched it, so the sum counts it once. */
    uint64_t touched = bytes_in("/proc/self/smaps_rollup", "Pss_Shmem:");
    MPI_Allreduce(MPI_IN_PLACE, &touched, 1, MPI_UINT64_T, MPI_SUM, WORLD);
    CHECK(touched > 0 && touched / world_size <= 8 * MIB, "%zu bytes a rank",
          (size_t)touched / world_size);
    const size_t reserved = largest_memory_file() / world_size;
    CHECK(reserved > 0 && reserved <= 8 * MIB, "%zu bytes reserved for each rank", reserved);
}

static void many_more_ranks_than_cores_can_all_talk(void)
{
    talk_to_everyone(100, 1);
}

const struct test_case test_cases[] = {
    TEST(a_message_above_4_gib_arrives, 2),
    TEST(a_blocked_rank_leaves_its_core_idle, 4),
    TEST(a_flood_stays_within_the_budget_and_can_be_overtaken, 2),
    TEST(shared_memory_is_nameless_and_at_most_8_mib_a_rank, 64),
    TEST(many_more_ranks_than_cores_can_all_talk, 72),
    {0},
};
