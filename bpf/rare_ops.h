/* Micro-ops that are too rare or too long for the interpreter's inner loop. */
#pragma once

#include "bpf/host.h"

/* Gives PGS_END_NONE, or the reason to end the trace. */
PGS_OUTLINE int run_rare(struct pgs_machine *m, const struct pgs_uop *uop)
{
	return m && uop ? PGS_END_UNMODELLED : PGS_END_TRAP;
}
