/* Splits a module's observations among its functions, and has each one derived. */
#include "native/native.h"

#include "elf/find/binaries.h"
#include "elf/thunks.h"
#include "native/observations.h"

static int by_address(const void *a, const void *b)
{
	const struct pgs_observation *x = a, *y = b;
	int order = PGS_CMP(x->vaddr, y->vaddr) ?: PGS_CMP(x->kind, y->kind);
	return order || x->kind != PGS_OBSERVED_SIZE ? order : PGS_CMP(x->other, y->other);
}

void pgs_native_function_fini(struct pgs_native_function *function)
{
	pgs_vec_each(site, &function->sites) {
		pgs_vec_fini(&site->targets);
		pgs_vec_fini(&site->types);
		pgs_vec_fini(&site->sizes);
	}
	pgs_vec_fini(&function->insns);
	pgs_vec_fini(&function->blocks);
	pgs_vec_fini(&function->edges);
	pgs_vec_fini(&function->sites);
	pgs_vec_fini(&function->side_entries);
}

static void count_samples_and_entries(struct pgs_observation_span observations,
				      struct pgs_native_function *function)
{
	for (const struct pgs_observation *observation = observations.begin;
	     observation < observations.end; observation++) {
		bool from_outside = observation->kind == PGS_OBSERVED_ENTRY ||
				    (observation->kind == PGS_OBSERVED_ARRIVAL &&
				     !pgs_native_holds(function, observation->other));
		if (from_outside && observation->vaddr == function->vaddr)
			function->entry_count =
				pgs_sat_add(function->entry_count, observation->count);
		function->timed |= observation->kind == PGS_OBSERVED_TICKS;
		if (observation->kind == PGS_OBSERVED_SAMPLES) {
			function->samples = pgs_sat_add(function->samples, observation->count);
			function->time = pgs_sat_add(function->time, observation->other);
		}
	}
}

static bool is_side_entry(const struct pgs_native *native,
			  const struct pgs_native_function *function,
			  const struct pgs_observation *observation)
{
	bool arrival = observation->kind == PGS_OBSERVED_ARRIVAL &&
		       !pgs_native_holds(function, observation->other);
	const struct pgs_counted_insn *to =
		arrival || observation->kind == PGS_OBSERVED_ENTRY ?
			pgs_native_insn_at(function, observation->vaddr) :
			NULL;
	if (!to || to == function->insns.at)
		return false;
	if (!pgs_flow_is_call(to[-1].insn.flow))
		return true;
	if (!arrival)
		return observation->other;
	struct pgs_cursor code = pgs_native_code(native, function, observation->other);
	struct pgs_insn from;
	return pgs_insn_decode(pgs_native_arch(native), &code, observation->other, &from) &&
	       !pgs_binary_see_through(native->binary, &from) &&
	       (from.flow == PGS_FLOW_JUMP || from.flow == PGS_FLOW_CONDITIONAL);
}

/* Fills in a function that has its bounds, and consumes the observations inside them. */
static struct pgs_err *add_function(struct pgs_derivation *derivation,
				    struct pgs_observation_span *observations,
				    const struct pgs_native_function *bounded)
{
	struct pgs_native *native = derivation->native;
	struct pgs_observation_span inside = { observations->begin, observations->begin };
	while (inside.end < observations->end && pgs_native_holds(bounded, inside.end->vaddr))
		inside.end++;
	observations->begin = inside.end;
	TRY_ALLOC(pgs_vec_push(&native->functions, *bounded));
	struct pgs_native_function *function = &native->functions.at[native->functions.n - 1];
	count_samples_and_entries(inside, function);
	TRY(pgs_native_blocks(derivation, inside, function));
	for (const struct pgs_observation *observation = inside.begin; observation < inside.end;
	     observation++) {
		if (is_side_entry(native, function, observation))
			TRY_ALLOC(pgs_vec_push(
				&function->side_entries,
				(struct pgs_side_entry){ observation->vaddr, observation->count }));
	}
	return pgs_native_edges(derivation, inside, function);
}

