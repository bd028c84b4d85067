/* The JSON of llvm-cov export. */
#pragma once

#include "formats/import/counters.h"

/* Adds no provenance. `name` is what messages call the input. */
MUST_CHECK struct pgs_err *pgs_coverage_read_export(const struct pgs_context *ctx,
						    struct pgs_input *in, const char *name,
						    struct pgs_sampling sampling,
						    struct pgs_profile *profile);
