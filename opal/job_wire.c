#include "opal/job_wire.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

bool wire_field(const char *line, const char *key, char *value, size_t room)
{
    size_t key_length = strlen(key);
    for (const char *at = line; *at; at += strspn(at, " \n")) {
        size_t length = strcspn(at, " \n");
        if (strncmp(at, key, key_length) == 0 && at[key_length] == '=') {
            length -= key_length + 1;
            if (length >= room)
                return false;
            memcpy(value, at + key_length + 1, length);
            value[length] = '\0';
            return true;
        }
        at += length;
    }
    return false;
}

bool wire_field_is(const char *line, const char *key, const char *expected)
{
    char value[WIRE_KEY_MAX];
    return wire_field(line, key, value, sizeof value) && strcmp(value, expected) == 0;
}

/* Reads a number that ends at `terminator`, and steps past both. */
static int32_t take_number(const char **at, char terminator)
{
    if (!isdigit((unsigned char)**at))
        return -1;
    char *end = NULL;
    long long number = strtoll(*at, &end, 10);
    if (*end != terminator || number > INT32_MAX)
        return -1;
    *at = end + 1;
    return (int32_t)number;
}

int32_t wire_number(const char *text)
{
    return text ? take_number(&text, '\0') : -1;
}

struct block {
    int64_t first_host, hosts, ranks_each;
};

/* The shortest block is ",(0,1,1)". */
enum { BLOCKS_MAX = WIRE_VALUE_MAX / 8 };

static size_t parse_blocks(const char *text, struct block blocks[BLOCKS_MAX])
{
    static const char opening[] = "(vector";
    if (strncmp(text, opening, sizeof opening - 1) != 0)
        return 0;
    text += sizeof opening - 1;
    size_t count = 0;
    while (count < BLOCKS_MAX && strncmp(text, ",(", 2) == 0) {
        struct block *block = &blocks[count++];
        text += 2;
        block->first_host = take_number(&text, ',');
        block->hosts = take_number(&text, ',');
        block->ranks_each = take_number(&text, ')');
        if (block->first_host < 0 || block->hosts <= 0 || block->ranks_each <= 0)
            return 0;
    }
    return strcmp(text, ")") == 0 ? count : 0;
}

static int64_t host_of(const struct block *blocks, size_t count, int64_t rank)
{
    for (size_t i = 0;; i = (i + 1) % count) {
        if (rank < blocks[i].hosts * blocks[i].ranks_each)
            return blocks[i].first_host + rank / blocks[i].ranks_each;
        rank -= blocks[i].hosts * blocks[i].ranks_each;
    }
}

uint32_t wire_local_ranks(const char *mapping, uint32_t rank, uint32_t size, uint32_t *ranks)
{
    struct block blocks[BLOCKS_MAX];
    size_t count = parse_blocks(mapping, blocks);
    if (!count)
        return 0;
    int64_t host = host_of(blocks, count, rank);
    uint32_t found = 0;
    int64_t start = 0;
    for (size_t i = 0; start < size; i = (i + 1) % count) {
        const struct block *block = &blocks[i];
        int64_t place = host - block->first_host;
        if (place >= 0 && place < block->hosts) {
            int64_t first = start + place * block->ranks_each;
            for (int64_t at = first; at < first + block->ranks_each && at < size; at++, found++)
                if (ranks)
                    ranks[found] = (uint32_t)at;
        }
        start += block->hosts * block->ranks_each;
    }
    return found;
}
