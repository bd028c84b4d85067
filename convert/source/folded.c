/*
 * Twins share the counts as they share the calls. The debug information says which one a direct
 * call meant, and the receiver's type says it of a virtual call. Other calls are shared evenly.
 */
#include "source/folded.h"

#include "base/text.h"
#include "dwarf/lookup.h"
#include "dwarf/twins.h"
#include "elf/binary.h"
#include "elf/symbols.h"
#include "native/observations.h"

/* Finding twins reads every unit, which aliases with less than this of the counts are not worth. */
#define NEGLIGIBLE_SHARE 0.001
/* A caller's share is known only after that of its callers. */
#define PASSES 16
#define NO_TWIN SIZE_MAX

/* The twins from `first` up to `end`. */
struct group {
	size_t first, end;
};

struct call {
	uint64_t site;
	size_t caller, callee; /* twins; the caller may be none */
	double count; /* if all of the caller's code were this twin */
};

struct pgs_folding {
	const struct pgs_native *native;
	struct pgs_debug_info *info;
	pgs_twins twins;
	PGS_VEC(struct call) calls; /* by site */
	double *shares; /* of each twin, in its group */
};

static struct group group_at(const struct pgs_folding *folding, uint64_t vaddr)
{
	size_t end = pgs_vec_count_up_to(&folding->twins, vaddr, vaddr);
	return (struct group){ vaddr ? pgs_vec_count_up_to(&folding->twins, vaddr, vaddr - 1) : end,
			       end };
}

static struct group group_of(const struct pgs_folding *folding, const struct pgs_tally *target)
{
	return target->module == folding->native->module ? group_at(folding, target->vaddr) :
							   (struct group){ 0 };
}

/* Compilers make these aliases themselves, and a destructor that of its base class's. */
static bool is_mere_alias(const char *a, const char *b)
{
	size_t length = pgs_source_name_length(a);
	return pgs_same_but_for_variant(a, b) ||
	       (length == pgs_source_name_length(b) && strncmp(a, b, length) == 0) ||
	       ((pgs_ends_with(a, "D1Ev") || pgs_ends_with(a, "D2Ev")) &&
		(pgs_ends_with(b, "D1Ev") || pgs_ends_with(b, "D2Ev")));
}

static struct pgs_err *find_twins(struct pgs_folding *folding)
{
	double all = 0, in_doubt = 0;
	bool symbols_tell = !pgs_binary_is_from_gold(folding->native->binary);
	pgs_vec_each(code, &folding->native->functions) {
		const struct pgs_symbol *names;
		size_t n;
		TRY(pgs_binary_names_at(folding->native->binary, code->vaddr, &names, &n));
		bool suspect = !symbols_tell;
		for (size_t i = 0;
		     (n > 1 || !symbols_tell) && !strstr(code->name, ".cold") && i < n; i++) {
			struct pgs_twin twin = { .vaddr = code->vaddr,
						 .size = code->size,
						 .symbol = names[i].name };
			TRY_ALLOC(pgs_vec_push(&folding->twins, twin));
			suspect |= !is_mere_alias(names[0].name, names[i].name);
		}
		all += (double)code->executed;
		in_doubt += suspect ? (double)code->executed : 0;
	}
	if (in_doubt > all * NEGLIGIBLE_SHARE)
		return pgs_twins_find(folding->info, &folding->twins);
	folding->twins.n = 0;
	return NULL;
}

/* _ZTV4Base has the methods _ZN4Base..., and _ZTVN2ns4BaseE has _ZN2ns4Base.... */
static bool is_method_of(const char *symbol, const char *vtable)
{
	if (!pgs_starts_with(vtable, "_ZTV") || !pgs_starts_with(symbol, "_ZN"))
		return false;
	const char *class = vtable + strlen("_ZTV"), *scope = symbol + strlen("_ZN");
	size_t length = pgs_source_name_length(class);
	bool nested = *class == 'N' && length > 2;
	return strncmp(scope + strspn(scope, "VKRO"), class + nested, length - (nested ? 2 : 0)) ==
	       0;
}

/* One target of one site, in the code of one twin or of no twin. */
struct question {
	const struct pgs_insn *insn;
	const struct pgs_site *site;
	const pgs_stated_calls *stated;
	size_t caller;
	struct group callees;
};

