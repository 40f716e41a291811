/* The transport interface. A transport moves packets, and optionally reads and writes a peer's
 * memory. It never sees a tag or a datatype, and keeps no retry queue: when it is full, it says
 * so. The engine never makes two calls into one transport at once, but any thread may make one.
 *
 * A transport needs no thread of its own. Once the program has stopped polling, the engine's
 * progress thread calls `poll` and `arm` in its place, and sleeps as `arm` says. For a BTL_NETWORK
 * transport it always does, within about 64 ms, whatever the user's parameters. For the others it
 * does while a long or collective operation is pending, or a peer has summoned it. It stops before
 * `close` is called.
 *
 * A transport serves the processes of its host's exchange, and names them by their ranks there.
 * When two jobs connect, it is opened once more, for the processes of both, and that instance is
 * closed while the first goes on. So keep no state outside `struct btl`.
 *
 * A module cannot link to the functions that the headers below declare: it has `struct btl_host`.
 */
#ifndef TERN_BTL_BTL_H
#define TERN_BTL_BTL_H

#include "opal/job/exchange.h"
#include "opal/param/param.h"

#include <stdatomic.h>
#include <sys/uio.h>

enum {
    BTL_INTERFACE_VERSION = 3, /* a module built for any other is refused */
    BTL_ADDRESS_MAX = 1024,
    BTL_KEY_MAX = 128,
    BTL_MAX_RAILS = 16,
    BTL_PACKET_MIN = 240, /* every transport carries packets at least this long */
};

/* ---- What the engine gives a transport ---- */

enum btl_verdict {
    BTL_TAKEN,
    BTL_TAKEN_LAST, /* a caller is waiting for this packet: end the poll if that is cheap */
    BTL_REFUSED,    /* no memory: offer it again in a later poll, before the peer's later ones */
};

/* An adapter, or one port of it, that a transport could open. */
struct btl_adapter {
    const char *device; /* as /sys/class/infiniband, /sys/class/cxi or /sys/class/net names it */
    unsigned port;      /* from 1; or 0 */
};

struct btl_caches;
struct btl_device_memory;
struct btl_endpoint;

struct btl_host {
    struct exchange *exchange;
    /* Only from within poll. The packet is aligned to 8 bytes and valid during the call, which
     * may itself connect, reserve, commit and register. */
    enum btl_verdict (*deliver)(struct btl_host *host, uint32_t process, const void *packet,
                                size_t bytes);
    /* Only from within poll: nothing more will come from or reach this peer. Its gets and puts
     * have all been completed. The engine adds the rank and the host to the reason, which is null
     * for a peer that has closed its transport in order. */
    void (*lost)(struct btl_host *host, uint32_t process, const char *reason);
    /* Sets the message of the error that open, start or connect is about to return. */
    PRINTF_LIKE(1, 2) void (*describe)(const char *format, ...);
    /* Prints a line if the user has set btl_base_verbose. Any thread may call it. */
    PRINTF_LIKE(2, 3) void (*note)(const struct btl_host *host, const char *format, ...);
    /* Reads a table's parameters into `settings`. On failure it has set the error's message. */
    enum tern_status (*read_params)(const struct param_table *table, void *settings);

    /* Nanoseconds after which a peer that cannot be reached is lost. One that is merely outside
     * MPI, for however long, is not. */
    uint64_t timeout;
    bool verbose;
    bool hardware_only; /* the user did not name this transport: open only on real hardware */

    /* A transport sets this as it opens if the peer's process, not its kernel or adapter, answers
     * its keepalives. It then needs another transport to tell a stopped peer from a dead one. */
    bool wants_witness;
    /* For such a transport, from within poll or close, about a peer that has been silent since
     * that time of CLOCK_MONOTONIC. False while the peer may merely be stopped, as by a debugger.
     * Ask repeatedly: the answer takes up to half the timeout. */
    bool (*rules_out_stop)(struct btl_host *host, uint32_t process, uint64_t silent_since);
    /* An allocation has failed that this peer's packets cannot do without. The engine frees what it
     * can, so try again in a later call. If that goes on, it gives the peer up and says why. */
    void (*short_of_memory)(struct btl_host *host, uint32_t process);

    struct bml *bml; /* the engine's state, for the functions above; opaque to a transport */

