/* Detects that the program has loaded CUDA's driver, at no cost while it loads no library.
 *
 * The dynamic linker appends each new library to a list. `accelerator_trigger` points to the
 * `l_next` of the last entry, which stays null until something is loaded. That entry must never be
 * unloaded, and pinning one of the program's libraries would change what its dlclose does. So once
 * the program loads anything, the trigger stays on and each call checks the list itself, unless the
 * machine turns out to have no driver. */
#include "opal/accelerator/driver.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define AT(member) offsetof(struct accelerator_settings, member)
static const struct param params[] = {
    {"accelerator", PARAM_CHOICE, AT(choice), "cuda", .choices = "cuda,null",
     .help = "With null, every buffer is taken for host memory, and the GPU's driver is never "
             "called."},
    {"accelerator_synchronize", PARAM_BOOL, AT(synchronizes), "false",
     .help = "Waits for all work on a GPU before a message reads or writes its memory, so that "
             "the program need not."},
    {"accelerator_preload", PARAM_BOOL, AT(preloads), "false",
     .help = "Allocates the staging buffers and loads the kernels at a context's first message, "
             "as doing so later may wait for the program's kernels."},
    {"accelerator_staging_buffers", PARAM_SIZE, AT(staging_buffers), "32", .min = 2, .max = 128,
     .help = "How many pinned buffers, and how many on the device, messages may pass through. "
             "Half are for sending and half for receiving."},
    {"accelerator_staging_size", PARAM_SIZE, AT(staging_bytes), "1m", .min = 4 << 10,
     .max = 1 << 30,
     .help = "The size of each staging buffer. It should be the same on all ranks."},
    {"accelerator_eager_limit", PARAM_SIZE, AT(eager_bytes), "16k", .max = 128 << 10,
     .help = "The longest message that leaves a GPU without waiting for its receive. It also has "
             "to fit the transport's eager limit, and one packet."},
    {"accelerator_shared_size", PARAM_SIZE, AT(shared_bytes), "256m", .max = SIZE_MAX / 2,
     .help = "How much host memory of other ranks a rank keeps pinned, so that its GPU copies "
             "straight to and from it. With 0, the processor copies between the ranks."},
};
const struct param_table accelerator_params = {params, LENGTH_OF(params)};

static const char LIBRARY[] = "libcuda.so.1";
static void *const OFF = NULL, *const ON = (void *)LIBRARY;

/* A process that never calls accelerator_open may still receive a GPU's messages. */
struct accelerator_settings accelerator_settings = {.staging_bytes = 1 << 20,
                                                    .eager_bytes = 16 << 10};
void *const *accelerator_trigger = &OFF;
struct driver driver;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool loaded;
static atomic_ullong loads_seen;
static const struct link_map *last_at_load; /* loaded with this library, so it stays loaded */
static bool quiet_at_open;

static void set_trigger(void *const *word)
{
    __atomic_store_n(&accelerator_trigger, word, __ATOMIC_RELAXED);
}

/* ---- The process's libraries ---- */

struct libraries {
    const struct link_map *last;
    char last_name[PATH_MAX], driver_name[PATH_MAX];
};

/* A callback of dl_iterate_phdr, so that the dynamic linker's lock is held. */
static int walk_libraries(struct dl_phdr_info *first, size_t bytes, void *argument)
{
    (void)first, (void)bytes;
    struct libraries *found = argument;
    *found->driver_name = '\0';
    for (const struct link_map *library = _r_debug.r_map; library; library = library->l_next) {
        if (strncmp(basename(library->l_name), LIBRARY, strlen("libcuda.so")) == 0)
            snprintf(found->driver_name, PATH_MAX, "%s", library->l_name);
        if (!library->l_next)
            snprintf(found->last_name, PATH_MAX, "%s", (found->last = library)->l_name);
    }
    return 1;
}

static int count_loads(struct dl_phdr_info *first, size_t bytes, void *count)
{
    (void)bytes;
    *(unsigned long long *)count = first->dlpi_adds;
    return 1;
}

static __attribute__((constructor)) void note_last_library(void)
{
    struct libraries found = {0};
    dl_iterate_phdr(walk_libraries, &found);
    last_at_load = found.last;
}

static void watch_libraries(bool trusts_last)
{
    struct libraries found = {0};
    dl_iterate_phdr(walk_libraries, &found);
    bool watchable = found.last && !*found.driver_name &&
                     (trusts_last || found.last == last_at_load) &&
                     dlopen(found.last_name, RTLD_LAZY | RTLD_NOLOAD);
    set_trigger(watchable ? (void *const *)&found.last->l_next : &ON);
}

void accelerator_open(void)
{
    if (param_read(&accelerator_params, &accelerator_settings) != TERN_OK ||
        accelerator_settings.choice == ACCELERATOR_NONE)
        return;
    watch_libraries(false);
    quiet_at_open = !accelerator_may_be_used();
}

