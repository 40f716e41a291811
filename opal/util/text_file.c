#include "opal/util/text_file.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum tern_status text_file_read(struct text_file *file, const char *kind, const char *path)
{
    *file = (struct text_file){0};
    size_t room = 0;
    FILE *stream = fopen(path, "re");
    ssize_t length = stream ? getdelim(&file->text, &room, '\0', stream) : -1;
    enum tern_status status = TERN_OK;
    if (!stream || ferror(stream) || (length < 0 && !feof(stream)))
        status =
            status_fail(TERN_BAD_VALUE, "cannot read the %s %s: %s", kind, path, strerror(errno));
    else if (length > 0 && !file->text[length - 1])
        status = status_fail(TERN_BAD_VALUE, "the %s %s has a null byte; save it as UTF-8 text",
                             kind, path);
    if (stream)
        fclose(stream);
    if (status != TERN_OK || length <= 0) {
        free(file->text);
        file->text = NULL;
        return status;
    }
    file->rest = file->text;
    return TERN_OK;
}

char *text_file_line(struct text_file *file)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    static const char no_break_space[] = "\xc2\xa0"; /* as pasted from a web page */
    char *line = file->rest;
    if (!line || !*line)
        return NULL;
    /* A byte-order mark may begin any line, because people join files with cat. */
    if (strncmp(line, byte_order_mark, strlen(byte_order_mark)) == 0)
        line += strlen(byte_order_mark);
    char *end = line + strcspn(line, "\r\n");
    file->rest = end + (strncmp(end, "\r\n", 2) == 0 ? 2 : *end != '\0');
    *end = '\0';
    for (char *space = line; (space = strstr(space, no_break_space));) {
        *space++ = ' ';
        memmove(space, space + 1, strlen(space));
    }
    file->line_number++;
    return line;
}