static struct pgs_err *add_placed(struct pgs_derivation *derivation)
{
	struct pgs_binary *binary = derivation->native->binary;
	const struct pgs_module *module = derivation->native->module;
	AUTO_VEC pgs_observations all = { 0 };
	size_t strays = 0;
	const char *example = "";
	pgs_vec_each(record, &module->functions) {
		uint64_t vaddr;
		TRY(pgs_native_gather(derivation, *record, true, &all));
		if (binary && (*record)->key.basis == PGS_BASIS_FUNCTION && (*record)->elements.n &&
		    !pgs_native_place(binary, *record, 0, &vaddr) && !strays++)
			example = (*record)->key.name;
	}
	if (strays)
		pgs_say(derivation->ctx, PGS_WARNING,
			"%s lacks %zu of the profile's functions, such as %s; their counts are left out",
			pgs_binary_path(binary), strays, example);
	if (!all.n)
		return NULL;
	pgs_vec_sort(&all, by_address);
	struct pgs_observation_span observations = { all.at, all.at + all.n };
	AUTO_VEC pgs_addresses call_targets = { 0 };
	TRY(pgs_native_call_targets(binary, observations, &call_targets));
	while (observations.begin < observations.end) {
		struct pgs_native_function function = { 0 };
		TRY(pgs_native_bounds(binary, observations, &call_targets, &function));
		TRY(add_function(derivation, &observations, &function));
	}
	return NULL;
}

static struct pgs_err *add_unplaced(struct pgs_derivation *derivation,
				    const struct pgs_function *record)
{
	AUTO_VEC pgs_observations all = { 0 };
	TRY(pgs_native_gather(derivation, record, false, &all));
	if (!all.n)
		return NULL;
	pgs_vec_sort(&all, by_address);
	struct pgs_native_function function = { .name = record->key.name, .unplaced = record };
	function.size =
		PGS_MAX(PGS_MAX(record->size, record->code.size), all.at[all.n - 1].vaddr + 1);
	return add_function(derivation, &(struct pgs_observation_span){ all.at, all.at + all.n },
			    &function);
}

static struct pgs_err *find_binary(const struct pgs_context *ctx, struct pgs_native *native)
{
	bool needed = false;
	pgs_vec_each(record, &native->module->functions)
		needed |= !(*record)->code.size;
	if (!needed && native->module->functions.n)
		return NULL;
	AUTO(pgs_err_freep)
	struct pgs_err *err = pgs_binaries_find(ctx->binaries, native->module, &native->binary);
	if (err && pgs_err_code(err) == PGS_ENOMEM)
		return TAKE(err);
	if (err)
		TRY_ALLOC(native->why_missing = pgs_intern(&native->pool, pgs_err_message(err)));
	return NULL;
}

static struct pgs_err *derive(struct pgs_derivation *derivation)
{
	struct pgs_native *native = derivation->native;
	TRY(find_binary(derivation->ctx, native));
	TRY(add_placed(derivation));
	pgs_vec_each(record, &native->module->functions) {
		if (!native->binary && (*record)->key.basis == PGS_BASIS_FUNCTION)
			TRY(add_unplaced(derivation, *record));
	}
	return NULL;
}

struct pgs_err *pgs_native_new(const struct pgs_context *ctx, const struct pgs_module *module,
			       const struct pgs_native_options *options, struct pgs_native **out)
{
	AUTO(pgs_native_freep) struct pgs_native *native = calloc(1, sizeof(*native));
	TRY_ALLOC(native);
	native->module = module;
	native->why_missing = "";
	struct pgs_derivation derivation = { .ctx = ctx, .options = options, .native = native };
	derivation.namer = pgs_namer_of(ctx);
	struct pgs_err *err = derive(&derivation);
	pgs_namer_fini(&derivation.namer);
	if (!err)
		*out = TAKE(native);
	return err;
}

void pgs_native_free(struct pgs_native *native)
{
	if (!native)
		return;
	pgs_vec_each(function, &native->functions)
		pgs_native_function_fini(function);
	pgs_vec_fini(&native->functions);
	pgs_pool_fini(&native->pool);
	free(native);
}

struct pgs_cursor pgs_native_code(const struct pgs_native *native,
				  const struct pgs_native_function *function, uint64_t vaddr)
{
	if (!function->unplaced)
		return native->binary ? pgs_binary_bytes(native->binary, vaddr) :
					(struct pgs_cursor){ 0 };
	struct pgs_cursor code = { function->unplaced->code.data, function->unplaced->code.size, 0,
				   false };
	pgs_take(&code, vaddr);
	return pgs_subcursor(&code, pgs_left(&code));
}

enum pgs_arch pgs_native_arch(const struct pgs_native *native)
{
	return native->binary ? pgs_binary_arch(native->binary) : native->module->arch;
}
