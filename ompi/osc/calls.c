/* MPI_Put, MPI_Get and the accumulates: checking their arguments. */
#include "ompi/comm/raise.h"
#include "ompi/core/api.h"
#include "ompi/osc/access.h"
#include "ompi/osc/epoch.h"
#include "ompi/osc/regions.h"
#include "ompi/osc/wait.h"
#include "ompi/request/request.h"

#include <inttypes.h>

struct argument {
    const void *address;
    MPI_Count count;
    MPI_Datatype type;
};

struct call {
    enum pml_window_call kind;
    struct argument origin, result; /* as far as the kind has them */
    const void *compared;
    int rank;
    MPI_Aint displacement;
    MPI_Count count;
    MPI_Datatype type;
    MPI_Op op;
    MPI_Request *request; /* may be null */
};

/* ---- Requests ---- */

static int report(struct request *request, MPI_Status *status)
{
    struct osc_window *window = request->state;
    status_fill(status, MPI_ANY_SOURCE, MPI_ANY_TAG, 0, false);
    if (!request->error)
        return MPI_SUCCESS;
    error_blame_holder((MPI_Win)window, OBJECT_WINDOW);
    pml_lock(osc.engine);
    failure_recall(&window->fault);
    pml_unlock(osc.engine);
    return request->error;
}

static int destroy(struct request *request)
{
    osc_release_window(request->state);
    return MPI_SUCCESS;
}

static const struct request_class request_class = {.report = report, .destroy = destroy};

static int begin_request(struct osc_window *window, struct request **request)
{
    if (!(*request = request_new(&request_class, NULL)))
        return MPI_ERR_NO_MEM;
    object_retain(&window->head.object);
    (*request)->state = window;
    request_begin(*request);
    return MPI_SUCCESS;
}

/* ---- Checks ---- */

static int buffer_of(struct argument argument, struct dt_buffer *buffer)
{
    return type_buffer(argument.address, argument.count, argument.type, buffer,
                       &(struct type *){0});
}

/* Its base is its distance from the displacement. */
static int target_buffer_of(const struct call *call, struct dt_buffer *there)
{
    int error = type_host_buffer((void *)NULL_PAGE_END, call->count, call->type, there,
                                 &(struct type *){0});
    there->base = address_add(there->base, -NULL_PAGE_END);
    return error;
}

/* Like a message, the data may be shorter than the buffer that takes it. */
static int fit(struct dt_buffer *to, const struct dt_buffer *from, const char *to_name,
               const char *from_name)
{
    if (from->bytes > to->bytes)
        return error_fail(MPI_ERR_TRUNCATE,
                          "the %s buffer's %zu bytes do not fit the %s buffer's %zu", from_name,
                          from->bytes, to_name, to->bytes);
    to->bytes = from->bytes;
    return MPI_SUCCESS;
}

static int check_elements(const struct type *target, MPI_Datatype handle, const char *name)
{
    struct type *type;
    if (handle == type_handle(target))
        return MPI_SUCCESS;
    int error = type_of(handle, &type);
    if (error || type->basic == target->basic ||
        (type->element.kind == target->element.kind && type->element.kind != TYPE_PAIR &&
         type->element.width == target->element.width))
        return error;
    return error_fail(MPI_ERR_TYPE, "the %s datatype's elements are not of the target's type, %s",
                      name, type_named(target->basic)->name);
}

/* An empty one may pair any operation with any type, as in mpi4py's tests. */
static int check_update(const struct call *call, struct osc_access *access)
{
    bool fetches = call->kind == PML_CALL_GET_ACCUMULATE, only_reads = call->op == MPI_NO_OP;
    struct type *type;
    int error = type_of(call->type == MPI_DATATYPE_NULL ? MPI_INT : call->type, &type);
    if (!error && only_reads && !fetches)
        error = error_fail(MPI_ERR_OP, "MPI_NO_OP is only for the calls that fetch");
    if (error ||
        (access->there.bytes && (error = osc_bind_update(&access->update, call->op, type))) ||
        (!only_reads && (error = buffer_of(call->origin, &access->origin))) ||
        (fetches && (error = buffer_of(call->result, &access->result))))
        return error;
    if (fetches && !only_reads && access->origin.bytes < access->there.bytes)
        return error_fail(MPI_ERR_COUNT,
                          "the origin buffer has %zu bytes, and the target buffer %zu",
                          access->origin.bytes, access->there.bytes);
    if ((!only_reads && (error = fit(&access->there, &access->origin, "target", "origin"))) ||
        (fetches && (error = fit(&access->result, &access->there, "result", "target"))) ||
        (access->origin.bytes && (error = check_elements(type, call->origin.type, "origin"))))
        return error;
    return access->result.bytes ? check_elements(type, call->result.type, "result") : MPI_SUCCESS;
}

