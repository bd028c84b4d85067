/* Writes repaired native functions back as the runs and branches of a profile. */
#include "cfg/native/infer.h"
#include "native/observations.h"

#include <math.h>

struct writer {
	struct pgs_module *module;
	const struct pgs_native *native;
	struct pgs_function *record; /* that takes the current function's counts */
	enum pgs_layer layer;
	double unit;
};

struct open_run {
	uint64_t vaddr, count;
};

static bool add(const struct writer *w, struct pgs_element element, uint64_t weight)
{
	double observations = w->unit > 1 ? round((double)weight / w->unit) : 0;
	element.layer = w->layer;
	element.weight = weight;
	element.count = w->unit > 1 ? PGS_MAX((uint64_t)observations, 1) : weight;
	return !weight || pgs_function_add(w->record, &element);
}

static const struct pgs_edge *fall_through(const struct pgs_native_function *code, uint64_t vaddr)
{
	pgs_vec_each_equal(edge, &code->edges, from, vaddr) {
		if (!edge->taken)
			return edge;
	}
	return NULL;
}

static uint64_t going_on(const struct pgs_native_function *code, const struct pgs_counted_insn *at)
{
	if (at + 1 == code->insns.at + code->insns.n || !pgs_flow_continues(at->insn.flow))
		return 0;
	const struct pgs_edge *edge =
		at->insn.flow == PGS_FLOW_CONDITIONAL ? fall_through(code, at->insn.vaddr) : NULL;
	return PGS_MIN(edge ? edge->count : at->count, at[1].count);
}

/* Runs nest like brackets, so there are no more of them than places where the count changes. */
static struct pgs_err *write_runs(const struct writer *w, const struct pgs_native_function *code)
{
	AUTO_VEC PGS_VEC(struct open_run) open = { 0 };
	uint64_t running = 0;
	pgs_vec_each(at, &code->insns) {
		if (at->count > running)
			TRY_ALLOC(pgs_vec_push(
				&open, (struct open_run){ at->insn.vaddr, at->count - running }));
		running = PGS_MIN(going_on(code, at), at->count);
		for (uint64_t ending = at->count - running; ending && open.n;) {
			struct open_run *run = &open.at[open.n - 1];
			uint64_t count = PGS_MIN(run->count, ending);
			struct pgs_element element = { run->vaddr, at->insn.vaddr,
						       .kind = PGS_KIND_RUN };
			TRY_ALLOC(add(w, element, count));
			ending -= count;
			run->count -= count;
			open.n -= !run->count;
		}
	}
	return NULL;
}

static struct pgs_err *write_tally(const struct writer *w, uint64_t vaddr, enum pgs_kind kind,
				   const struct pgs_tally *tally)
{
	struct pgs_profile *profile = w->module->profile;
	struct pgs_handle handle = { .offset = tally->vaddr, .name = tally->name };
	if (tally->module) {
		struct pgs_module *module = pgs_profile_module(profile, tally->module);
		TRY_ALLOC(module &&
			  (handle.function = pgs_module_whole(module, PGS_BASIS_ELF_VADDR)));
	}
	struct pgs_element element = { vaddr, 0, pgs_profile_handle(profile, &handle),
				       .kind = kind };
	TRY_ALLOC(element.handle && add(w, element, tally->count));
	return NULL;
}

/* What leaves the function gets a handle, so that it adds nothing to another's entries. */
static struct pgs_err *write_transfers(const struct writer *w,
				       const struct pgs_native_function *code)
{
	pgs_vec_each(edge, &code->edges) {
		struct pgs_element branch = { edge->from, edge->to, .kind = PGS_KIND_BRANCH };
		struct pgs_tally away = { code->unplaced ? NULL : w->native->module, edge->to,
					  edge->count, "", "" };
		if (edge->taken && pgs_native_holds(code, edge->to))
			TRY_ALLOC(add(w, branch, edge->count));
		else if (edge->taken && !pgs_native_site_at(code, edge->from))
			TRY(write_tally(w, edge->from, PGS_KIND_BRANCH, &away));
	}
	pgs_vec_each(site, &code->sites) {
		pgs_vec_each(target, &site->targets)
			TRY(write_tally(w, site->vaddr, PGS_KIND_BRANCH, target));
		pgs_vec_each(type, &site->types)
			TRY(write_tally(w, site->vaddr, PGS_KIND_TYPE, type));
	}
	return NULL;
}

static struct pgs_err *write_function(struct writer *w, const struct pgs_native_function *code)
{
	if (code->unplaced) {
		struct pgs_function_key key = code->unplaced->key;
		key.module = w->module;
		TRY_ALLOC(w->record = pgs_profile_function(&key));
	} else {
		TRY_ALLOC(w->record = pgs_module_whole(w->module, PGS_BASIS_ELF_VADDR));
	}
	struct pgs_element entry = { code->vaddr, .kind = PGS_KIND_ENTRY };
	TRY_ALLOC(add(w, entry, code->entry_count));
	entry.index = PGS_INDEX_REPAIRED;
	pgs_vec_each(side, &code->side_entries) {
		entry.offset = side->vaddr;
		TRY_ALLOC(add(w, entry, side->count));
	}
	TRY(write_runs(w, code));
	return write_transfers(w, code);
}

/* Takes out what the repair replaces, and leaves times, sizes, callers and what was watched. */
static struct pgs_err *clear_counts(struct pgs_function *record)
{
	AUTO(pgs_table_fini) struct pgs_table old = record->elements;
	record->elements =
		(struct pgs_table){ .key_size = old.key_size, .entry_size = old.entry_size };
	pgs_table_each(struct pgs_element, element, &old) {
		if (element->kind == PGS_KIND_TIME && element->layer == PGS_LAYER_TIMER)
			element->index = PGS_INDEX_REPAIRED;
		if (element->kind == PGS_KIND_TIME || element->kind == PGS_KIND_COVERAGE ||
		    element->kind == PGS_KIND_CALLER || element->kind == PGS_KIND_VALUE)
			TRY_ALLOC(pgs_function_add(record, element));
	}
	return NULL;
}

struct pgs_err *pgs_native_repair(const struct pgs_context *ctx, const struct pgs_module *module,
				  struct pgs_profile *into)
{
	struct writer w = { .module = pgs_profile_module(into, module) };
	TRY_ALLOC(w.module);
	unsigned layers = pgs_module_layers(module);
	for (; layers >> w.layer; w.layer++) {
		if (!(layers >> w.layer & 1))
			continue;
		struct pgs_native_options options = { 1U << w.layer, .weights = true };
		AUTO(pgs_native_freep) struct pgs_native *native = NULL;
		TRY(pgs_native_new(ctx, module, &options, &native));
		if (!pgs_native_is_decoded(native)) {
			pgs_say(ctx, PGS_WARNING, "%s was not repaired: %s", module->name,
				*native->why_missing ? native->why_missing :
						       "its code cannot be decoded");
			return NULL;
		}
		TRY(pgs_native_infer(ctx, native));
		for (size_t i = 0; !w.native && i < w.module->functions.n; i++)
			TRY(clear_counts(w.module->functions.at[i]));
		w.native = native;
		w.unit = pgs_observation_weight(module, w.layer);
		pgs_vec_each(function, &native->functions)
			TRY(write_function(&w, function));
		TRY_ALLOC(pgs_profile_add_stat(into, w.layer, "repaired", PGS_FOLD_MAX, 1));
	}
	return NULL;
}
