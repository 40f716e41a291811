/* When its launcher reports that a process has ended, PMIx 4.2's server closes that process's
 * socket but goes on watching its number. The next process to get that number is never heard, and
 * hangs in PMIx_Init. The server does right if it sees the connection end first, so a process waits
 * for that before it exits. */
#include "opal/job/pmix_client.h"
#include "opal/sys/clock.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { POLL_MICROSECONDS = 100, CLOSE_TIMEOUT_SECONDS = 2 /* as PMIx_Finalize's own */ };

static bool leads_to(int fd, in_port_t port)
{
    struct sockaddr_in6 peer = {0}; /* the port is at the same place in both families */
    return getpeername(fd, (struct sockaddr *)&peer, &(socklen_t){sizeof peer}) == 0 &&
           (peer.sin6_family == AF_INET || peer.sin6_family == AF_INET6) && peer.sin6_port == port;
}

/* PMIx does not tell which socket is its own, so it is known by the server's port. */
int pmix_find_connection(void)
{
    const char *uri = getenv("PMIX_SERVER_URI4");
    const char *address = uri ? strstr(uri, ";tcp") : NULL;
    const char *colon = address ? strrchr(address, ':') : NULL;
    if (!colon)
        return -1;
    const in_port_t port = htons((uint16_t)strtoul(colon + 1, NULL, 10));
    for (int fd = 0, limit = getdtablesize(); fd < limit; fd++)
        if (leads_to(fd, port))
            return fd;
    return -1;
}

static bool is_half_closed(int fd)
{
    struct tcp_info info;
    return getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}) == 0 &&
           (info.tcpi_state == TCP_FIN_WAIT1 || info.tcpi_state == TCP_FIN_WAIT2);
}

/* PMIx shuts its socket down in both directions, so neither read nor poll would wait. */
void pmix_finalize_and_disconnect(const struct pmix *self)
{
    const int kept = fcntl(self->connection, F_DUPFD_CLOEXEC, 0);
    self->finalize(NULL, 0);
    if (kept < 0)
        return;
    const uint64_t deadline = clock_nanoseconds() + CLOSE_TIMEOUT_SECONDS * (uint64_t)SECOND;
    while (is_half_closed(kept) && clock_nanoseconds() < deadline)
        usleep(POLL_MICROSECONDS);
    close(kept);
}
