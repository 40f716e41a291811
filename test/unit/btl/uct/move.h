/* A get or put by node 0 on node 1's memory. */
#ifndef TEST_UNIT_BTL_UCT_MOVE_H
#define TEST_UNIT_BTL_UCT_MOVE_H

#include "test/unit/btl/uct/pair.h"

#include <sys/mman.h>

enum { BYTES = 256 << 10 };

struct move {
    struct btl_completion completion;
    enum tern_status status;
    struct btl_region *local, *remote;
};

char *map_filled(size_t bytes, char value);
/* With the move's regions, which are set. */
void move_start(struct move *move, bool put, char *local, char *remote, size_t bytes);
/* Registers both ends first, and reaches `overrun` bytes beyond what node 1 has registered. */
void move_begin(struct move *move, bool put, char *local, char *remote, size_t bytes,
                size_t overrun);
enum tern_status move_await(struct move *move);
/* Deregisters both ends too. */
enum tern_status move_finish(struct move *move);

#endif
