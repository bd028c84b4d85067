/* Micro-ops that are too rare or too long for the interpreter's inner loop. */
#pragma once

#include "bpf/integer_ops.h"

/* Gives PGS_END_NONE, or the reason to end the trace. */
PGS_INLINE int run_rare(struct pgs_machine *m, const struct pgs_uop *uop)
{
	return run_integer(m, uop);
}
