/* Adds up lookahead traces, and turns them into a profile's runs, branches and types. */
#pragma once

#include "binary/lift/code_table.h"
#include "samples/counts.h"
#include "samples/trace_cost.h"

struct pgs_traces;

/* Gives the stable place of an offset in a code object, or one that is nowhere known. */
struct pgs_locator {
	struct pgs_err *(*code)(void *owner, struct pgs_code_place place, struct pgs_place *out);
	/* Nowhere known, unless the place is shown to be a type handle. */
	struct pgs_err *(*type)(void *owner, struct pgs_code_place place, struct pgs_place *out);
	void *owner;
};

struct pgs_traces *pgs_traces_new(void);
void pgs_traces_free(struct pgs_traces *traces);
DEFINE_CLEANUP(struct pgs_traces, pgs_traces_free)

/* Takes a trace that started. */
MUST_CHECK struct pgs_err *pgs_traces_add(struct pgs_traces *traces, const struct pgs_trace *trace,
					  struct pgs_trace_share share);
/* Moves the sums into the profile. Traces name pcs, so do this before the table is cleared. */
MUST_CHECK struct pgs_err *pgs_traces_flush(struct pgs_traces *traces,
					    const struct pgs_code_table *table,
					    const struct pgs_locator *locator,
					    struct pgs_profile *profile);
