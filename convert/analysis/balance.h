/* Brings a profile's layers, whose scales differ, to one scale. */
#pragma once

#include "base/context.h"
#include "schema/profile.h"

#define PGS_BALANCE_OPTION        \
	{ "layer-shares", "LIST", \
	  "the weight of each kind of input, as in exact=1,lookahead=3 (default: 1 each)" }

struct pgs_balance {
	/* The caller fills these, by layer: the sum of the weights, and the highest count. */
	double total[PGS_LAYER_NR], peak[PGS_LAYER_NR];
	double factor[PGS_LAYER_NR];
};

/*
 * Sets the factors, so that each layer gets its share of the whole and the peaks together stay
 * within `limit`, and says what was done. A lone layer within the limit keeps its scale.
 */
MUST_CHECK struct pgs_err *pgs_balance_layers(const struct pgs_context *ctx,
					      struct pgs_balance *balance, uint64_t limit);
/* What ran never becomes 0, unless its layer has no share. */
uint64_t pgs_balanced(const struct pgs_balance *balance, enum pgs_layer layer, uint64_t weight);