enum { WIDEST_SWAP = 16 };

static int check_swap(const struct call *call, struct osc_access *access,
                      char operands[2 * WIDEST_SWAP])
{
    struct type *type;
    struct dt_buffer wanted, expected;
    int error = type_of(call->type, &type);
    if (error || (error = osc_bind_swap(&access->update, type)) ||
        (error = buffer_of(call->origin, &wanted)) ||
        (error = buffer_of((struct argument){call->compared, 1, call->type}, &expected)) ||
        (error = buffer_of(call->result, &access->result)))
        return error;
    size_t width = size_min(type->size, WIDEST_SWAP);
    access->origin = dt_contiguous(operands, 2 * width);
    return dt_pack(&wanted, 0, operands, width) && dt_pack(&expected, 0, operands + width, width)
               ? MPI_SUCCESS
               : MPI_ERR_OTHER;
}

static int check_buffers(const struct call *call, struct osc_access *access,
                         char operands[2 * WIDEST_SWAP])
{
    int error = target_buffer_of(call, &access->there);
    if (error)
        return error;
    access->kind = call->kind == PML_CALL_PUT   ? OSC_PUT
                   : call->kind == PML_CALL_GET ? OSC_GET
                                                : OSC_UPDATE;
    if (access->kind == OSC_UPDATE)
        return call->kind == PML_CALL_COMPARE_AND_SWAP ? check_swap(call, access, operands)
                                                       : check_update(call, access);
    if ((error =
             buffer_of(call->origin, access->kind == OSC_PUT ? &access->origin : &access->result)))
        return error;
    return access->kind == OSC_PUT ? fit(&access->there, &access->origin, "target", "origin")
                                   : fit(&access->result, &access->there, "origin", "target");
}

/* Moves the buffer to its displacement. Only the target knows what a dynamic window holds. */
static int check_place(const struct osc_window *window, const struct call *call,
                       struct dt_buffer *there)
{
    struct osc_shape shape = osc_shape_of(window, call->rank);
    bool is_dynamic = window->flavor == MPI_WIN_FLAVOR_DYNAMIC;
    ptrdiff_t offset;
    if (!is_dynamic && call->displacement < 0)
        return error_fail(MPI_ERR_DISP, "the displacement is negative: %lld",
                          (long long)call->displacement);
    if (!there->bytes)
        return MPI_SUCCESS;
    if (__builtin_mul_overflow(call->displacement, shape.unit, &offset))
        return error_fail(MPI_ERR_RMA_RANGE,
                          "displacement %lld, in units of %" PRIu64 " bytes, is beyond any window",
                          (long long)call->displacement, shape.unit);
    there->base = address_add(there->base, offset);
    if (is_dynamic || !osc_check_range(call->rank, shape.size, there))
        return MPI_SUCCESS;
    return error_fail(MPI_ERR_RMA_RANGE, "%s; the displacement is %lld, and its unit %" PRIu64,
                      status_text(), (long long)call->displacement, shape.unit);
}

/* ---- Any call ---- */

static int start(struct osc_window *window, const struct call *call, struct osc_access *access)
{
    char operands[2 * WIDEST_SWAP];
    int error = osc_check_rank(window, call->rank);
    if (error || (error = check_buffers(call, access, operands)) || call->rank == MPI_PROC_NULL)
        return error;
    if ((!(access->target = osc_ready_target(window, call->rank)) &&
         (error = osc_enter_epoch(window, call->rank, &access->target))) ||
        (error = check_place(window, call, &access->there)))
        return error;
    return access->there.bytes ? osc_start_access(access) : MPI_SUCCESS;
}

