/* A launcher's name service: values under keys, which all of its jobs can read at any time. It
 * holds published names, and what a parent and the processes that it spawns tell each other. */
#ifndef TERN_OPAL_JOB_BOARD_H
#define TERN_OPAL_JOB_BOARD_H

#include "opal/job/chunk.h"

/* Of letters, digits and dots. */
struct board_key {
    char text[64];
};

/* What a launcher's client provides. Each gives TERN_UNAVAILABLE if the launcher turns out to have
 * no such service. */
struct board {
    /* The key must not be in use: some launchers refuse that, with TERN_BAD_VALUE, and some don't.
     */
    enum tern_status (*post)(struct board *self, const char *key, const char *text);
    enum tern_status (*read)(struct board *self, const char *key, struct chunk *chunk);
    /* Only a key that this process has posted. */
    void (*withdraw)(struct board *self, const char *key);
};

PRINTF_LIKE(1, 2) struct board_key board_key(const char *format, ...);

/* These take values of any length. A reader sees all of a value, or gets TERN_NOT_FOUND. */
enum tern_status board_post(struct board *board, struct board_key key, const void *value,
                            size_t bytes);
/* After TERN_OK the caller frees the value's data. */
enum tern_status board_read(struct board *board, struct board_key key, struct modex_blob *value);
/* `bytes` is the length that was posted. */
void board_withdraw(struct board *board, struct board_key key, size_t bytes);

/* TERN_OK if the key has a value, and TERN_NOT_FOUND if not. */
enum tern_status board_find(struct board *board, struct board_key key);

#endif
