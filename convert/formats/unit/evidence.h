/* What a profile says about the blocks, tests and indirect calls of one of a unit's graphs. */
#pragma once

#include "formats/unit/records.h"

struct pgs_unit_estimate {
	uint64_t count;
	uint32_t weight; /* how far to trust it; 0 if nothing is known */
	/* Of its test, by whether it was true. They may be of like tests in other blocks too. */
	uint64_t outcomes[2];
	bool own_outcomes;
	bool has_copies; /* the test's function was inlined at several places */
};

/* A compiler moves a line's instructions about, but never runs a call more or less often. */
enum pgs_unit_trust {
	PGS_UNIT_WEAK = 1,
	PGS_UNIT_FAIR = 2,
	PGS_UNIT_STRONG = 6,
	PGS_UNIT_SURE = 24
};

/* How often an instance was entered. */
struct pgs_unit_entries {
	const struct pgs_function *instance;
	uint64_t count;
	uint32_t weight;
};

/* Instances that share a flow, and how often they were entered in all. */
struct pgs_unit_group {
	pgs_unit_instances instances;
	uint64_t entries;
	uint32_t weight;
};

/* A call that the recorded build had inlined, and the unit has not yet. */
struct pgs_unit_call {
	const struct pgs_function *instance;
	uint32_t block; /* 0 unless it is a direct call of just one block */
};

typedef PGS_VEC(struct pgs_unit_call) pgs_unit_calls;

struct pgs_unit_evidence {
	struct pgs_unit_estimate *blocks; /* that of PGS_UNIT_ENTRY is of the function's calls */
	PGS_VEC(struct pgs_unit_value) values;
	pgs_unit_calls calls;
};

/*
 * `estimates` holds the entries of the calls, as far as they are known.
 * Call pgs_unit_evidence_fini() also after a failure.
 */
MUST_CHECK struct pgs_err *pgs_unit_gather(const struct pgs_unit_records *records,
					   const struct pgs_unit_function *function,
					   const struct pgs_unit_group *group,
					   const struct pgs_table *estimates,
					   struct pgs_unit_evidence *out);
void pgs_unit_evidence_fini(struct pgs_unit_evidence *evidence);

/* Gives the arcs the likeliest counts that conserve flow. PGS_ELIMIT for too large a graph. */
MUST_CHECK struct pgs_err *pgs_unit_count_arcs(const struct pgs_unit_evidence *evidence,
					       struct pgs_unit_function *function);