static NOINLINE int run(MPI_Win win, const struct call *call)
{
    struct osc_window *window;
    struct request *request = NULL;
    if (call->request)
        *call->request = MPI_REQUEST_NULL;
    int error = osc_window_of(win, &window);
    if (error || (call->request && (error = begin_request(window, &request))))
        return error;
    struct pml_call_start began = osc_call_begins(window);
    struct osc_access access = {.request = request};
    error = start(window, call, &access);
    osc_call_ends(window, began, call->kind, error ? MPI_PROC_NULL : call->rank,
                  error || !access.target ? 0 : access.there.bytes);
    if (access.request && !error) /* the wait for it will not poll */
        error = osc_pace(window, call->rank);
    if (access.request)
        request_finish(request, MPI_SUCCESS);
    if (request && error)
        request_destroy(request);
    else if (request)
        *call->request = request_handle(request);
    return error;
}

/* ---- Predefined types in mapped memory ---- */

/* The target, if the call needs none of the checks above but those that this makes. */
static ALWAYS_INLINE struct osc_target *plain_target(MPI_Win win, int rank, MPI_Aint displacement,
                                                     size_t bytes, char **memory)
{
    const struct osc_window *window = object_of(win, OBJECT_WINDOW);
    struct osc_target *target = LIKELY(window) ? osc_ready_target(window, rank) : NULL;
    uint64_t offset;
    if (UNLIKELY(!target || !target->memory ||
                 __builtin_mul_overflow((uint64_t)displacement, target->shape.unit, &offset) ||
                 offset > target->shape.size || bytes > target->shape.size - offset))
        return NULL;
    *memory = target->memory + offset;
    return target;
}

int api_put(const void *origin_addr, MPI_Count origin_count, MPI_Datatype origin_datatype,
            int target_rank, MPI_Aint target_disp, MPI_Count target_count,
            MPI_Datatype target_datatype, MPI_Win win)
{
    struct dt_buffer here;
    struct osc_target *target;
    char *there;
    if (LIKELY(origin_datatype == target_datatype && origin_count == target_count &&
               type_dense_buffer(origin_addr, origin_count, origin_datatype, &here) &&
               (target = plain_target(win, target_rank, target_disp, here.bytes, &there)))) {
        osc_note_stores(target);
        copy_bytes(there, here.base, here.bytes);
        return MPI_SUCCESS;
    }
    return run(win, &(struct call){PML_CALL_PUT,
                                   {origin_addr, origin_count, origin_datatype},
                                   .rank = target_rank,
                                   target_disp,
                                   target_count,
                                   target_datatype});
}

int api_get(void *origin_addr, MPI_Count origin_count, MPI_Datatype origin_datatype,
            int target_rank, MPI_Aint target_disp, MPI_Count target_count,
            MPI_Datatype target_datatype, MPI_Win win)
{
    struct dt_buffer here;
    char *there;
    if (LIKELY(origin_datatype == target_datatype && origin_count == target_count &&
               type_dense_buffer(origin_addr, origin_count, origin_datatype, &here) &&
               plain_target(win, target_rank, target_disp, here.bytes, &there))) {
        copy_bytes(here.base, there, here.bytes);
        return MPI_SUCCESS;
    }
    return run(win, &(struct call){PML_CALL_GET,
                                   {origin_addr, origin_count, origin_datatype},
                                   .rank = target_rank,
                                   target_disp,
                                   target_count,
                                   target_datatype});
}

int api_fetch_and_op(const void *origin_addr, void *result_addr, MPI_Datatype datatype,
                     int target_rank, MPI_Aint target_disp, MPI_Op op, MPI_Win win)
{
    struct dt_buffer origin, result;
    struct osc_update update;
    const struct osc_target *target;
    char *there;
    if (LIKELY(type_dense_buffer(result_addr, 1, datatype, &result) &&
               (op == MPI_NO_OP || type_dense_buffer(origin_addr, 1, datatype, &origin)) &&
               (target = plain_target(win, target_rank, target_disp, result.bytes, &there)) &&
               !osc_bind_update(&update, op, type_named(datatype)))) {
        struct osc_place place = {target->window, target->control,
                                  dt_contiguous(there, result.bytes), OSC_PROGRAM, NULL};
        return osc_apply_update(&place, &update, 0, origin_addr, result_addr, result.bytes);
    }
    return run(win, &(struct call){PML_CALL_GET_ACCUMULATE,
                                   {origin_addr, 1, datatype},
                                   {result_addr, 1, datatype},
                                   .rank = target_rank,
                                   target_disp,
                                   1,
                                   datatype,
                                   op});
}

