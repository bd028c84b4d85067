/* Files that are written whole or not at all. */
#pragma once

#include "base/err.h"

/*
 * Writes beside `path`, syncs and renames, so a failure leaves the old file as it was. A symbolic
 * link is followed; devices and pipes are written directly, and "-" is standard output.
 */
MUST_CHECK struct pgs_err *pgs_output_write(const char *path, const void *data, size_t size);

/* Finds out, before long work, whether pgs_output_write() could create `path`. */
MUST_CHECK struct pgs_err *pgs_output_check(const char *path);
