/* MPI_Comm_split_type and MPI_Get_hw_resource_info, for test_hardware.py.
 *
 * A partition is written as a character for each world rank. Ranks with the same one share a
 * communicator, and those with '-' get MPI_COMM_NULL. */
#include "test/support/fake_host.h"
#include "test/support/harness.h"

#include <sched.h>
#include <sys/mount.h>
#include <sys/syscall.h>

enum { RANKS = 8 };
#define TYPE_KEY "mpi_hw_resource_type"
#define SYSTEM "/sys/devices/system"

/* ---- Pretending ---- */

static const struct fake_host
    epyc = {.cores = 32, .threads = 2, .package = 16, .node = 8, .l3 = 4, .l2 = 2},
    sub_numa = {.cores = 32, .threads = 2, .package = 32, .node = 8, .l3 = 16, .l2 = 1},
    virtual = {.cores = 32, .threads = 2, .package = 1, .node = 16, .hides_caches = true};

struct range {
    int first, last;
};

static const struct range spread[RANKS] = {{0, 0}, {32, 32}, {1, 1},   {2, 3},
                                           {4, 4}, {8, 15},  {16, 16}, {0, 63}};

static _Thread_local const struct range *pretended;

/* Overrides the C library's, as the real host may have few processors. */
__attribute__((visibility("default"))) int sched_getaffinity(pid_t pid, size_t cpusetsize,
                                                             cpu_set_t *cpuset)
{
    CPU_ZERO_S(cpusetsize, cpuset);
    if (!pretended)
        return syscall(SYS_sched_getaffinity, pid, cpusetsize, cpuset) < 0 ? -1 : 0;
    for (int cpu = pretended->first; cpu <= pretended->last; cpu++)
        CPU_SET_S((size_t)cpu, cpusetsize, cpuset);
    return 0;
}

/* A null `host` leaves /sys empty. */
static void pretend(const struct fake_host *host, const struct range masks[RANKS])
{
    CHECK(unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
              mount("tmpfs", SYSTEM, "tmpfs", 0, NULL) == 0,
          "%s", strerror(errno));
    pretended = &masks[world_rank];
    if (host)
        fake_host_write_cpu(host, SYSTEM, pretended->first);
}

/* ---- Checking ---- */

/* With two groups, the even ranks are one and the odd ranks the other. */
static void check_peers(MPI_Comm comm, const char *partition, bool is_inter)
{
    int got[RANKS], size, count = 0;
    MPI_Allgather(&world_rank, 1, MPI_INT, got, 1, MPI_INT, comm);
    (is_inter ? MPI_Comm_remote_size : MPI_Comm_size)(comm, &size);
    for (int rank = world_size - 1; rank >= 0; rank--) /* the keys descend */
        if (partition[rank] == partition[world_rank] && (!is_inter || (rank + world_rank) % 2)) {
            CHECK(count < size, "rank %d is missing", rank);
            CHECK_EQUAL(got[count++], rank);
        }
    CHECK_EQUAL(size, count);
}

static MPI_Comm split(MPI_Comm parent, int type, MPI_Info info, const char *partition)
{
    MPI_Comm made = MPI_COMM_NULL;
    int is_inter = false;
    if (parent != MPI_COMM_NULL) {
        MPI_Comm_test_inter(parent, &is_inter);
        MPI_Comm_split_type(parent, type, -world_rank, info, &made);
    }
    CHECK_EQUAL(made == MPI_COMM_NULL, partition[world_rank] == '-');
    if (made != MPI_COMM_NULL)
        check_peers(made, partition, is_inter);
    return made;
}

static void release(MPI_Comm comm)
{
    if (comm != MPI_COMM_NULL && comm != MPI_COMM_WORLD)
        MPI_Comm_free(&comm);
}

/* "" if there is none. Valid until the next call. */
static const char *value_of(MPI_Info info, const char *key)
{
    static char value[64];
    int found;
    MPI_Info_get_string(info, key, &(int){sizeof value}, value, &found);
    return found ? value : "";
}

/* `names` are separated by spaces. The two guided types take turns. */
static void check_guided(MPI_Comm parent, const char *names, const char *partition)
{
    static int turn;
    MPI_Info info;
    MPI_Info_create(&info);
    char *copy = strdup(names), *rest = copy;
    for (const char *name; (name = strsep(&rest, " "));) {
        test_context("guided by %s", name);
        MPI_Info_set(info, TYPE_KEY, name);
        int type = turn++ % 2 ? MPI_COMM_TYPE_HW_GUIDED : MPI_COMM_TYPE_RESOURCE_GUIDED;
        release(split(parent, type, info, partition));
    }
    free(copy);
    MPI_Info_free(&info);
}

/* The resource's key must be "true" just in the ranks that get a communicator for it. */
static void check_resource(const char *key, const char *partition)
{
    MPI_Info resources;
    MPI_Get_hw_resource_info(&resources);
    check_guided(MPI_COMM_WORLD, key, partition);
    const char *value = value_of(resources, key);
    CHECK(strcmp(value, partition[world_rank] == '-' ? "false" : "true") == 0, "it is '%s'", value);
    MPI_Info_free(&resources);
}

