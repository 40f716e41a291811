/* Gives a forked child a private copy of the heap. Shared pages have no copy-on-write, so the
 * parent copies them just before the fork, and the child moves the copies into place. Pages that
 * were never touched are left out. If there is no memory for the copy, the child's heap is
 * inaccessible: it can exec, and it cannot harm its parent.
 *
 * These are handlers for pthread_atfork. They must be registered before anybody else's, so that the
 * copy is made after other handlers have run in the parent, and is in place before they run in the
 * child. */
#ifndef TERN_OPAL_HEAP_FORK_H
#define TERN_OPAL_HEAP_FORK_H

void heap_before_fork(void);
void heap_after_fork_in_parent(void);
void heap_after_fork_in_child(void);

/* Tells the handlers that a thread will have its stack at this address of the heap. Its segment is
 * no longer shareable. */
void heap_note_stack(const void *address);

#endif
