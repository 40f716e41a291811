/* Writes one JSON value to standard output. `key` is null for the value itself, and in an array. */
#ifndef TERN_OMPI_TOOLS_INFO_JSON_H
#define TERN_OMPI_TOOLS_INFO_JSON_H

#include <stdbool.h>
#include <stddef.h>

/* `bracket` is that of an object or an array. */
void json_open(const char *key, char bracket);
void json_close(char bracket);

/* Bytes that are not UTF-8 become U+FFFD. */
void json_text(const char *key, const char *text);
void json_number(const char *key, size_t number);
void json_bool(const char *key, bool value);
void json_null(const char *key);

#endif
