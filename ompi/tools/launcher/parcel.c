/* A word is its length, a colon, its bytes and a comma. Each variable's value is in brackets, so
 * that no launcher finds a blank, quote or = at its ends to strip. */
#include "ompi/tools/launcher/parcel.h"

#include "ompi/tools/launcher/report.h"
#include "opal/job/wire.h"

#include <stdlib.h>
#include <string.h>

enum { PART_BYTES = 32 << 10 };

struct part_name {
    char text[sizeof PARCEL_PREFIX + 20];
};

static struct part_name name_of(size_t part)
{
    struct part_name name;
    snprintf(name.text, sizeof name.text, PARCEL_PREFIX "%zu", part);
    return name;
}

void parcel_begin(struct parcel *parcel)
{
    *parcel = (struct parcel){0};
    if (!(parcel->stream = open_memstream(&parcel->text, &parcel->length)))
        report_fatal(EXIT_FAILURE, "out of memory");
}

static void finish(struct parcel *parcel)
{
    if (ferror(parcel->stream) || fclose(parcel->stream) != 0)
        report_fatal(EXIT_FAILURE, "out of memory");
}

void parcel_put(struct parcel *parcel, const char *word)
{
    fprintf(parcel->stream, "%zu:%s,", strlen(word), word);
}

void parcel_put_number(struct parcel *parcel, uint32_t number)
{
    char word[16];
    snprintf(word, sizeof word, "%u", number);
    parcel_put(parcel, word);
}

void parcel_export(struct parcel *parcel)
{
    finish(parcel);
    for (size_t part = 0; part * PART_BYTES < parcel->length; part++) {
        char *value = format_or_exit("[%.*s]", PART_BYTES, parcel->text + part * PART_BYTES);
        if (setenv(name_of(part).text, value, 1) != 0)
            report_fatal(EXIT_FAILURE, "out of memory");
        free(value);
    }
    free(parcel->text);
}

struct parcel parcel_import(void)
{
    struct parcel parcel;
    parcel_begin(&parcel);
    const char *value;
    for (size_t part = 0; (value = getenv(name_of(part).text)) && strlen(value) >= 2; part++) {
        fwrite(value + 1, 1, strlen(value) - 2, parcel.stream);
        unsetenv(name_of(part).text);
    }
    finish(&parcel);
    return parcel;
}

static _Noreturn void refuse_damage(void)
{
    report_fatal(EXIT_FAILURE,
                 "the launcher did not pass the variables " PARCEL_PREFIX "* on unchanged");
}

char *parcel_take(struct parcel *parcel)
{
    char *colon = NULL;
    size_t length = strtoul(parcel->text + parcel->at, &colon, 10);
    size_t start = (size_t)(colon - parcel->text) + 1;
    if (*colon != ':' || length >= parcel->length - start || parcel->text[start + length] != ',')
        refuse_damage();
    parcel->text[start + length] = '\0';
    parcel->at = start + length + 1;
    return parcel->text + start;
}

uint32_t parcel_take_number(struct parcel *parcel)
{
    int32_t number = wire_number(parcel_take(parcel));
    if (number < 0)
        refuse_damage();
    return (uint32_t)number;
}
