/* Cases for test_fabric.py, which runs each with rank 0 on one guest and rank 1 on the other. */
#include "test/support/message.h"

#include <dlfcn.h>
#include <net/if.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { DEVICES = 2, LONG = 24 * MIB, LARGEST_PACKET = 4096 };

/* ---- The devices ---- */

TEST_PRINTF(1) static long read_counter(const char *format, ...)
{
    char path[128], text[32] = "";
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    FILE *file = fopen(path, "r");
    CHECK(file && fgets(text, sizeof text, file), "cannot read %s", path);
    fclose(file);
    return strtol(text, NULL, 10);
}

/* In both directions. */
struct traffic {
    long bytes, verbs_packets;
};

static struct traffic traffic_of(int device)
{
    return (struct traffic){
        read_counter("/sys/class/net/eth%d/statistics/tx_bytes", device) +
            read_counter("/sys/class/net/eth%d/statistics/rx_bytes", device),
        read_counter("/sys/class/infiniband/rxe%d/ports/1/hw_counters/sent_pkts", device) +
            read_counter("/sys/class/infiniband/rxe%d/ports/1/hw_counters/rcvd_pkts", device)};
}

/* The link carries tcp too, so this is no more than the verbs packets can hold. */
static long verbs_bytes_since(const struct traffic before[DEVICES], int device)
{
    const struct traffic now = traffic_of(device);
    const long link = now.bytes - before[device].bytes;
    const long most = (now.verbs_packets - before[device].verbs_packets) * LARGEST_PACKET;
    return link < most ? link : most;
}

static long link_bytes(int device)
{
    return read_counter("/sys/class/net/eth%d/statistics/%s_bytes", device,
                        world_rank == 0 ? "tx" : "rx");
}

/* TERN_TEST_CUT=RANK,DEVICE says who takes which device down. */
static bool cuts(void)
{
    const char *cut = getenv("TERN_TEST_CUT");
    CHECK(cut && access("/run/soft-roce", F_OK) == 0, "this changes the network of a guest");
    return cut[0] - '0' == world_rank;
}

/* QEMU would hold the far end's packets for ever, and its kernel then cannot free a queue pair. So
 * the link comes back after a while, with no address, to drop them. Returns what both links had
 * carried at the cut: the progress thread goes on while the shell starts. */
static long cut_link(void)
{
    struct ifreq request = {0};
    snprintf(request.ifr_name, sizeof request.ifr_name, "eth%s", getenv("TERN_TEST_CUT") + 2);
    const int control = socket(AF_INET, SOCK_DGRAM, 0);
    CHECK_EQUAL(ioctl(control, SIOCGIFFLAGS, &request), 0);
    request.ifr_flags &= ~IFF_UP;
    CHECK_EQUAL(ioctl(control, SIOCSIFFLAGS, &request), 0);
    const long carried = link_bytes(0) + link_bytes(1);
    close(control);
    CHECK_EQUAL(system("(link=eth${TERN_TEST_CUT#*,}; sleep 3; ip address flush dev $link; "
                       "ip link set $link up) </dev/null >/dev/null 2>&1 &"),
                0);
    return carried;
}

/* ---- Messages from rank 0 to rank 1 ---- */

static struct message own_end(size_t bytes, enum shape shape, int stamp)
{
    return world_rank == 0 ? message_stamped(bytes, shape, stamp) : message_blank(bytes, shape);
}

static MPI_Request start(const struct message *message)
{
    return world_rank == 0 ? start_send(message, STANDARD, NONBLOCKING, 1, 0)
                           : start_receive(message, NONBLOCKING, 0, 0);
}

static void move(size_t bytes, enum shape shape, int stamp)
{
    struct message message = own_end(bytes, shape, stamp);
    MPI_Request request = start(&message);
    finish(&request);
    message_check(&message, stamp, bytes);
    message_free(&message);
    MPI_Barrier(WORLD);
}

static void move_every_size(void)
{
    for (int i = 0; i < TYPICAL_SIZES; i++)
        move(typical_sizes[i], i % 2 ? BLOCKS_OF_32K : CONTIGUOUS, i);
}

/* Prints which kind of network carried most of a long message. */
static void move_and_report(long bytes)
{
    move_every_size();
    const struct traffic before[DEVICES] = {traffic_of(0), traffic_of(1)};
    MPI_Barrier(WORLD);
    move((size_t)bytes, CONTIGUOUS, 9);
    const long by_verbs = verbs_bytes_since(before, 0) + verbs_bytes_since(before, 1);
    if (world_rank == 0)
        printf("by %s\n", by_verbs > bytes / 2 ? "verbs" : "tcp");
}

static void messages_arrive(void)
{
    move_and_report(10 * MIB);
}

static void a_message_longer_than_may_be_pinned_arrives(void)
{
    struct rlimit limit;
    CHECK_EQUAL(getrlimit(RLIMIT_MEMLOCK, &limit), 0);
    CHECK(limit.rlim_max != RLIM_INFINITY, "there is no limit");
    move_and_report((long)limit.rlim_max + MIB);
}

