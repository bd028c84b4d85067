/* Where every source of samples puts what it saw. These fail only when memory runs out. */
#pragma once

#include "profile/profile.h"

/* A stable location in native code. Without a function it is nowhere known. */
struct pgs_place {
	struct pgs_function *function;
	uint64_t offset;
};

struct pgs_amount {
	enum pgs_layer layer;
	uint64_t count, weight;
};

/* For the kinds that have only an offset: PGS_KIND_TIME, PGS_KIND_ENTRY and their like. */
bool pgs_count_at(struct pgs_place place, enum pgs_kind kind, struct pgs_amount amount);
/* `last` is the offset of the run's last instruction, in the same function record. */
bool pgs_count_run(struct pgs_place first, uint64_t last, struct pgs_amount amount);
/* A taken branch. Either end may be nowhere known. */
bool pgs_count_branch(struct pgs_place from, struct pgs_place to, struct pgs_amount amount);
/* A branch that was taken or not, from a source that sees no runs. */
bool pgs_count_edge(struct pgs_place from, struct pgs_place to, struct pgs_amount amount);
bool pgs_count_value(struct pgs_place site, uint64_t value, struct pgs_amount amount);
/* For the kinds whose handle is a place: PGS_KIND_TYPE and PGS_KIND_CALLER. */
bool pgs_count_handle(struct pgs_place site, enum pgs_kind kind, struct pgs_place handle,
		      struct pgs_amount amount);
