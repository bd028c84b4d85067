/* Functions, blocks, edges and call sites, derived from a native module's runs and branches. */
#pragma once

#include "base/context.h"
#include "elf/binary.h"
#include "isa/insn.h"

#define PGS_ALL_LAYERS ((1U << PGS_LAYER_NR) - 1)

struct pgs_native_options {
	unsigned layers; /* a bit for each layer to add up */
	bool weights; /* take each element's weight, and not pgs_element_shown() */
};

struct pgs_counted_insn {
	struct pgs_insn insn;
	uint64_t count; /* of the runs over it; for the timer layer, of its samples */
};

struct pgs_block {
	uint64_t vaddr, size, count;
	size_t first_insn, insn_count;
};

/* `from` is the branch instruction. A conditional branch that ran has both its edges. */
struct pgs_edge {
	uint64_t from, to, count;
	enum pgs_flow flow; /* of the instruction at `from` */
	bool taken;
};

/* One call target or receiver type. */
struct pgs_tally {
	const struct pgs_module *module; /* where `vaddr` is; NULL if that is not known */
	uint64_t vaddr, count;
	const char *name; /* a target's is mangled, a type's is not; "" if it is not known */
	const char *symbol; /* of a type's vtable, or "" */
};

/* The calls of memcpy or its kin with sizes in one bucket; see pgs_size_bucket(). */
struct pgs_size {
	uint64_t bucket, count;
};

/* A call, direct or not, or a jump to the start of another function. Tallies: commonest first. */
struct pgs_site {
	uint64_t vaddr;
	bool indirect;
	PGS_VEC(struct pgs_tally) targets, types;
	PGS_VEC(struct pgs_size) sizes; /* smallest first */
};

/* Control that came from outside, and not by a return, to a place past the first byte. */
struct pgs_side_entry {
	uint64_t vaddr, count;
};

struct pgs_native_function {
	const char *name; /* mangled; "" if it is not known */
	uint64_t vaddr, size;
	/* Set for a function that no file places, such as JIT code. Its addresses count from 0. */
	const struct pgs_function *unplaced;
	uint64_t entry_count; /* calls to its first byte, and jumps there from outside it */
	uint64_t executed; /* the sum of its instructions' counts; without the code, of its blocks'
			    */
	uint64_t samples, time; /* count and weight of the samples that began in it */
	bool timed; /* its counts are timer samples, which say nothing of edges and entries */
	/* All sorted by address. With the code at hand, these include what never ran. */
	PGS_VEC(struct pgs_counted_insn) insns; /* empty without the code */
	PGS_VEC(struct pgs_block) blocks;
	PGS_VEC(struct pgs_edge) edges; /* of jumps and branches, not of calls and returns */
	PGS_VEC(struct pgs_site) sites;
	PGS_VEC(struct pgs_side_entry) side_entries; /* from cold parts and unwinders */
};

/* The block must have instructions. */
static inline const struct pgs_insn *pgs_block_last_insn(const struct pgs_native_function *function,
							 const struct pgs_block *block)
{
	return &function->insns.at[block->first_insn + block->insn_count - 1].insn;
}

struct pgs_native {
	const struct pgs_module *module;
	struct pgs_binary *binary; /* NULL if it was not found; then blocks come from runs alone */
	const char
		*why_missing; /* "" if the binary was found, or if the profile holds all the code */
	/* Those with counts, by address; then the unplaced ones, which a found binary rules out. */
	PGS_VEC(struct pgs_native_function) functions;
	uint64_t outside; /* counts of places that the binary lacks; a run counts as one instruction
			   */
	struct pgs_pool pool;
};

/* Valid while the profile and ctx->binaries live. A missing binary is not an error here. */
MUST_CHECK struct pgs_err *pgs_native_new(const struct pgs_context *ctx,
					  const struct pgs_module *module,
					  const struct pgs_native_options *options,
					  struct pgs_native **out);
void pgs_native_free(struct pgs_native *native);
DEFINE_CLEANUP(struct pgs_native, pgs_native_free)

/* The code of a function from vaddr on; empty if it is not at hand. */
struct pgs_cursor pgs_native_code(const struct pgs_native *native,
				  const struct pgs_native_function *function, uint64_t vaddr);
enum pgs_arch pgs_native_arch(const struct pgs_native *native);

/* For callers that fill these in from another space. */
void pgs_native_function_fini(struct pgs_native_function *function);
/* Joins the tallies of one target or type, and puts the commonest first. */
void pgs_site_rank(struct pgs_site *site);
