/* Making sockets that stay this process's own. No program that it starts inherits one, and a child
 * that it forks closes them all, so that peers see them end when this process does. The soft limit
 * on descriptors is raised as they use it up. Any thread may call these; `close` ends a socket. */
#ifndef TERN_BTL_TCP_SOCKETS_H
#define TERN_BTL_TCP_SOCKETS_H

#include <sys/socket.h>

/* As socket and accept4. EMFILE means that the hard limit is reached. */
int sockets_open(int domain, int type, int protocol);
int sockets_accept(int listener, struct sockaddr *address, socklen_t *length, int flags);

/* For other descriptors: raises the soft limit if more than half of it is in use. */
void sockets_make_room(void);

struct sockets_advice {
    char text[120];
};

/* The message for an error number, with the remedy if descriptors have run out. */
struct sockets_advice sockets_explain(int error);

#endif
