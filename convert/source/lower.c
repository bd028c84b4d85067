/* Locates each block, branch and call in the source, and adds its count there. */
#include "source/lower.h"

#include "cfg/native/infer.h"
#include "dwarf/debug_info.h"
#include "dwarf/lookup.h"
#include "elf/find/binaries.h"
#include "elf/imports.h"
#include "elf/symbols.h"
#include "source/bystanders.h"
#include "source/folded.h"
#include "source/lines.h"
#include "source/outcomes.h"
#include "source/paths.h"

/* An instruction's place in the source. */
struct place {
	struct pgs_function *function; /* the innermost instance; NULL if it has no place */
	struct pgs_function *outermost;
	uint64_t offset;
	struct pgs_frame frame;
	const char *undeclared; /* the function at which the inline stack had to end, or NULL */
};

struct instance {
	const char *name; /* as the debug information has interned it */
	struct pgs_function *function;
	uint32_t block; /* where it was last seen */
};

struct branch_numbering {
	struct pgs_function *function;
	uint64_t offset;
	uint64_t next;
};

struct lowering {
	const struct pgs_context *ctx;
	const struct pgs_module *from;
	struct pgs_module *to;
	struct pgs_binary *binary;
	struct pgs_debug_info *info;
	bool by_maximum;
	enum pgs_layer layer;
	/* The last place's inline stack, most of which the next instruction shares. */
	struct instance stack[PGS_MAX_INLINE_DEPTH];
	/* The total of the latest instructions, which share an instance, and is not yet added. */
	struct pgs_function *totalled;
	uint64_t total;
	struct pgs_positions positions;
	uint32_t block; /* the index of the one at hand */
	pgs_line_calls calls; /* of the machine function at hand, if gcc made it */
	struct pgs_table branches;
	const struct pgs_native *native; /* of the layer at hand */
	struct pgs_layer_accounts *accounts;
};

static void lowering_fini(struct lowering *lowering)
{
	pgs_debug_info_free(lowering->info);
	pgs_vec_fini(&lowering->positions.occurrences);
	pgs_vec_fini(&lowering->positions.blocks);
	pgs_vec_fini(&lowering->calls);
	pgs_table_fini(&lowering->branches);
}

static uint64_t offset_of(const struct pgs_frame *frame)
{
	return pgs_source_offset(frame->line - frame->declaration_line, frame->discriminator);
}

static bool is_declared(const struct pgs_frame *frame)
{
	return *frame->function && (frame->declaration_line || frame->lineless);
}

/* gcc splits a function to inline its start, and may then inline the rest at its declaration. */
static bool is_rejoined(const struct pgs_frame *caller, const struct pgs_frame *callee)
{
	return caller->function == callee->function && caller->line == caller->declaration_line;
}

static bool note_call(struct lowering *lowering, const struct place *place, const char *callee,
		      uint64_t count)
{
	struct pgs_line_call call = { place->function, place->offset, place->frame.column,
				      lowering->block, callee,	      count };
	return !place->function || !place->frame.gcc || pgs_vec_push(&lowering->calls, call);
}

