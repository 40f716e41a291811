/* Bytes as text that every launcher stores unchanged. Launchers advertise values of 1024
 * characters, but some allow only that much for the whole line. So a value travels in chunks, each
 * a letter that says if it is the last, and then base64 without padding. */
#ifndef TERN_OPAL_JOB_CHUNK_H
#define TERN_OPAL_JOB_CHUNK_H

#include "opal/job/modex.h"

enum { CHUNK_DIGITS = 768, CHUNK_BYTES = CHUNK_DIGITS / 4 * 3 };

struct chunk {
    char text[1 + CHUNK_DIGITS + 1];
};

/* An empty value has one. */
static inline size_t chunk_count(size_t bytes)
{
    return bytes ? (bytes - 1) / CHUNK_BYTES + 1 : 1;
}

struct chunk chunk_encode(const void *value, size_t bytes, size_t index);

/* Appends a chunk's bytes to `value`. TERN_RETRY if another chunk follows, and TERN_FAILED if
 * chunk_encode makes no such text. The caller sets the message of an error. */
enum tern_status chunk_decode(const char *text, struct modex_blob *value);

#endif
