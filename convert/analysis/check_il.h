/* The check of .NET methods, on their IL. */
#pragma once

#include "analysis/check.h"

/* Appends a result for each layer of each IL module, or of the one that --module names. */
MUST_CHECK struct pgs_err *pgs_check_il(const struct pgs_context *ctx,
					const struct pgs_profile *profile, double tolerance,
					pgs_checks *out);
/* Whether pgs_check_il() has anything to check. */
bool pgs_has_il_to_check(const struct pgs_context *ctx, const struct pgs_profile *profile);
