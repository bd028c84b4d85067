/* Joins a build's modules into one flat, balanced profile by source line. */
#include "elf/find/binaries.h"
#include "prepare/export/versions.h"
#include "prepare/prepare.h"
#include "profile/profile.h"

/* LLVM's totals count bytes of code. This stands in where a source knows only lines. */
#define BYTES_PER_LINE 8

/* The one function or inlined instance that takes all counts of a name. */
struct joined {
	const struct pgs_function *caller;
	uint64_t call_offset;
	const char *name;
	struct pgs_function *function;
};

struct join {
	struct pgs_module *to;
	struct pgs_table by_name;
	struct pgs_balance balance;
	const struct pgs_versions *versions;
};

static void join_fini(struct join *join)
{
	pgs_table_fini(&join->by_name);
}

static uint64_t narrow(uint64_t offset)
{
	return pgs_source_offset(pgs_source_line_offset(offset) & 0xffff,
				 pgs_source_discriminator(offset));
}

static bool add_count(struct pgs_function *function, struct pgs_element element, uint64_t count)
{
	element.layer = 0;
	element.count = element.weight = count;
	return pgs_function_add(function, &element);
}

static struct pgs_err *find_joined(struct join *join, const struct pgs_function *from,
				   struct pgs_function *caller, struct pgs_function **out)
{
	struct pgs_function_key key = { .module = join->to,
					.caller = caller,
					.call_offset = narrow(from->key.call_offset),
					.name = pgs_intern(&join->to->profile->pool,
							   from->key.name),
					.file = from->key.file,
					.line = from->key.line };
	TRY_ALLOC(key.name);
	struct joined *joined =
		pgs_table_put(&join->by_name, &(struct joined){ .caller = caller,
								.call_offset = key.call_offset,
								.name = key.name });
	TRY_ALLOC(joined);
	if (!joined->function)
		TRY_ALLOC(joined->function = pgs_profile_function(&key));
	joined->function->labelled |= from->labelled;
	joined->function->split |= from->split;
	*out = joined->function;
	return NULL;
}

static struct pgs_err *join_element(struct pgs_function *to, struct pgs_element element,
				    uint64_t count)
{
	if (element.offset == PGS_OFFSET_UNPLACED)
		return NULL;
	bool bystander = element.kind == PGS_KIND_BYSTANDER;
	if (element.kind == PGS_KIND_TARGET || element.kind == PGS_KIND_TYPE || bystander) {
		if (!element.handle || !*element.handle->name || (!count && !bystander))
			return NULL;
		struct pgs_handle named = { .name = element.handle->name };
		TRY_ALLOC(element.handle = pgs_profile_handle(to->key.module->profile, &named));
	} else {
		element.handle = NULL;
	}
	bool whole_function = element.kind == PGS_KIND_ENTRY || element.kind == PGS_KIND_COVERAGE;
	element.offset = whole_function ? 0 : narrow(element.offset);
	if (element.kind != PGS_KIND_EDGE && element.kind != PGS_KIND_OUTCOME &&
	    element.kind != PGS_KIND_VALUE)
		element.other = element.index = 0;
	TRY_ALLOC(add_count(to, element, count));
	return NULL;
}

