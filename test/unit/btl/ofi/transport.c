/* The ofi transport on a mock provider. */
#include "test/unit/btl/ofi/ranks.h"

int main(void)
{
    return test_choice() + test_packets() + test_accesses() + test_devices() + test_faults() +
           test_providers();
}
