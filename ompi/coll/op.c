#include "ompi/coll/op.h"
#include "ompi/core/api.h"

#include <stdlib.h>

/* How much a user's function gets at a time, where its operands have to be copied. */
enum { STAGE_BYTES = 64 * 1024 };

struct op {
    struct object object;
    MPI_User_function *function;
    MPI_User_function_c *function_c;
    bool commutative;
};

static bool is_one_sided(MPI_Op op)
{
    return op == MPI_REPLACE || op == MPI_NO_OP;
}

static int user_op_of(MPI_Op handle, struct op **op)
{
    *op = object_of(handle, OBJECT_OP);
    if (*op)
        return MPI_SUCCESS;
    if (handle == MPI_OP_NULL)
        return error_fail(MPI_ERR_OP, "the operation is MPI_OP_NULL");
    return error_fail(MPI_ERR_OP, "%p is not an operation, or has been freed", (void *)handle);
}

static int create(struct op model, MPI_Op *handle)
{
    if (!model.function && !model.function_c)
        return error_fail(MPI_ERR_ARG, "user_fn is a null pointer");
    struct op *op = malloc(sizeof *op);
    if (!op)
        return error_no_memory();
    *op = model;
    object_init(&op->object, OBJECT_OP);
    *handle = (MPI_Op)op;
    return MPI_SUCCESS;
}

int api_op_create(MPI_User_function *user_fn, int commute, MPI_Op *op)
{
    return create((struct op){.function = user_fn, .commutative = commute}, op);
}

int api_op_create_c(MPI_User_function_c *user_fn, int commute, MPI_Op *op)
{
    return create((struct op){.function_c = user_fn, .commutative = commute}, op);
}

int api_op_free(MPI_Op *op)
{
    if (kernel_op_name(*op) || is_one_sided(*op))
        return error_fail(MPI_ERR_OP, "a predefined operation cannot be freed");
    struct op *user;
    int error = user_op_of(*op, &user);
    if (error)
        return error;
    object_end(&user->object);
    free(user);
    *op = MPI_OP_NULL;
    return MPI_SUCCESS;
}

int api_op_commutative(MPI_Op op, int *commute)
{
    if (kernel_op_name(op) || is_one_sided(op)) {
        *commute = !is_one_sided(op);
        return MPI_SUCCESS;
    }
    struct op *user;
    int error = user_op_of(op, &user);
    if (!error)
        *commute = user->commutative;
    return error;
}

static COLD int refuse_pair(const char *op_name, const struct type *type)
{
    if (type->basic == MPI_DATATYPE_NULL)
        return error_fail(MPI_ERR_OP, "%s needs a datatype whose elements all have one type",
                          op_name);
    char name[MPI_MAX_OBJECT_NAME] = "";
    int length;
    api_type_get_name(type->basic, name, &length);
    return error_fail(MPI_ERR_OP, "%s is not defined on %s", op_name, name);
}

int reducer_bind_user(struct reducer *reducer, MPI_Op op, struct type *type)
{
    if (kernel_op_name(op))
        return refuse_pair(kernel_op_name(op), type);
    if (is_one_sided(op))
        return error_fail(MPI_ERR_OP, "MPI_REPLACE and MPI_NO_OP are not reductions");
    struct op *user;
    int error = user_op_of(op, &user);
    if (error)
        return error;
    *reducer = (struct reducer){.unit = size_max(type->size, 1),
                                .commutative = user->commutative,
                                .function = user->function,
                                .function_c = user->function_c,
                                .type = type};
    return MPI_SUCCESS;
}

/* `count` elements at `address`, which have passed the call's checks in larger numbers. */
static struct dt_buffer laid_out(const struct reducer *reducer, void *address, size_t count)
{
    struct dt_buffer buffer = {0};
    struct type *owner;
    type_host_buffer(address, (MPI_Count)count, type_handle(reducer->type), &buffer, &owner);
    return buffer;
}

/* Room for a batch, with the padding that a function may touch when it assigns structures. */
static void *take_stage(const struct reducer *reducer, struct scratch *scratch)
{
    const struct type *type = reducer->type;
    ptrdiff_t low = type->true_lb, high = low + type->true_extent;
    ptrdiff_t stride = (ptrdiff_t)(reducer->batch - 1) * type->extent;
    if (type->lb < low)
        low = type->lb;
    if (type->lb + type->extent > high)
        high = type->lb + type->extent;
    *(stride < 0 ? &low : &high) += stride;
    low -= (ptrdiff_t)((size_t)low % SCRATCH_ALIGNMENT);
    void *memory = scratch_take(scratch, (size_t)high - (size_t)low);
    return memory ? address_add(memory, -low) : NULL;
}

bool reducer_take_stages(struct reducer *reducer, struct scratch *scratch, size_t bytes)
{
    const struct type *type = reducer->type;
    size_t count = bytes / reducer->unit;
    if (count == 0)
        return true;
    struct dt_buffer probe = laid_out(reducer, scratch, 1);
    reducer->dense = !probe.layout && type->true_lb == 0 && type->extent == (ptrdiff_t)type->size;
    size_t spacing = size_max(type->size, (size_t)labs(type->extent));
    reducer->batch = size_min(count, size_max(STAGE_BYTES / spacing, 1));
    for (int i = 0; i < (reducer->dense ? 1 : 2); i++) {
        reducer->stages[i] = take_stage(reducer, scratch);
        if (!reducer->stages[i])
            return false;
    }
    return true;
}

static void call_user(const struct reducer *reducer, const void *in, void *inout, size_t count)
{
    MPI_Datatype handle = type_handle(reducer->type);
    if (reducer->function)
        reducer->function((void *)in, inout, &(int){(int)count}, &handle);
    else
        reducer->function_c((void *)in, inout, &(MPI_Count){(MPI_Count)count}, &handle);
}

static void *stage(const struct reducer *reducer, int which, const void *packed, size_t count)
{
    struct dt_buffer buffer = laid_out(reducer, reducer->stages[which], count);
    dt_unpack(&buffer, 0, packed, buffer.bytes);
    return reducer->stages[which];
}

static void apply_batch(const struct reducer *reducer, void *out, const void *left,
                        const void *right, size_t count)
{
    if (reducer->dense && out != left) {
        if (out != right)
            memcpy(out, right, count * reducer->unit);
        call_user(reducer, left, out, count);
        return;
    }
    call_user(reducer, reducer->dense ? left : stage(reducer, 1, left, count),
              stage(reducer, 0, right, count), count);
    struct dt_buffer result = laid_out(reducer, reducer->stages[0], count);
    dt_pack(&result, 0, out, result.bytes);
}

void reducer_apply_user(const struct reducer *reducer, void *out, const void *left,
                        const void *right, size_t bytes)
{
    size_t batch = reducer->dense && out == right ? INT_MAX : reducer->batch;
    for (size_t at = 0, count; at < bytes; at += count * reducer->unit) {
        count = size_min((bytes - at) / reducer->unit, batch);
        apply_batch(reducer, (char *)out + at, (const char *)left + at, (const char *)right + at,
                    count);
    }
}
