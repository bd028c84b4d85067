/* Measures what sampling costs, and holds it under a budget. */
#pragma once

#include "collect/sampler.h"

struct pace_reading {
	uint64_t samples, sampling_ns, collector_ns;
};

struct pace {
	uint64_t interrupt_ns; /* of a bare timer interrupt, which BPF cannot time */
	struct pace_reading first, last;
	uint64_t adjusted_ns;
	bool warned;
};

/* Calibrates, and sets a first period that is clearly within the budget. */
void pace_init(struct pace *pace, struct collector *collector);
/* Marks the end of start-up. */
void pace_start(struct pace *pace, const struct collector *collector);
/* Call often. Changes the period, or where the user fixed that, the length of traces. */
void pace_adjust(struct pace *pace, struct collector *collector);
/* The CPU time of interrupts, sampler and collector since pace_start(). */
uint64_t pace_overhead_ns(const struct pace *pace, const struct collector *collector);
