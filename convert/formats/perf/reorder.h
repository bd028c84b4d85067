/*
 * Puts records into the order of their times, in bounded memory. perf copies one CPU's buffer
 * after another, so a sample can come before the mapping that it needs. A zeroed queue is empty.
 */
#pragma once

#include "base/buf.h"
#include "base/cursor.h"
#include "base/vec.h"

struct pgs_perf_queued {
	uint64_t time;
	uint32_t off, size;
};

struct pgs_perf_queue {
	struct pgs_buf bytes, spare;
	PGS_VEC(struct pgs_perf_queued) records;
	size_t next, released; /* records from `next` up to `released` may be taken */
	uint64_t newest, newest_at_last_round;
	bool has_rounds;
};

void pgs_perf_queue_fini(struct pgs_perf_queue *queue);

/* Call these only when there is nothing to take. False when memory runs out. */
bool pgs_perf_queue_push(struct pgs_perf_queue *queue, uint64_t time, struct pgs_cursor record);
/* perf has emptied each buffer once more. */
void pgs_perf_queue_end_round(struct pgs_perf_queue *queue);
void pgs_perf_queue_release_all(struct pgs_perf_queue *queue);

/* False if more must be read first. The record holds until the next call. */
bool pgs_perf_queue_take(struct pgs_perf_queue *queue, struct pgs_cursor *out);
