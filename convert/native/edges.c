/* Sorts a function's transfers into edges and call sites. */
#include "elf/symbols.h"
#include "native/observations.h"

static int edge_order(const void *a, const void *b)
{
	const struct pgs_edge *x = a, *y = b;
	if (x->from != y->from)
		return PGS_CMP(x->from, y->from);
	return x->to != y->to ? PGS_CMP(x->to, y->to) : PGS_CMP(x->taken, y->taken);
}

void pgs_native_merge_edges(struct pgs_native_function *function)
{
	pgs_vec_sort(&function->edges, edge_order);
	size_t kept = 0;
	pgs_vec_each(edge, &function->edges) {
		struct pgs_edge *last = kept ? &function->edges.at[kept - 1] : NULL;
		if (last && edge_order(last, edge) == 0)
			last->count = pgs_sat_add(last->count, edge->count);
		else
			function->edges.at[kept++] = *edge;
	}
	function->edges.n = kept;
}

static int by_identity(const void *a, const void *b)
{
	const struct pgs_tally *x = a, *y = b;
	int order = PGS_CMP(x->vaddr, y->vaddr);
	order = order ? order : strcmp(x->name, y->name);
	if (order || !x->module || !y->module)
		return order ? order : PGS_CMP(!x->module, !y->module);
	order = strcmp(x->module->build_id, y->module->build_id);
	return order ? order : strcmp(x->module->name, y->module->name);
}

static int commonest_first(const void *a, const void *b)
{
	const struct pgs_tally *x = a, *y = b;
	return x->count != y->count ? PGS_CMP(y->count, x->count) : by_identity(a, b);
}

static size_t merge_tallies(struct pgs_tally *tallies, size_t n)
{
	if (n < 2)
		return n;
	qsort(tallies, n, sizeof(*tallies), by_identity);
	size_t last = 0;
	for (size_t i = 1; i < n; i++) {
		if (by_identity(&tallies[last], &tallies[i]) == 0)
			tallies[last].count = pgs_sat_add(tallies[last].count, tallies[i].count);
		else
			tallies[++last] = tallies[i];
	}
	qsort(tallies, last + 1, sizeof(*tallies), commonest_first);
	return last + 1;
}

void pgs_site_rank(struct pgs_site *site)
{
	site->targets.n = merge_tallies(site->targets.at, site->targets.n);
	site->types.n = merge_tallies(site->types.at, site->types.n);
}

static struct pgs_err *add_tally(struct pgs_derivation *derivation,
				 struct pgs_native_function *function,
				 const struct pgs_observation *observation, bool indirect)
{
	const struct pgs_native *native = derivation->native;
	struct pgs_tally tally = { .vaddr = observation->other, .name = "", .symbol = "" };
	if (observation->handle) {
		TRY(pgs_name_handle(&derivation->namer, observation->handle,
				    observation->kind == PGS_OBSERVED_TYPE, &tally));
	} else if (function->unplaced) {
		tally.name = tally.vaddr ? "" : function->name;
	} else {
		tally.module = native->module;
		tally.name = pgs_name_target(native->binary, tally.vaddr);
	}
	tally.count = observation->count;
	if (!function->sites.n ||
	    function->sites.at[function->sites.n - 1].vaddr != observation->vaddr)
		TRY_ALLOC(pgs_vec_push(&function->sites,
				       (struct pgs_site){ .vaddr = observation->vaddr }));
	struct pgs_site *site = &function->sites.at[function->sites.n - 1];
	site->indirect |= indirect;
	if (observation->kind == PGS_OBSERVED_TYPE)
		TRY_ALLOC(pgs_vec_push(&site->types, tally));
	else
		TRY_ALLOC(pgs_vec_push(&site->targets, tally));
	return NULL;
}

/* A jump to a function's cold part, or back from it, is no call. */
static bool is_tail_call(struct pgs_binary *binary, const struct pgs_native_function *function,
			 uint64_t target)
{
	if (!binary || pgs_native_holds(function, target))
		return false;
	const struct pgs_symbol *symbol = pgs_binary_function_at(binary, target);
	return symbol && symbol->vaddr == target && !strstr(symbol->name, ".cold");
}

