/* Which branches of a native callee the constant arguments at a call decide. */
#pragma once

#include "analysis/flow_native.h"

/*
 * For the call that ends a node of `caller`, sets ruled_out[i] for each link of `callee` that
 * cannot be taken. Only constants in registers, set in the block of the call, are followed.
 */
MUST_CHECK struct pgs_err *pgs_rule_out_links(const struct pgs_native *native,
					      const struct pgs_native_graph *caller, uint32_t node,
					      const struct pgs_native_graph *callee,
					      bool *ruled_out);
