/* Makes system calls fail with EPERM, as those for single copy do in many containers. */
#ifndef TEST_SUPPORT_DENY_H
#define TEST_SUPPORT_DENY_H

#include <stdbool.h>

enum denied_calls {
    DENY_READS = 1,  /* process_vm_readv */
    DENY_WRITES = 2, /* process_vm_writev and vmsplice */
    DENY_BOTH = DENY_READS | DENY_WRITES,
};

/* Lasts for the life of the calling thread and of all that it starts. False if the kernel has no
 * seccomp filters, or if a denied call still works. */
bool deny_single_copy(enum denied_calls calls);

/* The same for any system call, by its number. */
bool deny_call(unsigned number);

#endif
