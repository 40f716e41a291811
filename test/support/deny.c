#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "test/support/deny.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The filter is no security boundary, so it needn't tell one calling convention from another. */
bool deny_call(unsigned number)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const struct sock_fprog program = {.len = sizeof steps / sizeof *steps, .filter = steps};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) != 0 ||
        prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &program) != 0)
        return false;
    /* Without the filter, an empty copy succeeds. */
    return syscall(number, (long)getpid(), NULL, 0L, NULL, 0L, 0L) == -1 && errno == EPERM;
}

bool deny_single_copy(enum denied_calls calls)
{
    return (!(calls & DENY_READS) || deny_call(SYS_process_vm_readv)) &&
           (!(calls & DENY_WRITES) ||
            (deny_call(SYS_process_vm_writev) && deny_call(SYS_vmsplice)));
}
