/* An entry is its key, a null, the value's length in network order, and the value. */
#include "opal/job/bundle.h"

#include "opal/job/client.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

enum tern_status bundle_put(struct bundle *bundle, const char *key, const void *value, size_t bytes)
{
    uint32_t length = htonl((uint32_t)bytes);
    size_t key_bytes = strlen(key) + 1, total = bundle->bytes + key_bytes + sizeof length + bytes;
    char *data = bytes <= UINT32_MAX ? realloc(bundle->data, total) : NULL;
    if (!data)
        return status_fail(TERN_NO_MEMORY, "no memory to publish '%s'", key);
    memcpy(data + bundle->bytes, key, key_bytes);
    memcpy(data + bundle->bytes + key_bytes, &length, sizeof length);
    if (bytes)
        memcpy(data + total - bytes, value, bytes);
    *bundle = (struct bundle){data, total};
    return TERN_OK;
}

enum tern_status bundle_get(struct bundle bundle, uint32_t rank, const char *key, void *value,
                            size_t *bytes)
{
    const char *found = NULL;
    size_t found_length = 0;
    for (size_t at = 0; at < bundle.bytes;) {
        const char *entry = bundle.data + at;
        uint32_t length = 0;
        at += strnlen(entry, bundle.bytes - at) + 1 + sizeof length;
        if (at <= bundle.bytes)
            memcpy(&length, bundle.data + at - sizeof length, sizeof length);
        if (at + ntohl(length) > bundle.bytes)
            return status_fail(TERN_FAILED, "the launcher cut short what rank %u published", rank);
        if (strcmp(entry, key) == 0) {
            found = bundle.data + at;
            found_length = ntohl(length);
        }
        at += ntohl(length);
    }
    return found ? job_return_value(key, found, found_length, value, bytes)
                 : job_key_not_found(rank, key);
}
