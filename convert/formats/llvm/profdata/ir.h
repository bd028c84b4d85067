/* A unit as LLVM's instrumentation sees it, and the counters that it would add. */
#pragma once

#include "base/input.h"
#include "formats/unit/unit.h"

struct pgs_ir_counter {
	uint32_t index, block;
};

/* The kinds of value sites. The last is of vtables. */
enum { PGS_IR_TARGETS, PGS_IR_SIZES, PGS_IR_VALUE_KINDS = 3 };

struct pgs_ir_function {
	const char *name; /* in the instrumented profile; NULL if it has no counters */
	uint64_t hash;
	uint32_t counter_count, sites[PGS_IR_VALUE_KINDS];
	PGS_VEC(struct pgs_ir_counter) counters;
};

/* A zeroed one is empty. */
struct pgs_ir {
	struct pgs_unit unit;
	PGS_VEC(struct pgs_ir_function) functions; /* one for each of the unit's */
};

/* Reads the text of a module. Call pgs_ir_fini() also after a failure. */
MUST_CHECK struct pgs_err *pgs_ir_read(struct pgs_input *in, struct pgs_ir *ir);
void pgs_ir_fini(struct pgs_ir *ir);
