/* Machine instructions, as far as control flow needs them. */
#pragma once

#include "base/cursor.h"
#include "schema/profile.h"

enum pgs_flow {
	PGS_FLOW_NEXT,
	PGS_FLOW_CONDITIONAL,
	PGS_FLOW_JUMP,
	PGS_FLOW_INDIRECT_JUMP,
	PGS_FLOW_CALL,
	PGS_FLOW_INDIRECT_CALL,
	PGS_FLOW_RETURN,
	PGS_FLOW_TRAP, /* nothing follows it */
};

struct pgs_insn {
	uint64_t vaddr;
	uint64_t target; /* of a direct jump, conditional branch or call */
	uint8_t size;
	uint8_t flow; /* enum pgs_flow */
	bool padding; /* a no-op */
};

/* Decodes the instruction at the cursor, which stands at vaddr, and moves past it. */
bool pgs_insn_decode(enum pgs_arch arch, struct pgs_cursor *code, uint64_t vaddr,
		     struct pgs_insn *out);
