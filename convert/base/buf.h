/*
 * A growing byte buffer, under every writer. A zeroed buffer is empty. A failed allocation sticks,
 * so write everything and then call pgs_buf_check().
 */
#pragma once

#include "base/err.h"

struct pgs_buf {
	uint8_t *data; /* followed by a NUL, once anything was written */
	size_t size, cap;
	bool failed;
};

void pgs_put(struct pgs_buf *buf, const void *data, size_t size);
/* Without its NUL. */
void pgs_put_text(struct pgs_buf *buf, const char *text);
PRINTF(2, 3) void pgs_putf(struct pgs_buf *buf, const char *fmt, ...);
/* The low `bytes` bytes of value, little-endian. */
void pgs_put_le(struct pgs_buf *buf, uint64_t value, size_t bytes);
void pgs_put_uleb(struct pgs_buf *buf, uint64_t value);

static inline const char *pgs_buf_text(const struct pgs_buf *buf)
{
	return buf->size ? (const char *)buf->data : "";
}

MUST_CHECK struct pgs_err *pgs_buf_check(const struct pgs_buf *buf);
void pgs_buf_fini(struct pgs_buf *buf);