/* How strongly the site speaks for a twin. */
static double evidence_for(const struct question *question, const struct pgs_twin *twin)
{
	double evidence = 0;
	pgs_vec_each(type, &question->site->types)
		evidence += is_method_of(twin->symbol, type->symbol) ? (double)type->count : 0;
	const struct pgs_insn *insn = question->insn;
	for (size_t i = 0; !question->site->indirect && i < question->stated->n; i++) {
		const struct pgs_stated_call *call = &question->stated->at[i];
		bool here = call->vaddr == insn->vaddr ||
			    call->return_vaddr == insn->vaddr + insn->size ||
			    (!call->vaddr && !call->return_vaddr);
		evidence += here && pgs_same_but_for_variant(call->callee, twin->declared);
	}
	return evidence;
}

static struct pgs_err *answer(struct pgs_folding *folding, const struct question *question,
			      uint64_t count)
{
	struct group callees = question->callees;
	double all = 0;
	for (size_t i = callees.first; i < callees.end; i++)
		all += evidence_for(question, &folding->twins.at[i]);
	for (size_t i = callees.first; all > 0 && i < callees.end; i++) {
		struct call call = { question->site->vaddr, question->caller, i,
				     (double)count * evidence_for(question, &folding->twins.at[i]) /
					     all };
		if (call.count > 0)
			TRY_ALLOC(pgs_vec_push(&folding->calls, call));
	}
	return NULL;
}

static void choose(struct pgs_folding *folding, size_t twin)
{
	pgs_debug_info_choose(folding->info, twin == NO_TWIN ? NULL : folding->twins.at[twin].view);
}

static bool calls_twins(const struct pgs_folding *folding, const struct pgs_native_function *code)
{
	pgs_vec_each(site, &code->sites) {
		pgs_vec_each(target, &site->targets) {
			struct group callees = group_of(folding, target);
			if (callees.first < callees.end)
				return true;
		}
	}
	return false;
}

static struct pgs_err *add_calls(struct pgs_folding *folding,
				 const struct pgs_native_function *code, size_t caller)
{
	AUTO_VEC pgs_stated_calls stated = { 0 };
	choose(folding, caller);
	struct pgs_err *err = pgs_stated_calls_at(folding->info, code->vaddr, &stated);
	choose(folding, NO_TWIN);
	TRY(err);
	pgs_vec_each(site, &code->sites) {
		const struct pgs_counted_insn *at = pgs_native_insn_at(code, site->vaddr);
		for (size_t i = 0; at && i < site->targets.n; i++) {
			const struct pgs_tally *target = &site->targets.at[i];
			struct question question = { &at->insn, site, &stated, caller,
						     group_of(folding, target) };
			TRY(answer(folding, &question, target->count));
		}
	}
	return NULL;
}

static int by_site(const void *a, const void *b)
{
	const struct call *x = a, *y = b;
	return PGS_CMP(x->site, y->site)	     ?:
		       PGS_CMP(x->caller, y->caller) ?:
						       PGS_CMP(x->callee, y->callee);
}

/* `called` is what is known to have gone to each twin. */
static void share_out(struct pgs_folding *folding, const double *called)
{
	pgs_vec_each(code, &folding->native->functions) {
		struct group twins = group_at(folding, code->vaddr);
		double known = 0;
		for (size_t i = twins.first; i < twins.end; i++)
			known += called[i];
		double all = PGS_MAX(known, (double)code->entry_count) ?: 1;
		for (size_t i = twins.first; i < twins.end; i++)
			folding->shares[i] =
				(called[i] + (all - known) / (double)(twins.end - twins.first)) /
				all;
	}
}

static struct pgs_err *find_shares(struct pgs_folding *folding)
{
	pgs_vec_each(code, &folding->native->functions) {
		struct group callers = group_at(folding, code->vaddr);
		if (!calls_twins(folding, code))
			continue;
		if (callers.first == callers.end)
			TRY(add_calls(folding, code, NO_TWIN));
		for (size_t i = callers.first; i < callers.end; i++)
			TRY(add_calls(folding, code, i));
	}
	pgs_vec_sort(&folding->calls, by_site);
	AUTO_FREE double *called = calloc(folding->twins.n, sizeof(*called));
	TRY_ALLOC(called && (folding->shares = calloc(folding->twins.n, sizeof(*called))));
	for (int pass = 0; pass <= PASSES; pass++) {
		memset(called, 0, folding->twins.n * sizeof(*called));
		pgs_vec_each(call, &folding->calls)
			called[call->callee] +=
				call->count *
				(call->caller == NO_TWIN ? 1 : folding->shares[call->caller]);
		share_out(folding, called);
	}
	return NULL;
}

struct pgs_err *pgs_folding_new(const struct pgs_native *native, struct pgs_debug_info *info,
				struct pgs_folding **out)
{
	AUTO(pgs_folding_freep) struct pgs_folding *folding = calloc(1, sizeof(*folding));
	TRY_ALLOC(folding);
	*folding = (struct pgs_folding){ .native = native, .info = info };
	if (native->binary)
		TRY(find_twins(folding));
	if (folding->twins.n)
		TRY(find_shares(folding));
	*out = TAKE(folding);
	return NULL;
}