static struct pgs_err *locate(struct lowering *lowering, uint64_t vaddr, struct place *place)
{
	const struct pgs_frame *frames;
	size_t n;
	*place = (struct place){ 0 };
	TRY(pgs_debug_info_frames(lowering->info, vaddr, &frames, &n));
	if (n)
		place->frame = frames[0];
	size_t i = 0;
	for (; i < n && is_declared(&frames[i]); i++) {
		struct instance *known = &lowering->stack[i];
		if (i && frames[i].gcc && !lowering->by_maximum &&
		    is_rejoined(&frames[i - 1], &frames[i])) {
			place->offset = offset_of(&frames[i]);
			place->frame = frames[i];
			continue;
		}
		/*
		 * Merged calls have line 0, where no compiler looks, and LLVM skips a function that
		 * has no line. So the callee's own record serves.
		 */
		if (i && (!frames[i - 1].line || frames[i - 1].lineless) && !lowering->by_maximum)
			*place = (struct place){ 0 };
		struct pgs_function_key key = { .module = lowering->to,
						.caller = place->function,
						.call_offset = place->offset,
						.name = frames[i].function,
						.file = frames[i].declaration_file,
						.line = frames[i].declaration_line };
		if (known->name != key.name || known->function->key.line != key.line ||
		    known->function->key.caller != key.caller ||
		    known->function->key.call_offset != key.call_offset) {
			TRY_ALLOC(known->function = pgs_profile_function(&key));
			known->name = key.name;
			known->function->labelled |= frames[i].labelled;
			known->block = PGS_NO_BLOCK;
		}
		if (known->block != lowering->block)
			TRY_ALLOC(note_call(lowering, place, key.name, 0));
		known->block = lowering->block;
		*place = (struct place){ known->function, lowering->stack[0].function,
					 offset_of(&frames[i]), frames[i], NULL };
	}
	place->undeclared = i < n ? frames[i].function : NULL;
	return NULL;
}

static bool add(const struct lowering *lowering, struct pgs_function *function,
		struct pgs_element element)
{
	element.layer = lowering->layer;
	element.weight = element.count;
	return pgs_function_add(function, &element);
}

static struct pgs_err *add_tally(struct lowering *lowering, const struct place *place,
				 enum pgs_kind kind, const char *name, uint64_t count)
{
	struct pgs_profile *profile = lowering->to->profile;
	if (!*name || !count)
		return NULL;
	struct pgs_element tally = { .offset = place->offset, .kind = kind, .count = count };
	TRY_ALLOC(tally.handle = pgs_profile_handle(profile, &(struct pgs_handle){ .name = name }));
	TRY_ALLOC(add(lowering, place->function, tally));
	return NULL;
}

static struct pgs_err *add_target(struct lowering *lowering, const struct place *place,
				  const struct pgs_tally *target, bool indirect, uint64_t *calls)
{
	const struct pgs_frame *frames;
	size_t n = 0;
	if (target->module == lowering->from)
		TRY(pgs_debug_info_frames(lowering->info, target->vaddr, &frames, &n));
	/* Of a function's aliases, the debug information has the one that was compiled. */
	const char *name = n && is_declared(frames) ?
				   frames->function :
				   pgs_intern_n(&lowering->to->profile->pool, target->name,
						pgs_source_name_length(target->name));
	TRY_ALLOC(name);
	if (pgs_arrival_at(target->name, name) != PGS_ARRIVAL_CALL)
		return NULL;
	if (!indirect)
		TRY_ALLOC(note_call(lowering, place, name, target->count));
	*calls = pgs_sat_add(*calls, target->count);
	return add_tally(lowering, place, PGS_KIND_TARGET, name, target->count);
}

static struct pgs_err *lower_call(struct lowering *lowering, const struct pgs_native_function *code,
				  const struct pgs_insn *insn, const struct place *place,
				  struct pgs_occurrence *seen)
{
	const struct pgs_site *site = pgs_native_site_at(code, insn->vaddr);
	bool indirect = insn->flow == PGS_FLOW_INDIRECT_CALL || (site && site->indirect);
	/* With -fno-plt, a call by name goes through a slot, and may end at a variant. */
	const char *import = indirect && insn->reference ?
				     pgs_binary_import_at(lowering->binary, insn->reference) :
				     "";
	if (indirect && !*import)
		TRY_ALLOC(note_call(lowering, place, NULL, 0));
	if (!site)
		return NULL;
	pgs_vec_each(target, &site->targets) {
		struct pgs_tally named = { .count = target->count, .name = import };
		TRY(add_target(lowering, place, *import ? &named : target,
			       site->indirect && !*import, &seen->calls));
	}
	pgs_vec_each(type, &site->types)
		TRY(add_tally(lowering, place, PGS_KIND_TYPE, type->symbol, type->count));
	pgs_vec_each(size, &site->sizes)
		TRY_ALLOC(
			add(lowering, place->function,
			    (struct pgs_element){ place->offset, size->bucket,
						  .kind = PGS_KIND_VALUE, .count = size->count }));
	return NULL;
}

