/* Makes lifted code cheaper to run, for any architecture. */
#pragma once

#include "base/util.h"
#include "bpf/uop.h"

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
