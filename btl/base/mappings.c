#include "btl/base/mappings.h"

#include "opal/heap/name.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

FILE *mappings_open(void)
{
    return fopen("/proc/thread-self/maps", "re");
}

bool mappings_next(FILE *maps, struct mapping *mapping)
{
    char range[40], rights[8], offset[24], device[24], rest[128], *dash;
    if (fscanf(maps, "%39s %7s %23s %23s%127[^\n]%*[^\n]", range, rights, offset, device, rest) !=
        5)
        return false;
    uintptr_t start = strtoull(range, &dash, 16);
    const char *path = strchr(rest, '/');
    *mapping = (struct mapping){
        {start, strtoull(dash + 1, NULL, 16)},
        .is_writable = rights[1] == 'w',
        .is_own = strcmp(device, "00:00") == 0 ||
                  (path && heap_owns_mapping(start, strtoull(offset, NULL, 16), path))};
    return true;
}

/* Linux 6.11's PROCMAP_QUERY, which spares reading a line for every mapping below the address. */
struct mapping_query {
    uint64_t size, flags, address, start, end, protection, page_size, offset, inode;
    uint32_t device_major, device_minor, name_size, build_id_size;
    uint64_t name, build_id;
};
enum { QUERY_WRITABLE = 2 };

bool mappings_find(FILE *maps, uintptr_t address, struct mapping *mapping)
{
    char name[128] = ""; /* a longer one fails the query */
    struct mapping_query query = {.size = sizeof query,
                                  .address = address,
                                  .name_size = sizeof name,
                                  .name = (uintptr_t)name};
    if (ioctl(fileno(maps), _IOWR('f', 17, struct mapping_query), &query) == 0) {
        *mapping = (struct mapping){{query.start, query.end},
                                    .is_writable = query.protection & QUERY_WRITABLE,
                                    .is_own = (!query.device_major && !query.device_minor) ||
                                              heap_owns_mapping(query.start, query.offset, name)};
        return true;
    }
    while (mappings_next(maps, mapping))
        if (mapping->extent.end > address)
            return mapping->extent.start <= address;
    return false;
}

bool mappings_may_be_writable(struct extent extent)
{
    FILE *maps = mappings_open();
    if (!maps)
        return true;
    struct mapping mapping;
    while (extent.start < extent.end && mappings_find(maps, extent.start, &mapping) &&
           mapping.is_writable)
        extent.start = mapping.extent.end;
    fclose(maps);
    return extent.start >= extent.end;
}
