#include "opal/escape.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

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
