/* File descriptors. */
#pragma once

#include "base/util.h"

#include <errno.h>
#include <unistd.h>

#define AUTO_CLOSE AUTO(pgs_closep)

/* Closes *fd unless it is negative, and keeps errno. */
static inline void pgs_closep(int *fd)
{
	int saved = errno;
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	errno = saved;
}

/* Yields a descriptor and clears it, so that its cleanup does nothing. */
static inline int pgs_take_fd(int *fd)
{
	int taken = *fd;
	*fd = -1;
	return taken;
}
