/* What the files of native/ share: a module's elements as observations about addresses. */
#pragma once

#include "native/names.h"

/*
 * The `index` of two kinds of element in a repaired profile. An ENTRY is then never a return, and
 * a TIME of the timer layer is no count, since runs stand in for it.
 */
#define PGS_INDEX_REPAIRED 1

/* Every observation says that an instruction starts at its address. */
enum pgs_observation_kind {
	PGS_OBSERVED_RUN_START,
	PGS_OBSERVED_RUN_END,
	PGS_OBSERVED_SAMPLES, /* `other` is their weight */
	PGS_OBSERVED_TICKS, /* timer samples, as a count of the instruction */
	PGS_OBSERVED_COUNTED, /* the instruction's own count */
	PGS_OBSERVED_BRANCH, /* to `other`, or to `handle` */
	PGS_OBSERVED_EDGE, /* to `other`, from a source that has no runs */
	PGS_OBSERVED_ARRIVAL, /* of a branch or an edge from `other` */
	PGS_OBSERVED_ENTRY, /* `other` is set if it is known to be no return */
	PGS_OBSERVED_TYPE,
	PGS_OBSERVED_SIZE, /* `other` is the bucket */
};

struct pgs_observation {
	uint64_t vaddr, other, count;
	const struct pgs_handle *handle;
	enum pgs_observation_kind kind;
	bool by_name; /* an edge or a count from a record of one function, as BOLT's are */
};

typedef PGS_VEC(struct pgs_observation) pgs_observations;

/* Some observations, sorted by address. */
struct pgs_observation_span {
	const struct pgs_observation *begin, *end;
};

struct pgs_derivation {
	const struct pgs_context *ctx;
	const struct pgs_native_options *options;
	struct pgs_native *native;
	struct pgs_namer namer;
	unsigned __int128 open_runs; /* those that began and have not ended, as addresses rise */
};

/* observations.c */

/* Appends a record's observations. `placed` is false for one that keeps its own offsets. */
MUST_CHECK struct pgs_err *pgs_native_gather(const struct pgs_derivation *derivation,
					     const struct pgs_function *record, bool placed,
					     pgs_observations *observations);

/* bounds.c */

typedef PGS_VEC(uint64_t) pgs_addresses;

/* The sorted addresses outside every known function that the profile shows to be called. */
MUST_CHECK struct pgs_err *pgs_native_call_targets(struct pgs_binary *binary,
						   struct pgs_observation_span observations,
						   pgs_addresses *out);
/* Gives the name and bounds of the function that holds the first observation. */
MUST_CHECK struct pgs_err *pgs_native_bounds(struct pgs_binary *binary,
					     struct pgs_observation_span observations,
					     const pgs_addresses *call_targets,
					     struct pgs_native_function *function);

/* blocks.c and edges.c: each takes the observations inside the function. */

/* Instructions, blocks, and the edges that fall through. */
MUST_CHECK struct pgs_err *pgs_native_blocks(struct pgs_derivation *derivation,
					     struct pgs_observation_span observations,
					     struct pgs_native_function *function);
/* The other edges, the sites, and the entries by recursion. */
MUST_CHECK struct pgs_err *pgs_native_edges(struct pgs_derivation *derivation,
					    struct pgs_observation_span observations,
					    struct pgs_native_function *function);

/* Sorts the edges, and joins equal ones. */
void pgs_native_merge_edges(struct pgs_native_function *function);

static inline bool pgs_native_holds(const struct pgs_native_function *function, uint64_t vaddr)
{
	return vaddr - function->vaddr < function->size;
}

/* The decoded instruction that starts at vaddr, or NULL. */
static inline const struct pgs_counted_insn *pgs_native_insn_at(
	const struct pgs_native_function *function, uint64_t vaddr)
{
	size_t before = pgs_vec_count_up_to(&function->insns, insn.vaddr, vaddr);
	return before && function->insns.at[before - 1].insn.vaddr == vaddr ?
		       &function->insns.at[before - 1] :
		       NULL;
}

static inline bool pgs_flow_is_call(enum pgs_flow flow)
{
	return flow == PGS_FLOW_CALL || flow == PGS_FLOW_INDIRECT_CALL;
}

/* Whether the next instruction can follow. */
static inline bool pgs_flow_continues(enum pgs_flow flow)
{
	return flow == PGS_FLOW_NEXT || flow == PGS_FLOW_CONDITIONAL || pgs_flow_is_call(flow);
}

static inline bool pgs_observation_is_transfer(const struct pgs_observation *observation)
{
	return observation->kind == PGS_OBSERVED_BRANCH || observation->kind == PGS_OBSERVED_EDGE;
}
