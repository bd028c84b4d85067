/* A zip archive of one file. */
#pragma once

#include "base/buf.h"
#include "base/cursor.h"

/* Deflated, and with a fixed date, so that equal input gives equal bytes. */
MUST_CHECK struct pgs_err *pgs_zip_one(const char *name, const struct pgs_buf *content,
				       struct pgs_buf *out);
/* Whether the bytes begin like an archive whose first file's name ends in `suffix`. */
bool pgs_zip_begins_with(struct pgs_cursor head, const char *suffix);
MUST_CHECK struct pgs_err *pgs_unzip_first(struct pgs_cursor archive, struct pgs_buf *out);
