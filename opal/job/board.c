#include "opal/job/board.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

struct board_key board_key(const char *format, ...)
{
    struct board_key key;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(key.text, sizeof key.text, format, arguments);
    va_end(arguments);
    return key;
}

static struct board_key key_of_chunk(struct board_key key, size_t index)
{
    return board_key("%s.%zu", key.text, index);
}

static void withdraw_from(struct board *board, struct board_key key, size_t bytes, size_t first)
{
    for (size_t index = first; index < chunk_count(bytes); index++)
        board->withdraw(board, key_of_chunk(key, index).text);
}

/* The first chunk is posted last, and withdrawn first. */
enum tern_status board_post(struct board *board, struct board_key key, const void *value,
                            size_t bytes)
{
    for (size_t index = chunk_count(bytes); index-- > 0;) {
        enum tern_status status = board->post(board, key_of_chunk(key, index).text,
                                              chunk_encode(value, bytes, index).text);
        if (status != TERN_OK) {
            withdraw_from(board, key, bytes, index + 1);
            return status;
        }
    }
    return TERN_OK;
}

enum tern_status board_read(struct board *board, struct board_key key, struct modex_blob *value)
{
    *value = (struct modex_blob){0};
    enum tern_status status = TERN_RETRY;
    for (size_t index = 0; status == TERN_RETRY; index++) {
        struct chunk chunk;
        if ((status = board->read(board, key_of_chunk(key, index).text, &chunk)) != TERN_OK)
            break;
        status = chunk_decode(chunk.text, value);
        if (status == TERN_FAILED || status == TERN_NO_MEMORY)
            status_describe(status == TERN_FAILED ? "the launcher garbled '%s'"
                                                  : "no memory to look up '%s'",
                            key.text);
    }
    if (status != TERN_OK) {
        free(value->data);
        *value = (struct modex_blob){0};
    }
    return status;
}

void board_withdraw(struct board *board, struct board_key key, size_t bytes)
{
    withdraw_from(board, key, bytes, 0);
}

enum tern_status board_find(struct board *board, struct board_key key)
{
    return board->read(board, key_of_chunk(key, 0).text, &(struct chunk){0});
}
