#include "ompi/tools/tuner/output.h"

#include "ompi/tools/launcher/report.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void output_refuse(const char *path)
{
    report_fatal(EXIT_FAILURE, "cannot write %s: %s", path, strerror(errno));
}

void output_check(const char *path)
{
    bool existed = access(path, F_OK) == 0;
    int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (file < 0)
        output_refuse(path);
    close(file);
    if (!existed)
        unlink(path);
}
