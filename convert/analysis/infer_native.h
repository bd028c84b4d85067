/* Inference on native code. */
#pragma once

#include "analysis/flow_native.h"

/* Repairs every function that has a graph; see `infer` in struct pgs_native_options. */
MUST_CHECK struct pgs_err *pgs_native_infer(const struct pgs_context *ctx,
					    struct pgs_native *native);

/*
 * A copy of the profile in which each layer of each native module is repaired. A module whose
 * code is not at hand stays as it is, with a warning.
 */
MUST_CHECK struct pgs_err *pgs_profile_repair(const struct pgs_context *ctx,
					      const struct pgs_profile *profile,
					      struct pgs_profile **out);

/* A bit for each layer in which the module has counts. */
unsigned pgs_module_layers(const struct pgs_module *module);
/* Whether the code was at hand, and of an architecture that can be decoded. */
bool pgs_native_is_decoded(const struct pgs_native *native);
