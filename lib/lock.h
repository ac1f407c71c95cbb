/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A sleeping lock whose uncontended path is one inline atomic each way, a
 * fraction of a pthread mutex's instructions. A spinlock would burn whole time
 * slices once threads outnumber CPUs. Zeroed memory is an unlocked lock.
 */
#ifndef WEFT_LOCK_H
#define WEFT_LOCK_H

#include <stdbool.h>

#include "util.h"

enum weft_lock_state {
	WEFT_LOCK_FREE,
	WEFT_LOCK_HELD,
	WEFT_LOCK_WANTED,
};

struct weft_lock {
	int state;
};

void weft_lock_wait(struct weft_lock *lock);
void weft_lock_wake(struct weft_lock *lock);

static inline void weft_lock(struct weft_lock *lock)
{
	int state = WEFT_LOCK_FREE;

	if (!__atomic_compare_exchange_n(&lock->state, &state, WEFT_LOCK_HELD,
					 false, __ATOMIC_ACQUIRE,
					 __ATOMIC_RELAXED))
		weft_lock_wait(lock);
}

static inline void weft_unlock(struct weft_lock *lock)
{
	if (unlikely(__atomic_exchange_n(&lock->state, WEFT_LOCK_FREE,
					 __ATOMIC_RELEASE) == WEFT_LOCK_WANTED))
		weft_lock_wake(lock);
}

#endif /* WEFT_LOCK_H */
