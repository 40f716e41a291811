/* The name of this process's heap file, by which its mappings are told from others' in /proc. It is
 * in a header, as transport modules cannot call the engine. */
#ifndef TERN_OPAL_HEAP_NAME_H
#define TERN_OPAL_HEAP_NAME_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct heap_name {
    char text[32];
};

static inline struct heap_name heap_name(void)
{
    struct heap_name name;
    snprintf(name.text, sizeof name.text, "tern-heap-%d", (int)getpid());
    return name;
}

/* Takes three fields of a line of /proc/self/maps. */
static inline bool heap_owns_mapping(uint64_t start, uint64_t offset, const char *path)
{
    char own[64];
    int length = snprintf(own, sizeof own, "/memfd:%s ", heap_name().text);
    return start == offset && strncmp(path, own, (size_t)length) == 0;
}

#endif