/* ---- The other calls ---- */

int api_rput(const void *origin_addr, MPI_Count origin_count, MPI_Datatype origin_datatype,
             int target_rank, MPI_Aint target_disp, MPI_Count target_count,
             MPI_Datatype target_datatype, MPI_Win win, MPI_Request *request)
{
    return run(win, &(struct call){PML_CALL_PUT,
                                   {origin_addr, origin_count, origin_datatype},
                                   .rank = target_rank,
                                   target_disp,
                                   target_count,
                                   target_datatype,
                                   .request = request});
}

int api_rget(void *origin_addr, MPI_Count origin_count, MPI_Datatype origin_datatype,
             int target_rank, MPI_Aint target_disp, MPI_Count target_count,
             MPI_Datatype target_datatype, MPI_Win win, MPI_Request *request)
{
    return run(win, &(struct call){PML_CALL_GET,
                                   {origin_addr, origin_count, origin_datatype},
                                   .rank = target_rank,
                                   target_disp,
                                   target_count,
                                   target_datatype,
                                   .request = request});
}

int api_raccumulate(const void *origin_addr, MPI_Count origin_count, MPI_Datatype origin_datatype,
                    int target_rank, MPI_Aint target_disp, MPI_Count target_count,
                    MPI_Datatype target_datatype, MPI_Op op, MPI_Win win, MPI_Request *request)
{
    return run(win, &(struct call){PML_CALL_ACCUMULATE,
                                   {origin_addr, origin_count, origin_datatype},
                                   .rank = target_rank,
                                   target_disp,
                                   target_count,
                                   target_datatype,
                                   op,
                                   request});
}

int api_accumulate(const void *origin_addr, MPI_Count origin_count, MPI_Datatype origin_datatype,
                   int target_rank, MPI_Aint target_disp, MPI_Count target_count,
                   MPI_Datatype target_datatype, MPI_Op op, MPI_Win win)
{
    return api_raccumulate(origin_addr, origin_count, origin_datatype, target_rank, target_disp,
                           target_count, target_datatype, op, win, NULL);
}

int api_rget_accumulate(const void *origin_addr, MPI_Count origin_count,
                        MPI_Datatype origin_datatype, void *result_addr, MPI_Count result_count,
                        MPI_Datatype result_datatype, int target_rank, MPI_Aint target_disp,
                        MPI_Count target_count, MPI_Datatype target_datatype, MPI_Op op,
                        MPI_Win win, MPI_Request *request)
{
    return run(win, &(struct call){PML_CALL_GET_ACCUMULATE,
                                   {origin_addr, origin_count, origin_datatype},
                                   {result_addr, result_count, result_datatype},
                                   .rank = target_rank,
                                   target_disp,
                                   target_count,
                                   target_datatype,
                                   op,
                                   request});
}

int api_get_accumulate(const void *origin_addr, MPI_Count origin_count,
                       MPI_Datatype origin_datatype, void *result_addr, MPI_Count result_count,
                       MPI_Datatype result_datatype, int target_rank, MPI_Aint target_disp,
                       MPI_Count target_count, MPI_Datatype target_datatype, MPI_Op op, MPI_Win win)
{
    return api_rget_accumulate(origin_addr, origin_count, origin_datatype, result_addr,
                               result_count, result_datatype, target_rank, target_disp,
                               target_count, target_datatype, op, win, NULL);
}

int api_compare_and_swap(const void *origin_addr, const void *compare_addr, void *result_addr,
                         MPI_Datatype datatype, int target_rank, MPI_Aint target_disp, MPI_Win win)
{
    return run(win, &(struct call){PML_CALL_COMPARE_AND_SWAP,
                                   {origin_addr, 1, datatype},
                                   {result_addr, 1, datatype},
                                   compare_addr,
                                   target_rank,
                                   target_disp,
                                   1,
                                   datatype,
                                   .op = MPI_OP_NULL});
}
