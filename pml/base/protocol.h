/* What the rest of the PML needs of a protocol, and the messages that protocols bring. */
#ifndef TERN_PML_BASE_PROTOCOL_H
#define TERN_PML_BASE_PROTOCOL_H

#include "pml/base/request.h"

/* For the parameter pml_ob1_protocol, and for counting traffic. The last three are rendezvous. */
enum pml_protocol { PML_AUTO, PML_EAGER, PML_COPY, PML_GET, PML_PUT };

/* What a message's first packet says, besides the envelope. */
struct pml_arrival {
    struct bml_peer *peer;
    const struct pml_protocol_ops *protocol;
    size_t bytes;
    uint64_t cancel_id; /* or 0 */
    uint64_t send_id;   /* for the answer to the sender; or 0 */
};

struct pml_message;

struct pml_protocol_ops {
    bool brings_data; /* its unexpected messages need room for all their bytes */
    /* Gives an unexpected message to a receive. The caller then frees the message. */
    void (*receive)(struct pml_request *receive, struct pml_message *message);
    /* An unexpected message will never be received. With `acknowledge`, its sender is to hear that
     * it was. The caller then frees the message. */
    void (*drop)(struct pml_message *message, bool acknowledge);
    /* Stops a send that is in no queue, then makes it PML_SENT and settles it. */
    void (*abort_send)(struct pml_request *send);
};

#endif
