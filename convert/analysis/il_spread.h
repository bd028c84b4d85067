/* Evens out the branches of an IL graph of which nothing was seen. */
#pragma once

#include "analysis/il_counts.h"

/*
 * The JIT's maps do not reach into an expression such as `f(a ? b : c)`. Inference sends all flow
 * down one arm, which would tell the JIT that the other never runs. After pgs_il_infer(), this
 * splits the flow evenly wherever paths part and meet again with no block seen in between.
 */
MUST_CHECK struct pgs_err *pgs_il_spread(struct pgs_il_graph *graph,
					 const struct pgs_il_sightings *seen);
