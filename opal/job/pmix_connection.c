/* When its launcher reports that a process has ended, PMIx 4.2's server closes that process's
 * socket but goes on watching its number. The next process to get that number is never heard, and
 * hangs in PMIx_Init. The server does right if it sees the connection end first, so a process waits
 * for that before it exits. */
#include "opal/job/pmix_client.h"
#include "opal/sys/clock.h"

#include <dirent.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { POLL_MICROSECONDS = 100, CLOSE_TIMEOUT_SECONDS = 2 /* as PMIx_Finalize's own */ };

/* A server's URI is like NAME;tcp4://127.0.0.1:49673. */
static bool leads_to(int fd, const char *uri)
{
    struct sockaddr_storage peer = {0};
    socklen_t length = sizeof peer;
    char host[INET6_ADDRSTRLEN], port[8], address[sizeof host + sizeof port + 4];
    if (getpeername(fd, (struct sockaddr *)&peer, &length) != 0 || peer.ss_family == AF_UNIX ||
        getnameinfo((struct sockaddr *)&peer, length, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        return false;
    snprintf(address, sizeof address, "/%s:%s", host, port);
    const char *wanted = strrchr(uri, '/');
    return wanted && strcmp(wanted, address) == 0;
}

/* PMIx does not tell which socket is its own, so it is known by the server's address. */
int pmix_find_connection(void)
{
    const char *uri = getenv("PMIX_SERVER_URI4");
    DIR *descriptors = uri ? opendir("/proc/self/fd") : NULL;
    if (!descriptors)
        return -1;
    int found = -1;
    for (const struct dirent *entry; found < 0 && (entry = readdir(descriptors));) {
        const int fd = (int)strtol(entry->d_name, NULL, 10);
        found = leads_to(fd, uri) ? fd : -1;
    }
    closedir(descriptors);
    return found;
}

static bool is_half_closed(int fd)
{
    struct tcp_info info;
    return getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}) == 0 &&
           (info.tcpi_state == TCP_FIN_WAIT1 || info.tcpi_state == TCP_FIN_WAIT2);
}

/* This watches TCP's state. PMIx shuts its socket down in both directions, so neither read nor poll
 * would wait. */
void pmix_finalize_and_disconnect(const struct pmix *self)
{
    const int kept = fcntl(self->connection, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    self->finalize(NULL, 0);
    if (kept < 0)
        return;
    const uint64_t deadline = clock_nanoseconds() + CLOSE_TIMEOUT_SECONDS * (uint64_t)SECOND;
    while (is_half_closed(kept) && clock_nanoseconds() < deadline)
        usleep(POLL_MICROSECONDS);
    close(kept);
}
