#include "test/stress/fuzz/fuzz.h"

#include "opal/util/output.h"

#include <limits.h>
#include <sanitizer/asan_interface.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *seed_directory;
static FILE *seed;

int LLVMFuzzerInitialize(int *count, char ***arguments);
int LLVMFuzzerInitialize(int *count, char ***arguments)
{
    (void)count, (void)arguments;
    if ((seed_directory = getenv("TERN_FUZZ_SEEDS")))
        write_seeds();
    return 0;
}

/* A peer may announce any length, and the product must be told that there is no such memory. */
const char *__asan_default_options(void)
{
    return "allocator_may_return_null=1:max_allocation_size_mb=64:quarantine_size_mb=16";
}

/* Nearly every input would print one. */
void output_warning(uint32_t rank, const char *format, ...)
{
    (void)rank, (void)format;
}

void fuzz_fail(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: ERROR: this does not hold: %s\n", file, line, condition);
    abort();
}

bool fuzz_is_readable(const void *address, size_t bytes)
{
    return !__asan_region_is_poisoned((void *)address, bytes);
}

void input_take(struct input *input, void *to, size_t bytes)
{
    size_t present = size_min(bytes, input->left);
    memset(to, 0, bytes);
    memcpy(to, input->next, present);
    input->next += present;
    input->left -= present;
}

void fuzz_poll_within(struct btl_host *host, uint64_t nanoseconds)
{
    (void)host, (void)nanoseconds;
}

static enum tern_status put(struct exchange *self, const char *key, const void *value, size_t bytes)
{
    (void)self, (void)key, (void)value, (void)bytes;
    return TERN_OK;
}

static enum tern_status fence(struct exchange *self)
{
    (void)self;
    return TERN_OK;
}

static enum tern_status get(struct exchange *self, uint32_t rank, const char *key, void *value,
                            size_t *bytes)
{
    (void)self, (void)rank, (void)key, (void)value, (void)bytes;
    return TERN_NOT_FOUND;
}

struct exchange silent_exchange(uint32_t rank)
{
    static const uint32_t ranks[] = {0, 1};
    return (struct exchange){rank,       LENGTH_OF(ranks), LENGTH_OF(ranks), ranks,
                             .put = put, .fence = fence,   .get = get};
}

void seed_add(const void *data, size_t bytes)
{
    static unsigned count;
    if (!seed) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/seed-%u", seed_directory, count++);
        seed = fopen(path, "w");
    }
    REQUIRE(seed && fwrite(data, 1, bytes, seed) == bytes);
}

void seed_finish(void)
{
    REQUIRE(fclose(seed) == 0);
    seed = NULL;
}
