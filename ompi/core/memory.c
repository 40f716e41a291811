/* MPI_Alloc_mem and MPI_Free_mem. */
#include "ompi/core/memory.h"
#include "ompi/core/api.h"
#include "ompi/core/argument.h"
#include "ompi/core/info.h"
#include "ompi/core/state.h"

#include "opal/heap/heap.h"
#include "opal/util/output.h"

#include <stdlib.h>

void alloc_mem_open(void)
{
    const char *obstacle = heap_serve_malloc(runtime.settings.shared_heap_threshold);
    if (obstacle && runtime.settings.shared_heap && runtime_own_process() == 0)
        output_warning(0, "--shared-heap has no effect: %s", obstacle);
}

int alloc_mem_read_alignment(MPI_Info info, size_t *alignment)
{
    static const char key[] = "mpi_minimum_memory_alignment";
    char value[MPI_MAX_INFO_VAL], *end;
    *alignment = CACHE_LINE;
    if (!info_find(info, key, value))
        return MPI_SUCCESS;
    long long wanted = strtoll(value, &end, 10);
    if (end[strspn(end, " ")] || wanted <= 0 || (wanted & (wanted - 1)))
        return error_fail(MPI_ERR_INFO_VALUE, "%s is '%s', not a power of two", key, value);
    *alignment = size_max(*alignment, (size_t)wanted);
    return MPI_SUCCESS;
}

int api_alloc_mem(MPI_Aint size, MPI_Info info, void *baseptr)
{
    if (size < 0)
        return error_fail(MPI_ERR_SIZE, "the size is negative: %lld", (long long)size);
    size_t alignment;
    int error = argument_check_pointer("baseptr", baseptr);
    if (error || (error = info_check(info)) || (error = alloc_mem_read_alignment(info, &alignment)))
        return error;
    void *memory = runtime.settings.alloc_mem_shared
                       ? heap_allocate((size_t)size, alignment)
                       : heap_allocate_private((size_t)size, alignment);
    if (!memory)
        return error_fail(MPI_ERR_NO_MEM, "cannot allocate %lld bytes", (long long)size);
    *(void **)baseptr = memory;
    return MPI_SUCCESS;
}

int api_free_mem(void *base)
{
    if (!heap_free(base))
        return error_fail(MPI_ERR_BASE, "%p is not from MPI_Alloc_mem, or was freed already", base);
    return MPI_SUCCESS;
}
