/* Catches a --binary that would otherwise have no effect. */
#pragma once

#include "base/context.h"
#include "schema/profile.h"

/* Fails unless each --binary belongs to one of the profiles. `other` may be NULL. */
MUST_CHECK struct pgs_err *cli_check_named_binaries(const struct pgs_context *ctx,
						    const struct pgs_profile *profile,
						    const struct pgs_profile *other);
