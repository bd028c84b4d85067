/*
 * A CPU-time clock on each sampled thread.
 *
 * An inherited event would fire exactly one period into every new process, and so never see the
 * start of one, and see the same moments of every run of a short command. Here a thread's first
 * sample comes after a random part of a period, and only then is its steady clock started.
 */
#pragma once

#include "base/table.h"
#include "collect/perf_event.h"

struct tick_thread {
	uint32_t tid;
	uint32_t pid;
	int fd; /* -1 while it has no clock */
	bool awaits_first;
	uint64_t period_ns; /* that each of its samples stands for */
	struct perf_ring ring; /* for a sampler that needs one */
};

struct ticker {
	struct pgs_table threads; /* of struct tick_thread */
	struct perf_event_attr attr;
	uint64_t period_ns;
	uint64_t ended_cpu_ns; /* of clocks that were closed */
	uint64_t unclocked; /* threads that ran without one */
	/* Makes a new, disabled clock deliver its samples. NULL if threads are only counted. */
	struct pgs_err *(*connect)(void *sampler, struct tick_thread *thread);
	void *sampler;
};

void ticker_init(struct ticker *ticker);
void ticker_fini(struct ticker *ticker);

/* Does nothing for a thread that is known. One that has already gone is kept, without a clock. */
MUST_CHECK struct pgs_err *ticker_add(struct ticker *ticker, uint32_t pid, uint32_t tid);
void ticker_remove(struct ticker *ticker, struct tick_thread *thread);

/* Call for each sample. Gives the CPU time that it stands for. */
uint64_t ticker_sampled(struct ticker *ticker, uint32_t tid);
void ticker_set_period(struct ticker *ticker, uint64_t period_ns);
/* The CPU time of all threads so far. */
uint64_t ticker_cpu_ns(const struct ticker *ticker);
