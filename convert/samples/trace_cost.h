/*
 * Estimates how long the real CPU takes over a trace.
 *
 * Samples fall by time, so slow code is seen too often for its number of executions. Dividing by
 * this estimate removes that. It knows three costs: instructions, branches that history does not
 * predict, and the memory stalls that the interpreter measured on the very lines that the thread
 * is about to read.
 */
#pragma once

#include "base/util.h"
#include "bpf/tables.h"

#define PGS_PREDICTOR_HISTORIES 3
#define PGS_PREDICTOR_BITS 14

/* What the branches of earlier traces did. Zeroed at first. */
struct pgs_predictor {
	struct pgs_prediction {
		uint16_t tag, outcome;
	} tables[PGS_PREDICTOR_HISTORIES][1 << PGS_PREDICTOR_BITS];
};

/*
 * How many executions each event of a trace stands for, when the trace stands for period_ns of CPU
 * time and was allowed `budget` micro-ops. At least 1.
 */
uint64_t pgs_trace_weight(struct pgs_predictor *predictor, const struct pgs_trace *trace,
			  uint64_t period_ns, uint32_t budget);
