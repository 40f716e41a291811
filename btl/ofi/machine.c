#include "btl/ofi/machine.h"

#include "opal/util/compiler.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <glob.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* libfabric would offer nothing on a device that was wrongly taken to have them. */
static bool has_shared_queues(const char *device)
{
    static const char *const drivers[] = {"mlx5_core", "mlx4_core", "bnxt_en", "qede",
                                          "cxgb4",     "hfi1",      "ib_qib"};
    char link[256], driver[256] = "";
    snprintf(link, sizeof link, "%s/device/driver", device);
    if (readlink(link, driver, sizeof driver - 1) < 0)
        return true; /* rxe or siw */
    for (size_t i = 0; i < LENGTH_OF(drivers); i++)
        if (strcmp(basename(driver), drivers[i]) == 0)
            return true;
    return false;
}

/* A kernel's version does not tell, since distributions have backported this. */
static bool copies_on_fork(void)
{
    enum { FORK_UNNEEDED = 2 };
    void *verbs = dlopen("libibverbs.so.1", RTLD_LAZY | RTLD_LOCAL);
    int (*fork_status)(void) = verbs ? dlsym(verbs, "ibv_is_fork_initialized") : NULL;
    return fork_status && fork_status() == FORK_UNNEEDED;
}

static bool opens_userfaultfd(int flags)
{
    int descriptor = (int)syscall(SYS_userfaultfd, O_CLOEXEC | flags);
    return descriptor >= 0 && close(descriptor) == 0;
}

static enum ofi_userfaultfd userfaultfd_allowed(void)
{
    enum { USER_MODE_ONLY = 1 };
    if (opens_userfaultfd(0))
        return OFI_ALL_FAULTS;
    return opens_userfaultfd(USER_MODE_ONLY) ? OFI_USER_FAULTS_ONLY : OFI_NO_USERFAULTFD;
}

/* A privileged process may exceed the limit. The trial gets no pages, as it cannot be accessed. */
static size_t lock_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || limit.rlim_cur > SIZE_MAX / 2)
        return SIZE_MAX;
    size_t bytes = limit.rlim_cur + (size_t)getpagesize();
    void *trial = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_LOCKED, -1, 0);
    if (trial == MAP_FAILED)
        return limit.rlim_cur;
    munmap(trial, bytes);
    return SIZE_MAX;
}

struct ofi_machine ofi_survey(void)
{
    struct ofi_machine machine = {.has_shared_queues = true, .lock_limit = SIZE_MAX};
    glob_t verbs = {0}, slingshot = {0};
    machine.has_verbs = glob("/sys/class/infiniband/*", 0, NULL, &verbs) == 0;
    machine.has_slingshot = glob("/sys/class/cxi/*", 0, NULL, &slingshot) == 0;
    for (size_t i = 0; machine.has_verbs && i < verbs.gl_pathc; i++)
        machine.has_shared_queues &= has_shared_queues(verbs.gl_pathv[i]);
    globfree(&verbs);
    globfree(&slingshot);
    if (machine.has_verbs) {
        machine.copies_on_fork = copies_on_fork();
        machine.lock_limit = lock_limit();
    }
    if (machine.has_slingshot) {
        machine.has_kdreg2 = access("/dev/kdreg2", R_OK | W_OK) == 0;
        machine.userfaultfd = userfaultfd_allowed();
    }
    return machine;
}
