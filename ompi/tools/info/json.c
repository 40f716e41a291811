#include "ompi/tools/info/json.h"

#include "opal/util/escape.h"

#include <stdio.h>
#include <string.h>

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
    escape_json(stdout, text, strlen(text));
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
