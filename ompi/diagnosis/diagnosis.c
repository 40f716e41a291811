#include "ompi/diagnosis/diagnosis.h"

int diagnosis_open(void)
{
    return 0;
}

void diagnosis_begin_finalize(void)
{
}

void diagnosis_close(void)
{
}
