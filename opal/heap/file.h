/* The heap's memfd. A program may close any descriptor and reuse its number, so every use checks
 * that the file is still the heap's. */
#ifndef TERN_OPAL_HEAP_FILE_H
#define TERN_OPAL_HEAP_FILE_H

#include <stdbool.h>
#include <stddef.h>

/* Shared pages are charged when they are touched. Under strict accounting that can fail, and the
 * program would get SIGBUS where it expects a null pointer. */
bool heap_accounting_is_strict(void);

/* The descriptor, of a new file if there has been none. -1 if memory cannot be shared, or not
 * safely. Called with the heap's lock. */
int heap_file_open(void);
/* The descriptor, or -1. */
int heap_file_find(void);
/* In a forked child: lets go of the parent's file. The child may then make its own. */
void heap_file_forget(void);

/* A range of addresses that may hold something other than zeros. */
struct heap_run {
    char *start, *end;
};

/* The first such range from `start` on, cut off at `end`; false if there is none. Without a
 * descriptor it is the whole range. */
bool heap_file_next_run(int descriptor, char *start, char *end, struct heap_run *run);

#endif
