/* What the parts of the stand-in share. One lock covers it all. */
#ifndef TEST_TRANSPORT_CUDA_DRIVER_DRIVER_H
#define TEST_TRANSPORT_CUDA_DRIVER_DRIVER_H

#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include "test/transport/cuda/driver/standin.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MOST_DEVICES = 8, PITCH_UNIT = 512 };

/* Toolkits before 12.3 lack the names of these. */
enum { SYNC_MEMOPS_FLAG = 0x80, FABRIC_TYPE = 8, FABRIC_BYTES = 64 };
enum { SHAREABLE_TYPES = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR | FABRIC_TYPE };

/* calls.c */

enum need { NEEDS_NOTHING, NEEDS_INIT, NEEDS_HEALTH, NEEDS_CONTEXT };

/* Takes the lock, which the end of the variable's scope releases, and says why the call fails. */
#define ENTERED __attribute__((cleanup(leave))) const CUresult
CUresult enter(const char *function, enum need need);
void leave(const CUresult *refusal);

CUresult misuse(CUresult error, const char *format, ...) __attribute__((format(printf, 2, 3)));
_Noreturn void undefined(const char *format, ...) __attribute__((format(printf, 1, 2)));
long setting(const char *name, long otherwise);
void tally(const char *name, long change);
void *zeroed(size_t size) __attribute__((returns_nonnull));

/* captures.c */

/* Refuses a call that this thread may not make while a graph is captured. */
CUresult check_capture_mode(const char *function);
/* Refuses a wait for the context's default stream, or with `whole` for all its streams, if that
 * takes in a stream that is captured. */
CUresult check_wait(CUcontext context, bool whole);

/* contexts.c */

/* Streams, events and modules begin with this. None is freed, so a stale handle is recognised. */
struct object {
    struct object *next;
    const char *kind; /* its counter */
    CUcontext context;
    bool alive;
};

struct CUstream_st {
    struct object object;
    bool blocking; /* orders with the default stream */
    long queries;
    struct capture *capture; /* or null */
};

struct CUctx_st {
    CUcontext next;
    CUdevice device;
    bool active, primary;
    unsigned retains, flags;
    unsigned long long id;
    struct CUstream_st default_stream;
};

extern int device_count;
CUresult check_device(CUdevice device);
CUcontext current_context(void);
void *object_create(const char *kind, size_t size);
CUresult object_check(const void *handle, const char *kind);
void object_destroy(struct object *object);
long max_pitch(void);

/* memory.c */

enum kind { PLAIN, POOLED, MAPPED, IMPORTED, RESERVED, MANAGED, PINNED, REGISTERED };

/* The page after an exportable allocation, which its importers see too. */
struct sharing {
    unsigned long long id;
    _Atomic int importers;
    _Atomic bool freed;
    CUdevice device;
};

struct hint {
    bool was_given;
    CUdevice device;
};

struct region {
    struct region *next;
    enum kind kind;
    CUdeviceptr base;
    size_t size;
    unsigned long long id;
    CUcontext context; /* null for POOLED, MAPPED and RESERVED */
    CUdevice device;
    bool sync_memops;
    bool exposed;              /* to the kernel that is running */
    unsigned flags;            /* REGISTERED: as given; MAPPED: a bit for each device with access */
    int fd;                    /* PLAIN, POOLED, MAPPED */
    struct sharing *sharing;   /* PLAIN, POOLED, IMPORTED */
    CUmemoryPool pool;         /* POOLED, and IMPORTED from a pool */
    struct physical *physical; /* MAPPED */
    struct {
        int pid;
        CUdeviceptr base;
        unsigned opens;
    } origin; /* IMPORTED */

    struct hint preferred, prefetched; /* MANAGED */
    const char *file_counter;          /* REGISTERED, if it maps a file */
};

extern struct region *regions;

static inline bool on_device(const struct region *region)
{
    return region && region->kind <= RESERVED;
}

/* NVIDIA's driver 580 accepts and reports the attribute on a pool's memory, but its copies ignore
 * it. */
static inline bool syncs_memops(const struct region *region)
{
    return region && region->sync_memops && region->kind != POOLED;
}

void memory_start(void);
size_t whole_pages(size_t size);
bool in_device_space(CUdeviceptr address);
/* Where the stand-in itself reaches the bytes at an address. */
char *backstage(CUdeviceptr address);
/* Never a RESERVED one. */
struct region *region_at(CUdeviceptr address);
/* With a base of 0, it takes the lowest free device address. */
struct region *region_create(enum kind kind, CUdeviceptr base, size_t size);
void region_back(const struct region *region, int fd);
void region_destroy(struct region *region);
int backing_create(size_t size);
bool charge(CUdevice device, long bytes);
/* Maps the page that follows `size` bytes of the file. */
struct sharing *sharing_map(int fd, size_t size);
/* The device gets the memory back once no other process has it open. */
void sharing_free(struct sharing *sharing, size_t size);
void sharing_close(struct sharing *sharing);
CUresult allocate(enum kind kind, size_t size, CUdeviceptr *address);
bool pin(long bytes);
/* `kinds` has a bit for each kind that the call may release. */
CUresult region_release(CUdeviceptr address, unsigned kinds, CUresult otherwise);

/* registered.c */

/* Whether the current context's copies take the region for pageable memory. */
bool is_pageable(const struct region *region);

/* pointers.c */

/* Opens a file that another process has open; -1 unless it is still that memory. */
int open_theirs(int pid, int fd, size_t size, unsigned long long id);

/* pools.c */

struct CUmemPoolHandle_st {
    bool in_use, destroyed, imported, exported;
    unsigned allocations, access; /* `access` has a bit for each device */
    struct pool_name {
        int pid;
        CUdevice device;
        unsigned long long serial;
    } name;
    CUmemAllocationHandleType handle_types;
};

void pool_release(CUmemoryPool pool);

/* virtual.c */

CUmemAllocationHandleType handle_types_of(const struct region *region);
/* The same for all mappings of one piece of physical memory, and for all allocations of a pool. */
unsigned long long block_id_of(const struct region *region);

bool located_on_host(const struct region *region);
const struct region *reservation_at(CUdeviceptr address);
void physical_release(struct physical *physical);

/* streams.c */

struct work {
    struct work *next;
    CUstream stream;
    uint64_t number, after; /* `after`: other work that it waits for */
    long due;               /* the stream's count of queries at which it may run */
    bool from_blocking_call;
    bool is_endless; /* see standin_hold */
    const struct region *uses[2];
    void (*run)(struct work *work); /* null for a marker */
};

/* Turns a null handle into the default stream, and checks that it is the current context's. */
CUresult stream_resolve(CUstream *stream);
/* Takes the work, which came from `zeroed`. Returns whether nothing stands before it. */
bool stream_append(CUstream stream, struct work *work);
void lose_all_work(void);
void stream_finish(CUstream stream);
void context_finish(CUcontext context);
/* For a call that the driver may make wait for all the context's work, though it need not. */
void may_wait(void);
void finish_blocking_calls(const struct region *region);
bool work_uses(const struct region *region);

#endif
