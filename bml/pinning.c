#include "bml/pinning.h"

#include "opal/accelerator/accelerator.h"
#include "opal/accelerator/hmm.h"

#include <stdio.h>

static bool hmm_is_possible(void)
{
    static _Atomic enum { UNKNOWN, NO, YES } answer;
    if (answer == UNKNOWN)
        answer = accelerator_hmm_is_possible("") ? YES : NO;
    return answer == YES;
}

static bool gpu_uses_hmm(void)
{
    return accelerator_uses_hmm(hmm_is_possible());
}

static uint64_t pinned_id(const void *address, size_t bytes)
{
    struct accelerator_memory memory;
    return accelerator_inspect(address, &memory) == TERN_OK && !memory.on_device &&
                   accelerator_holds(&memory, address, bytes)
               ? memory.id
               : 0;
}

void pinning_open(struct btl_caches *caches)
{
    *caches = (struct btl_caches){.gpu_uses_hmm = hmm_is_possible, .pinned_id = pinned_id};
    list_init(&caches->all);
}

void pinning_heed_driver(struct btl_caches *caches)
{
    caches->gpu_uses_hmm = gpu_uses_hmm;
}

void pinning_tidy(struct btl_caches *caches)
{
    LIST_EACH (struct btl_cache, cache, &caches->all, link)
        cache->tidy(cache);
}

const char *pinning_describe(const struct btl *btl, char text[PINNING_TEXT_MAX])
{
    static const char *const texts[] = {
        [BTL_PINS_NOTHING] = "",
        [BTL_PINS_CACHED] = "cached by Tern",
        [BTL_PINS_IN_LIBRARY] = "cached by the library",
        [BTL_PINS_EACH_TIME] = "for each message, unless a pipelined copy is measured to be faster",
    };
    const char *why = NULL;
    LIST_EACH (struct btl_cache, cache, &btl->host->caches->all, link)
        if (cache->btl == btl && btl->pinning == BTL_PINS_EACH_TIME)
            why = cache->why_not;
    snprintf(text, PINNING_TEXT_MAX, "%s%s%s", texts[btl->pinning], why ? "; not cached, as " : "",
             why ? why : "");
    return text;
}
