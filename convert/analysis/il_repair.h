/* Makes the counts of .NET methods conserve flow. */
#pragma once

#include "base/context.h"
#include "schema/profile.h"

/* Each layer gets the edges that the JIT would instrument. Warns of methods whose IL is missing. */
MUST_CHECK struct pgs_err *pgs_il_repair(const struct pgs_context *ctx,
					 struct pgs_profile *profile);
