#include "opal/job/wire.h"

#include "opal/sys/local_socket.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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

/* Reads a number and steps past it; -1 if there is none. */
static int32_t take_number(const char **at)
{
    if (!isdigit((unsigned char)**at))
        return -1;
    char *end = NULL;
    long long number = strtoll(*at, &end, 10);
    *at = end;
    return number > INT32_MAX ? -1 : (int32_t)number;
}

int32_t wire_number(const char *text)
{
    int32_t number = text ? take_number(&text) : -1;
    return number >= 0 && !*text ? number : -1;
}

int32_t wire_number_field(const char *line, const char *key)
{
    char text[WIRE_KEY_MAX];
    return wire_field(line, key, text, sizeof text) ? wire_number(text) : -1;
}

long wire_abort_code(const char *line)
{
    char text[WIRE_KEY_MAX];
    return wire_field(line, "exitcode", text, sizeof text) ? strtol(text, NULL, 10) : EXIT_FAILURE;
}

const char *wire_text(const char *line)
{
    const char *field = strstr(line, " text=");
    return field ? field + strlen(" text=") : NULL;
}

bool wire_send(int socket, const char *line, int descriptor)
{
    return local_socket_send(socket, (struct local_socket_name){0},
                             (struct iovec){(char *)line, strlen(line)}, descriptor, true);
}

// NOLINTNEXTLINE(readability-non-const-parameter): recvmsg writes the text
ssize_t wire_receive(int socket, char *text, size_t room, int flags, int *descriptor)
{
    int received;
    ssize_t got = local_socket_take(socket, (struct iovec){text, room}, flags, &received);
    if (received >= 0) {
        if (*descriptor >= 0)
            close(*descriptor);
        *descriptor = received;
    }
    return got;
}

static bool take(const char **at, const char *expected)
{
    bool found = strncmp(*at, expected, strlen(expected)) == 0;
    *at += found ? strlen(expected) : 0;
    return found;
}

struct block {
    int64_t first_host, hosts, ranks_each;
};

static bool take_block(const char **at, struct block *block)
{
    bool is_triple = take(at, "(");
    *block = (struct block){take_number(at), 1, 1};
    if (is_triple) {
        block->hosts = take(at, ",") ? take_number(at) : -1;
        block->ranks_each = take(at, ",") ? take_number(at) : -1;
    }
    return block->first_host >= 0 && block->hosts > 0 && block->ranks_each > 0 &&
           (!is_triple || take(at, ")"));
}

/* Goes through a mapping's blocks, with its repeats written out. */
struct walk {
    const char *start, *at;
    const char *bracket; /* the first block of the repeat under way; or null */
    int32_t rounds;      /* of that repeat, so far */
};

static bool next_block(struct walk *walk, struct block *block)
{
    if (walk->bracket && take(&walk->at, "]x")) {
        int32_t rounds = take_number(&walk->at);
        if (rounds <= 0)
            return false;
        if (++walk->rounds < rounds) {
            walk->at = walk->bracket;
            return take_block(&walk->at, block);
        }
        walk->bracket = NULL;
    }
    if (!walk->bracket && strcmp(walk->at, ")") == 0)
        walk->at = walk->start;
    if (!take(&walk->at, ","))
        return false;
    if (!walk->bracket && take(&walk->at, "[")) {
        walk->bracket = walk->at;
        walk->rounds = 0;
    }
    return take_block(&walk->at, block);
}

enum { BEYOND = -1, MALFORMED = -2 };

static int64_t search_rounds(const char **at, int64_t *rank, bool in_brackets);

/* Steps over a list of blocks until one holds `*rank`, and returns that rank's host. If none does,
 * gives BEYOND, with the ranks of the list subtracted from `*rank`. */
static int64_t search_list(const char **at, int64_t *rank, bool in_brackets)
{
    int64_t host = BEYOND;
    do {
        struct block block;
        if (!in_brackets && take(at, "["))
            host = search_rounds(at, rank, true);
        else if (!take_block(at, &block))
            host = MALFORMED;
        else if (*rank < block.hosts * block.ranks_each)
            host = block.first_host + *rank / block.ranks_each;
        else
            *rank -= block.hosts * block.ranks_each;
    } while (host == BEYOND && take(at, ","));
    return host;
}

/* The same for a list that repeats: N times in "[...]xN", and without end otherwise. */
static int64_t search_rounds(const char **at, int64_t *rank, bool in_brackets)
{
    const char *start = *at;
    int64_t wanted = *rank, host = search_list(at, rank, in_brackets);
    if (host != BEYOND)
        return host;
    int64_t period = wanted - *rank;
    int64_t rounds = !in_brackets ? INT64_MAX : take(at, "]x") ? take_number(at) : 0;
    if (rounds <= 0 || period <= 0)
        return MALFORMED;
    if (wanted / period >= rounds) {
        *rank = wanted - rounds * period;
        return BEYOND;
    }
    *rank = wanted % period;
    return search_list(&start, rank, in_brackets);
}

int64_t wire_node_of(const char *mapping, uint32_t rank)
{
    return take(&mapping, "(vector,") ? search_rounds(&mapping, &(int64_t){rank}, false)
                                      : MALFORMED;
}

uint32_t wire_local_ranks(const char *mapping, uint32_t rank, uint32_t size, uint32_t *ranks)
{
    int64_t host = wire_node_of(mapping, rank);
    if (!take(&mapping, "(vector"))
        return 0;
    struct walk walk = {.start = mapping, .at = mapping};
    uint32_t found = 0;
    struct block block;
    for (int64_t start = 0; start < size; start += block.hosts * block.ranks_each) {
        if (!next_block(&walk, &block))
            return 0;
        int64_t index = host - block.first_host;
        if (index < 0 || index >= block.hosts)
            continue;
        int64_t first = start + index * block.ranks_each;
        for (int64_t at = first; at < first + block.ranks_each && at < size; at++, found++)
            if (ranks)
                ranks[found] = (uint32_t)at;
    }
    return found;
}

void wire_list_nodes(const char *mapping, uint32_t size, uint32_t *nodes)
{
    take(&mapping, "(vector");
    struct walk walk = {.start = mapping, .at = mapping};
    struct block block;
    for (uint32_t rank = 0; rank < size && next_block(&walk, &block);)
        for (int64_t i = 0; i < block.hosts * block.ranks_each && rank < size; i++)
            nodes[rank++] = (uint32_t)(block.first_host + i / block.ranks_each);
}
