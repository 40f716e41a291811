#include "btl/cuda/imports.h"

#include <stdlib.h>

static void unmap(struct import *import, const struct accelerator_context *current)
{
    if (import->base && (import->context == current || accelerator_is_alive(import->context)) &&
        accelerator_enter(import->context) == TERN_OK) {
        accelerator_end_import(import->base);
        accelerator_leave();
    }
    import->base = NULL;
}

/* Drops idle ones, oldest first, until at most `left` remain. */
static void drop(struct imports *imports, int64_t process, size_t left,
                 const struct accelerator_context *current)
{
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): what is dropped has left the list
    LIST_EACH (struct import, import, &imports->list, link) {
        if (imports->count <= left)
            return;
        if (import->users || (process != IMPORTS_OF_ALL && import->process != process))
            continue;
        unmap(import, current);
        list_remove(&import->link);
        imports->count--;
        free(import);
    }
}

void imports_drop(struct imports *imports, int64_t process,
                  const struct accelerator_context *current)
{
    drop(imports, process, 0, current);
}

static bool map(struct import *import, const struct cuda_key *key)
{
    if (accelerator_enter(import->context) != TERN_OK)
        return false;
    if (accelerator_import(&key->handle, &import->base) != TERN_OK)
        import->base = NULL;
    accelerator_leave();
    return import->base;
}

static struct import *find(const struct imports *imports, const struct accelerator_context *context,
                           uint32_t process, uint64_t id)
{
    for (struct link *link = imports->list.previous; link != &imports->list;
         link = link->previous) {
        struct import *import = CONTAINER_OF(link, struct import, link);
        if (import->id == id && import->process == process && import->context == context)
            return import;
    }
    return NULL;
}

struct import *imports_acquire(struct imports *imports, struct accelerator_context *context,
                               uint32_t process, const struct cuda_key *key)
{
    struct import *import = find(imports, context, process, key->id);
    if (import) {
        list_remove(&import->link);
        import->kept = true;
    } else if ((import = malloc(sizeof *import))) {
        *import = (struct import){.context = context, .process = process, .id = key->id};
        imports->count++;
    } else {
        status_describe("out of memory");
        return NULL;
    }
    list_append(&imports->list, &import->link);
    import->users++;
    drop(imports, IMPORTS_OF_ALL, imports->most, context);
    if (import->base || map(import, key))
        return import;

    /* Idle mappings may use up memory, or hold this same allocation for another context. */
    imports_drop(imports, IMPORTS_OF_ALL, context);
    if (map(import, key))
        return import;
    import->users--;
    return NULL;
}

void imports_release(struct imports *imports, struct import *import)
{
    if (--import->users == 0 && !import->kept)
        unmap(import, import->context);
    drop(imports, IMPORTS_OF_ALL, imports->most, import->context);
}