static struct pgs_err *lower_branch(struct lowering *lowering,
				    const struct pgs_native_function *code, uint64_t vaddr,
				    const struct place *place)
{
	struct branch_numbering key = { place->function, place->offset, 0 };
	struct branch_numbering *numbering = pgs_table_put(&lowering->branches, &key);
	TRY_ALLOC(numbering);
	struct pgs_element arm = { .offset = place->offset,
				   .kind = PGS_KIND_EDGE,
				   .other = numbering->next++ };
	pgs_vec_each_equal(edge, &code->edges, from, vaddr) {
		arm.index = !edge->taken;
		arm.count = edge->count;
		TRY_ALLOC(add(lowering, place->function, arm));
	}
	return NULL;
}

static enum pgs_evidence evidence_of(const struct pgs_block *block, const struct pgs_insn *insn,
				     const struct pgs_frame *frame, bool calls)
{
	/* gcc hoists the set-up of a call above its test, and still marks it as the statement. */
	if (calls && frame->gcc && frame->row_vaddr >= block->vaddr)
		return PGS_EVIDENCE_CALL;
	/* An instruction without a position falls under the row before it, wherever that began. */
	if (frame->row_vaddr < block->vaddr || frame->epilogue || insn->padding ||
	    insn->flow == PGS_FLOW_JUMP)
		return PGS_EVIDENCE_STRAY;
	return frame->statement ? PGS_EVIDENCE_STATEMENT : PGS_EVIDENCE_MOVED;
}

static void note_line(struct pgs_block_lines *lines, const struct place *place,
		      enum pgs_evidence evidence)
{
	if (!lines->function)
		*lines = (struct pgs_block_lines){ place->function, place->frame.line,
						   place->frame.first_line, false };
	else if (evidence != PGS_EVIDENCE_STRAY)
		lines->mixed |=
			place->function != lines->function || place->frame.line != lines->line;
}

/* Adds the total so far to its instance and those around it, and starts one for `next`. */
static struct pgs_err *restart_total(struct lowering *lowering, struct pgs_function *next)
{
	struct pgs_element total = { .kind = PGS_KIND_TOTAL, .count = lowering->total };
	for (struct pgs_function *outer = lowering->totalled; outer; outer = outer->key.caller)
		TRY_ALLOC(add(lowering, outer, total));
	lowering->totalled = next;
	lowering->total = 0;
	return NULL;
}

/* An inlined function that has no place is lost, though the line of its call gets its counts. */
static bool account_for(struct lowering *lowering, const struct pgs_native_function *code,
			uint64_t vaddr, const struct place *place, uint64_t count)
{
	struct pgs_account *account = &lowering->accounts->of[lowering->layer];
	if (!count || (place->function && !place->undeclared)) {
		account->reached += (double)count;
		return true;
	}
	enum pgs_lost cause = place->undeclared ? PGS_LOST_NO_DECLARATION : PGS_LOST_NO_DEBUG_INFO;
	if (pgs_debug_info_lacks_split_file(lowering->info, vaddr))
		cause = PGS_LOST_NO_SPLIT_FILE;
	pgs_native_is_unoptimisable(lowering->native, code, &cause);
	const char *name = place->function && *place->undeclared ? place->undeclared : code->name;
	return pgs_account_lose(account, cause, name, (double)count);
}

