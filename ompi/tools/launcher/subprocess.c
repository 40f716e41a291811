#include "ompi/tools/launcher/subprocess.h"

#include <unistd.h>

int subprocess_start(pid_t *pid, const char *program, char *const command[],
                     const posix_spawn_file_actions_t *files, const sigset_t *signal_mask)
{
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, signal_mask ? signal_mask : &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    int error = posix_spawnp(pid, program, files, &attributes, command, environ);
    posix_spawnattr_destroy(&attributes);
    return error;
}
