/* What the shared-memory transport offers, beyond btl.h, to those who look for a deadlock. */
#ifndef TERN_BTL_SM_BOARD_H
#define TERN_BTL_SM_BOARD_H

#include "btl/btl.h"

enum { SM_BOARD_PAGE = 4 << 10 };

/* Shared memory that is zero at first: a page, and one more for each of the host's ranks. It is
 * reserved by this call; null if the system has no memory for it. */
void *sm_board(struct btl *btl);

/* Whether all has been delivered that was committed to this process before something that the
 * caller has since acquired. */
bool sm_is_drained(struct btl *btl);

#endif
