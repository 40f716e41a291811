/* A dynamic window's regions are an array in the order of their addresses. Its unused room is a gap
 * at the last change, so attaching or detaching them in any direction moves few. The host's other
 * ranks search it by single copy. The control block gives its address and a version, which is odd
 * while the array changes, so a search that saw one even version throughout has read no garbage. */
#include "ompi/osc/regions.h"

#include "ompi/core/api.h"
#include "ompi/osc/channel.h"
#include "ompi/osc/single_copy.h"
#include "ompi/type/type.h"

#include <inttypes.h>
#include <stdlib.h>

static bool covers(struct osc_region region, struct iovec range)
{
    uint64_t skipped = (uintptr_t)range.iov_base - region.base;
    return skipped <= region.bytes && range.iov_len <= region.bytes - skipped;
}

int osc_check_range(int rank, uint64_t size, const struct dt_buffer *there)
{
    struct iovec hull = dt_hull(there);
    if (LIKELY(covers((struct osc_region){.bytes = size}, hull)))
        return MPI_SUCCESS;
    return error_fail(MPI_ERR_RMA_RANGE,
                      "the access spans %zu bytes from byte %td, but rank %d's part of the window "
                      "has %" PRIu64,
                      hull.iov_len, (ptrdiff_t)hull.iov_base, rank, size);
}

/* ---- This process's regions ---- */

static uint64_t slot_of(uint64_t index, uint64_t gap, uint64_t gap_length)
{
    return index < gap ? index : index + gap_length;
}

static struct osc_region region_at(const struct osc_window *window, size_t index)
{
    return window
        ->regions[slot_of(index, window->region_gap, window->region_room - window->region_count)];
}