void pgs_folding_free(struct pgs_folding *folding)
{
	if (!folding)
		return;
	pgs_vec_fini(&folding->twins);
	pgs_vec_fini(&folding->calls);
	free(folding->shares);
	free(folding);
}

static uint64_t part_of(uint64_t count, double share)
{
	const uint64_t whole = 1ULL << 40;
	return pgs_scale(count, (uint64_t)(PGS_MIN(share, 1) * (double)whole), whole);
}

static bool add_target(const struct pgs_folding *folding, struct pgs_site *site, size_t twin,
		       uint64_t count)
{
	return pgs_vec_push(&site->targets,
			    (struct pgs_tally){ .count = count,
						.name = folding->twins.at[twin].name,
						.symbol = "" });
}

/* A call that could mean any twin names the busiest, since any name stands for that address. */
static struct pgs_err *add_targets(const struct pgs_folding *folding, struct pgs_tally target,
				   size_t caller, double share, struct pgs_site *site)
{
	struct group callees = group_of(folding, &target);
	size_t known = site->targets.n, busiest = callees.first;
	pgs_vec_each_equal(call, &folding->calls, site, site->vaddr) {
		if (call->caller == caller && call->callee >= callees.first &&
		    call->callee < callees.end)
			TRY_ALLOC(add_target(
				folding, site, call->callee,
				part_of(target.count, share * call->count / (double)target.count)));
	}
	if (site->targets.n > known)
		return NULL;
	for (size_t i = callees.first; i < callees.end; i++)
		busiest = folding->shares[i] > folding->shares[busiest] ? i : busiest;
	target.count = part_of(target.count, share);
	TRY_ALLOC(callees.first < callees.end ? add_target(folding, site, busiest, target.count) :
						pgs_vec_push(&site->targets, target));
	return NULL;
}

#define COPY_SHARE(to, from, share)                                         \
	pgs_vec_each(item_, from) {                                         \
		TRY_ALLOC(pgs_vec_push(to, *item_));                        \
		(to)->at[(to)->n - 1].count = part_of(item_->count, share); \
	}

static struct pgs_err *copy_share(const struct pgs_folding *folding,
				  const struct pgs_native_function *code, size_t twin, double share,
				  struct pgs_native_function *out)
{
	*out = (struct pgs_native_function){ .name = twin == NO_TWIN ?
							     code->name :
							     folding->twins.at[twin].symbol,
					     .vaddr = code->vaddr,
					     .size = code->size,
					     .entry_count = part_of(code->entry_count, share),
					     .executed = part_of(code->executed, share),
					     .timed = code->timed };
	COPY_SHARE(&out->insns, &code->insns, share);
	COPY_SHARE(&out->blocks, &code->blocks, share);
	COPY_SHARE(&out->edges, &code->edges, share);
	COPY_SHARE(&out->side_entries, &code->side_entries, share);
	pgs_vec_each(site, &code->sites) {
		TRY_ALLOC(
			pgs_vec_push(&out->sites, (struct pgs_site){ .vaddr = site->vaddr,
								     .indirect = site->indirect }));
		struct pgs_site *copy = &out->sites.at[out->sites.n - 1];
		COPY_SHARE(&copy->types, &site->types, share);
		COPY_SHARE(&copy->sizes, &site->sizes, share);
		pgs_vec_each(target, &site->targets)
			TRY(add_targets(folding, *target, twin, share, copy));
	}
	return NULL;
}

struct pgs_err *pgs_folding_visit(
	struct pgs_folding *folding, const struct pgs_native_function *code,
	struct pgs_err *(*visit)(void *state, const struct pgs_native_function *code), void *state)
{
	struct group twins = group_at(folding, code->vaddr);
	bool folded = twins.first < twins.end;
	if (!folded && !(folding->twins.n && calls_twins(folding, code)))
		return visit(state, code);
	for (size_t i = twins.first; i < twins.end + !folded; i++) {
		size_t twin = folded ? i : NO_TWIN;
		double share = folded ? folding->shares[i] : 1;
		if (folded && !part_of(code->executed, share))
			continue;
		AUTO(pgs_native_function_fini) struct pgs_native_function part = { 0 };
		TRY(copy_share(folding, code, twin, share, &part));
		choose(folding, twin);
		struct pgs_err *err = visit(state, &part);
		choose(folding, NO_TWIN);
		TRY(err);
	}
	return NULL;
}
