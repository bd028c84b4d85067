/* The limit on compressed input, which keeps a small file from being a large job. */
#pragma once

#include "base/err.h"

#define PGS_EXPANSION_FREE_BYTES ((uint64_t)32 << 20)
#define PGS_MAX_EXPANSION 500

/* Takes the sizes so far, so a stream is refused as soon as it passes the limit. */
MUST_CHECK static inline struct pgs_err *pgs_check_expansion(uint64_t packed, uint64_t unpacked)
{
	if (unpacked <= PGS_EXPANSION_FREE_BYTES || unpacked / PGS_MAX_EXPANSION <= packed)
		return NULL;
	return pgs_errf(PGS_ELIMIT, "it unpacks to more than the limit of %d times its size",
			PGS_MAX_EXPANSION);
}
