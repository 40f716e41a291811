#include "opal/accelerator/hmm.h"

#include "opal/accelerator/driver.h"

#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static bool exists(const char *root, const char *name)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s%s", root, name);
    return access(path, F_OK) == 0;
}

static bool is_turned_off(const char *root)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/sys/module/nvidia_uvm/parameters/uvm_disable_hmm", root);
    FILE *file = fopen(path, "re");
    bool is_off = file && getc(file) == 'Y';
    if (file)
        fclose(file);
    return is_off;
}

/* CUDA stops at the first entry that is neither an index nor a GPU-... or MIG-... name. */
static bool all_gpus_are_hidden(void)
{
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    return visible && (!*visible || *visible == '-' || *visible == 'N' /* Slurm's NoDevFiles */);
}

bool accelerator_hmm_is_possible(const char *root)
{
    return (exists(root, "/proc/driver/nvidia/version") || exists(root, "/dev/nvidiactl")) &&
           !is_turned_off(root) && !all_gpus_are_hidden();
}

/* A GPU that shares the host's page tables, as on Grace Hopper, does without HMM. */
static bool may_use_hmm(int ordinal)
{
    int device, reaches_pageable = 1, shares_tables = 0;
    if (driver.cuDeviceGet(&device, ordinal) == 0) {
        driver.cuDeviceGetAttribute(&reaches_pageable,
                                    DRIVER_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS, device);
        driver.cuDeviceGetAttribute(
            &shares_tables, DRIVER_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES,
            device);
    }
    return reaches_pageable && !shares_tables;
}

bool accelerator_uses_hmm(bool is_possible)
{
    static _Atomic enum { UNKNOWN, NO, YES } answer;
    int count;
    if (answer == UNKNOWN && driver_is_loaded() && !driver.missing &&
        driver.cuDeviceGetCount(&count) == 0) {
        while (count > 0 && !may_use_hmm(count - 1))
            count--;
        answer = count > 0 ? YES : NO;
    }
    return answer == UNKNOWN ? is_possible : answer == YES;
}
