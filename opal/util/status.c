#include "opal/util/status.h"

#include "opal/util/escape.h"

#include <stdarg.h>
#include <stdio.h>

static _Thread_local char last_text[STATUS_TEXT_MAX];

void status_describe(const char *format, ...)
{
    char text[STATUS_TEXT_MAX] = "";
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    escape_text(last_text, sizeof last_text, text);
}

const char *status_text(void)
{
    return last_text;
}
