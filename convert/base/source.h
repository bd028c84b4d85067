/*
 * The plain bytes behind a descriptor: gzip and zstd are unpacked, a byte order mark is dropped,
 * and text that it marks as UTF-16 becomes UTF-8.
 */
#pragma once

#include "base/err.h"

struct pgs_source;

/* Borrows fd. */
MUST_CHECK struct pgs_err *pgs_source_new(int fd, struct pgs_source **out);
void pgs_source_free(struct pgs_source *source);
DEFINE_CLEANUP(struct pgs_source, pgs_source_free)

/* Whether a file that began with this text would be taken for compressed, or for an encoding. */
bool pgs_source_has_mark(const char *text);
/* Whether the bytes are those of the file itself. */
bool pgs_source_is_plain(const struct pgs_source *source);
/* Gives up to `size` bytes, which must be 4 or more; *got is 0 at the end. */
MUST_CHECK struct pgs_err *pgs_source_read(struct pgs_source *source, uint8_t *data, size_t size,
					   size_t *got);
