#include "test/unit/btl/uct/move.h"

static void on_done(struct btl_completion *completion, enum tern_status status)
{
    ((struct move *)completion)->status = status;
}

char *map_filled(size_t bytes, char value)
{
    char *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(memory, MAP_FAILED);
    return memset(memory, value, bytes);
}

void move_start(struct move *move, bool put, char *local, char *remote, size_t bytes)
{
    const struct btl_ops *ops = nodes[0].btl->ops;
    struct btl_access access = {&(struct iovec){local, bytes},
                                1,
                                move->local,
                                &(struct btl_segment){(uintptr_t)remote, bytes},
                                1,
                                move->remote->key,
                                move->remote->key_bytes,
                                &move->completion};
    move->completion.done = on_done;
    move->status = (put ? ops->put : ops->get)(nodes[0].endpoint, &access);
}

void move_begin(struct move *move, bool put, char *local, char *remote, size_t bytes,
                size_t overrun)
{
    struct btl *btl = nodes[0].btl, *other = nodes[1].btl;
    move->local = btl->ops->register_memory(btl, local, bytes, put ? BTL_SOURCE : BTL_TARGET);
    move->remote = other->ops->register_memory(other, remote, bytes, put ? BTL_TARGET : BTL_SOURCE);
    move_start(move, put, local, remote + overrun, bytes);
}

enum tern_status move_await(struct move *move)
{
    while (move->status == TERN_PENDING)
        pair_poll();
    return move->status;
}

enum tern_status move_finish(struct move *move)
{
    move_await(move);
    nodes[0].btl->ops->deregister_memory(nodes[0].btl, move->local);
    nodes[1].btl->ops->deregister_memory(nodes[1].btl, move->remote);
    return move->status;
}
