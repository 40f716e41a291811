#include "ompi/tools/launcher/appfile.h"

#include "ompi/tools/launcher/report.h"
#include "opal/util/text_file.h"

#include <stdlib.h>
#include <string.h>

/* As in those launchers, a quote is an ordinary character. Returns whether the line ends in a
 * backslash, which the standard lets continue it. */
static bool add_words(struct string_list *words, char *line, bool is_open_mpis)
{
    uint32_t before = words->count;
    char *rest = NULL;
    for (const char *word = strtok_r(line, " \t", &rest); word;
         word = strtok_r(NULL, " \t", &rest)) {
        if (*word == '#' || (is_open_mpis && strncmp(word, "//", 2) == 0))
            break;
        string_list_add(words, "%s", word);
    }
    if (words->count == before)
        return false;
    char *last = words->items[words->count - 1], *end = last + strlen(last) - 1;
    if (*end != '\\')
        return false;
    *end = '\0';
    if (!*last)
        string_list_remove(words, words->count - 1);
    return true;
}

static bool ends_in_colon(const struct string_list *words)
{
    return words->count && strcmp(words->items[words->count - 1], ":") == 0;
}

struct string_list appfile_read(const char *path, bool is_open_mpis)
{
    const char *kind = is_open_mpis ? "appfile" : "configfile";
    struct text_file file;
    if (text_file_read(&file, kind, path) != TERN_OK)
        report_fatal(EXIT_USAGE, "%s", status_text());
    struct string_list words = {0};
    for (char *line; (line = text_file_line(&file));)
        if (!add_words(&words, line, is_open_mpis) && words.count && !ends_in_colon(&words))
            string_list_add(&words, ":");
    free(file.text);
    if (ends_in_colon(&words))
        string_list_remove(&words, words.count - 1);
    if (!words.count)
        report_fatal(EXIT_USAGE, "the %s %s names no program", kind, path);
    return words;
}