    /* For BTL_NETWORK, from within any call: the transport has work of its own, such as unsent
     * output or a handshake. If the program does not poll in about that time, the progress thread
     * does. Call it again from each poll that leaves such work, and have `arm` cover that work.
     * Repeated calls cost one comparison, but the thread wakes that often while they go on. */
    void (*poll_within)(struct btl_host *host, uint64_t nanoseconds);
    /* For BTL_NETWORK, so that an idle poll needs no system call: the progress thread sets the flag
     * once, when the descriptor is readable, and polls soon if the program does not. Each flag goes
     * with one descriptor, which stays open until `close`. The flag may come a time slice late. */
    void (*watch_descriptor)(struct btl_host *host, int descriptor, atomic_bool *readable);
    /* Set while the progress thread is in `poll` or `arm`. Its sleep has no limit but the one that
     * `arm` gives, which should be UINT64_MAX when there is nothing to do. */
    bool in_background;
    /* The same as `short_of_memory`, for an allocation that cannot be tried again later. The engine
     * gives the peer up at once, and says that it had no memory for `what`. */
    void (*out_of_memory)(struct btl_host *host, uint32_t process, const char *what);

    /* From `open`, for BTL_NETWORK: the index of the offer to open, by where this rank runs. The
     * engine calls `open` again, with another host, for each further adapter that the rank is to
     * use; the offers must be the same. It joins those transports as rails, and moves a peer's
     * traffic to the others when one reports the peer lost. */
    size_t (*choose_adapter)(struct btl_host *host, const struct btl_adapter offers[],
                             size_t count);
    /* A transport sets this as it opens if it can only copy, on hardware that another library may
     * drive better. The engine then tries that library too. */
    bool is_makeshift;
    /* From `register_device_memory`: a dma-buf of the whole allocation, which starts `offset` bytes
     * into it. The caller closes the descriptor. -1 if the driver gives none. */
    int (*export_dmabuf)(const struct btl_device_memory *memory, uint64_t *offset);
    /* Optional. From `close`, while it waits for a peer: polls the rank's other adapters. */
    void (*poll_others)(struct btl_host *host);

    /* For the built-in tcp, whose rails come and go one by one: see `may_gain_rails`. It sets this
     * to the rail's number before each `deliver`. */
    uint8_t rail;
    /* One of those rails is connected; or, only from within poll, it has failed while others work.
     * Its gets and puts have then all been completed. */
    void (*on_rail)(struct btl_host *host, uint32_t process, const struct btl_endpoint *rail,
                    const char *failure);

    /* Optional. From within any call: regions of device memory have got new keys, or empty ones. */
    void (*on_new_keys)(struct btl_host *host);
    struct btl_caches *caches; /* for the registration cache of btl/base/; may be null */
    struct bml_mesh *mesh;     /* opaque, as `bml` is */
};

/* Sets an error's message, and evaluates to its status. */
#define btl_fail(host, status, ...) ((host)->describe(__VA_ARGS__), (status))

/* ---- Packets ---- */

enum btl_order {
    BTL_ORDERED,   /* delivered after every ordered packet committed before it */
    BTL_UNORDERED, /* may be delivered at any time */
};

/* Shared memory that both ends can change atomically, zero at first. The words of one direction
 * may be used by its sender once it has reserved a packet, and by its receiver once one has come.
 */
struct btl_words {
    _Atomic uint64_t *at;
    size_t count; /* BTL_WORDS_FIXED plus a power of two; or 0 */
};
enum { BTL_WORDS_FIXED = 80 };

/* The connection to one peer. The transport owns it, until close. */
struct btl_endpoint {
    /* Space for a packet of at most `max_packet` bytes, aligned to 8; or null when full or not
     * yet connected. Without a commit, nothing is sent. Only `fill` is called in between. */
    void *(*reserve)(struct btl_endpoint *endpoint, size_t bytes, enum btl_order order);
    /* Sends the first `bytes` of the space last reserved. The program may now stay outside MPI
     * for long, so the packet should not depend on a later poll. */
    void (*commit)(struct btl_endpoint *endpoint, size_t bytes);
    struct btl *btl;
    bool can_get, can_put; /* the transport clears these when it learns better */
    /* For a transport that accepts packets before it has connected, and sends them by itself once
     * it has. While this is set the engine completes no send, as the connection may still fail.
     * The transport clears it once connected; after a failure it stays set. */
    bool is_connecting;
    struct btl_words outgoing, incoming;
    /* Another connection to the same peer, for unordered packets, gets and puts; or null. The
     * transport may add rails during any call, and keeps them in the same order at both ends.
     * Regions and remote keys hold for all of them. */
    struct btl_endpoint *next_rail;
    size_t least_fragment; /* for now, shorter fragments of a long message are slower; or 0 */
    /* Until the next call into the transport, packets may be this long although `max_packet` is
     * less; or 0. Reserving a longer one, up to `max_long_packet`, asks for this to be raised. */
    size_t long_packet;
    /* For the built-in tcp. If `connect` sets the first, as it then does at both ends, the engine
     * keeps packets until they have arrived, and survives the loss of any rail but the last. */
    bool may_gain_rails;
    uint8_t rail; /* its number at both ends, below BTL_MAX_RAILS */
};

