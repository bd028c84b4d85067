/*
 * BPF cannot read vector registers. Where the code before an instruction shows what they must hold,
 * a prelude works that out again, and then goes on to the instruction.
 */
#pragma once

#include "base/table.h"
#include "binary/lift/code_table.h"
#include "binary/ways_in.h"

/* What has been tried for the code in one table. */
struct pgs_preludes {
	struct pgs_table objects, tried;
	size_t memory; /* that the objects' ways in take */
};

void pgs_preludes_init(struct pgs_preludes *preludes);
/* Leaves them as new, which they must be once the table is cleared. */
void pgs_preludes_fini(struct pgs_preludes *preludes);

/* Each place is tried once. */
bool pgs_preludes_may_try(const struct pgs_preludes *preludes, struct pgs_code_place place);
/*
 * Takes note that a trace from `place` ended on an unknown value, and gives that instruction and
 * its neighbours preludes if it can. Offset 0 of the object is at first_vaddr in the binary.
 */
MUST_CHECK struct pgs_err *pgs_preludes_try(struct pgs_preludes *preludes,
					    struct pgs_code_table *table,
					    struct pgs_code_place place, struct pgs_binary *binary,
					    uint64_t first_vaddr);