/* As if another library had pinned all that is left. The job may fail, but has to end. */
static void locked_memory_runs_out(void)
{
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
    CHECK_EQUAL(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){64 << 10, 64 << 10}), 0);
    move_every_size();
}

/* ---- Forks ---- */

static void check_child(pid_t child)
{
    int status;
    CHECK_EQUAL(waitpid(child, &status, 0), child);
    CHECK(status == 0, "the child ended with wait status %#x", (unsigned)status);
}

/* The child also overwrites its copy, which must not reach its parent or the peer. */
static pid_t fork_reader(const struct message *message, int stamp, bool is_whole)
{
    const pid_t child = fork();
    CHECK(child >= 0, "cannot fork");
    if (child == 0) {
        const bool is_wrong = !message_has_arrived(message, stamp) && is_whole;
        message_stamp(message, stamp + 1);
        _exit(is_wrong);
    }
    return child;
}

/* The libraries' own buffers show whether libibverbs hides what is registered. */
static void check_that_no_private_memory_is_hidden(void)
{
    char line[512];
    bool is_anonymous = false;
    FILE *maps = fopen("/proc/self/smaps", "r");
    CHECK(maps, "cannot read smaps");
    while (fgets(line, sizeof line, maps)) {
        is_anonymous |= strstr(line, " rw-p 00000000 00:00 0 ") != NULL;
        if (strstr(line, "VmFlags:") != line)
            continue;
        CHECK(!is_anonymous || !strstr(line, " dc "), "a mapping is kept from children: %s", line);
        is_anonymous = false;
    }
    fclose(maps);
}

static void fork_during_and_after_messages(void)
{
    static const size_t sizes[] = {70000, 2 * MIB + 1};
    for (int i = 0; i < LENGTH(sizes); i++) {
        struct message message = own_end(sizes[i], CONTIGUOUS, i);
        /* The second round finds the buffer registered, and its pages once shared with a child. */
        for (int stamp = i; stamp <= i + 10; stamp += 10) {
            test_context("%zu bytes, stamp %d", sizes[i], stamp);
            if (world_rank == 0)
                message_stamp(&message, stamp);
            MPI_Barrier(WORLD);
            if (world_rank == 1)
                MPI_Probe(0, 0, WORLD, MPI_STATUS_IGNORE);
            MPI_Request request = start(&message);
            const pid_t during = fork_reader(&message, stamp, world_rank == 0);
            finish(&request);
            check_child(during);
            check_child(fork_reader(&message, stamp, true));
            message_check(&message, stamp, sizes[i]);
        }
        message_free(&message);
    }
}

static void a_child_reads_every_buffer(void)
{
    fork_during_and_after_messages();
    if (!getenv("RDMAV_FORK_SAFE"))
        check_that_no_private_memory_is_hidden();
}

/* As another library of the program's may have done. A newer UCX has its own libibverbs. */
static void a_child_reads_every_buffer_after_ibv_fork_init(void)
{
    const char *directory = getenv("TERN_MCA_btl_uct_library_dir");
    char path[1024] = "libibverbs.so.1";
    if (directory)
        snprintf(path, sizeof path, "%s/libibverbs.so.1", directory);
    int (*fork_init)(void) = dlsym(dlopen(path, RTLD_NOW), "ibv_fork_init");
    CHECK(fork_init && fork_init() == 0, "cannot call ibv_fork_init");
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(WORLD, &world_rank);
    fork_during_and_after_messages();
}

/* ---- Ends ---- */

