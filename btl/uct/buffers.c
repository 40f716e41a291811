/* Registered buffers that packets are built in and sent from. The pool grows by chunks, up to a
 * bound; beyond that, packets go through UCX's own buffers. */
#include "btl/uct/transport.h"

#include <stdlib.h>
#include <sys/mman.h>

enum { CHUNK_BUFFERS = 32 };

/* Whole pages of its own, since libibverbs may keep them from a forked child. */
struct chunk {
    struct link link;
    void *memory;
    size_t bytes;
    uct_mem_h handle;
};

static void on_sent(uct_completion_t *completion)
{
    buffer_release(CONTAINER_OF(completion, struct buffer, completion));
}

static void free_chunk(const struct transport *transport, struct chunk *chunk)
{
    if (chunk->handle != UCT_MEM_HANDLE_NULL)
        ucx.uct_md_mem_dereg(transport->lane_for[MESSAGES]->domain->md, chunk->handle);
    munmap(chunk->memory, chunk->bytes);
    free(chunk);
}

static struct chunk *make_chunk(const struct transport *transport, size_t bytes)
{
    const struct domain *domain = transport->lane_for[MESSAGES]->domain;
    struct chunk *chunk = malloc(sizeof *chunk);
    void *memory =
        chunk ? mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
              : MAP_FAILED;
    if (memory == MAP_FAILED) {
        free(chunk);
        return NULL;
    }
    *chunk = (struct chunk){.memory = memory, .bytes = bytes};
    uct_mem_h handle = UCT_MEM_HANDLE_NULL;
    if (domain->attr.cap.flags & UCT_MD_FLAG_NEED_MEMH &&
        ucx.uct_md_mem_reg(domain->md, memory, bytes,
                           UCT_MD_MEM_ACCESS_LOCAL_READ | UCT_MD_MEM_FLAG_HIDE_ERRORS,
                           &handle) != UCS_OK) {
        free_chunk(transport, chunk);
        return NULL;
    }
    chunk->handle = handle;
    return chunk;
}

/* After one failure it tries no more, as each try is a call into the kernel. */
struct buffer *buffers_grow(struct transport *transport)
{
    struct buffers *pool = &transport->buffers;
    size_t stride = size_round_up(sizeof(struct buffer) + transport->btl.max_packet, CACHE_LINE);
    struct chunk *chunk =
        pool->may_add >= CHUNK_BUFFERS ? make_chunk(transport, CHUNK_BUFFERS * stride) : NULL;
    pool->may_add = chunk ? pool->may_add - CHUNK_BUFFERS : 0;
    if (!chunk)
        return NULL;
    list_append(&pool->chunks, &chunk->link);
    for (size_t i = CHUNK_BUFFERS; i-- > 0;) {
        struct buffer *buffer = address_add(chunk->memory, (ptrdiff_t)(i * stride));
        *buffer = (struct buffer){
            .completion.func = on_sent, .pool = pool, .handle = chunk->handle, .holds = 1};
        buffer_release(buffer);
    }
    return pool->free;
}

void buffers_close(struct transport *transport)
{
    LIST_EACH (struct chunk, chunk, &transport->buffers.chunks, link)
        free_chunk(transport, chunk);
}
