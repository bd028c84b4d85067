/* Memory that is freed all at once, and interned strings in it. A zeroed pool is empty. */
#pragma once

#include "base/table.h"

struct pgs_pool {
	struct pgs_pool_chunk *chunks;
	size_t chunk_left;
	struct pgs_table strings;
};

/* All of these yield NULL when memory runs out. */

/* Zeroed, and aligned to 8 bytes. */
void *pgs_pool_alloc(struct pgs_pool *pool, size_t size);
void *pgs_pool_copy(struct pgs_pool *pool, const void *data, size_t size);
/* Equal strings give the same pointer. A NULL text is taken as "". */
const char *pgs_intern(struct pgs_pool *pool, const char *text);
/* The text ends at `length` bytes or at a NUL, whichever comes first. */
const char *pgs_intern_n(struct pgs_pool *pool, const char *text, size_t length);
PRINTF(2, 3) const char *pgs_internf(struct pgs_pool *pool, const char *fmt, ...);

void pgs_pool_fini(struct pgs_pool *pool);
