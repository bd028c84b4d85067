/*
 * Each inlined instance of a function has lost other lines, so a sum of lines would be too low in
 * places. Each gets a flow of its own instead, and the flows are added. Callees go first, to tell
 * how often their calls ran. Then callers do, since they see more.
 */
#include "formats/unit/instances.h"

#include "dwarf/lookup.h"
#include "elf/demangle.h"
#include "formats/unit/evidence.h"
#include "prepare/export/export.h"

/* Leaves room to add up. */
#define MAX_ENTRIES (PGS_EXPORT_MAX_COUNT << 4)
/* Of a first line. */
#define MOST_RUNS_PER_CALL 4

typedef PGS_VEC(struct pgs_unit_entries) entries_list;

struct waiting {
	const struct pgs_unit_record *record;
	struct pgs_unit_group group;
};

struct counting {
	const struct pgs_context *ctx;
	const struct pgs_unit_records *records;
	struct pgs_table estimates;
	entries_list due;
	/* The instances of split functions, which are only whole together. */
	struct pgs_table waiting;
};

static void counting_fini(struct counting *counting)
{
	pgs_table_fini(&counting->estimates);
	pgs_vec_fini(&counting->due);
	pgs_table_each(struct waiting, waiting, &counting->waiting)
		pgs_vec_fini(&waiting->group.instances);
	pgs_table_fini(&counting->waiting);
}

static uint64_t runs_of(const struct pgs_unit_function *function, uint32_t block)
{
	uint64_t runs = 0;
	pgs_unit_each_arc(arc, function, block)
		runs = pgs_sat_add(runs, block == PGS_UNIT_ENTRY && arc->fake ? 0 : arc->count);
	return PGS_MIN(runs, MAX_ENTRIES);
}

/* NULL unless the unit has the function, in a form that the counts fit. */
static const struct pgs_unit_record *record_of(const struct counting *counting,
					       const struct pgs_function *instance)
{
	const struct pgs_unit_record *record = pgs_unit_record_of(
		counting->records, pgs_intern(&counting->records->unit->pool, instance->key.name));
	return record && record->functions.n && !record->rewritten ? record : NULL;
}

static struct pgs_err *solve(const struct counting *counting, struct pgs_unit_function *function,
			     const struct pgs_unit_group *group, struct pgs_unit_evidence *evidence)
{
	TRY(pgs_unit_gather(counting->records, function, group, &counting->estimates, evidence));
	AUTO(pgs_err_freep)
	struct pgs_err *err = function->too_large ? NULL : pgs_unit_count_arcs(evidence, function);
	if (err && pgs_err_code(err) != PGS_ELIMIT)
		return pgs_wrapf(TAKE(err), "%s", function->name);
	if (err)
		pgs_say(counting->ctx, PGS_WARNING, "%s: %s gets no counts: %s", function->file,
			pgs_brief_name(&counting->records->unit->pool, function->name),
			pgs_err_message(err));
	function->too_large |= err != NULL;
	return NULL;
}

static struct pgs_err *estimate(struct counting *counting, const struct pgs_function *instance)
{
	if (!pgs_export_count(instance, PGS_KIND_TOTAL))
		return NULL;
	pgs_vec_each(inlined, &instance->inlined)
		TRY(estimate(counting, *inlined));
	const struct pgs_unit_record *record = record_of(counting, instance);
	if (!record || record->split || !instance->key.caller)
		return NULL;
	struct pgs_unit_function *function = record->functions.at[0];
	AUTO(pgs_unit_evidence_fini) struct pgs_unit_evidence evidence = { 0 };
	TRY(solve(counting, function, &(struct pgs_unit_group){ .instances = { &instance, 1, 1 } },
		  &evidence));
	struct pgs_unit_entries *entries =
		pgs_table_put(&counting->estimates, (const void *)&instance);
	TRY_ALLOC(entries);
	entries->count = runs_of(function, PGS_UNIT_ENTRY);
	entries->weight =
		evidence.blocks[PGS_UNIT_FIRST_BLOCK].weight ? PGS_UNIT_FAIR : PGS_UNIT_WEAK;
	return NULL;
}

/* `calls` gets those that are yet to be counted; it may be NULL. */
static struct pgs_err *add_flow(const struct counting *counting, struct pgs_unit_function *function,
				const struct pgs_unit_group *group, entries_list *calls)
{
	AUTO(pgs_unit_evidence_fini) struct pgs_unit_evidence evidence = { 0 };
	TRY(solve(counting, function, group, &evidence));
	pgs_vec_each(arc, &function->arcs) {
		arc->total = pgs_sat_add(arc->total, arc->count);
		function->ran |= arc->count > 0;
	}
	if (!function->values.entry_size)
		function->values = PGS_TABLE(struct pgs_unit_value, count);
	pgs_vec_each(value, &evidence.values) {
		struct pgs_unit_value *sum = pgs_table_put(&function->values, value);
		TRY_ALLOC(sum);
		sum->count = pgs_sat_add(sum->count, value->count);
	}
	pgs_vec_each(call, &evidence.calls) {
		struct pgs_unit_entries runs = { .instance = call->instance };
		if (call->block && !function->too_large) {
			runs.count = runs_of(function, call->block);
			runs.weight = PGS_UNIT_STRONG;
		}
		TRY_ALLOC(!calls || pgs_vec_push(calls, runs));
	}
	return NULL;
}

