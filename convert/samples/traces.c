/* Sums equal segments of traces in a table, and flushes them into a profile. */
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
	uint64_t time_ns; /* of the first */
	uint32_t followers[2]; /* the segments that came next most lately, as indices */
};

/* A size that went to memcpy or its kin. */
struct size {
	uint32_t pc, bucket;
	uint32_t first_pc, caller_pc; /* of its run, and of the branch before that, or 0 */
	uint64_t count, weight;
	uint64_t time_ns; /* of the first */
};

/* A stub of the procedure linkage table may begin with a landing pad. */
#define LANDING_PAD_BYTES 4

struct pgs_traces {
	struct pgs_table segments, receivers, sizes;
	size_t segments_given, receivers_given;
	struct totals {
		uint64_t endings[PGS_END_NR], steps, branches;
	} totals;
	struct pgs_predictor predictor;
};

struct pgs_traces *pgs_traces_new(void)
{
	struct pgs_traces *traces = calloc(1, sizeof(*traces));
	if (!traces)
		return NULL;
	traces->segments = PGS_TABLE(struct segment, count);
	traces->sizes = PGS_TABLE(struct size, count);
	traces->receivers = PGS_TABLE(struct pgs_receiver, count);
	return traces;
}

void pgs_traces_free(struct pgs_traces *traces)
{
	if (!traces)
		return;
	pgs_table_fini(&traces->segments);
	pgs_table_fini(&traces->receivers);
	pgs_table_fini(&traces->sizes);
	free(traces);
}

static struct segment *segment_at(const struct pgs_traces *traces, uint32_t index)
{
	return (struct segment *)traces->segments.entries + index;
}

/* Most paths repeat, so the followers of segment *last are tried before the table. */
static struct segment *find_segment(struct pgs_traces *traces, const struct segment *key,
				    uint32_t *last)
{
	for (size_t i = 0; traces->segments.n && i < ARRAY_SIZE(key->followers); i++) {
		uint32_t index = segment_at(traces, *last)->followers[i];
		if (memcmp(segment_at(traces, index), key, offsetof(struct segment, count)) == 0)
			return segment_at(traces, *last = index);
	}
	struct segment *segment = pgs_table_put(&traces->segments, key);
	if (segment) {
		uint32_t *followers = segment_at(traces, *last)->followers;
		followers[1] = followers[0];
		followers[0] = *last = (uint32_t)(segment - segment_at(traces, 0));
	}
	return segment;
}

static bool add_segment(struct pgs_traces *traces, const struct segment *key, uint32_t *last,
			uint64_t weight, uint64_t time_ns)
{
	struct segment *segment = find_segment(traces, key, last);
	if (segment) {
		if (!segment->count++)
			segment->time_ns = time_ns;
		segment->weight += weight;
	}
	return segment;
}

static bool add_receiver(struct pgs_traces *traces, const struct pgs_event pair[2], uint64_t weight,
			 uint64_t time_ns)
{
	struct pgs_receiver key = { .pc = pair[0].from & ~(PGS_EVENT_TYPE | PGS_EVENT_RECEIVER),
				    .value = { (uint64_t)pair[1].to << 32 | pair[0].to } };
	struct pgs_receiver *receiver = pgs_table_put(&traces->receivers, &key);
	if (receiver) {
		if (!receiver->count++)
			receiver->time_ns = time_ns;
		receiver->weight += weight;
	}
	return receiver;
}

static bool add_size(struct pgs_traces *traces, struct size key, uint64_t weight, uint64_t time_ns)
{
	struct size *size = pgs_table_put(&traces->sizes, &key);
	if (size) {
		if (!size->count++)
			size->time_ns = time_ns;
		size->weight += weight;
	}
	return size;
}

bool pgs_traces_next_branch(struct pgs_traces *traces, struct pgs_event *out)
{
	while (traces->segments_given < traces->segments.n) {
		const struct segment *segment =
			segment_at(traces, (uint32_t)traces->segments_given++);
		*out = (struct pgs_event){ segment->last_pc, segment->target_pc };
		if (segment->target_pc)
			return true;
	}
	return false;
}

const struct pgs_receiver *pgs_traces_next_receiver(struct pgs_traces *traces)
{
	const struct pgs_receiver *receivers = traces->receivers.entries;
	return traces->receivers_given < traces->receivers.n ?
		       &receivers[traces->receivers_given++] :
		       NULL;
}

