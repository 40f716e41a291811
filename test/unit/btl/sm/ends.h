/* Ends of the shared-memory transport, all in one thread. The includer first defines ENDS. */
#ifndef TEST_UNIT_BTL_SM_ENDS_H
#define TEST_UNIT_BTL_SM_ENDS_H

#include "btl/components.h"
#include "btl/sm/sm.h"
#include "test/unit/unit.h"

static struct btl_host hosts[ENDS];
static struct btl *ends[ENDS];

static inline size_t address_of(struct btl *btl, uint32_t process, void *address)
{
    (void)btl;
    memcpy(address, ends[process]->address, ends[process]->address_bytes);
    return ends[process]->address_bytes;
}

/* Each end gets the callbacks of `host`. None is connected yet. */
static inline void start_ends(struct btl_host host)
{
    static struct exchange exchanges[ENDS];
    static uint32_t ranks[ENDS];
    for (uint32_t i = 0; i < ENDS; i++)
        ranks[i] = i;
    for (uint32_t i = 0; i < ENDS; i++) {
        exchanges[i] =
            (struct exchange){.rank = i, .size = ENDS, .local_count = ENDS, .local_ranks = ranks};
        hosts[i] = host;
        hosts[i].exchange = &exchanges[i];
        assert_int_equal(btl_sm_component.open(&hosts[i], &ends[i]), TERN_OK);
    }
    for (uint32_t i = 0; i < ENDS; i++)
        assert_int_equal(ends[i]->ops->start(ends[i], address_of), TERN_OK);
}

static inline int close_ends(void **state)
{
    (void)state;
    for (uint32_t i = 0; i < ENDS; i++)
        ends[i]->ops->close(ends[i]);
    return 0;
}

#endif
