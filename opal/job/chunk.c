#include "opal/job/chunk.h"

#include <stdlib.h>
#include <string.h>

enum { MORE_CHUNKS = 'm', LAST_CHUNK = 'z' };
static const char base64[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

struct chunk chunk_encode(const void *value, size_t bytes, size_t index)
{
    const unsigned char *data = address_add(value, (ptrdiff_t)(index * CHUNK_BYTES));
    struct chunk chunk = {{index + 1 == chunk_count(bytes) ? LAST_CHUNK : MORE_CHUNKS}};
    bytes = size_min(bytes - index * CHUNK_BYTES, CHUNK_BYTES);
    for (size_t bit = 0; bit < 8 * bytes; bit += 6) {
        size_t at = bit / 8;
        unsigned pair = (unsigned)data[at] << 8 | (at + 1 < bytes ? data[at + 1] : 0U);
        chunk.text[1 + bit / 6] = base64[pair >> (10 - bit % 8) & 63];
    }
    return chunk;
}

enum tern_status chunk_decode(const char *text, struct modex_blob *value)
{
    char kind = *text;
    if (kind != MORE_CHUNKS && kind != LAST_CHUNK)
        return TERN_FAILED;
    size_t digits = strspn(text + 1, base64);
    if (text[1 + digits] || digits > CHUNK_DIGITS || (kind == MORE_CHUNKS && digits < CHUNK_DIGITS))
        return TERN_FAILED;
    char *data = realloc(value->data, value->bytes + CHUNK_BYTES);
    if (!data)
        return TERN_NO_MEMORY;
    value->data = data;
    for (unsigned bits = 0, held = 0; *++text;) {
        bits = (bits & 63) << 6 | (unsigned)(strchr(base64, *text) - base64);
        if ((held += 6) >= 8) {
            held -= 8;
            data[value->bytes++] = (char)(bits >> held);
        }
    }
    return kind == MORE_CHUNKS ? TERN_RETRY : TERN_OK;
}