/* The data for a packet. */
struct btl_source {
    /* Writes `bytes` of it, from `offset`, at `to`. False if that fails. Null if it is contiguous.
     */
    bool (*pack)(const struct btl_source *source, size_t offset, void *to, size_t bytes);
    const char *bytes; /* if it is contiguous */
};
enum { BTL_STREAM_MIN = 768, BTL_FILL_MIN = 2560, BTL_BULK_MIN = 12 << 20 };

/* ---- Remote memory ---- */

enum btl_use {
    BTL_SOURCE, /* only read, by our puts or a peer's gets; it may be mapped read-only */
    BTL_TARGET, /* written, by our gets or a peer's puts */
};

/* Registered memory. The transport may put this at the start of something larger. */
struct btl_region {
    size_t key_bytes;
    unsigned char key[BTL_KEY_MAX]; /* the remote key: what a peer needs in order to reach it */
};

/* A whole allocation in a GPU's memory, or a run of the mappings that cuMemMap has made. */
struct btl_device_memory {
    void *address;
    size_t bytes;
    uint64_t id; /* never that of other memory; if `plain`, it is CUDA's buffer id */
    int device;  /* CUDA's ordinal */
    bool plain;  /* from cuMemAlloc; an adapter is offered other memory only for `export_dmabuf` */
};

/* An entry of a remote iovec. */
struct btl_segment {
    uint64_t address, bytes;
};

struct btl_completion {
    /* Only from within poll. A put's bytes are in the peer's memory by now. */
    void (*done)(struct btl_completion *completion, enum tern_status status);
};

/* Both lists cover the same number of bytes. Only `completion` must outlive the call. */
struct btl_access {
    const struct iovec *local;
    size_t local_count;
    struct btl_region *local_region;
    const struct btl_segment *remote; /* addresses as the peer sees them */
    size_t remote_count;
    const void *key; /* the remote key */
    size_t key_bytes;
    struct btl_completion *completion;
};

/* How a long message moves: as fragments in packets, or by gets and puts. */
enum btl_method { BTL_BY_COPY, BTL_BY_RDMA, BTL_ANY_METHOD };

/* Whether a peer can map this process's heap: see opal/heap/heap.h. */
enum btl_sharing {
    BTL_UNSHARED,
    BTL_OFFERED, /* it can try, once it has read a packet that is committed from now on */
    BTL_SHARED,  /* it can, unless it runs out of address space */
};

/* ---- The transport ---- */

enum btl_capability {
    BTL_IMMEDIATE = 1,  /* a packet is in the receiver's memory as soon as it is committed */
    BTL_NO_ADDRESS = 2, /* `connect` ignores the address, so the engine need not look it up */
    BTL_RING = 4,       /* for built-in transports: each endpoint is a struct ring_endpoint */
    BTL_FALL_BACK = 8,  /* for the built-in tcp: it stands in for adapters that do not work */
};

/* What `register_memory` costs. */
enum btl_pinning {
    BTL_PINS_NOTHING,
    BTL_PINS_CACHED,     /* Tern's cache keeps registrations */
    BTL_PINS_IN_LIBRARY, /* the network library's own cache does */
    BTL_PINS_EACH_TIME,
};

enum { BTL_BOARD_PAGE = 4 << 10, BTL_AREA_HEAD = 256 };

/* A path's cost is latency + bytes / bandwidth + packets * overhead. */
struct btl_cost {
    double latency, overhead; /* microseconds */
    double bandwidth;         /* bytes per microsecond */
};

struct btl_sleep {
    int descriptor;       /* becomes readable when a poll may find something; or -1 */
    uint64_t nanoseconds; /* poll again after at most this long */
};

/* Stores a peer's address, of at most BTL_ADDRESS_MAX bytes, and returns its length; 0 if none. */
typedef size_t btl_address_of(struct btl *btl, uint32_t process, void *address);
/* Its result, for `rules_out_stop` only, when the look-up failed and may be tried again. */
static const size_t BTL_ADDRESS_UNKNOWN = SIZE_MAX;

