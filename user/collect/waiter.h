/* Lets the collector sleep. A waking costs as much as a trace, so it has as few as it can. */
#pragma once

#include "collect/clock.h"
#include "collect/sampler.h"

/* Samples wait this long, to be added up together while the caches are warm. */
#define DRAIN_INTERVAL_NS (250 * NS_PER_MS)

struct waiter {
	uint64_t first_wait_ns;
	unsigned idle_wakings; /* in a row, up to a limit */
	bool muted; /* the watch wakes nobody, and is looked at now and then */
	uint64_t heard_ns; /* of the last idle waking */
	uint64_t notices, useful_notices; /* the tracker's, at the last wait */
};

/* Returns when there is work, or at the deadline. */
MUST_CHECK struct pgs_err *waiter_wait(struct waiter *waiter, struct collector *collector,
				       uint64_t deadline_ns);