static struct pgs_err *lower_insn(struct lowering *lowering, const struct pgs_native_function *code,
				  const struct pgs_block *block, const struct pgs_insn *insn,
				  uint64_t count)
{
	struct place place;
	TRY(locate(lowering, insn->vaddr, &place));
	TRY_ALLOC(account_for(lowering, code, insn->vaddr, &place, count));
	if (!place.function)
		return NULL;
	if (place.function != lowering->totalled)
		TRY(restart_total(lowering, place.function));
	lowering->total = pgs_sat_add(lowering->total, pgs_sat_mul(count, insn->size));

	struct pgs_occurrence seen = { .function = place.function,
				       .offset = place.offset,
				       .count = count,
				       .block = lowering->block,
				       .copy = place.frame.copy,
				       .duplication = place.frame.duplication,
				       .branches = insn->flow == PGS_FLOW_CONDITIONAL };
	if (insn->flow != PGS_FLOW_NEXT)
		TRY(lower_call(lowering, code, insn, &place, &seen));
	bool calls = insn->flow == PGS_FLOW_CALL || insn->flow == PGS_FLOW_INDIRECT_CALL ||
		     (seen.calls && !seen.branches);
	seen.evidence = evidence_of(block, insn, &place.frame, calls);
	note_line(&lowering->positions.blocks.at[seen.block], &place, seen.evidence);
	if (insn->flow == PGS_FLOW_CONDITIONAL && place.frame.line)
		TRY(lower_branch(lowering, code, insn->vaddr, &place));
	if (insn->flow == PGS_FLOW_CONDITIONAL && place.frame.gcc)
		TRY_ALLOC(pgs_add_outcomes(lowering->binary, code, block, place.frame.column,
					   place.function, place.offset, lowering->layer));
	/* Line 0 stands for unrelated code all over a function, so no one count fits it. */
	if (place.frame.line || lowering->by_maximum)
		TRY_ALLOC(pgs_vec_push(&lowering->positions.occurrences, seen));
	return NULL;
}

/*
 * LLVM visits only the functions that the profile names in full, callers first, and then gives one
 * the record under the start of its name. Empty instances name it, and what it should inline.
 * A coroutine's body is named too, which tells 'pgoscope flags' that the profile has one.
 */
static struct pgs_err *name_in_full(struct lowering *lowering,
				    const struct pgs_native_function *code,
				    struct pgs_function *record)
{
	const struct pgs_frame *frames;
	size_t n;
	TRY(pgs_debug_info_frames(lowering->info, code->vaddr, &frames, &n));
	if (!n || frames->gcc || lowering->by_maximum)
		return NULL;
	bool resumes = pgs_arrival_at(code->name, record->key.name) == PGS_ARRIVAL_RESUME;
	if (!resumes && !frames->uncut_name)
		return NULL;
	struct pgs_function_key key = { .module = lowering->to,
					.caller = record,
					.call_offset = pgs_source_offset(INT16_MAX, 0),
					.name = resumes ? code->name : frames->uncut_name };
	TRY_ALLOC(key.caller = pgs_profile_function(&key));
	pgs_vec_each(call, &record->inlined) {
		key.name = (*call)->key.name;
		if ((*call)->key.call_offset != key.call_offset && strchr(key.name, '.'))
			TRY_ALLOC(pgs_profile_function(&key));
	}
	return NULL;
}