struct pgs_err *pgs_traces_add(struct pgs_traces *traces, const struct pgs_trace *trace,
			       struct pgs_trace_share share)
{
	uint64_t weight = pgs_trace_weight(&traces->predictor, trace, share);
	traces->totals.endings[trace->end]++;
	traces->totals.steps += trace->steps;
	struct segment key = { .first_pc = trace->first_pc };
	uint32_t last = 0, caller_pc = 0;
	for (const struct pgs_event *event = trace->events;
	     event < trace->events + trace->event_count; event++) {
		if (event->from & PGS_EVENT_RECEIVER) {
			TRY_ALLOC(add_receiver(traces, event++, weight, share.time_ns));
			continue;
		}
		if (event->from & PGS_EVENT_SIZE) {
			struct size size = { event->from & PGS_PC_MASK, event->to, key.first_pc,
					     .caller_pc = caller_pc };
			TRY_ALLOC(add_size(traces, size, weight, share.time_ns));
			continue;
		}
		if (event->from & PGS_EVENT_TYPE) {
			key.type =
				(struct pgs_code_place){ event->from & ~PGS_EVENT_TYPE, event->to };
			continue;
		}
		traces->totals.branches++;
		key.last_pc = caller_pc = event->from;
		key.target_pc = event->to;
		TRY_ALLOC(add_segment(traces, &key, &last, weight, share.time_ns));
		key = (struct segment){ .first_pc = event->to };
	}
	key.last_pc = trace->last_pc;
	TRY_ALLOC(add_segment(traces, &key, &last, weight, share.time_ns));
	return NULL;
}

static struct pgs_err *flush_segment(const struct segment *segment,
				     const struct pgs_locator *locator)
{
	struct pgs_amount amount = { PGS_LAYER_LOOKAHEAD, segment->count, segment->weight };
	struct pgs_place first, last, target, type;
	TRY(locator->run(locator->owner, segment->first_pc, segment->last_pc, segment->time_ns,
			 &first));
	TRY(locator->code(locator->owner, segment->last_pc, segment->time_ns, &last));
	if (first.function == last.function)
		TRY_ALLOC(pgs_count_run(first, last.offset, amount));
	if (!segment->target_pc)
		return NULL;
	TRY(locator->code(locator->owner, segment->target_pc, segment->time_ns, &target));
	TRY_ALLOC(pgs_count_branch(last, target, amount));
	if (!segment->type.object)
		return NULL;
	TRY(locator->type(locator->owner, segment->type, &type));
	TRY_ALLOC(pgs_count_handle(last, PGS_KIND_TYPE, type, amount));
	return NULL;
}

/* All calls share a stub, so what passes one counts for the branch to it. */
static struct pgs_err *flush_size(const struct size *size, const struct pgs_locator *locator)
{
	const struct pgs_code_table *table = locator->table;
	uint32_t into_run = pgs_code_table_place(table, size->pc).offset -
			    pgs_code_table_place(table, size->first_pc).offset;
	bool is_stub = !pgs_code_table_uop(table, size->pc)->imm && into_run <= LANDING_PAD_BYTES;
	uint32_t pc = is_stub ? size->caller_pc : size->pc;
	struct pgs_place site = { 0 };
	TRY(pc ? locator->code(locator->owner, pc, size->time_ns, &site) : NULL);
	TRY_ALLOC(pgs_count_value(
		site, size->bucket,
		(struct pgs_amount){ PGS_LAYER_LOOKAHEAD, size->count, size->weight }));
	return NULL;
}

static bool add_sum(struct pgs_profile *profile, const char *name, uint64_t value)
{
	return !value ||
	       pgs_profile_add_stat(profile, PGS_LAYER_LOOKAHEAD, name, PGS_FOLD_SUM, value);
}

struct pgs_err *pgs_traces_flush(struct pgs_traces *traces, const struct pgs_locator *locator,
				 struct pgs_profile *profile)
{
	uint64_t instructions = 0;
	pgs_table_each(const struct segment, segment, &traces->segments) {
		TRY(flush_segment(segment, locator));
		uint32_t reached =
			pgs_code_table_count(locator->table, segment->first_pc, segment->last_pc);
		instructions += segment->count * (reached - (reached && !segment->target_pc));
	}
	pgs_table_each(const struct pgs_receiver, receiver, &traces->receivers)
		TRY(locator->receiver(locator->owner, receiver));
	pgs_table_each(const struct size, size, &traces->sizes)
		TRY(flush_size(size, locator));
	for (enum pgs_end end = 0; end < PGS_END_NR; end++) {
		char name[64];
		snprintf(name, sizeof(name), "end.%s", pgs_end_name(end));
		TRY_ALLOC(add_sum(profile, name, traces->totals.endings[end]));
	}
	TRY_ALLOC(add_sum(profile, "micro-ops", traces->totals.steps) &&
		  add_sum(profile, "instructions", instructions) &&
		  add_sum(profile, "branches", traces->totals.branches));
	pgs_table_fini(&traces->segments);
	pgs_table_fini(&traces->receivers);
	pgs_table_fini(&traces->sizes);
	traces->segments_given = traces->receivers_given = 0;
	traces->totals = (struct totals){ 0 };
	return NULL;
}