/* How many begin at or before the address. */
static size_t count_up_to(const struct osc_window *window, uint64_t address)
{
    size_t low = 0;
    for (size_t high = window->region_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (region_at(window, middle).base <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The region in which the range begins, joined with those that follow it without a gap. */
static struct osc_region region_around(const struct osc_window *window, struct iovec range)
{
    size_t next = count_up_to(window, (uintptr_t)range.iov_base);
    struct osc_region joined = next ? region_at(window, next - 1) : (struct osc_region){0};
    for (; next < window->region_count && !covers(joined, range) &&
           region_at(window, next).base == joined.base + joined.bytes &&
           region_at(window, next).is_on_device == joined.is_on_device;
         next++)
        joined.bytes += region_at(window, next).bytes;
    return joined;
}

bool osc_find_own_region(const struct osc_window *window, struct btl_segment range,
                         struct osc_region *region)
{
    struct iovec wanted = {(void *)(uintptr_t)range.address, range.bytes};
    *region = window->flavor == MPI_WIN_FLAVOR_DYNAMIC
                  ? region_around(window, (struct iovec){wanted.iov_base, 1})
                  : (struct osc_region){0, window->shape.size, window->control->is_on_device};
    return !window->is_abandoned && covers(*region, wanted);
}

/* A layout's blocks may lie in several regions. */
static int check_attached(const struct osc_window *window, const struct dt_buffer *there,
                          struct span range, bool *is_on_device)
{
    enum { BLOCKS = 64 };
    struct iovec blocks[BLOCKS];
    struct osc_region region = region_around(window, dt_hull(there));
    *is_on_device = region.is_on_device;
    if (covers(region, dt_hull(there)))
        return MPI_SUCCESS;
    for (size_t at = range.begin, count; at < range.end;) {
        bool is_first = at == range.begin;
        count = BLOCKS;
        at += dt_segments(there, at, range.end - at, blocks, &count);
        for (size_t i = 0; i < count; i++) {
            if (!covers(region = region_around(window, blocks[i]), blocks[i]))
                return error_fail(
                    MPI_ERR_RMA_RANGE,
                    "the access covers %zu bytes at address %p, which rank %d has not "
                    "attached to the window",
                    blocks[i].iov_len, blocks[i].iov_base, window->comm->rank);
            if ((i || !is_first) && *is_on_device != region.is_on_device)
                return error_fail(MPI_ERR_BUFFER,
                                  "the access covers both host memory and a GPU's, at rank %d",
                                  window->comm->rank);
            *is_on_device = region.is_on_device;
        }
    }
    return MPI_SUCCESS;
}

int osc_locate_own(const struct osc_window *window, struct dt_buffer *there, struct span range,
                   struct dt_on_device *room)
{
    if (UNLIKELY(window->is_abandoned))
        return error_fail(MPI_ERR_PROC_ABORTED, "rank %d has left the window after a rank was lost",
                          window->comm->rank);
    bool is_on_device = window->control->is_on_device;
    int error = window->flavor == MPI_WIN_FLAVOR_DYNAMIC
                    ? check_attached(window, there, range, &is_on_device)
                    : osc_check_range(window->comm->rank, window->shape.size, there);
    if (error)
        return error;
    there->base = address_add(window->base, (ptrdiff_t)there->base);
    if (is_on_device && there->layout) {
        *room = dt_on_device(there->layout);
        there->layout = &room->mark;
    } else if (is_on_device) {
        *there = dt_device_contiguous(there->base, there->bytes);
    }
    return MPI_SUCCESS;
}

/* ---- A neighbour's regions ---- */

static bool search_neighbours(struct osc_target *target, uint64_t address)
{
    const struct osc_control *control = target->control;
    uint64_t version = control->regions_version, regions = control->regions;
    uint64_t count = control->region_count, gap = control->region_gap, room = control->region_room;
    struct osc_region found = {0}, region;
    for (uint64_t low = 0, high = count; low < high;) {
        uint64_t middle = low + (high - low) / 2;
        struct dt_buffer here = dt_contiguous(&region, sizeof region);
        struct dt_buffer there = dt_contiguous(
            (void *)(regions + slot_of(middle, gap, room - count) * sizeof region), sizeof region);
        if (!osc_single_copy(target, BML_GET, &here, &there, (struct span){0, sizeof region}))
            return false;
        if (region.base <= address) {
            found = region;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    atomic_thread_fence(memory_order_acquire);
    if (version % 2 || version != control->regions_version)
        return false;
    target->known_region = found;
    target->known_version = version;
    return true;
}

bool osc_locate_neighbours(struct osc_target *target, struct dt_buffer *there)
{
    const struct osc_control *control = target->control;
    if (target->window->flavor != MPI_WIN_FLAVOR_DYNAMIC) {
        there->base = address_add(there->base, (ptrdiff_t)control->base);
        return !control->is_on_device;
    }
    struct iovec hull = dt_hull(there);
    bool is_known =
        target->known_version == control->regions_version && covers(target->known_region, hull);
    return (is_known || search_neighbours(target, (uintptr_t)hull.iov_base)) &&
           covers(target->known_region, hull) && !target->known_region.is_on_device;
}

/* ---- Attaching ---- */

static void begin_change(const struct osc_window *window)
{
    window->control->regions_version++;
}

static void end_change(const struct osc_window *window)
{
    window->control->regions = (uintptr_t)window->regions;
    window->control->region_count = window->region_count;
    window->control->region_gap = window->region_gap;
    window->control->region_room = window->region_room;
    window->control->regions_version++;
}

/* Afterwards that many regions come before it. */
static void move_gap(struct osc_window *window, size_t to)
{
    size_t from = window->region_gap, length = window->region_room - window->region_count;
    struct osc_region *first = window->regions + size_min(from, to);
    if (to < from)
        memmove(first + length, first, (from - to) * sizeof *first);
    else if (to > from)
        memmove(first, first + length, (to - from) * sizeof *first);
    window->region_gap = to;
}

static int insert(struct osc_window *window, size_t at, struct osc_region region)
{
    if (window->region_count == window->region_room) {
        size_t room = 2 * window->region_room + 4;
        struct osc_region *regions = reallocarray(window->regions, room, sizeof region);
        if (!regions)
            return error_fail(MPI_ERR_RMA_ATTACH, "out of memory for the table of regions");
        window->regions = regions;
        window->region_room = room;
        window->region_gap = window->region_count;
    }
    move_gap(window, at);
    window->regions[window->region_gap++] = region;
    window->region_count++;
    return MPI_SUCCESS;
}

static int attach(struct osc_window *window, struct osc_region region)
{
    if (!region.bytes) {
        window->empty_regions++;
        return MPI_SUCCESS;
    }
    size_t at = count_up_to(window, region.base + region.bytes - 1);
    const struct osc_region before = at ? region_at(window, at - 1) : (struct osc_region){0};
    if (before.base + before.bytes > region.base)
        return error_fail(MPI_ERR_RMA_ATTACH,
                          "%" PRIu64 " bytes at %#" PRIx64 " overlap the %" PRIu64 " at %#" PRIx64
                          " that are attached already",
                          region.bytes, region.base, before.bytes, before.base);
    begin_change(window);
    int error = insert(window, at, region);
    end_change(window);
    return error;
}

static int detach(struct osc_window *window, const void *base)
{
    size_t after = count_up_to(window, (uintptr_t)base);
    if (after && region_at(window, after - 1).base == (uintptr_t)base) {
        begin_change(window);
        move_gap(window, after);
        window->region_gap--;
        window->region_count--;
        end_change(window);
    } else if (window->empty_regions) {
        window->empty_regions--;
    } else {
        return error_fail(MPI_ERR_BASE, "no memory that begins at %p is attached", base);
    }
    return MPI_SUCCESS;
}

static int dynamic_window_of(MPI_Win win, struct osc_window **window)
{
    int error = osc_window_of(win, window);
    if (!error && (*window)->flavor != MPI_WIN_FLAVOR_DYNAMIC)
        return error_fail(MPI_ERR_RMA_FLAVOR, "the window is not from MPI_Win_create_dynamic");
    return error;
}

int api_win_attach(MPI_Win win, void *base, MPI_Aint size)
{
    struct osc_window *window;
    struct dt_buffer memory;
    int error = dynamic_window_of(win, &window);
    if (!error && size < 0)
        error = error_fail(MPI_ERR_SIZE, "the size is negative: %lld", (long long)size);
    if (error || (error = type_buffer(base, size, MPI_BYTE, &memory, &(struct type *){0})))
        return error;
    pml_lock(osc.engine);
    error = attach(window,
                   (struct osc_region){(uintptr_t)base, (uint64_t)size, dt_is_on_device(&memory)});
    pml_unlock(osc.engine);
    return error;
}

int api_win_detach(MPI_Win win, const void *base)
{
    struct osc_window *window;
    int error = dynamic_window_of(win, &window);
    if (error)
        return error;
    pml_lock(osc.engine);
    error = detach(window, base);
    pml_unlock(osc.engine);
    return error;
}
