// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The contended half of struct weft_lock. */
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lock.h"

/* Takes the lock as wanted, since other waiters may still be asleep. */
void weft_lock_wait(struct weft_lock *lock)
{
	while (__atomic_exchange_n(&lock->state, WEFT_LOCK_WANTED,
				   __ATOMIC_ACQUIRE) != WEFT_LOCK_FREE)
		syscall(SYS_futex, &lock->state, FUTEX_WAIT_PRIVATE,
			WEFT_LOCK_WANTED, NULL);
}

void weft_lock_wake(struct weft_lock *lock)
{
	syscall(SYS_futex, &lock->state, FUTEX_WAKE_PRIVATE, 1);
}
