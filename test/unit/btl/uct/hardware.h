/* The tests of the transport on the mock of hardware, in groups that each return their failures. */
#ifndef TEST_UNIT_BTL_UCT_HARDWARE_H
#define TEST_UNIT_BTL_UCT_HARDWARE_H

#include "test/unit/btl/uct/mock.h"
#include "test/unit/btl/uct/move.h"

/* cmocka's set-up and tear-down. The first only resets the mock, and the last checks for leaks. */
int hardware_reset(void **state);
int hardware_open(void **state);
int hardware_close(void **state);

// clang-format off
#define ON(transports, test) {#test "/" transports, test, hardware_open, hardware_close, transports}
/* For a test that sets the mock up, and then opens the nodes itself. */
#define BEFORE(transports, test) {#test "/" transports, test, hardware_reset, hardware_close, transports}
#define ON_DC_AND_RC(test) ON("dc", test), ON("rc,ud", test)
#define ON_ALL(test) ON_DC_AND_RC(test), ON("ud", test)
// clang-format on

int test_choosing(void);
int test_memory(void);

#endif