static int count_resources(void)
{
    MPI_Info resources;
    int count;
    MPI_Get_hw_resource_info(&resources);
    MPI_Info_get_nkeys(resources, &count);
    MPI_Info_free(&resources);
    return count;
}

static const char *type_of_letter(char letter)
{
    static const char *const types[] = {
        "Mmpi_shared_memory", "Phwloc://Package", "Nhwloc://NUMANode", "3hwloc://L3Cache",
        "2hwloc://L2Cache",   "1hwloc://L1Cache", "Chwloc://Core",     "Thwloc://PU"};
    for (size_t i = 0; i < sizeof types / sizeof *types; i++)
        if (*types[i] == letter)
            return types[i] + 1;
    return "";
}

/* Splits again and again, until nothing is left. Each of `levels` is a partition, a space, and a
 * letter for the type that each rank is told. A null ends them. Frees `comm`. */
static void check_unguided(MPI_Comm comm, const char *const levels[])
{
    for (const char *const *next = levels; comm != MPI_COMM_NULL; next += *next != NULL) {
        const char *level = *next ? *next : "-------- --------";
        test_context("unguided, into %s", level);
        MPI_Info info;
        MPI_Info_create(&info);
        MPI_Comm made = split(comm, MPI_COMM_TYPE_HW_UNGUIDED, info, level);
        const char *type = value_of(info, TYPE_KEY);
        CHECK(strcmp(type, type_of_letter(level[RANKS + 1 + world_rank])) == 0, "it is '%s'", type);
        MPI_Info_free(&info);
        release(comm);
        comm = made;
    }
}
#define LEVELS(...) ((const char *const[]){__VA_ARGS__, NULL})

static MPI_Comm even_and_odd(void)
{
    MPI_Comm half, inter;
    MPI_Comm_split(MPI_COMM_WORLD, world_rank % 2, 0, &half);
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, !(world_rank % 2), 0, &inter);
    MPI_Comm_free(&half);
    if (world_rank % 3 == 0) /* so that the ranks' next contexts differ */
        MPI_Comm_dup(MPI_COMM_SELF, &half);
    release(half);
    return inter;
}

/* ---- Cases ---- */

static void the_real_binding_at_the_time_of_the_call_counts(void)
{
    cpu_set_t allowed, one;
    sched_getaffinity(0, sizeof allowed, &allowed);
    if (CPU_COUNT(&allowed) < 2)
        test_skip("it needs two processors");
    check_resource("hwloc://PU", "----");
    release(split(MPI_COMM_WORLD, MPI_COMM_TYPE_HW_UNGUIDED, MPI_INFO_NULL, "----"));

    CPU_ZERO(&one);
    for (size_t cpu = 0, skipped = 0; !CPU_COUNT(&one); cpu++)
        if (CPU_ISSET(cpu, &allowed) && skipped++ == (size_t)world_rank % 2)
            CPU_SET(cpu, &one);
    CHECK_EQUAL(sched_setaffinity(0, sizeof one, &one), 0);
    check_resource("hwloc://PU", "abab");
    release(split(MPI_COMM_WORLD, MPI_COMM_TYPE_HW_UNGUIDED, MPI_INFO_NULL, "abab"));
    MPI_Info resources;
    MPI_Get_hw_resource_info(&resources);
    for (int i = 0, count = count_resources(); i < count; i++) {
        char key[MPI_MAX_INFO_KEY];
        MPI_Info_get_nthkey(resources, i, key);
        CHECK(strcmp(value_of(resources, key), "true") == 0, "a bound rank is not in one %s", key);
    }
    MPI_Info_free(&resources);

    if (world_rank == 2)
        CHECK_EQUAL(sched_setaffinity(0, sizeof allowed, &allowed), 0);
    check_resource("hwloc://PU", "ab-b");
    check_resource("hwloc://Machine", "aaaa");
}

static void each_resource_has_a_key_and_the_usual_names(void)
{
    static const char *const types[][3] = {
        {"hwloc://Machine", "aaaaaaaa", "mpi_shared_memory machine node host"},
        {"hwloc://Package", "aaaaaab-", "Package socket HWLOC://socket"},
        {"hwloc://NUMANode", "aaaaabc-", "NUMANode numanode numa"},
        {"hwloc://L3Cache", "aaaab-c-", "l3cache l3ucache L3"},
        {"hwloc://L2Cache", "aaabc-d-", "l2cache l2dcache"},
        {"hwloc://L1Cache", "aab-c-d-", "l1cache l1dcache"},
        {"hwloc://Core", "aab-c-d-", "core"},
        {"hwloc://PU", "abc-d-e-", "pu hwthread"}};
    pretend(&epyc, spread);
    CHECK_EQUAL(count_resources(), sizeof types / sizeof *types);
    for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
        check_resource(types[i][0], types[i][1]);
        check_guided(MPI_COMM_WORLD, types[i][2], types[i][1]);
    }
    check_guided(MPI_COMM_WORLD, "teapot hwloc:// other://Core cores l1icache", "--------");
}

