#include "ompi/tools/info/json.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

static int depth;
static bool follows_value;

static void begin(const char *key)
{
    if (depth)
        printf("%s\n%*s", follows_value ? "," : "", 2 * depth, "");
    if (key)
        printf("\"%s\": ", key);
    follows_value = true;
}

void json_open(const char *key, char bracket)
{
    if (!depth)
        setlocale(LC_CTYPE, "C.UTF-8");
    begin(key);
    putchar(bracket);
    depth++;
    follows_value = false;
}

void json_close(char bracket)
{
    depth--;
    printf("\n%*s%c%s", 2 * depth, "", bracket, depth ? "" : "\n");
    follows_value = true;
}

void json_text(const char *key, const char *text)
{
    begin(key);
    putchar('"');
    for (const char *end = text + strlen(text); text < end;) {
        wchar_t letter = 0;
        size_t bytes = mbrtowc(&letter, text, (size_t)(end - text), &(mbstate_t){0});
        bool is_valid = bytes <= 4 && letter <= 0x10ffff;
        if (!is_valid || letter < ' ')
            printf("\\u%04x", is_valid ? (unsigned)letter : 0xfffdU);
        else
            printf("%s%.*s", letter == '"' || letter == '\\' ? "\\" : "", (int)bytes, text);
        text += is_valid ? bytes : 1;
    }
    putchar('"');
}

void json_number(const char *key, size_t number)
{
    begin(key);
    printf("%zu", number);
}

void json_bool(const char *key, bool value)
{
    begin(key);
    fputs(value ? "true" : "false", stdout);
}

void json_null(const char *key)
{
    begin(key);
    fputs("null", stdout);
}
