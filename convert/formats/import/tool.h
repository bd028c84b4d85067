/* Reading what a compiler's own tool prints. */
#pragma once

#include "formats/format.h"

/* Runs `tool`, of `version` or later. The words after its name end with NULL. */
MUST_CHECK struct pgs_err *pgs_import_run(const struct pgs_context *ctx, const char *tool,
					  unsigned version, const char *const words[],
					  struct pgs_input **out);

/* The path, in a form that no tool takes for an option. NULL when memory runs out. */
const char *pgs_import_argument(struct pgs_pool *pool, const char *path);