static void what_the_kernel_does_not_show_has_no_key(void)
{
    pretend(&virtual, spread);
    CHECK_EQUAL(count_resources(), 5);
    check_guided(MPI_COMM_WORLD, "l3cache l1cache", "--------");
    pretend(NULL, spread);
    CHECK_EQUAL(count_resources(), 2);
    check_guided(MPI_COMM_WORLD, "numa package core", "--------");
    check_unguided(MPI_COMM_WORLD, LEVELS("abc-d-e- TTT-T-T-"));
}

static void an_unguided_split_goes_down_level_by_level(void)
{
    pretend(&epyc, spread);
    check_unguided(MPI_COMM_WORLD,
                   LEVELS("aaaaaab- PPPPPPP-", "aaaaab-- NNNNNN--", "aaaab--- 33333---",
                          "aaab---- 2222----", "aab----- 111-----", "ab------ TT------"));
}

static void it_takes_the_larger_resource_first_whatever_its_type(void)
{
    static const struct range quarters[RANKS] = {{0, 0},   {1, 1},   {8, 8},   {9, 9},
                                                 {16, 16}, {17, 17}, {24, 24}, {24, 24}};
    pretend(&sub_numa, quarters);
    check_unguided(MPI_COMM_WORLD,
                   LEVELS("aaaabbbb 33333333", "aabbccdd NNNNNNNN", "abcdef-- 222222--"));
    pretend(&virtual, quarters);
    check_unguided(MPI_COMM_WORLD, LEVELS("aaaabbbb NNNNNNNN", "abcdefgg PPPPPPPP"));
}

static void a_rank_may_stay_out(void)
{
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, TYPE_KEY, "numa");
    pretend(&epyc, spread);
    bool stays_out = world_rank == 1;
    release(split(MPI_COMM_WORLD, stays_out ? MPI_UNDEFINED : MPI_COMM_TYPE_RESOURCE_GUIDED,
                  stays_out ? MPI_INFO_NULL : info, "a-aaabc-"));
    release(split(MPI_COMM_WORLD, stays_out ? MPI_UNDEFINED : MPI_COMM_TYPE_HW_UNGUIDED,
                  MPI_INFO_ENV, "a-aaaaaa"));
    release(split(MPI_COMM_WORLD, MPI_COMM_TYPE_HW_GUIDED, MPI_INFO_NULL, "--------"));

    MPI_Comm made;
    MPI_Info_set(info, "mpi_pset_name", "mpi://WORLD");
    CHECK_CLASS(MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_RESOURCE_GUIDED, 0, info, &made),
                MPI_ERR_INFO);
    MPI_Info_delete(info, TYPE_KEY);
    release(split(MPI_COMM_WORLD, MPI_COMM_TYPE_RESOURCE_GUIDED, info, "--------"));
    MPI_Info_free(&info);
}

static void an_intercommunicator_needs_both_groups_in_a_resource(void)
{
    pretend(&epyc, spread);
    MPI_Comm inter = even_and_odd();
    check_guided(inter, "machine", "aaaaaaaa");
    check_guided(inter, "numa", "aaaaa---");
    check_guided(inter, "pu", "--------");
    check_unguided(inter, LEVELS("aaaaaa-- PPPPPP--", "aaaaa--- NNNNN---", "aaaa---- 3333----",
                                 "aaa----- 222-----", "aa------ 11------"));
}

/* The hosts have ranks 0 to 4, 5 and 6, and 7. */
static void hosts_have_resources_of_their_own(void)
{
    static const struct range alike[RANKS] = {{0, 0},   {0, 0}, {16, 16}, {17, 17},
                                              {16, 16}, {0, 0}, {1, 1},   {0, 0}};
    pretend(&epyc, alike);
    check_resource("hwloc://Package", "aabbbccd");
    check_unguided(MPI_COMM_WORLD,
                   LEVELS("aaaaabbc MMMMMMMM", "aabbbcd- PPPPP11-", "--aba--- --111---"));
    MPI_Comm inter = even_and_odd();
    release(split(inter, MPI_COMM_TYPE_SHARED, MPI_INFO_NULL, "aaaaabb-"));
    check_guided(inter, "package", "aabbbcc-");
    check_guided(inter, "core", "aa------");
    check_unguided(inter, LEVELS("aaaaabb- MMMMMMM-", "aabbb--- PPPPP---"));
}

const struct test_case test_cases[] = {
    TEST(the_real_binding_at_the_time_of_the_call_counts, 4),
    TEST(each_resource_has_a_key_and_the_usual_names, RANKS),
    TEST(what_the_kernel_does_not_show_has_no_key, RANKS),
    TEST(an_unguided_split_goes_down_level_by_level, RANKS),
    TEST(it_takes_the_larger_resource_first_whatever_its_type, RANKS),
    TEST(a_rank_may_stay_out, RANKS),
    TEST(an_intercommunicator_needs_both_groups_in_a_resource, RANKS),
    TEST(hosts_have_resources_of_their_own, RANKS),
    {0},
};
