#include "ompi/io/hints.h"

#include "ompi/core/info.h"
#include "opal/util/compiler.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Keeps the arithmetic of stripes within 64 bits. */
#define LARGEST_NUMBER (INT64_C(1) << 32)

enum form { SWITCH, OCTAL = 8, DECIMAL = 10 };

static const struct hint {
    const char *key;
    size_t offset;
    enum form form;
} known[] = {
    {"striping_unit", offsetof(struct hints, striping_unit), DECIMAL},
    {"striping_factor", offsetof(struct hints, striping_factor), DECIMAL},
    {"cb_nodes", offsetof(struct hints, cb_nodes), DECIMAL},
    {"cb_buffer_size", offsetof(struct hints, cb_buffer_size), DECIMAL},
    {"ind_rd_buffer_size", offsetof(struct hints, sieve_bytes[0]), DECIMAL},
    {"ind_wr_buffer_size", offsetof(struct hints, sieve_bytes[1]), DECIMAL},
    {"romio_cb_read", offsetof(struct hints, exchange[0]), SWITCH},
    {"romio_cb_write", offsetof(struct hints, exchange[1]), SWITCH},
    {"romio_ds_read", offsetof(struct hints, sieve[0]), SWITCH},
    {"romio_ds_write", offsetof(struct hints, sieve[1]), SWITCH},
    {"romio_lustre_ds_in_coll", offsetof(struct hints, sieve_in_exchange), SWITCH},
    {"file_perm", offsetof(struct hints, permissions), OCTAL},
};

static const char *const switches[] = {"automatic", "enable", "disable"};

static void parse(enum form form, const char *text, int64_t *value)
{
    if (form == SWITCH) {
        for (size_t i = 0; i < LENGTH_OF(switches); i++)
            if (strcasecmp(text, switches[i]) == 0)
                *value = (int64_t)i;
        return;
    }
    char *end;
    long long number = strtoll(text, &end, (int)form);
    if (number > 0 && !end[strspn(end, " ")])
        *value = number < LARGEST_NUMBER ? number : LARGEST_NUMBER;
}

/* The standard's hint collective_buffering is another name for both of ROMIO's. */
static bool buffers_collectively(const struct hints *hints)
{
    return hints->exchange[0] != HINT_DISABLE || hints->exchange[1] != HINT_DISABLE;
}

int hints_read(struct hints *hints, MPI_Info info)
{
    char text[MPI_MAX_INFO_VAL];
    int error = info_check(info);
    if (error || info == MPI_INFO_NULL)
        return error;
    if (info_find(info, "collective_buffering", text)) {
        if (strcmp(text, "false") == 0)
            hints->exchange[0] = hints->exchange[1] = HINT_DISABLE;
        else if (strcmp(text, "true") == 0 && !buffers_collectively(hints))
            hints->exchange[0] = hints->exchange[1] = HINT_AUTOMATIC;
    }
    for (const struct hint *hint = known; hint < known + LENGTH_OF(known); hint++)
        if (info_find(info, hint->key, text))
            parse(hint->form, text, address_add(hints, (ptrdiff_t)hint->offset));
    return MPI_SUCCESS;
}

int hints_report(const struct hints *hints, const char *filename, const char *memory_kinds,
                 MPI_Info *info)
{
    char numbers[LENGTH_OF(known)][24];
    struct info_pair pairs[LENGTH_OF(known) + 3] = {
        {"filename", strlen(filename) < MPI_MAX_INFO_VAL ? filename : NULL},
        {"mpi_memory_alloc_kinds", memory_kinds},
        {"collective_buffering", buffers_collectively(hints) ? "true" : "false"}};
    for (size_t i = 0; i < LENGTH_OF(known); i++) {
        int64_t value = *(const int64_t *)address_add(hints, (ptrdiff_t)known[i].offset);
        (void)snprintf(numbers[i], sizeof numbers[i],
                       known[i].form == OCTAL ? "%04" PRIo64 : "%" PRId64, value);
        pairs[3 + i].key = known[i].key;
        pairs[3 + i].value = known[i].form == SWITCH ? switches[value] : value ? numbers[i] : NULL;
    }
    return info_from_pairs(pairs, LENGTH_OF(pairs), info);
}
