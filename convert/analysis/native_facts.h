/* What the native*.c files share: a module's elements as facts about addresses. */
#pragma once

#include "analysis/native_names.h"

/*
 * The `index` of two kinds of element in a repaired profile. An ENTRY is then never a return, and
 * a TIME of the timer layer is no count, since runs stand in for it.
 */
#define PGS_INDEX_REPAIRED 1

/* Every fact says that an instruction starts at its address. */
enum pgs_fact_kind {
	PGS_FACT_RUN_START,
	PGS_FACT_RUN_END,
	PGS_FACT_SAMPLES, /* `other` is their weight */
	PGS_FACT_TICKS, /* timer samples, as a count of the instruction */
	PGS_FACT_COUNTED, /* the instruction's own count */
	PGS_FACT_BRANCH, /* to `other`, or to `handle` */
	PGS_FACT_EDGE, /* to `other`, from a source that has no runs */
	PGS_FACT_ARRIVAL, /* of a branch or an edge from `other` */
	PGS_FACT_ENTRY, /* `other` is set if it is known to be no return */
	PGS_FACT_TYPE,
};

struct pgs_fact {
	uint64_t vaddr, other, count;
	const struct pgs_handle *handle;
	enum pgs_fact_kind kind;
	bool by_name; /* an edge or a count from a record of one function, as BOLT's are */
};

typedef PGS_VEC(struct pgs_fact) pgs_facts;

/* Some facts, sorted by address. */
struct pgs_fact_span {
	const struct pgs_fact *begin, *end;
};

struct pgs_derivation {
	const struct pgs_context *ctx;
	const struct pgs_native_options *options;
	struct pgs_native *native;
	struct pgs_namer namer;
	unsigned __int128 open_runs; /* those that began and have not ended, as addresses rise */
};

/* native_facts.c */

/* Appends a record's facts. `placed` is false for one that keeps its own offsets. */
MUST_CHECK struct pgs_err *pgs_native_gather(const struct pgs_derivation *derivation,
					     const struct pgs_function *record, bool placed,
					     pgs_facts *facts);

/* native_bounds.c */

typedef PGS_VEC(uint64_t) pgs_addresses;

/* The sorted addresses outside every known function that the profile shows to be called. */
MUST_CHECK struct pgs_err *pgs_native_call_targets(struct pgs_binary *binary,
						   struct pgs_fact_span facts, pgs_addresses *out);
/* Gives the name and bounds of the function that holds the first fact. */
MUST_CHECK struct pgs_err *pgs_native_bounds(struct pgs_binary *binary, struct pgs_fact_span facts,
					     const pgs_addresses *call_targets,
					     struct pgs_native_function *function);

/* native_blocks.c and native_edges.c: each takes the facts inside the function. */

/* Instructions, blocks, and the edges that fall through. */
MUST_CHECK struct pgs_err *pgs_native_blocks(struct pgs_derivation *derivation,
					     struct pgs_fact_span facts,
					     struct pgs_native_function *function);
/* The other edges, the sites, and the entries by recursion. */
MUST_CHECK struct pgs_err *pgs_native_edges(struct pgs_derivation *derivation,
					    struct pgs_fact_span facts,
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

static inline bool pgs_fact_is_transfer(const struct pgs_fact *fact)
{
	return fact->kind == PGS_FACT_BRANCH || fact->kind == PGS_FACT_EDGE;
}