static struct pgs_err *lower_function(void *state, const struct pgs_native_function *code)
{
	struct lowering *lowering = state;
	lowering->positions.occurrences.n = lowering->positions.blocks.n = lowering->calls.n = 0;
	lowering->stack[0].name = NULL;
	pgs_table_fini(&lowering->branches);
	if (!code->insns.n)
		TRY_ALLOC(pgs_account_lose(&lowering->accounts->of[lowering->layer],
					   PGS_LOST_NO_CODE, code->name, (double)code->executed));
	struct pgs_element entry = { .kind = PGS_KIND_ENTRY, .count = code->entry_count };
	pgs_vec_each(block, &code->blocks) {
		lowering->block = (uint32_t)lowering->positions.blocks.n;
		TRY_ALLOC(pgs_vec_push(&lowering->positions.blocks, (struct pgs_block_lines){ 0 }));
		for (size_t i = 0; i < block->insn_count; i++) {
			const struct pgs_counted_insn *insn =
				&code->insns.at[block->first_insn + i];
			TRY(lower_insn(lowering, code, block, &insn->insn,
				       lowering->by_maximum ? insn->count : block->count));
		}
	}
	TRY(restart_total(lowering, NULL));
	TRY(pgs_add_bystanders(code, &lowering->calls, lowering->layer));
	struct place place;
	TRY(locate(lowering, code->vaddr, &place));
	if (place.function) {
		enum pgs_arrival arrival = pgs_arrival_at(code->name, place.outermost->key.name);
		TRY(name_in_full(lowering, code, place.outermost));
		place.outermost->split |= arrival == PGS_ARRIVAL_REST;
		if (arrival == PGS_ARRIVAL_CALL || arrival == PGS_ARRIVAL_RESUME)
			TRY_ALLOC(add(lowering, place.outermost, entry));
	}
	return pgs_count_lines(lowering->by_maximum ? NULL : code, &lowering->positions,
			       lowering->layer);
}

static struct pgs_err *lower_layer(struct lowering *lowering)
{
	struct pgs_native_options options = { .layers = 1U << lowering->layer, .weights = true };
	AUTO(pgs_native_freep) struct pgs_native *native = NULL;
	TRY(pgs_native_new(lowering->ctx, lowering->from, &options, &native));
	if (lowering->layer == PGS_LAYER_TIMER)
		TRY(pgs_native_infer(lowering->ctx, native));
	lowering->native = native;
	struct pgs_account *account = &lowering->accounts->of[lowering->layer];
	TRY_ALLOC(pgs_account_lose(account, PGS_LOST_NO_CODE, "", (double)native->outside));
	AUTO(pgs_folding_freep) struct pgs_folding *folding = NULL;
	TRY(pgs_folding_new(native, lowering->info, &folding));
	struct pgs_err *err = NULL;
	for (size_t i = 0; !err && i < native->functions.n; i++) {
		pgs_progress(lowering->ctx, "finding source lines", i, native->functions.n);
		err = pgs_folding_visit(folding, &native->functions.at[i], lower_function,
					lowering);
	}
	pgs_progress(lowering->ctx, NULL, 0, 0);
	pgs_account_rank(account);
	lowering->native = NULL;
	return err;
}

/* A function that never ran gets an explicit 0 on each of its own lines. */
static struct pgs_err *lower_coverage(struct lowering *lowering, const struct pgs_element *watched)
{
	const struct pgs_symbol *symbol = pgs_binary_function_at(lowering->binary, watched->offset);
	struct place place;
	lowering->layer = watched->layer;
	lowering->stack[0].name = NULL;
	TRY(locate(lowering, watched->offset, &place));
	if (!symbol || !place.function ||
	    pgs_arrival_at(symbol->name, place.outermost->key.name) != PGS_ARRIVAL_CALL)
		return NULL;
	TRY_ALLOC(add(lowering, place.outermost,
		      (struct pgs_element){ .kind = PGS_KIND_COVERAGE, .count = watched->count }));
	struct pgs_cursor code = pgs_binary_bytes(lowering->binary, symbol->vaddr);
	struct pgs_insn insn;
	while (!watched->count && code.off < symbol->size &&
	       pgs_insn_decode(pgs_binary_arch(lowering->binary), &code, symbol->vaddr + code.off,
			       &insn)) {
		TRY(locate(lowering, insn.vaddr, &place));
		struct pgs_element line = { .offset = place.offset, .kind = PGS_KIND_BLOCK };
		if (place.function && place.function == place.outermost && place.frame.line)
			TRY_ALLOC(add(lowering, place.function, line));
	}
	return NULL;
}

