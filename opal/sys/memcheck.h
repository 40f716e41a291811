/* Client requests that prevent false reports from Valgrind's Memcheck. Without Valgrind's header
 * they do nothing. */
#ifndef TERN_OPAL_SYS_MEMCHECK_H
#define TERN_OPAL_SYS_MEMCHECK_H

#if __has_include(<valgrind/memcheck.h>)
#include <valgrind/memcheck.h>
#else
#define VALGRIND_DISABLE_ERROR_REPORTING (void)0
#define VALGRIND_ENABLE_ERROR_REPORTING (void)0
#define VALGRIND_GET_VBITS(at, bits, bytes) ((void)(at), (void)(bits), 0)
#define VALGRIND_MAKE_MEM_DEFINED(at, bytes) (void)0
#endif

#endif
