#include "opal/accelerator/location.h"

#include "opal/accelerator/accelerator.h"

#include <ctype.h>
#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* These calls fail harmlessly in a driver that has not been started. */
static bool locate_context(char bus_id[ACCELERATOR_BUS_ID_MAX])
{
    void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (!library)
        return false;
    int (*get_context)(void **) = (int (*)(void **))dlsym(library, "cuCtxGetCurrent");
    int (*get_device)(int *) = (int (*)(int *))dlsym(library, "cuCtxGetDevice");
    int (*get_id)(char *, int, int) =
        (int (*)(char *, int, int))dlsym(library, "cuDeviceGetPCIBusId");
    void *context = NULL;
    int device;
    bool found = get_context && get_device && get_id && get_context(&context) == 0 && context &&
                 get_device(&device) == 0 && get_id(bus_id, ACCELERATOR_BUS_ID_MAX, device) == 0;
    dlclose(library);
    for (char *at = bus_id; found && *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return found;
}

/* False for a GPU that a container or a cgroup withholds, which CUDA does not count. */
static bool read_uuid(const char *root, const char *directory, char uuid[64])
{
    char path[PATH_MAX], line[256], minor[16] = "";
    snprintf(path, sizeof path, "%s/information", directory);
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    while (fgets(line, sizeof line, file))
        if (sscanf(line, "GPU UUID: %63s", uuid) != 1)
            sscanf(line, "Device Minor: %15s", minor);
    fclose(file);
    snprintf(path, sizeof path, "%s/dev/nvidia%s", root, minor);
    return access(path, R_OK | W_OK) == 0;
}

/* An entry of CUDA_VISIBLE_DEVICES is an index or the start of a UUID. */
static bool is_named(const char *entry, size_t index, const char *uuid)
{
    char *end;
    return strncmp(entry, "GPU-", 4) == 0 ? strncmp(entry, uuid, strlen(entry)) == 0
                                          : strtoul(entry, &end, 10) == index && end != entry;
}

/* CUDA numbers GPUs of one model in the order of their bus ids, as glob sorts them. */
static bool locate_only_visible(const char *root, char bus_id[ACCELERATOR_BUS_ID_MAX])
{
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (visible && strchr(visible, ','))
        return false;
    char pattern[PATH_MAX];
    snprintf(pattern, sizeof pattern, "%s/proc/driver/nvidia/gpus/*", root);
    glob_t gpus = {0};
    glob(pattern, 0, NULL, &gpus);
    size_t index = 0, found = 0;
    for (size_t i = 0; i < gpus.gl_pathc && found < 2; i++) {
        char uuid[64] = "";
        if (read_uuid(root, gpus.gl_pathv[i], uuid) &&
            (!visible || is_named(visible, index++, uuid))) {
            snprintf(bus_id, ACCELERATOR_BUS_ID_MAX, "%s", basename(gpus.gl_pathv[i]));
            found++;
        }
    }
    globfree(&gpus);
    return found == 1;
}

bool accelerator_locate(const char *root, char bus_id[ACCELERATOR_BUS_ID_MAX])
{
    return accelerator_settings.choice != ACCELERATOR_NONE &&
           (locate_context(bus_id) || locate_only_visible(root, bus_id));
}