static struct pgs_err *lower_module(struct lowering *lowering)
{
	unsigned layers = 0;
	pgs_vec_each(function, &lowering->from->functions) {
		pgs_table_each(const struct pgs_element, element, &(*function)->elements) {
			if (element->kind != PGS_KIND_COVERAGE)
				layers |= 1U << element->layer;
			else if ((*function)->key.basis == PGS_BASIS_ELF_VADDR)
				TRY(lower_coverage(lowering, element));
		}
	}
	for (lowering->layer = 0; lowering->layer < PGS_LAYER_NR; lowering->layer++) {
		if (layers & 1U << lowering->layer)
			TRY(lower_layer(lowering));
	}
	return NULL;
}

/* Names the step that lost all the samples. */
static struct pgs_err *explain_loss(const struct lowering *lowering, const struct pgs_account *all)
{
	const char *path = pgs_binary_path(lowering->binary);
	const struct pgs_debug_survey *survey = pgs_debug_info_survey(lowering->info);
	const char *split_file = survey->missing_split_file;
	if (split_file)
		return pgs_hintf(
			pgs_errf(PGS_ENOTFOUND,
				 "%s: its split debug information, such as %s, was not found", path,
				 split_file),
			"put the .dwo files where they were built, or give their .dwp with --binary");
	if (all->lost[PGS_LOST_NO_DECLARATION] > all->lost[PGS_LOST_NO_DEBUG_INFO] ||
	    survey->units_without_functions)
		return pgs_hintf(
			pgs_errf(PGS_ENOTFOUND,
				 "%s: its debug information has no declaration lines, as with -g1",
				 path),
			"build with the flags of 'pgoscope flags COMPILER', and record again");
	if (all->lost[PGS_LOST_NO_DEBUG_INFO] <= 0)
		return pgs_hintf(pgs_errf(PGS_EEMPTY, "%s: no sample lies in its code", path),
				 "record for longer; 'pgoscope show' says where the samples are");
	return pgs_hintf(
		pgs_errf(PGS_EEMPTY, "%s: all counts are in code without debug information", path),
		"build all of the program with the flags of 'pgoscope flags COMPILER', and record again");
}

static struct pgs_err *judge(const struct lowering *lowering)
{
	const struct pgs_context *ctx = lowering->ctx;
	const struct pgs_debug_survey *survey = pgs_debug_info_survey(lowering->info);
	const char *path = pgs_binary_path(lowering->binary);
	AUTO(pgs_account_fini) struct pgs_account all = { 0 };
	for (enum pgs_layer layer = 0; layer < PGS_LAYER_NR; layer++)
		TRY_ALLOC(pgs_account_add(&all, &lowering->accounts->of[layer], 1));
	if (survey->damaged_units)
		pgs_say(ctx, PGS_WARNING, "%s: %zu of its line tables are damaged", path,
			survey->damaged_units);
	if (all.reached <= 0)
		return explain_loss(lowering, &all);
	if (survey->llvm_units && !survey->llvm_units_with_discriminators)
		pgs_say(ctx, PGS_WARNING,
			"%s has no discriminators, so the blocks of one line share a count; "
			"build it with the flags of 'pgoscope flags COMPILER'",
			path);
	return NULL;
}

struct pgs_err *pgs_lower(const struct pgs_context *ctx, const struct pgs_module *module,
			  struct pgs_profile *into, struct pgs_module **out,
			  struct pgs_layer_accounts *accounts)
{
	AUTO(lowering_fini)
	struct lowering lowering = { .ctx = ctx,
				     .from = module,
				     .accounts = accounts,
				     .by_maximum = ctx->options.line_rule == PGS_LINES_BY_MAXIMUM,
				     .branches = PGS_TABLE(struct branch_numbering, next) };
	TRY(pgs_binaries_find(ctx->binaries, module, &lowering.binary));
	TRY(pgs_debug_info_new(lowering.binary, &lowering.info));
	struct pgs_module like = *module;
	like.space = PGS_SPACE_SOURCE;
	TRY_ALLOC(lowering.to = pgs_profile_module(into, &like));
	TRY(lower_module(&lowering));
	TRY(judge(&lowering));
	*out = lowering.to;
	return NULL;
}
