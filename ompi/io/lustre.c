#include "ompi/io/lustre.h"

#include "opal/util/compiler.h"

#include <linux/limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/xattr.h>

static const char layout_attribute[] = "lustre.lov";

enum { LAYOUT_PLAIN = 0x0bd10bd0, LAYOUT_POOLED = 0x0bd30bd0, LAYOUT_COMPOSITE = 0x0bd60bd0 };
enum { PATTERN_STRIPED = 1 };

/* Larger counts are codes, such as "all servers", in a component that has no data yet. */
enum { MOST_STRIPES = 2000 };

/* Lustre's lov_user_md_v1. */
struct layout {
    uint32_t magic, pattern;
    uint64_t object[2];
    uint32_t stripe_size;
    uint16_t stripe_count, first_server;
};

/* Its lov_comp_md_v1, which the components follow. */
struct composite {
    uint32_t magic, bytes, generation;
    uint16_t flags, count;
    uint64_t unused[2];
};

/* Its lov_comp_md_entry_v1. The flags mark those whose layout does not describe the file's data. */
enum { COMPONENT_EXTENSION = 0x40, COMPONENT_PARITY = 0x80 };
struct component {
    uint32_t id, flags;
    uint64_t extent[2];
    uint32_t layout_offset, layout_bytes;
    uint64_t unused[2];
};

/* Lustre gives a file its layout when it is first opened, hence mknod. */
bool lustre_create(const char *name, mode_t mode, const struct hints *hints)
{
    if (mknod(name, S_IFREG | mode, 0))
        return false;
    struct layout layout = {
        LAYOUT_PLAIN, PATTERN_STRIPED, .stripe_size = (uint32_t)hints->striping_unit,
        .stripe_count = (uint16_t)size_min((size_t)hints->striping_factor, UINT16_MAX),
        .first_server = UINT16_MAX};
    (void)setxattr(name, layout_attribute, &layout, sizeof layout, 0);
    return true;
}

/* Copies a structure out of the attribute, if it lies within it. */
static bool extract(struct iovec attribute, size_t offset, void *to, size_t bytes)
{
    if (offset + bytes > attribute.iov_len)
        return false;
    memcpy(to, (const char *)attribute.iov_base + offset, bytes);
    return true;
}

/* Of a composite layout, the last component counts: it holds most of a large file. */
static size_t layout_offset(struct iovec attribute)
{
    struct composite head;
    if (!extract(attribute, 0, &head, sizeof head) || head.magic != LAYOUT_COMPOSITE)
        return 0;
    for (size_t i = head.count; i--;) {
        struct component component;
        if (extract(attribute, sizeof head + i * sizeof component, &component, sizeof component) &&
            !(component.flags & (COMPONENT_EXTENSION | COMPONENT_PARITY)))
            return component.layout_offset;
    }
    return 0;
}

void lustre_find_stripes(int descriptor, struct hints *hints)
{
    void *room = malloc(XATTR_SIZE_MAX);
    ssize_t bytes = room ? fgetxattr(descriptor, layout_attribute, room, XATTR_SIZE_MAX) : 0;
    const struct iovec attribute = {room, bytes > 0 ? (size_t)bytes : 0};
    struct layout layout;
    if (extract(attribute, layout_offset(attribute), &layout, sizeof layout) &&
        (layout.magic == LAYOUT_PLAIN || layout.magic == LAYOUT_POOLED) && layout.stripe_size) {
        hints->striping_unit = layout.stripe_size;
        hints->striping_factor = layout.stripe_count <= MOST_STRIPES ? layout.stripe_count : 0;
    }
    free(room);
}
