/* The passes over lifted code, which code_table.c runs. */
#pragma once

#include "base/util.h"
#include "bpf/abi/uop.h"
#include "lift/code_table.h"

/* Makes lifted code cheaper to run, for any architecture. */

struct pgs_step {
	struct pgs_uop uop;
	uint32_t offset; /* of its machine instruction */
	bool is_entry; /* a trace may start here */
};

/*
 * Rewrites straight-line code in place, and gives its new length, which is no greater. A trace may
 * still start at every instruction.
 */
uint32_t pgs_simplify(struct pgs_step *steps, uint32_t count);

/* The flags that a micro-op writes or makes unknown. */
unsigned pgs_changed_flags(const struct pgs_uop *uop);

/* For the linked micro-ops from first_pc on, before they are published. */
void pgs_fuse_comparisons(struct pgs_code_table *table, uint32_t first_pc);

/* For the instruction at `offset`, just after it was lifted. */
void pgs_add_size(const struct pgs_code_span *code, uint32_t offset, struct pgs_lifted *lifted);

/* Keeps the receiver's type where a jump's target is loaded, and then moved to another register. */

/* For the linked micro-ops from first_pc on, before they are published. */
void pgs_keep_origins(struct pgs_code_table *table, uint32_t first_pc);