/* Adds the function's totals, by layer, to those of its caller. */
static struct pgs_err *join_function(struct join *join, const struct pgs_function *from,
				     struct pgs_function *caller, uint64_t *caller_totals)
{
	if (!*from->key.name || pgs_version_of(join->versions, from).changed)
		return NULL;
	if (pgs_export_checksum(from, &(uint64_t){ 0 }) > 1)
		return pgs_hintf(pgs_errf(PGS_EMISMATCH, "the probes of %s have several checksums",
					  from->key.name),
				 "give the profiles of one release");
	struct pgs_function *to;
	TRY(find_joined(join, from, caller, &to));
	uint64_t totals[PGS_LAYER_NR] = { 0 }, stated[PGS_LAYER_NR] = { 0 }, total = 0;
	unsigned has_stated = 0;
	pgs_table_each(const struct pgs_element, element, &from->elements) {
		enum pgs_layer layer = element->layer;
		uint64_t count = pgs_balanced(&join->balance, layer, element->weight);
		if (join->balance.factor[layer] == 0)
			continue;
		if (element->kind == PGS_KIND_TOTAL) {
			stated[layer] = count;
			has_stated |= 1U << layer;
		} else if (element->kind == PGS_KIND_CHECKSUM || element->kind == PGS_KIND_MARK) {
			TRY_ALLOC(add_count(to, *element, 1));
		} else if (element->kind == PGS_KIND_COVERAGE) {
			TRY(join_element(to, *element, element->count));
		} else if (pgs_kind_is_count(element->kind) || element->kind == PGS_KIND_SKIPPED ||
			   element->kind == PGS_KIND_BYSTANDER ||
			   element->kind == PGS_KIND_OUTCOME || element->kind == PGS_KIND_VALUE) {
			TRY(join_element(to, *element, count));
		}
		if ((element->kind == PGS_KIND_BLOCK || element->kind == PGS_KIND_ENTRY) &&
		    element->offset != PGS_OFFSET_UNPLACED)
			totals[layer] =
				pgs_sat_add(totals[layer], pgs_sat_mul(count, BYTES_PER_LINE));
		/* An exact count of 0 says as much as a probe that was never hit. */
		if (element->kind == PGS_KIND_ENTRY && layer == PGS_LAYER_EXACT && !count)
			TRY_ALLOC(add_count(to, (struct pgs_element){ .kind = PGS_KIND_COVERAGE },
					    0));
	}
	pgs_vec_each(inlined, &from->inlined)
		TRY(join_function(join, *inlined, to, totals));
	for (enum pgs_layer layer = 0; layer < PGS_LAYER_NR; layer++) {
		uint64_t of_layer = has_stated & 1U << layer ? stated[layer] : totals[layer];
		total = pgs_sat_add(total, of_layer);
		caller_totals[layer] = pgs_sat_add(caller_totals[layer], of_layer);
	}
	TRY_ALLOC(add_count(to, (struct pgs_element){ .kind = PGS_KIND_TOTAL }, total));
	return NULL;
}

static void note_ran(const struct join *join, const char *name)
{
	const struct joined *callee =
		pgs_table_find(&join->by_name, &(struct joined){ .name = name });
	struct pgs_element *watched =
		callee ? pgs_table_find(&callee->function->elements,
					&(struct pgs_element){ .kind = PGS_KIND_COVERAGE }) :
			 NULL;
	if (watched && !watched->count)
		watched->count = watched->weight = 1;
}

/* What one input saw called did run, whatever another input counted. */
static void note_callees(const struct join *join, const struct pgs_function *function)
{
	pgs_table_each(const struct pgs_element, element, &function->elements) {
		if (element->kind == PGS_KIND_TARGET)
			note_ran(join, element->handle->name);
	}
	pgs_vec_each(inlined, &function->inlined)
		note_callees(join, *inlined);
}

static struct pgs_err *join_modules(struct pgs_prepared *prepared, const pgs_module_list *modules,
				    const struct pgs_versions *versions, struct pgs_module *to,
				    struct pgs_balance *balance)
{
	AUTO(join_fini)
	struct join join = { .to = to,
			     .versions = versions,
			     .by_name = PGS_TABLE(struct joined, function) };
	TRY(pgs_balance_layers(prepared, modules, PGS_ALL_LAYERS, PGS_EXPORT_MAX_COUNT,
			       &join.balance));
	uint64_t totals[PGS_LAYER_NR] = { 0 }, any = 0;
	pgs_vec_each(module, modules) {
		pgs_vec_each(function, &(*module)->functions)
			TRY(join_function(&join, *function, NULL, totals));
	}
	pgs_vec_each(function, &to->functions)
		note_callees(&join, *function);
	for (enum pgs_layer layer = 0; layer < PGS_LAYER_NR; layer++)
		any |= totals[layer];
	if (!any)
		return pgs_hintf(pgs_errf(PGS_EEMPTY, "no source line has a count"),
				 "profile a run that does some work");
	*balance = join.balance;
	return NULL;
}

