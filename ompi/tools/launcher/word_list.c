#include "ompi/tools/launcher/word_list.h"

#include "ompi/tools/launcher/report.h"

#include <stdlib.h>

void word_add(struct word_list *list, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    list->words = (char **)reallocarray((void *)list->words, list->count + 2, sizeof(char *));
    if (!list->words || vasprintf(&list->words[list->count++], format, arguments) < 0)
        report_fatal(EXIT_FAILURE, "out of memory");
    list->words[list->count] = NULL;
    va_end(arguments);
}

void word_add_all(struct word_list *list, const char *const *words)
{
    while (*words)
        word_add(list, "%s", *words++);
}
