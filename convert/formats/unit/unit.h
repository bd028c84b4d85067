/* One compile unit as a compiler's instrumentation sees it, after early inlining. */
#pragma once

#include "base/err.h"
#include "base/pool.h"
#include "base/vec.h"
#include "isa/insn.h"

enum { PGS_UNIT_ENTRY, PGS_UNIT_EXIT, PGS_UNIT_FIRST_BLOCK };

struct pgs_unit_arc {
	uint32_t from, to;
	bool has_counter;
	bool fake; /* out of a call that may not return, or in place of a computed goto */
	bool throws, if_true;
	double guess; /* the compiler's own, as a share of the block */
	uint64_t count, total; /* in the instance at hand, and in all */
};

enum pgs_unit_code {
	PGS_UNIT_PLAIN,
	PGS_UNIT_BEGIN, /* marks the start of a statement of the source */
	PGS_UNIT_INLINED, /* marks the start of an inlined call, at the callee's declaration */
	PGS_UNIT_CALL,
	PGS_UNIT_INDIRECT_CALL,
	PGS_UNIT_TEST,
};

struct pgs_unit_statement {
	enum pgs_unit_code code;
	const char *file; /* NULL if it has no position */
	uint32_t line, discriminator;
	const char *callee;
	uint64_t test; /* see pgs_test_key() */
	enum pgs_outcome if_true;
	uint32_t block, frame;
	bool sized; /* a call of memcpy or its kin, for which the compiler has a histogram */
};

struct pgs_unit_block {
	uint32_t first_arc, arcs; /* those that leave it */
	uint32_t first_statement, statements;
	double guess; /* gcc's own count, on a scale for the function */
};

/* The function itself, which is frame 0, or a call that was inlined into it. */
struct pgs_unit_frame {
	const char *name, *file;
	uint32_t line;
	/* The frame before it, which is its caller, or a call of that which had ended. */
	uint32_t previous;
	uint32_t previous_line; /* where the statement at hand began, in that frame */
	uint32_t discriminator; /* of the call, if the unit is exact */
};

/* A callee of an indirect call, or with no name a bucket of sizes. */
struct pgs_unit_value {
	const struct pgs_unit_statement *site;
	const char *name;
	uint64_t bucket;
	uint64_t count;
};

struct pgs_unit_function {
	const char *name, *file;
	uint32_t ident, line_checksum, graph_checksum; /* gcc's */
	uint32_t line, end_line;
	PGS_VEC(struct pgs_unit_block) blocks;
	PGS_VEC(struct pgs_unit_arc) arcs; /* in the order of their counters */
	PGS_VEC(struct pgs_unit_statement) statements; /* in the order of their histograms */
	PGS_VEC(struct pgs_unit_frame) frames;
	PGS_VEC(uint32_t) order; /* of the blocks that can be reached: reverse postorder */
	uint32_t histograms, remainders; /* gcc's: of all kinds, and of unsigned remainders */
	/* Whether each of gcc's histograms of common values is of a size, and not of a divisor. */
	PGS_VEC(bool) common;
	struct pgs_table values; /* of all instances, by site, commonest first */
	bool ran, too_large;
};

/* A zeroed unit is empty. Its strings are interned. */
struct pgs_unit {
	/* As from LLVM: frames know their calls, and discriminators number the blocks of a line. */
	bool exact;
	bool takes_sizes, has_sizes; /* whether gcc may be told any, and was */
	uint32_t version; /* of gcc */
	const char *counts_path; /* where gcc looked for its .gcda; NULL if it never did */
	PGS_VEC(struct pgs_unit_function) functions;
	struct pgs_pool pool;
};

#define pgs_unit_each_arc(arc, function, block)                                    \
	for (struct pgs_unit_arc *arc =                                            \
		     (function)->arcs.at + (function)->blocks.at[block].first_arc, \
				 *end_ = arc + (function)->blocks.at[block].arcs;  \
	     arc < end_; arc++)

/* Fills in its order. */
MUST_CHECK struct pgs_err *pgs_unit_order_blocks(struct pgs_unit_function *function);
/* How often a block ran in all instances. */
uint64_t pgs_unit_total(const struct pgs_unit_function *function, uint32_t block);
void pgs_unit_fini(struct pgs_unit *unit);