struct btl_ops {
    /* Optional. Called once every process has published its address. It may still set limits. */
    enum tern_status (*start)(struct btl *btl, btl_address_of *address_of);
    /* Called at most once with success for each peer. TERN_UNREACHABLE is no failure: another
     * transport may reach the peer. `bytes` is 0 if the peer published no address. Neither this
     * nor the first reserve waits for the peer. */
    enum tern_status (*connect)(struct btl *btl, uint32_t process, const void *address,
                                size_t bytes, struct btl_endpoint **endpoint);
    /* Delivers a bounded number of packets and completions, fairly among peers, without blocking.
     * True if there were any. */
    bool (*poll)(struct btl *btl);
    /* Optional. The engine polls once more, retries what was refused, and then sleeps as told.
     * Without this, it sleeps for a short time only. */
    struct btl_sleep (*arm)(struct btl *btl);
    /* Lets what was committed reach its peers, within the timeout. Peers may be closing too. */
    void (*close)(struct btl *btl);

    /* Optional. The liveness check, called about once a second while an operation waits for the
     * peer: make sure that its death, or the loss of the link, would be noticed. */
    void (*watch)(struct btl_endpoint *endpoint);
    /* Needed with get or put. The engine has given up on the peer, and is about to deregister its
     * buffers and return them to the program. Touch no more memory on the peer's behalf, let it
     * touch none, fail our gets and puts to it in a later poll, and let it find out. */
    void (*abandon)(struct btl_endpoint *endpoint);
    /* Optional. Answers `host->rules_out_stop` for other transports. True once a check that began
     * after `since` has found the process unreachable, or running throughout. Starts that check,
     * which lasts as long as the process is stopped. It never blocks, and makes no endpoint. */
    bool (*rules_out_stop)(struct btl *btl, uint32_t process, uint64_t since,
                           btl_address_of *address_of);

    /* Optional, together. Null if the range cannot be registered now. */
    struct btl_region *(*register_memory)(struct btl *btl, void *address, size_t bytes,
                                          enum btl_use use);
    void (*deregister_memory)(struct btl *btl, struct btl_region *region);
    /* Optional. TERN_OK: done. TERN_PENDING: the completion will be called. TERN_RETRY: nothing
     * was done. Any other status, here or at completion: the engine moves the range another way. */
    enum tern_status (*get)(struct btl_endpoint *endpoint, const struct btl_access *access);
    enum tern_status (*put)(struct btl_endpoint *endpoint, const struct btl_access *access);

    /* Optional, together: gets and puts also work between two such regions. Null
     * if this one cannot be registered; an empty key if it can only be the local end. The engine
     * keeps these regions for reuse, and may deregister one after its memory was freed. */
    struct btl_region *(*register_device_memory)(struct btl *btl,
                                                 const struct btl_device_memory *memory);
    void (*deregister_device_memory)(struct btl *btl, struct btl_region *region);
    /* Needed with BTL_DEVICE. Peers are about to free their device memory: unmap it, and from now
     * on keep it mapped only during a get or put. */
    void (*unmap_peers)(struct btl *btl);

    /* Optional, for a transport that knows how its memory is best written. Writes at least
     * BTL_FILL_MIN bytes of host memory into reserved space. False if `pack` was. */
    bool (*fill)(struct btl_endpoint *endpoint, const struct btl_source *from, void *to,
                 size_t bytes);
    /* Optional, together, for a transport whose gets and puts may be slower than a copy. The
     * receiver of a contiguous message asks which method to use, and when all of it has arrived
     * says when it began, by CLOCK_MONOTONIC. It asks nothing if the sender has advised one. */
    enum btl_method (*choose_method)(struct btl_endpoint *endpoint, size_t bytes);
    void (*record_method)(struct btl_endpoint *endpoint, enum btl_method method, size_t bytes,
                          uint64_t began);
    enum btl_method (*advise_method)(struct btl_endpoint *endpoint, size_t bytes);

    /* Optional, together, with BTL_IMMEDIATE: they let a host's ranks prove a deadlock. The board
     * is memory that those ranks share, zero at first: one page, and one more for each of them.
     * Null if the system has no memory for it. */
    void *(*board)(struct btl *btl);
    /* Whether every packet has been delivered that was committed to this process before some store
     * that the caller has since acquired. */
    bool (*is_drained)(struct btl *btl);

