#include "opal/util/escape.h"

#include <locale.h>
#include <stdbool.h>
#include <string.h>
#include <wchar.h>

/* U+0080 to U+009F in UTF-8. Some terminals act on these as they do on ESC. */
static bool starts_c1_control(const unsigned char *at)
{
    return at[0] == 0xc2 && at[1] >= 0x80 && at[1] <= 0x9f;
}

char *escape_text(char *escaped, size_t room, const char *text)
{
    static const char named[] = "\n\r\t", names[] = "nrt";
    char *end = escaped;
    *end = '\0';
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        char piece[sizeof "\\xc2\\x80"] = {(char)*at};
        const char *name = strchr(named, *at);
        if (name)
            snprintf(piece, sizeof piece, "\\%c", names[name - named]);
        else if (*at < ' ' || *at == 0x7f)
            snprintf(piece, sizeof piece, "\\x%02x", *at);
        else if (starts_c1_control(at))
            snprintf(piece, sizeof piece, "\\xc2\\x%02x", *++at);
        if ((size_t)(end - escaped) + strlen(piece) >= room)
            break;
        end = stpcpy(end, piece);
    }
    return escaped;
}

/* The length of the UTF-8 character at `text`, whatever the program's locale; 0 if it is none. */
static size_t character_bytes(const char *text, size_t length)
{
    if ((unsigned char)*text < 0x80)
        return 1;
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    if (!utf8)
        return 0;
    locale_t before = uselocale(utf8);
    wchar_t character = 0;
    size_t bytes = mbrtowc(&character, text, length, &(mbstate_t){0});
    uselocale(before);
    freelocale(utf8);
    return bytes <= 4 && character <= 0x10ffff ? bytes : 0;
}

void escape_json(FILE *file, const char *text, size_t length)
{
    for (const char *end = text + length; text < end;) {
        size_t bytes = character_bytes(text, (size_t)(end - text));
        unsigned char first = (unsigned char)*text;
        if (!bytes || first < ' ' || first == 0x7f)
            fprintf(file, "\\u%04x", bytes ? first : 0xfffdU);
        else
            fprintf(file, "%s%.*s", first == '"' || first == '\\' ? "\\" : "", (int)bytes, text);
        text += bytes ? bytes : 1;
    }
}