void accelerator_ignore_own_libraries(void)
{
    if (quiet_at_open && accelerator_may_be_used())
        watch_libraries(true);
}

/* ---- The driver ---- */

#define DRIVER_SYMBOL(name, ...) {#name, offsetof(struct driver, name)},
static const struct {
    const char *name;
    size_t offset;
} symbols[] = {DRIVER_FUNCTIONS(DRIVER_SYMBOL)};

static bool load(const char *name)
{
    void *library = dlopen(name, RTLD_LAZY);
    if (!library)
        status_describe("%s", dlerror());
    pthread_mutex_lock(&mutex);
    if (library && !atomic_load(&loaded)) {
        for (size_t i = 0; i < LENGTH_OF(symbols); i++) {
            void *function = dlsym(library, symbols[i].name);
            memcpy((char *)&driver + symbols[i].offset, (const void *)&function, sizeof function);
            if (!function)
                driver.missing = symbols[i].name;
        }
        void *optional = dlsym(library, "cuCtxSetFlags");
        memcpy((void *)&driver.cuCtxSetFlags, (const void *)&optional, sizeof optional);
        atomic_store(&loaded, driver.cuPointerGetAttributes != NULL);
    }
    bool has_driver = atomic_load(&loaded);
    if (has_driver && accelerator_trigger != &OFF)
        set_trigger(&ON);
    pthread_mutex_unlock(&mutex);
    return has_driver;
}

static bool machine_has_gpu(void)
{
    return access("/dev/nvidiactl", F_OK) == 0 || access("/dev/dxg", F_OK) == 0;
}

bool driver_is_loaded(void)
{
    if (atomic_load(&loaded) || !accelerator_may_be_used())
        return atomic_load(&loaded);
    unsigned long long loads = 0;
    dl_iterate_phdr(count_loads, &loads);
    if (loads == atomic_load(&loads_seen))
        return atomic_load(&loaded);

    struct libraries found = {0};
    dl_iterate_phdr(walk_libraries, &found);
    if (*found.driver_name)
        return load(found.driver_name);
    if (!machine_has_gpu() && !load(LIBRARY))
        set_trigger(&OFF);
    atomic_store(&loads_seen, loads);
    return atomic_load(&loaded);
}

enum tern_status driver_check(int result, const char *call)
{
    if (LIKELY(result == 0))
        return TERN_OK;
    const char *name = NULL, *text = NULL;
    driver.cuGetErrorName(result, &name);
    driver.cuGetErrorString(result, &text);
    return status_fail(TERN_DEVICE, "%.*s failed: %s (%s, %d)", (int)strcspn(call, "_"), call,
                       text ? text : "unknown error", name ? name : "no name", result);
}

enum tern_status driver_check_version(void)
{
    return driver.missing
               ? status_fail(TERN_DEVICE,
                             "the GPU's driver lacks %s; install one for CUDA 12 or later",
                             driver.missing)
               : TERN_OK;
}

/* Reads the parameter again, as a program may ask before MPI_Init. */
static bool is_allowed(void)
{
    struct accelerator_settings settings;
    if (param_read(&accelerator_params, &settings) != TERN_OK)
        return false;
    status_describe("parameter accelerator is null");
    return settings.choice != ACCELERATOR_NONE;
}

bool accelerator_is_usable(void)
{
    int count = 0;
    if (!is_allowed() || !(driver_is_loaded() || load(LIBRARY)) ||
        driver_check_version() != TERN_OK || DRIVER_CALL(cuInit, 0) != TERN_OK ||
        DRIVER_CALL(cuDeviceGetCount, &count) != TERN_OK)
        return false;
    status_describe("there is no GPU");
    return count > 0;
}

bool accelerator_is_present(void)
{
    return machine_has_gpu() && !driver_is_loaded() ? is_allowed() : accelerator_is_usable();
}

/* ---- Graph captures ---- */

static _Thread_local struct {
    unsigned depth;
    int former_mode;
} capture;

static bool relax_mode(void)
{
    capture.former_mode = DRIVER_STREAM_CAPTURE_MODE_RELAXED;
    return driver.cuThreadExchangeStreamCaptureMode(&capture.former_mode) == 0;
}

void accelerator_spare_captures(void)
{
    if (!capture.depth && atomic_load(&loaded) && !driver.missing && relax_mode())
        capture.depth = 1;
}

void driver_relax(void)
{
    if (capture.depth++ == 0)
        relax_mode();
}

void driver_restore(void)
{
    if (--capture.depth == 0 && capture.former_mode != DRIVER_STREAM_CAPTURE_MODE_RELAXED)
        driver.cuThreadExchangeStreamCaptureMode(&capture.former_mode);
}

enum tern_status driver_push(const struct accelerator_context *context)
{
    enum tern_status status = DRIVER_CALL(cuCtxPushCurrent_v2, context->handle);
    if (status == TERN_OK)
        driver_relax();
    return status;
}

void driver_pop(void)
{
    driver_restore();
    driver.cuCtxPopCurrent_v2(&(void *){NULL});
}