static struct pgs_err *count_group(struct counting *counting, const struct pgs_unit_record *record,
				   const struct pgs_unit_group *group)
{
	for (size_t i = 0; i < record->functions.n; i++)
		TRY(add_flow(counting, record->functions.at[i], group, i ? NULL : &counting->due));
	return NULL;
}

static struct pgs_err *count(struct counting *counting, struct pgs_unit_entries entries)
{
	const struct pgs_function *instance = entries.instance;
	if (!entries.count && !pgs_export_count(instance, PGS_KIND_TOTAL))
		return NULL;
	const struct pgs_unit_record *record = record_of(counting, instance);
	if (!record) {
		pgs_vec_each(inlined, &instance->inlined)
			TRY_ALLOC(pgs_vec_push(&counting->due,
					       (struct pgs_unit_entries){ .instance = *inlined }));
		return NULL;
	}
	if (!record->split)
		return count_group(counting, record,
				   &(struct pgs_unit_group){
					   { &instance, 1, 1 }, entries.count, entries.weight });
	struct waiting *waiting = pgs_table_put(&counting->waiting, (const void *)&record);
	TRY_ALLOC(waiting);
	struct pgs_unit_group *group = &waiting->group;
	group->entries +=
		entries.weight ? entries.count : PGS_MIN(pgs_export_entries(instance), MAX_ENTRIES);
	group->weight = PGS_UNIT_FAIR;
	TRY_ALLOC(pgs_vec_push(&group->instances, instance));
	return NULL;
}

/* A record can also hold copies that no call was seen to enter, such as that in a thunk. */
static struct pgs_unit_entries calls_of(const struct pgs_function *record)
{
	uint64_t calls = PGS_MIN(pgs_export_count(record, PGS_KIND_ENTRY), MAX_ENTRIES);
	bool are_all = pgs_export_first_count(record) / MOST_RUNS_PER_CALL <= calls;
	return (struct pgs_unit_entries){ record, calls, calls && are_all ? PGS_UNIT_SURE : 0 };
}

static struct pgs_err *count_all(struct counting *counting)
{
	while (counting->due.n) {
		while (counting->due.n)
			TRY(count(counting, counting->due.at[--counting->due.n]));
		pgs_table_each(struct waiting, waiting, &counting->waiting) {
			if (waiting->group.instances.n)
				TRY(count_group(counting, waiting->record, &waiting->group));
			waiting->group.instances.n = waiting->group.entries = 0;
		}
	}
	return NULL;
}

static int by_site(const void *a, const void *b)
{
	const struct pgs_unit_value *x = a, *y = b;
	return PGS_CMP(x->site, y->site)	     ?:
		       PGS_CMP(y->count, x->count)   ?:
		       PGS_CMP(x->bucket, y->bucket) ?:
						       strcmp(x->name ?: "", y->name ?: "");
}

static void finish(const struct counting *counting, struct pgs_unit_function *function)
{
	const struct pgs_unit_record *record =
		pgs_unit_record_of(counting->records, function->frames.at[0].name);
	if (record && record->rewritten)
		pgs_say(counting->ctx, PGS_WARNING,
			"%s: %s no longer fits its counts, so the compiler guesses", function->file,
			pgs_brief_name(&counting->records->unit->pool, function->name));
	function->ran &= !function->too_large;
	pgs_table_sort(&function->values, by_site);
}

struct pgs_err *pgs_unit_count_instances(const struct pgs_context *ctx,
					 const struct pgs_unit_records *records,
					 const struct pgs_module *module)
{
	AUTO(counting_fini)
	struct counting counting = { ctx, records, PGS_TABLE(struct pgs_unit_entries, count),
				     .waiting = PGS_TABLE(struct waiting, group) };
	pgs_vec_each(function, &module->functions) {
		TRY(estimate(&counting, *function));
		TRY_ALLOC(pgs_vec_push(&counting.due, calls_of(*function)));
	}
	TRY(count_all(&counting));
	/* A thunk has no lines. */
	pgs_table_each(const struct pgs_unit_record, record, &records->by_name) {
		if (!record->instances.n && pgs_behind_thunk(record->name))
			TRY(count_group(&counting, record,
					&(struct pgs_unit_group){
						.entries = PGS_MIN(record->calls, MAX_ENTRIES),
						.weight = PGS_UNIT_STRONG }));
	}
	pgs_vec_each(function, &records->unit->functions)
		finish(&counting, function);
	return NULL;
}
