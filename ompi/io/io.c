#include "ompi/io/io.h"

void io_close(void)
{
}
