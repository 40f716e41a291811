/* MPI_Alloc_mem and MPI_Free_mem. */
#include "test/support/harness.h"
#include "test/support/pages.h"

/* Inlined, it makes GCC 12 warn of a dangling pointer. */
static __attribute__((noinline)) char *allocate(size_t bytes, MPI_Info info)
{
    char *memory = NULL;
    MPI_Alloc_mem((MPI_Aint)bytes, info, (void *)&memory);
    return memory;
}

static void memory_is_shared_from_a_page_up(void)
{
    const size_t sizes[] = {0, 100, 4095, 4096, 100 * MIB};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        test_context("%zu bytes", sizes[i]);
        char *memory = allocate(sizes[i], MPI_INFO_NULL);
        CHECK_EQUAL((uintptr_t)memory % 64, 0);
        CHECK_EQUAL(is_shared(memory), sizes[i] >= 4096);
        MPI_Free_mem(memory);
    }
}

static void a_parameter_keeps_memory_private(void)
{
    setenv("TERN_MCA_mpi_alloc_mem_shared", "false", 1);
    MPI_Init(NULL, NULL);
    char *memory = allocate(16 * KIB, MPI_INFO_NULL);
    CHECK(!is_shared(memory), "it is shared");
    MPI_Free_mem(memory);
    MPI_Finalize();
}

static void any_alignment_is_kept(void)
{
    MPI_Info info;
    MPI_Info_create(&info);
    for (size_t alignment = 1; alignment <= 256 * MIB; alignment *= 4) {
        char text[24];
        snprintf(text, sizeof text, "%zu", alignment);
        MPI_Info_set(info, "mpi_minimum_memory_alignment", text);
        char *first = allocate(5000, info), *second = allocate(5000, info);
        CHECK_EQUAL(((uintptr_t)first | (uintptr_t)second) % alignment, 0);
        CHECK(is_shared(first) && is_shared(second), "not shared at alignment %zu", alignment);
        MPI_Free_mem(first);
        MPI_Free_mem(second);
    }
    MPI_Info_free(&info);
}

static void mistakes_are_errors(void)
{
    char *memory = NULL;
    CHECK_CLASS(MPI_Alloc_mem((MPI_Aint)1 << 47, MPI_INFO_NULL, (void *)&memory), MPI_ERR_NO_MEM);
    CHECK_CLASS(MPI_Alloc_mem(INTPTR_MAX, MPI_INFO_NULL, (void *)&memory), MPI_ERR_NO_MEM);
    for (size_t bytes = 100; bytes < 1000 * MIB; bytes *= 1000) {
        memory = allocate(bytes, MPI_INFO_NULL);
        CHECK_CLASS(MPI_Free_mem(memory + 64), MPI_ERR_BASE);
        MPI_Free_mem(memory);
        CHECK_CLASS(MPI_Free_mem(memory), MPI_ERR_BASE);
    }
    CHECK_CLASS(MPI_Free_mem((void *)&memory), MPI_ERR_BASE);
    MPI_Free_mem(NULL);
}

static void a_child_sees_no_later_message_and_disturbs_none(void)
{
    char *sent = memset(allocate(MIB, MPI_INFO_NULL), 1 + world_rank, MIB);
    char *received = memset(allocate(MIB, MPI_INFO_NULL), 9, MIB);
    int peer = 1 - world_rank;
    pid_t child = fork();
    if (child == 0) {
        memset(sent, 8, MIB);
        _exit(raise(SIGSTOP) || !all_are(received, MIB, 9));
    }
    CHECK_EQUAL(waitpid(child, NULL, WUNTRACED), child);
    MPI_Sendrecv(sent, MIB, MPI_BYTE, peer, 0, received, MIB, MPI_BYTE, peer, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    CHECK(all_are(received, MIB, 1 + peer), "the message begins with %d", *received);
    kill(child, SIGCONT);
    CHECK_EQUAL(status_of(child), 0);
    MPI_Free_mem(sent);
    MPI_Free_mem(received);
}

static void memory_outlives_mpi(void)
{
    char *memory = memset(allocate(MIB, MPI_INFO_NULL), 1, MIB);
    MPI_Finalize();
    CHECK(all_are(memory, MIB, 1), "it has changed");
}

const struct test_case test_cases[] = {TEST(memory_is_shared_from_a_page_up, 1),
                                       TEST_BARE(a_parameter_keeps_memory_private, 1),
                                       TEST(any_alignment_is_kept, 1),
                                       TEST(mistakes_are_errors, 1),
                                       TEST(a_child_sees_no_later_message_and_disturbs_none, 2),
                                       TEST(memory_outlives_mpi, 1),
                                       {0}};
