#include "binary/lift/simplify.h"

static enum pgs_op without_flags(enum pgs_op op)
{
	return op == PGS_OP_SUB_FLAGS ? PGS_OP_SUB :
	       op == PGS_OP_AND_FLAGS ? PGS_OP_AND :
					PGS_OP_ADD;
}

uint32_t pgs_simplify(struct pgs_step *steps, uint32_t count)
{
	unsigned live = PGS_FLAGS_ALL;
	for (uint32_t i = count; i--;) {
		struct pgs_uop *uop = &steps[i].uop;
		if (uop->op >= PGS_OP_SUB_FLAGS && uop->op <= PGS_OP_ADD_FLAGS) {
			unsigned changed = uop->flags.written | uop->flags.undefined;
			if (!(live & changed))
				uop->op = without_flags(uop->op);
			live &= ~changed;
		} else if (uop->op == PGS_OP_SELECT) {
			live |= uop->needs;
		} else if (uop->op == PGS_OP_BRANCH || uop->op == PGS_OP_JUMP ||
			   uop->op >= PGS_OP_INDIRECT) {
			live = PGS_FLAGS_ALL;
		}
	}
	return count;
}
