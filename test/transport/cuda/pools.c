/* Staging buffers and an adapter that takes only host memory, and has no cache: see adapter.c. */
#include "test/transport/cuda/adapter.h"
#include "test/transport/cuda/pair.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

enum { BUFFERS = 4, LONG = 200 * KIB };

static struct adapter_probe *probe;

static void start(void)
{
    char path[4200];
    const char *directory = getenv("TERN_MCA_btl_base_module_path");
    CHECK(directory, "the suite runs this with the adapter");
    INIT_WITH("ADAPTER_TAKES_HOST", "1", "TERN_MCA_accelerator_staging_size", "16k",
              "TERN_MCA_accelerator_staging_buffers", "4");
    gpu_start();
    snprintf(path, sizeof path, "%s/tern_btl_adapter.so", directory);
    probe = dlsym(dlopen(path, RTLD_LAZY | RTLD_NOLOAD), "adapter_probe");
    CHECK(probe, "the adapter is not loaded");
}

static void exchange(enum kind kind)
{
    exchange_messages(0, 0, (enum kind[]){kind, kind}, (enum shape[]){LINE, COLUMN}, LONG);
}

static void each_buffer_is_registered_once(void)
{
    start();
    for (int i = 0; i < 8; i++)
        exchange(DEVICE);
    CHECK(probe->bytes_moved >= 8 * LONG, "only %zu bytes went by get or put", probe->bytes_moved);
    CHECK(probe->registrations <= BUFFERS, "%zu registrations", probe->registrations);
}

/* The new pool may have the old one's address, and the adapter would use the old pages. */
static void a_new_contexts_buffers_are_registered_anew(void)
{
    start();
    for (size_t round = 1; round <= 3; round++) {
        const size_t before = probe->registrations;
        exchange(OTHER_CONTEXT);
        gpu_destroy_other_context();
        CHECK(probe->registrations >= before + 2, "an old region served");
        CHECK(probe->regions <= BUFFERS, "%zu regions are kept", probe->regions);
    }
}

static void regions_stay_with_their_transport_when_the_peer_has_another(void)
{
    start();
    exchange(DEVICE);
    const size_t moved = probe->bytes_moved;
    setenv("ADAPTER_TAKES_NO_DEVICES", "1", 1);
    MPI_Iprobe(0, 0, MPI_COMM_WORLD, &(int){0}, MPI_STATUS_IGNORE);
    exchange(DEVICE);
    CHECK_EQUAL(probe->bytes_moved, moved);
    unsetenv("ADAPTER_TAKES_NO_DEVICES");
    exchange(DEVICE);
    CHECK(probe->bytes_moved > moved && probe->registrations <= BUFFERS, "%zu registrations",
          probe->registrations);
}

static void a_lost_peer_keeps_no_key_of_a_buffer(void)
{
    start();
    exchange(DEVICE);
    CHECK(probe->regions > 0, "no region was kept");
    struct buffer out = buffer_create(DEVICE, LINE, LONG), in = buffer_create(DEVICE, LINE, LONG);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    probe->accesses_until_loss = 5;
    CHECK_CLASS(MPI_Sendrecv(out.address, LONG, MPI_BYTE, 0, 0, in.address, LONG, MPI_BYTE, 0, 0,
                             MPI_COMM_WORLD, MPI_STATUS_IGNORE),
                MPI_ERR_PROC_ABORTED);
    CHECK_EQUAL(probe->regions, 0);
    buffer_destroy(&out);
    buffer_destroy(&in);
    MPI_Finalize();
}

const struct test_case test_cases[] = {
    TEST_BARE(each_buffer_is_registered_once, 1),
    TEST_BARE(a_new_contexts_buffers_are_registered_anew, 1),
    TEST_BARE(regions_stay_with_their_transport_when_the_peer_has_another, 1),
    TEST_BARE(a_lost_peer_keeps_no_key_of_a_buffer, 1),
    {0},
};
