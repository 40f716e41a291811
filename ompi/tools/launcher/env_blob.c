/* Each string is a netstring: its length, a colon, its bytes and a comma. Each variable's value is
 * in brackets, so that no launcher finds a blank, quote or = at its ends to strip. */
#include "ompi/tools/launcher/env_blob.h"

#include "ompi/tools/launcher/rank_map.h"
#include "ompi/tools/launcher/report.h"
#include "opal/job/wire.h"

#include <stdlib.h>
#include <string.h>

enum { PART_BYTES = 32 << 10 };

struct part_name {
    char text[sizeof ENV_BLOB_PREFIX + 20];
};

static struct part_name name_of(size_t part)
{
    struct part_name name;
    snprintf(name.text, sizeof name.text, ENV_BLOB_PREFIX "%zu", part);
    return name;
}

void env_blob_begin(struct env_blob *blob)
{
    *blob = (struct env_blob){0};
    if (!(blob->stream = open_memstream(&blob->text, &blob->length)))
        report_fatal(EXIT_FAILURE, "out of memory");
}

static void finish(struct env_blob *blob)
{
    if (ferror(blob->stream) || fclose(blob->stream) != 0)
        report_fatal(EXIT_FAILURE, "out of memory");
}

void env_blob_put(struct env_blob *blob, const char *string)
{
    fprintf(blob->stream, "%zu:%s,", strlen(string), string);
}

void env_blob_put_number(struct env_blob *blob, uint32_t number)
{
    char string[16];
    snprintf(string, sizeof string, "%u", number);
    env_blob_put(blob, string);
}

void env_blob_export(struct env_blob *blob)
{
    finish(blob);
    for (size_t part = 0; part * PART_BYTES < blob->length; part++) {
        char *value = format_or_exit("[%.*s]", PART_BYTES, blob->text + part * PART_BYTES);
        if (setenv(name_of(part).text, value, 1) != 0)
            report_fatal(EXIT_FAILURE, "out of memory");
        free(value);
    }
    free(blob->text);
}

struct env_blob env_blob_import(void)
{
    struct env_blob blob;
    env_blob_begin(&blob);
    const char *value;
    for (size_t part = 0; (value = getenv(name_of(part).text)) && strlen(value) >= 2; part++) {
        fwrite(value + 1, 1, strlen(value) - 2, blob.stream);
        unsetenv(name_of(part).text);
    }
    finish(&blob);
    return blob;
}

static _Noreturn void refuse_damage(void)
{
    report_fatal(EXIT_FAILURE,
                 "the launcher did not pass the variables " ENV_BLOB_PREFIX "* on unchanged");
}

char *env_blob_take(struct env_blob *blob)
{
    char *colon = NULL;
    size_t length = strtoul(blob->text + blob->at, &colon, 10);
    size_t start = (size_t)(colon - blob->text) + 1;
    if (*colon != ':' || length >= blob->length - start || blob->text[start + length] != ',')
        refuse_damage();
    blob->text[start + length] = '\0';
    blob->at = start + length + 1;
    return blob->text + start;
}

uint32_t env_blob_take_number(struct env_blob *blob)
{
    int32_t number = wire_number(env_blob_take(blob));
    if (number < 0)
        refuse_damage();
    return (uint32_t)number;
}

void env_blob_put_strings(struct env_blob *blob, char *const *words, uint32_t count)
{
    env_blob_put_number(blob, count);
    for (uint32_t i = 0; i < count; i++)
        env_blob_put(blob, words[i]);
}

char **env_blob_take_strings(struct env_blob *blob)
{
    uint32_t count = env_blob_take_number(blob);
    char **words = (char **)allocate_or_exit((size_t)count + 1, sizeof *words);
    for (uint32_t i = 0; i < count; i++)
        words[i] = env_blob_take(blob);
    return words;
}

void env_blob_put_optional(struct env_blob *blob, const char *string)
{
    env_blob_put(blob, string ? string : "");
}

char *env_blob_take_optional(struct env_blob *blob)
{
    char *string = env_blob_take(blob);
    return *string ? string : NULL;
}

/* Every rank gets the whole blob, so this puts only one period of the strings, as runs of equal
 * ones. That is short both for consecutive ranks and for round-robin. */
void env_blob_put_for_each_rank(struct env_blob *blob, const char *const *strings, uint32_t ranks)
{
    uint32_t period = strings ? rank_map_period(strings, ranks) : 0;
    env_blob_put_number(blob, period);
    for (uint32_t first = 0, end = 0; first < period; first = end) {
        while (end < period && strcmp(strings[end], strings[first]) == 0)
            end++;
        env_blob_put_number(blob, end - first);
        env_blob_put(blob, strings[first]);
    }
}

const char *env_blob_take_for_rank(struct env_blob *blob, uint32_t rank)
{
    const char *own = "";
    for (uint32_t period = env_blob_take_number(blob), first = 0; first < period;) {
        bool is_reached = first <= rank % period;
        first += env_blob_take_number(blob);
        const char *string = env_blob_take(blob);
        own = is_reached ? string : own;
    }
    return own;
}