static struct pgs_err *add_transfer(struct pgs_derivation *derivation,
				    struct pgs_native_function *function,
				    const struct pgs_observation *observation)
{
	const struct pgs_counted_insn *counted = pgs_native_insn_at(function, observation->vaddr);
	/* Without the code, calls and returns cannot be told from jumps. */
	struct pgs_insn insn = counted ? counted->insn : (struct pgs_insn){ .flow = PGS_FLOW_JUMP };
	bool indirect = insn.flow == PGS_FLOW_INDIRECT_CALL || insn.flow == PGS_FLOW_INDIRECT_JUMP;
	bool fell = observation->kind == PGS_OBSERVED_EDGE &&
		    observation->other == insn.vaddr + insn.size && pgs_flow_continues(insn.flow);
	if (insn.flow == PGS_FLOW_RETURN || insn.flow == PGS_FLOW_TRAP ||
	    insn.flow == PGS_FLOW_NEXT)
		return NULL;
	/* Some sources see no further than the thunk, which is not the target. */
	if (insn.thunk_branches && !observation->handle && observation->other == insn.reference)
		return NULL;
	if (pgs_flow_is_call(insn.flow)) {
		if (!observation->handle && observation->other == function->vaddr)
			function->entry_count =
				pgs_sat_add(function->entry_count, observation->count);
		return fell ? NULL : add_tally(derivation, function, observation, indirect);
	}
	struct pgs_binary *binary = derivation->native->binary;
	struct pgs_edge edge = { observation->vaddr, observation->other, observation->count,
				 insn.flow, !fell };
	bool here = !observation->handle;
	if (observation->handle && counted && !indirect) {
		edge.to = insn.target;
		here = true;
		/* To callgrind, a loop's jump to the first instruction is a call, and an entry. */
		if (edge.to == function->vaddr)
			function->entry_count -= PGS_MIN(observation->count, function->entry_count);
	}
	if (here)
		TRY_ALLOC(pgs_vec_push(&function->edges, edge));
	if (!fell && (here && binary ? is_tail_call(binary, function, edge.to) :
				       observation->handle != NULL))
		return add_tally(derivation, function, observation, indirect);
	return NULL;
}

/* It follows the transfers of its address, so the site is there if it is a call. */
static bool add_size(struct pgs_native_function *function,
		     const struct pgs_observation *observation)
{
	struct pgs_site *site =
		function->sites.n ? &function->sites.at[function->sites.n - 1] : NULL;
	if (!site || site->vaddr != observation->vaddr)
		return true;
	struct pgs_size *last = site->sizes.n ? &site->sizes.at[site->sizes.n - 1] : NULL;
	if (!last || last->bucket != observation->other)
		return pgs_vec_push(&site->sizes,
				    (struct pgs_size){ observation->other, observation->count });
	last->count = pgs_sat_add(last->count, observation->count);
	return true;
}

struct pgs_err *pgs_native_edges(struct pgs_derivation *derivation,
				 struct pgs_observation_span observations,
				 struct pgs_native_function *function)
{
	pgs_vec_each(counted, &function->insns) {
		const struct pgs_insn *insn = &counted->insn;
		struct pgs_edge edge = { insn->vaddr, insn->target, 0, insn->flow, true };
		if (insn->flow == PGS_FLOW_CONDITIONAL || insn->flow == PGS_FLOW_JUMP)
			TRY_ALLOC(pgs_vec_push(&function->edges, edge));
	}
	for (const struct pgs_observation *observation = observations.begin;
	     observation < observations.end; observation++) {
		if (pgs_observation_is_transfer(observation))
			TRY(add_transfer(derivation, function, observation));
		else if (observation->kind == PGS_OBSERVED_TYPE)
			TRY(add_tally(derivation, function, observation, true));
		else if (observation->kind == PGS_OBSERVED_SIZE)
			TRY_ALLOC(add_size(function, observation));
	}
	pgs_native_merge_edges(function);
	pgs_vec_each(site, &function->sites) {
		pgs_site_rank(site);
		site->indirect |= site->targets.n > 1 && !function->insns.n;
	}
	return NULL;
}
