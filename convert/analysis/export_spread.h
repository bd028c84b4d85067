/*
 * Instrumented counts know neither inlining nor discriminators, and a compiler that finds a sampled
 * context does not look further. So a callee that only the tests ran would stay cold where the
 * sampled build inlined it, unless its counts are put there too.
 */
#pragma once

#include "analysis/export_versions.h"

/*
 * Adds to `into` a copy of `flat` without its changed functions, on the line offsets of `sampled`,
 * and shared out over that module's inlined instances and discriminators.
 */
MUST_CHECK struct pgs_err *pgs_export_spread(const struct pgs_versions *versions,
					     const struct pgs_module *flat,
					     const struct pgs_module *sampled,
					     struct pgs_profile *into,
					     const struct pgs_module **out);
