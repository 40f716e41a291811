/* Escaping of users' text in messages and JSON. A name that contains a newline or a terminal's
 * escape code must not forge a line or move the cursor. */
#ifndef TERN_OPAL_UTIL_ESCAPE_H
#define TERN_OPAL_UTIL_ESCAPE_H

#include <stdio.h>

/* Copies `text`, with each control character written as \n, \r, \t or \xNN, and returns `escaped`.
 * What does not fit is cut off. Escaping twice changes nothing more. */
char *escape_text(char *escaped, size_t room, const char *text);

/* For an argument of printf. It lives until the end of the enclosing block. */
#define ESCAPED(text) escape_text((char[1024]){0}, 1024, text)

/* Writes the inside of a JSON string. Bytes that are not UTF-8 become U+FFFD. */
void escape_json(FILE *file, const char *text, size_t length);

#endif
