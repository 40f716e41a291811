#include "ompi/diagnosis/pending.h"

void pending_print(const pid_t *ranks, size_t count, FILE *to)
{
    (void)ranks, (void)count, (void)to;
}

int pending_command(pid_t launcher)
{
    (void)launcher;
    return 1;
}
