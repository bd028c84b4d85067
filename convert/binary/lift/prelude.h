/*
 * BPF cannot read vector registers. Where the code before an instruction shows what they must hold,
 * a prelude works that out again, and then goes on to the instruction.
 */
#pragma once

#include "base/table.h"
#include "binary/lift/code_table.h"
#include "binary/ways_in.h"

/* The prelude of the instruction at vaddr. It may be empty. */
MUST_CHECK struct pgs_err *pgs_prelude_of(const struct pgs_binary *binary, uint64_t first_vaddr,
					  const struct pgs_body *body, uint64_t vaddr,
					  struct pgs_lifted *out);

/* What has been tried for the code in one table. */
struct pgs_preludes {
	struct pgs_table objects, tried;
	uint64_t scanned_bytes; /* of the objects whose ways in are kept */
};

void pgs_preludes_init(struct pgs_preludes *preludes);
/* Leaves them as new, which they must be once the table is cleared. */
void pgs_preludes_fini(struct pgs_preludes *preludes);

/* Each place is tried once. */
bool pgs_preludes_may_try(const struct pgs_preludes *preludes, struct pgs_code_place place);
/*
 * Takes note that a trace from `place` ended on an unknown value, and gives that instruction a
 * prelude if it can. Offset 0 of the object is at first_vaddr in the binary.
 */
MUST_CHECK struct pgs_err *pgs_preludes_try(struct pgs_preludes *preludes,
					    struct pgs_code_table *table,
					    struct pgs_code_place place, struct pgs_binary *binary,
					    uint64_t first_vaddr);
