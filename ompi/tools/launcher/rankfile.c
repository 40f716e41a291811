#include "ompi/tools/launcher/rankfile.h"

#include "ompi/tools/launcher/cpu_list.h"
#include "ompi/tools/launcher/hostfile.h"
#include "ompi/tools/launcher/report.h"
#include "opal/job/wire.h"
#include "opal/util/text_file.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define SEPARATORS " \t="

struct rankfile_line {
    uint32_t host;  /* an index in the list */
    char *cpu_list; /* from malloc; empty for no binding, and null if the rank has no line */
};

static _Noreturn void refuse(const char *where)
{
    report_fatal(EXIT_USAGE, "%s: write rank N=HOST slot=CORES, with cores such as 0-3 or 1:0,2",
                 where);
}

static uint32_t find_host(struct host_list *list, uint32_t listed, char *word, const char *where)
{
    if (*word != '+')
        return hostfile_add(list, word, 0, where);
    int32_t index = word[1] == 'n' || word[1] == 'N' ? wire_number(word + 2) : -1;
    if (index < 0 || (uint32_t)index >= listed)
        report_fatal(EXIT_USAGE, "%s: '%.80s' is none of the %u hosts listed, which begin with +n0",
                     where, word, listed);
    return (uint32_t)index;
}

/* People put blanks after the commas, and at the end. */
static char *take_cpu_list(const char *text, const char *where)
{
    char *list = format_or_exit("%s", text + strspn(text, SEPARATORS));
    for (char *at = list; *at; at++) {
        size_t blanks = strspn(at + 1, " \t");
        if (*at == ',' || *at == ';' || !at[1 + blanks])
            memmove(at + 1, at + 1 + blanks, strlen(at + 1 + blanks) + 1);
    }
    if (!cpu_list_is_valid(list))
        refuse(where);
    return list;
}

static struct rankfile_line *line_of(struct rankfile *file, uint32_t rank)
{
    if (rank >= file->count) {
        file->lines = reallocate_or_exit(file->lines, rank + 1, sizeof *file->lines);
        memset(file->lines + file->count, 0, (rank + 1 - file->count) * sizeof *file->lines);
        file->count = rank + 1;
    }
    return &file->lines[rank];
}

static void parse_line(struct rankfile *file, struct host_list *list, uint32_t listed, char *text,
                       const char *where)
{
    char *rest = NULL;
    const char *keyword = strtok_r(text, SEPARATORS, &rest);
    if (!keyword)
        return;
    int32_t rank = wire_number(strtok_r(NULL, SEPARATORS, &rest));
    char *host = strtok_r(NULL, SEPARATORS, &rest);
    const char *slot = strtok_r(NULL, SEPARATORS, &rest);
    if (strcasecmp(keyword, "rank") != 0 || rank < 0 || rank >= RANKS_MAX || !host ||
        (slot && strcasecmp(slot, "slot") != 0 && strcasecmp(slot, "slots") != 0))
        refuse(where);
    struct rankfile_line *line = line_of(file, (uint32_t)rank);
    if (line->cpu_list)
        report_fatal(EXIT_USAGE, "%s: rank %d has a line already", where, rank);
    line->host = find_host(list, listed, host, where);
    line->cpu_list = slot ? take_cpu_list(rest, where) : format_or_exit("%s", "");
}

struct rankfile rankfile_read(const char *path, struct host_list *list)
{
    struct text_file text;
    if (text_file_read(&text, "rankfile", path) != TERN_OK)
        report_fatal(EXIT_USAGE, "%s", status_text());
    if (!list->count)
        hosts_add(list, "localhost", 1, RANKS_MAX);
    struct rankfile file = {.path = path};
    uint32_t listed = list->count;
    for (char *line; (line = text_file_line(&text));) {
        char where[PATH_MAX];
        snprintf(where, sizeof where, "%s:%zu", path, text.line_number);
        line[strcspn(line, "#")] = '\0';
        parse_line(&file, list, listed, line, where);
    }
    free(text.text);
    return file;
}

struct rank_map rankfile_map(struct rankfile *file, const struct host_list *list, uint32_t ranks)
{
    struct rank_map map = rank_map_new(ranks);
    map.cpu_lists = (char **)allocate_or_exit(ranks, sizeof *map.cpu_lists);
    uint32_t *indexes = allocate_or_exit(list->count, sizeof *indexes);
    for (uint32_t i = 0; i < list->count; i++)
        indexes[i] = RANKS_MAX;
    for (uint32_t rank = 0; rank < ranks; rank++) {
        if (rank >= file->count || !file->lines[rank].cpu_list)
            report_fatal(EXIT_USAGE, "the rankfile %s has no line for rank %u", file->path, rank);
        const struct rankfile_line *line = &file->lines[rank];
        map.cpu_lists[rank] = line->cpu_list;
        rank_map_add(&map, &list->hosts[line->host], &indexes[line->host]);
    }
    for (uint32_t rank = ranks; rank < file->count; rank++)
        free(file->lines[rank].cpu_list);
    free(file->lines);
    free(indexes);
    return map;
}
