/* What the fuzz targets share. Each defines LLVMFuzzerTestOneInput and write_seeds. */
#ifndef TEST_STRESS_FUZZ_FUZZ_H
#define TEST_STRESS_FUZZ_FUZZ_H

#include "btl/btl.h"

#include <stdbool.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes);

#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
_Noreturn void fuzz_fail(const char *file, int line, const char *condition);

bool fuzz_is_readable(const void *address, size_t bytes);

struct input {
    const uint8_t *next;
    size_t left;
};

/* Fills with zeros past the input's end. */
void input_take(struct input *input, void *to, size_t bytes);

/* For one of two ranks on a host, which publish nothing. */
struct exchange silent_exchange(uint32_t rank);

/* Does nothing: the input says when to poll. */
void fuzz_poll_within(struct btl_host *host, uint64_t nanoseconds);

/* Makes inputs that follow the protocol, for libFuzzer to start from. */
void write_seeds(void);
void seed_add(const void *data, size_t bytes);
void seed_finish(void);

#endif
