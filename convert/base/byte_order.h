/* Reading formats that are in the byte order of the machine that wrote them. */
#pragma once

#include "base/cursor.h"

/* An integer of 1 to 8 bytes. */
static inline uint64_t pgs_ordered(struct pgs_cursor *c, size_t bytes, bool big_endian)
{
	uint64_t value = pgs_le(c, bytes);
	return big_endian ? __builtin_bswap64(value) >> (64 - 8 * bytes) : value;
}
