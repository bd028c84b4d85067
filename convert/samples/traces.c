#include "samples/traces.h"

#include "samples/lookahead.h"

#include <stdio.h>

/* A straight run, and the branch that ends it. */
struct segment {
	uint32_t first_pc, last_pc;
	uint32_t target_pc; /* 0 where the trace ended instead */
	struct pgs_code_place type; /* object 0: none */
	uint32_t unused;
	uint64_t count, weight;
};

struct pgs_traces {
	struct pgs_table segments;
	struct totals {
		uint64_t endings[PGS_END_NR], steps, branches;
	} totals;
	struct pgs_predictor predictor;
};

struct pgs_traces *pgs_traces_new(void)
{
	struct pgs_traces *traces = calloc(1, sizeof(*traces));
	if (traces)
		traces->segments = PGS_TABLE(struct segment, count);
	return traces;
}

void pgs_traces_free(struct pgs_traces *traces)
{
	if (traces)
		pgs_table_fini(&traces->segments);
	free(traces);
}

static bool add_segment(struct pgs_traces *traces, const struct segment *key, uint64_t weight)
{
	struct segment *segment = pgs_table_put(&traces->segments, key);
	if (segment) {
		segment->count++;
		segment->weight += weight;
	}
	return segment;
}

struct pgs_err *pgs_traces_add(struct pgs_traces *traces, const struct pgs_trace *trace,
			       struct pgs_trace_share share)
{
	uint64_t weight = pgs_trace_weight(&traces->predictor, trace, share);
	traces->totals.endings[trace->end]++;
	traces->totals.steps += trace->steps;
	struct segment key = { .first_pc = trace->first_pc };
	for (const struct pgs_event *event = trace->events;
	     event < trace->events + trace->event_count; event++) {
		if (event->from & PGS_EVENT_TYPE) {
			key.type =
				(struct pgs_code_place){ event->from & ~PGS_EVENT_TYPE, event->to };
			continue;
		}
		traces->totals.branches++;
		key.last_pc = event->from;
		key.target_pc = event->to;
		TRY_ALLOC(add_segment(traces, &key, weight));
		key = (struct segment){ .first_pc = event->to };
	}
	key.last_pc = trace->last_pc;
	TRY_ALLOC(add_segment(traces, &key, weight));
	return NULL;
}

static struct pgs_err *flush_segment(const struct segment *segment,
				     const struct pgs_code_table *table,
				     const struct pgs_locator *locator)
{
	struct pgs_amount amount = { PGS_LAYER_LOOKAHEAD, segment->count, segment->weight };
	struct pgs_place first, last, target, type;
	TRY(locator->code(locator->owner, table->places[segment->first_pc], &first));
	TRY(locator->code(locator->owner, table->places[segment->last_pc], &last));
	TRY_ALLOC(pgs_count_run(first, last.offset, amount));
	if (!segment->target_pc)
		return NULL;
	TRY(locator->code(locator->owner, table->places[segment->target_pc], &target));
	TRY_ALLOC(pgs_count_branch(last, target, amount));
	if (!segment->type.object)
		return NULL;
	TRY(locator->type(locator->owner, segment->type, &type));
	TRY_ALLOC(pgs_count_handle(last, PGS_KIND_TYPE, type, amount));
	return NULL;
}

static bool add_sum(struct pgs_profile *profile, const char *name, uint64_t value)
{
	return !value ||
	       pgs_profile_add_stat(profile, PGS_LAYER_LOOKAHEAD, name, PGS_FOLD_SUM, value);
}

struct pgs_err *pgs_traces_flush(struct pgs_traces *traces, const struct pgs_code_table *table,
				 const struct pgs_locator *locator, struct pgs_profile *profile)
{
	pgs_table_each(const struct segment, segment, &traces->segments)
		TRY(flush_segment(segment, table, locator));
	for (enum pgs_end end = 0; end < PGS_END_NR; end++) {
		char name[64];
		snprintf(name, sizeof(name), "end.%s", pgs_end_name(end));
		TRY_ALLOC(add_sum(profile, name, traces->totals.endings[end]));
	}
	TRY_ALLOC(add_sum(profile, "micro-ops", traces->totals.steps) &&
		  add_sum(profile, "branches", traces->totals.branches));
	pgs_table_fini(&traces->segments);
	traces->totals = (struct totals){ 0 };
	return NULL;
}