    /* Optional. Asked for a message that could go eagerly but need not: true if the peer has so
     * little room for now that a get would be faster. Repeated calls may enlarge that room. */
    bool (*is_cramped)(struct btl_endpoint *endpoint, size_t bytes);

    /* Optional, together, with shared words. The first is called for each buffer in the heap, and
     * lets the peer map the heap. The second gives a range of the peer's heap, by its offset in the
     * file, as memory that is valid until the next such call; or null. */
    enum btl_sharing (*share_heap)(struct btl_endpoint *endpoint);
    void *(*map)(struct btl_endpoint *endpoint, uint64_t offset, size_t bytes);

    /* Optional, together, for BTL_HOST: see `summonses`. The first counts one at the peer, and the
     * second takes it back once the peer has answered. The peer listens only if the endpoint has
     * `outgoing` words. */
    void (*summon)(struct btl_endpoint *endpoint);
    void (*end_summons)(struct btl_endpoint *endpoint);

    /* Optional, together. They spare the engine a copy of a packet that it may have to send again
     * on another rail. The first comes between reserve and commit. If it returns true, the packet
     * stays readable where it is until the second is called, even if the peer is lost. */
    bool (*keep)(struct btl_endpoint *endpoint);
    void (*release)(struct btl *btl, void *packet);
    /* With `may_gain_rails`: as `abandon`, for that rail alone. */
    void (*abandon_rail)(struct btl_endpoint *rail);

    /* Optional, together, with `is_drained` and `map`. Each of the host's processes has an *area*
     * of `area_bytes`, zero at first, that all of them can write. The first gives them all
     * the same answer, and the others are called only if it is true. */
    bool (*has_areas)(struct btl *btl);
    /* BTL_AREA_HEAD further bytes, which need no reserving. */
    void *(*area_head)(struct btl *btl, uint32_t local_rank);
    /* A range is reserved before it is touched, which may fail. */
    void *(*area)(struct btl *btl, uint32_t local_rank);
    bool (*reserve_area)(struct btl *btl, uint32_t local_rank, size_t offset, size_t bytes);
    /* The same number for processes that are bound to cores which share a cache. */
    uint32_t (*domain_of)(struct btl *btl, uint32_t local_rank);
};

/* The transport may put this at the start of something larger. */
struct btl {
    const struct btl_ops *ops;
    const struct btl_component *component; /* set by the engine */
    struct btl_host *host;
    unsigned capabilities; /* enum btl_capability */
    struct btl_cost cost;
    size_t eager_limit;  /* longer messages go by rendezvous */
    size_t max_packet;   /* at least BTL_PACKET_MIN */
    size_t min_fragment; /* cutting data finer than this gains no overlap */
    size_t max_segments; /* in each list of a get or put */
    size_t max_access;   /* bytes in one get or put */
    size_t address_bytes;
    unsigned char address[BTL_ADDRESS_MAX]; /* published in this process's modex entry */
    size_t max_long_packet;                 /* the most that `long_packet` may become; or 0 */
    /* Optional. Faster than memcpy, into or out of a packet, for one of a stream of payloads from
     * BTL_STREAM_MIN to BTL_FILL_MIN bytes. */
    void (*stream_copy)(void *to, const void *from, size_t bytes);
    /* Optional. The same out of a packet, for a message of at least BTL_BULK_MIN bytes. */
    void (*bulk_copy)(void *to, const void *from, size_t bytes);
    /* With `summon`, from `start` on: how many answers peers need from this process even if it is
     * outside MPI. A datagram comes to the socket after each rise from 0. The engine reads it. */
    const _Atomic uint32_t *summonses;
    int summons_socket;
    enum btl_pinning pinning; /* it may change */
    size_t area_bytes;        /* from `start` on: see `has_areas` */
};

/* How far a transport reaches. One for a network is not opened in a job that has no use for it.
 * BTL_DEVICE is for the built-in `cuda`, which carries no packets. */
enum btl_scope { BTL_PROCESS, BTL_HOST, BTL_NETWORK, BTL_DEVICE };

/* A module, tern_btl_NAME.so, exports one of these under the name tern_btl_component. Modules
 * initialise it by position, so a new field would make their builds warn. */
struct btl_component {
    uint32_t interface_version;
    enum btl_scope scope;
    const char *name;
    const struct param_table *params; /* may be null */
    /* TERN_UNAVAILABLE: of no use here, for the reason described. The engine puts the process's
     * signal handlers back as they were before. */
    enum tern_status (*open)(struct btl_host *host, struct btl **btl);
};

#endif