/* Whether a module counts lines of files, with no inlining, as instrumentation does. */
static bool is_flat(const struct pgs_module *module)
{
	bool has_files = false;
	pgs_vec_each(function, &module->functions) {
		if ((*function)->inlined.n)
			return false;
		has_files |= *(*function)->key.file != '\0';
	}
	return has_files;
}

/* The first `lowered` modules were native. */
static struct pgs_err *reconcile(struct pgs_prepared *prepared, pgs_module_list *modules,
				 const struct pgs_release *releases, size_t lowered,
				 struct pgs_export *out)
{
	AUTO(pgs_versions_freep) struct pgs_versions *versions = NULL;
	TRY(pgs_versions_new(modules, lowered, &versions));
	pgs_versions_report(prepared->ctx, versions);
	const struct pgs_module *sampled = &(struct pgs_module){ 0 };
	for (size_t i = modules->n; i--;) {
		if (i < lowered || !is_flat(modules->at[i]))
			sampled = modules->at[i];
	}
	AUTO(pgs_profile_freep) struct pgs_profile *spread = pgs_profile_new();
	TRY_ALLOC(spread);
	for (size_t i = lowered; i < modules->n; i++) {
		if (is_flat(modules->at[i]))
			TRY(pgs_export_spread(versions, modules->at[i], sampled, spread,
					      &modules->at[i]));
	}
	struct pgs_balance balance;
	TRY(join_modules(prepared, modules, versions, out->module, &balance));
	return pgs_export_account(prepared, releases, lowered, versions, &balance, &out->account);
}

static uint64_t peak_of(const struct pgs_function *function)
{
	uint64_t peak = 0;
	pgs_table_each(const struct pgs_element, line, &function->elements) {
		if (line->kind == PGS_KIND_BLOCK)
			peak = PGS_MAX(peak, line->count);
	}
	pgs_vec_each(inlined, &function->inlined) {
		uint64_t of_inlined = peak_of(*inlined);
		peak = PGS_MAX(peak, of_inlined);
	}
	return peak;
}

/*
 * A function with counts was entered, though no sample may have seen that. With an entry and a
 * first line of 0, clang can take even a hot loop for cold.
 */
static struct pgs_err *assume_entry(struct pgs_function *function)
{
	uint64_t peak = peak_of(function), entries = peak / PGS_EXPORT_UNSEEN_TRIPS ?: 1;
	if (!peak || pgs_export_count(function, PGS_KIND_ENTRY))
		return NULL;
	struct pgs_element *first = NULL;
	pgs_table_each(struct pgs_element, line, &function->elements) {
		if (line->kind == PGS_KIND_BLOCK && (!first || line->offset < first->offset))
			first = line;
	}
	if (first && !first->count)
		first->count = first->weight = entries;
	TRY_ALLOC(add_count(function, (struct pgs_element){ .kind = PGS_KIND_ENTRY }, entries));
	return NULL;
}

typedef PGS_VEC(struct pgs_release) release_list;

