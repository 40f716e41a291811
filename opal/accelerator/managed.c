/* Whether the processor should copy managed memory itself.
 *
 * Its access to a page that is on a GPU migrates the page, and the next kernel migrates it back.
 * Each costs more than a copy by the driver, which leaves the page where it is. The driver does not
 * tell where a page is, so this goes by where the program has asked for it. */
#include "opal/accelerator/driver.h"

#include <stdatomic.h>

/* Otherwise the processor faults on any managed memory while a kernel runs. */
static bool host_may_access_at_any_time(void)
{
    static atomic_int answer; /* 0 until it is known */
    if (!answer) {
        int count = 0, device, allows = driver.cuDeviceGetCount(&count) == 0;
        for (int i = 0; allows && i < count; i++)
            if (driver.cuDeviceGet(&device, i) ||
                driver.cuDeviceGetAttribute(
                    &allows, DRIVER_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, device))
                allows = 0;
        answer = allows ? 1 : -1;
    }
    return answer > 0;
}

static int location_of(struct iovec range, int attribute)
{
    int location;
    driver_relax();
    int result = driver.cuMemRangeGetAttribute(&location, sizeof location, attribute,
                                               range.iov_base, range.iov_len);
    driver_restore();
    return result ? DRIVER_DEVICE_INVALID : location;
}

static bool was_asked_for_on_host(struct iovec range)
{
    int location = location_of(range, DRIVER_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION);
    if (location == DRIVER_DEVICE_INVALID)
        location = location_of(range, DRIVER_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION);
    return location == DRIVER_DEVICE_CPU;
}

/* Either answer gives the right bytes, so one is used for a few messages, which spares the driver.
 */
enum { ANSWERS_KEPT = 16, USES_OF_AN_ANSWER = 32 };

bool accelerator_prefers_host(const struct accelerator_memory *memory, struct iovec range)
{
    static _Thread_local struct answer {
        uint64_t id;
        uint8_t uses_left;
        bool on_host;
    } answers[ANSWERS_KEPT];
    if (!memory->managed || !accelerator_holds(memory, range.iov_base, range.iov_len) ||
        !host_may_access_at_any_time())
        return false;
    struct answer *answer = &answers[memory->id % ANSWERS_KEPT];
    if (answer->id != memory->id || !answer->uses_left)
        *answer = (struct answer){memory->id, USES_OF_AN_ANSWER, was_asked_for_on_host(range)};
    answer->uses_left--;
    return answer->on_host;
}