static void finalize_follows_thousands_of_synchronous_sends(void)
{
    enum { COUNT = 8000 };
    static int numbers[COUNT];
    static MPI_Request requests[COUNT];
    for (int i = 0; i < COUNT; i++) {
        if (world_rank == 0) {
            numbers[i] = i;
            MPI_Issend(&numbers[i], 1, MPI_INT, 1, 0, WORLD, &requests[i]);
        } else {
            MPI_Recv(&numbers[i], 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
            CHECK_EQUAL(numbers[i], i);
        }
    }
    if (world_rank == 0)
        MPI_Waitall(COUNT, requests, MPI_STATUSES_IGNORE);
}

/* Rank 1 stays outside MPI until rank 0 has had the agent remove a file of its host. */
static void a_send_is_cancelled_while_its_destination_is_outside_mpi(void)
{
#define GATE "/run/soft-roce/tmp/gate"
    if (world_rank == 1)
        CHECK_EQUAL(fclose(fopen(GATE, "w")), 0);
    MPI_Barrier(WORLD);
    while (world_rank == 1 && access(GATE, F_OK) == 0)
        usleep(50000);
    for (int i = 0; world_rank == 0 && i < TYPICAL_SIZES; i++) {
        struct message message = message_stamped(typical_sizes[i], CONTIGUOUS, i);
        MPI_Request request = start_send(&message, SYNCHRONOUS, NONBLOCKING, 1, 0);
        check_pending(request);
        MPI_Cancel(&request);
        const MPI_Status status = finish(&request);
        CHECK(was_cancelled(&status), "a send of %zu bytes was not cancelled", message.bytes);
        message_free(&message);
    }
    if (world_rank == 0)
        CHECK_EQUAL(system("/run/soft-roce/agent hostB rm " GATE), 0);
    check_nothing_left();
}

/* Rank 1 is killed in the middle of a message to it. The launcher must not notice. */
static void a_dead_peer_fails_what_waits_for_it(void)
{
    move_every_size();
    struct message message = own_end(LONG, CONTIGUOUS, 1);
    const long before = link_bytes(0) + link_bytes(1);
    MPI_Request send = start(&message), receive;
    for (int done; world_rank == 1; MPI_Test(&send, &done, MPI_STATUS_IGNORE)) {
        if (link_bytes(0) + link_bytes(1) - before > MIB / 2)
            raise(SIGKILL);
    }
    MPI_Irecv(NULL, 0, MPI_BYTE, 1, 0, WORLD, &receive);
    CHECK_CLASS(MPI_Wait(&send, MPI_STATUS_IGNORE), MPI_ERR_PROC_ABORTED);
    CHECK_CLASS(MPI_Wait(&receive, MPI_STATUS_IGNORE), MPI_ERR_PROC_ABORTED);
    message_free(&message);
    CHECK_CLASS(MPI_Finalize(), MPI_ERR_PROC_ABORTED);
}

/* ---- Two devices ---- */

static void each_device_carries_a_fair_share(void)
{
    enum { BYTES = 64 * MIB };
    move_every_size();
    const struct traffic before[DEVICES] = {traffic_of(0), traffic_of(1)};
    MPI_Barrier(WORLD);
    move(BYTES, CONTIGUOUS, 1);
    for (int device = 0; device < DEVICES; device++) {
        const long share = verbs_bytes_since(before, device) * 100 / BYTES;
        CHECK(share >= 40, "device %d carried %ld%% of the message", device, share);
        if (world_rank == 0)
            printf("device %d carried %ld%%\n", device, share);
    }
}

static void a_message_outlives_a_device(void)
{
    move_every_size();
    struct message message = own_end(LONG, CONTIGUOUS, 1);
    const long first = link_bytes(0), second = link_bytes(1), before = first + second;
    MPI_Barrier(WORLD);
    MPI_Request request = start(&message);
    if (cuts()) {
        for (int done = 0; link_bytes(0) - first < MIB / 4 || link_bytes(1) - second < MIB / 4;) {
            CHECK(!done, "the message did not use both devices' links");
            MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        }
        const long carried = cut_link() - before;
        CHECK(carried < LONG, "the cut came too late, after %ld bytes", carried);
        printf("cut after %ld bytes\n", carried);
    }
    finish(&request);
    message_check(&message, 1, LONG);
    message_free(&message);
    move_every_size();
}

/* Both ranks stream numbers, with a window of them under way when the device goes. */
static void a_stream_outlives_a_device(void)
{
    enum { WINDOWS = 12, WINDOW = 200, WORDS = 64 };
    static int out[WINDOW][WORDS], in[WINDOW][WORDS];
    MPI_Request requests[2 * WINDOW];
    for (int first = 0; first < WINDOWS * WINDOW; first += WINDOW) {
        for (int i = 0; i < WINDOW; i++) {
            const int words = 1 + i % WORDS;
            out[i][0] = out[i][words - 1] = first + i;
            MPI_Irecv(in[i], WORDS, MPI_INT, !world_rank, 0, WORLD, &requests[i]);
            MPI_Isend(out[i], words, MPI_INT, !world_rank, 0, WORLD, &requests[WINDOW + i]);
            if (first + i == WINDOWS * WINDOW / 2 + WINDOW / 2 && cuts())
                cut_link();
        }
        MPI_Waitall(2 * WINDOW, requests, MPI_STATUSES_IGNORE);
        for (int i = 0; i < WINDOW; i++) {
            CHECK_EQUAL(in[i][0], first + i);
            CHECK_EQUAL(in[i][i % WORDS], first + i);
        }
    }
    check_nothing_left();
}

const struct test_case test_cases[] = {
    TEST(messages_arrive, 2),
    TEST(a_message_longer_than_may_be_pinned_arrives, 2),
    TEST(locked_memory_runs_out, 2),
    TEST(a_child_reads_every_buffer, 2),
    TEST_BARE(a_child_reads_every_buffer_after_ibv_fork_init, 2),
    TEST(finalize_follows_thousands_of_synchronous_sends, 2),
    TEST(a_send_is_cancelled_while_its_destination_is_outside_mpi, 2),
    TEST(a_dead_peer_fails_what_waits_for_it, 2),
    TEST(each_device_carries_a_fair_share, 2),
    TEST(a_message_outlives_a_device, 2),
    TEST(a_stream_outlives_a_device, 2),
    {0},
};