/* A product's libraries include the system's, which few machines have the lines of. */
static struct pgs_err *lower_natives(struct pgs_prepared *prepared, const pgs_module_list *build,
				     release_list *out)
{
	const struct pgs_context *ctx = prepared->ctx;
	pgs_vec_each(module, build) {
		struct pgs_release release = { .native = *module };
		if ((*module)->space != PGS_SPACE_NATIVE)
			continue;
		AUTO(pgs_err_freep)
		struct pgs_err *err =
			pgs_prepared_lines(prepared, *module, &release.lines) ?:
				pgs_binaries_find(ctx->binaries, *module, &release.binary);
		bool is_needed = module == build->at && !(ctx->options.modules.all && build->n > 1);
		if (err && (is_needed || pgs_err_code(err) == PGS_ENOMEM ||
			    (!out->n && module == build->at + build->n - 1)))
			return TAKE(err);
		if (err)
			pgs_say(ctx,
				ctx->options.modules.all && !(*module)->executable ? PGS_NOTE :
										     PGS_WARNING,
				"left out %s: %s", (*module)->name, pgs_err_message(err));
		else
			TRY_ALLOC(pgs_vec_push(out, release));
	}
	return NULL;
}

struct pgs_err *pgs_export_source(struct pgs_prepared *prepared, struct pgs_export *out)
{
	const struct pgs_context *ctx = prepared->ctx;
	const pgs_module_list *build;
	*out = (struct pgs_export){ 0 };
	TRY(pgs_prepared_build(prepared, &build));
	TRY(pgs_modules_by_probes(build, &out->by_probes));
	TRY_ALLOC(out->profile = pgs_profile_new());
	struct pgs_module like = { .space = PGS_SPACE_SOURCE, .name = build->at[0]->name };
	TRY_ALLOC(out->module = pgs_profile_module(out->profile, &like));
	AUTO_VEC release_list releases = { 0 };
	TRY(lower_natives(prepared, build, &releases));
	TRY_ALLOC(out->moved = pgs_profile_new());
	TRY(pgs_move_releases(ctx, releases.at, releases.n, out->moved, &out->fit));
	AUTO_VEC pgs_module_list modules = { 0 };
	pgs_vec_each(release, &releases) {
		TRY_ALLOC(pgs_vec_push(&modules, release->lines));
		const struct pgs_module *recorded;
		TRY(pgs_prepared_lines(prepared, release->native, &recorded));
		TRY_ALLOC(release->superseded || pgs_vec_push(&out->parts, recorded));
		out->native = out->native ?: release->native;
		out->binary = out->binary ?: release->binary;
	}
	pgs_vec_each(module, build) {
		if ((*module)->space != PGS_SPACE_NATIVE)
			TRY_ALLOC(pgs_vec_push(&modules, *module));
	}
	TRY(reconcile(prepared, &modules, releases.at, releases.n, out));
	bool as_counted = !out->native || ctx->options.line_rule == PGS_LINES_BY_MAXIMUM;
	for (size_t i = 0; !as_counted && i < out->module->functions.n; i++)
		TRY(assume_entry(out->module->functions.at[i]));
	pgs_profile_sort(out->profile);
	return NULL;
}

void pgs_export_fini(struct pgs_export *export)
{
	pgs_vec_fini(&export->parts);
	pgs_account_fini(&export->account);
	pgs_fit_fini(&export->fit);
	pgs_profile_free(TAKE(export->moved));
	pgs_profile_free(TAKE(export->profile));
}

static const struct pgs_element *find_whole(const struct pgs_function *function, enum pgs_kind kind)
{
	return pgs_table_find(&function->elements, &(struct pgs_element){ .kind = kind });
}

uint64_t pgs_export_count(const struct pgs_function *function, enum pgs_kind kind)
{
	const struct pgs_element *element = find_whole(function, kind);
	return element ? element->count : 0;
}

size_t pgs_export_checksum(const struct pgs_function *function, uint64_t *out)
{
	size_t n = 0;
	pgs_table_each(const struct pgs_element, element, &function->elements) {
		if (element->kind == PGS_KIND_CHECKSUM && !n++)
			*out = element->other;
	}
	return n;
}

bool pgs_export_never_ran(const struct pgs_function *function)
{
	const struct pgs_element *watched = find_whole(function, PGS_KIND_COVERAGE);
	return watched && !watched->count && !pgs_export_count(function, PGS_KIND_TOTAL);
}
