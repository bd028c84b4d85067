/*
 * The profile counts lines, calls and tests. Each such fact is a vote for the count of a block, if
 * just one block has the thing that was counted. A block takes the median of its votes.
 */
#include "formats/unit/evidence.h"

#include "base/text.h"
#include "bpf/abi/tables.h"
#include "elf/imports.h"
#include "prepare/export/export.h"

#define ANY UINT32_MAX

enum subject { LINE, CALL, INDIRECT_CALL, TEST, SIZED_CALL, SIZE };

struct fact {
	uint32_t frame, line, discriminator, subject;
	uint64_t detail; /* which callee, test or bucket */
	const char *callee;
	uint64_t
		counts[2]; /* a test has one for each outcome; a call's second is of inlined ones */
	bool measured;
	uint32_t instances, inlined_weight; /* of the inlined calls */
	/* Of the stretches of blocks that hold it, how many there are, and the busiest by the
	 * guess. */
	bool several;
	uint32_t block;
};

struct vote {
	uint64_t count;
	uint32_t block, weight;
};

struct gathering {
	const struct pgs_unit_function *function;
	pgs_unit_sources sources;
	const struct pgs_table *estimates;
	bool exact; /* see struct pgs_unit */
	struct pgs_table facts;
	uint32_t *stretches; /* by block: the first of those that run whenever it does */
	PGS_VEC(struct vote) votes;
	struct pgs_unit_evidence *out;
};

static void gathering_fini(struct gathering *gathering)
{
	pgs_unit_sources_fini(&gathering->sources);
	pgs_table_fini(&gathering->facts);
	free(gathering->stretches);
	pgs_vec_fini(&gathering->votes);
}

static struct pgs_err *find_stretches(struct gathering *gathering)
{
	const struct pgs_unit_function *function = gathering->function;
	AUTO_FREE uint32_t *arrivals = calloc(function->blocks.n, sizeof(*arrivals));
	TRY_ALLOC(arrivals &&
		  (gathering->stretches = calloc(function->blocks.n, sizeof(uint32_t))));
	pgs_vec_each(arc, &function->arcs)
		arrivals[arc->to]++;
	pgs_vec_each(block, &function->order) {
		uint32_t *stretches = gathering->stretches, ways = 0, next = 0;
		stretches[*block] = stretches[*block] ?: *block;
		pgs_unit_each_arc(arc, function, *block) {
			ways += !arc->fake && !arc->throws;
			next = arc->fake || arc->throws ? next : arc->to;
		}
		if (ways == 1 && arrivals[next] == 1)
			stretches[next] = stretches[*block];
	}
	return NULL;
}

/* Adds to a fact, and to the one for its whole line. */
static struct pgs_err *measure(struct gathering *gathering, struct fact key, size_t which,
			       uint64_t count)
{
	double scaled = (double)PGS_MIN(count, PGS_EXPORT_MAX_COUNT << 4) *
			gathering->sources.at[key.frame].scale;
	for (uint64_t of_part = 0, whole = 0; whole <= 1; whole++, key.discriminator = ANY) {
		struct fact *fact = pgs_table_put(&gathering->facts, &key);
		TRY_ALLOC(fact);
		uint64_t sum = fact->counts[which] + (uint64_t)scaled;
		of_part = whole && key.subject == LINE ? PGS_MAX(fact->counts[0], of_part) : sum;
		fact->counts[which] = of_part;
		fact->callee = key.callee;
		fact->measured = true;
		fact->instances += key.instances;
		fact->inlined_weight = PGS_MAX(fact->inlined_weight, key.inlined_weight);
	}
	return NULL;
}

static struct fact call_key(const struct gathering *gathering, uint32_t frame,
			    const struct pgs_function *inlined)
{
	uint64_t offset = inlined->key.call_offset;
	return (struct fact){ .frame = frame,
			      .line = pgs_unit_line_now(gathering->sources.at[frame].record,
							offset),
			      .discriminator = pgs_source_discriminator(offset),
			      .subject = CALL,
			      .detail = pgs_unit_callee_key(inlined->key.name),
			      .callee = inlined->key.name,
			      .instances = 1 };
}

static struct pgs_err *measure_instance(struct gathering *gathering, uint32_t frame,
					const struct pgs_function *instance)
{
	const struct pgs_unit_record *record = gathering->sources.at[frame].record;
	pgs_table_each(const struct pgs_element, element, &instance->elements) {
		struct fact key = { frame, pgs_unit_line_now(record, element->offset),
				    pgs_source_discriminator(element->offset), .subject = LINE };
		if (element->kind == PGS_KIND_BLOCK) {
			TRY(measure(gathering, key, 0, element->count));
		} else if (element->kind == PGS_KIND_OUTCOME) {
			key.subject = TEST;
			key.detail = element->other;
			TRY(measure(gathering, key, element->index & 1, element->count));
		} else if (element->kind == PGS_KIND_VALUE) {
			key.subject = SIZE;
			key.detail = element->other;
			TRY(measure(gathering, key, 0, element->count));
		} else if (element->kind == PGS_KIND_TARGET && element->handle) {
			key.subject = CALL;
			key.callee = element->handle->name;
			key.detail = pgs_unit_callee_key(key.callee);
			TRY(measure(gathering, key, 0, element->count));
		}
	}
	pgs_vec_each(inlined, &instance->inlined) {
		struct fact key = call_key(gathering, frame, *inlined);
		const struct pgs_unit_entries *known =
			pgs_table_find(gathering->estimates, (const void *)inlined);
		key.inlined_weight = known ? known->weight : PGS_UNIT_WEAK;
		TRY(measure(gathering, key, 1,
			    known ? known->count : pgs_export_entries(*inlined)));
	}
	return NULL;
}

/* False for a statement that nothing in the profile can speak for. */
static bool key_of(const struct gathering *gathering, const struct pgs_unit_statement *statement,
		   bool as_line, struct fact *key)
{
	if (statement->frame == UINT32_MAX || !gathering->sources.at[statement->frame].instances.n)
		return false;
	*key = (struct fact){ statement->frame,
			      statement->line -
				      gathering->function->frames.at[statement->frame].line,
			      statement->discriminator, .subject = LINE };
	if (as_line)
		return statement->code != PGS_UNIT_INLINED;
	key->subject = statement->code == PGS_UNIT_TEST		 ? TEST :
		       statement->code == PGS_UNIT_INDIRECT_CALL ? INDIRECT_CALL :
								   CALL;
	key->detail = statement->callee ? pgs_unit_callee_key(statement->callee) : statement->test;
	if (statement->code == PGS_UNIT_INLINED) {
		key->line = gathering->sources.at[key->frame].call_line;
		key->frame = gathering->sources.at[key->frame].caller;
		key->discriminator = ANY;
	}
	return statement->code != PGS_UNIT_PLAIN && statement->code != PGS_UNIT_BEGIN;
}

static struct pgs_err *hold(struct gathering *gathering, struct fact key, uint32_t block)
{
	const struct pgs_unit_block *blocks = gathering->function->blocks.at;
	for (int whole = 0; whole <= 1; whole++, key.discriminator = ANY) {
		struct fact *fact = pgs_table_put(&gathering->facts, &key);
		TRY_ALLOC(fact);
		/* Two calls in one stretch add up, where two parts of a line do not. */
		if (fact->block &&
		    (key.subject == LINE ?
			     gathering->stretches[fact->block] != gathering->stretches[block] :
			     key.subject == SIZED_CALL || fact->block != block))
			fact->several = true;
		if (!fact->block || blocks[block].guess > 1.01 * blocks[fact->block].guess)
			fact->block = block;
	}
	return NULL;
}

/* The fact for a statement's part of its line if it is needed and known, or else for all of it. */
static const struct fact *narrowest(const struct gathering *gathering, struct fact key)
{
	const struct fact *part = pgs_table_find(&gathering->facts, &key);
	key.discriminator = ANY;
	const struct fact *whole = pgs_table_find(&gathering->facts, &key);
	return whole->several && part->measured ? part : whole;
}

static bool vote(struct gathering *gathering, const struct fact *fact, uint32_t weight)
{
	return gathering->sources.at[fact->frame].shared ||
	       pgs_vec_push(&gathering->votes, (struct vote){ fact->counts[0] + fact->counts[1],
							      fact->block, weight });
}

static bool vote_by_lines(struct gathering *gathering)
{
	pgs_table_each(const struct fact, fact, &gathering->facts) {
		if (fact->subject != LINE || !fact->measured || !fact->block)
			continue;
		struct fact key = *fact;
		key.discriminator = ANY;
		const struct fact *whole = pgs_table_find(&gathering->facts, &key);
		bool speaks = gathering->exact ?
				      fact != whole :
				      fact == whole || (whole->several && !fact->several);
		bool several = gathering->exact ? fact->several : whole->several;
		if (speaks && !vote(gathering, fact, several ? PGS_UNIT_WEAK : PGS_UNIT_FAIR))
			return false;
	}
	return true;
}

/* A callee that no statement of its line names was reached through a pointer, or by an alias. */
static bool is_stray_call(const struct gathering *gathering, const struct fact *fact)
{
	struct fact key = *fact;
	key.discriminator = ANY;
	return fact->subject == CALL && fact->counts[0] + fact->counts[1] &&
	       !((const struct fact *)pgs_table_find(&gathering->facts, &key))->block;
}

static struct pgs_err *measure_indirect_calls(struct gathering *gathering)
{
	for (size_t i = 0, n = gathering->facts.n; i < n; i++) {
		struct fact call = ((const struct fact *)gathering->facts.entries)[i];
		if (!is_stray_call(gathering, &call))
			continue;
		call.subject = INDIRECT_CALL;
		call.detail = 0;
		struct fact *all = pgs_table_put(&gathering->facts, &call);
		TRY_ALLOC(all);
		all->counts[0] += call.counts[0];
		all->counts[1] += call.counts[1];
		all->measured = true;
	}
	return NULL;
}

static struct pgs_err *list_targets(struct gathering *gathering,
				    const struct pgs_unit_statement *site, const struct fact *all)
{
	pgs_table_each(const struct fact, call, &gathering->facts) {
		if (call->frame == all->frame && call->line == all->line &&
		    call->discriminator == all->discriminator && is_stray_call(gathering, call))
			TRY_ALLOC(pgs_vec_push(
				&gathering->out->values,
				(struct pgs_unit_value){ site, call->callee, 0,
							 call->counts[0] + call->counts[1] }));
	}
	return NULL;
}

static bool takes_size(const struct pgs_unit_statement *statement)
{
	const char *name = statement->code == PGS_UNIT_CALL ? statement->callee : "";
	pgs_skip_prefix(&name, "__builtin_");
	return pgs_takes_size(name);
}

/* Sizes do not name their callee, so it must be the only one of its kin there. */
static struct pgs_err *list_sizes(struct gathering *gathering,
				  const struct pgs_unit_statement *site, struct fact key)
{
	key.subject = SIZED_CALL;
	key.detail = 0;
	uint32_t own = key.discriminator;
	key.discriminator = ANY;
	if (((const struct fact *)pgs_table_find(&gathering->facts, &key))->several)
		key.discriminator = own;
	if (((const struct fact *)pgs_table_find(&gathering->facts, &key))->several)
		return NULL;
	key.subject = SIZE;
	for (; key.detail <= PGS_LAST_BUCKET; key.detail = pgs_bucket_end(key.detail) + 1) {
		const struct fact *size = pgs_table_find(&gathering->facts, &key);
		TRY_ALLOC(!size || pgs_vec_push(&gathering->out->values,
						(struct pgs_unit_value){ site, NULL, key.detail,
									 size->counts[0] }));
	}
	return NULL;
}

/* Whether a call that no sample saw would have been seen, had it run. */
static bool never_called(const struct gathering *gathering, struct fact key, uint32_t block)
{
	bool has_effects = false;
	pgs_unit_each_arc(arc, gathering->function, block)
		has_effects |= arc->fake;
	key = (struct fact){ key.frame, key.line, ANY, .subject = INDIRECT_CALL };
	const struct fact *stray = pgs_table_find(&gathering->facts, &key);
	return has_effects && !(stray && stray->measured);
}

static struct pgs_err *judge(struct gathering *gathering,
			     const struct pgs_unit_statement *statement)
{
	struct fact key;
	if (statement->code == PGS_UNIT_INLINED || !key_of(gathering, statement, false, &key))
		return NULL;
	const struct fact *fact = narrowest(gathering, key);
	const struct pgs_unit_block *block = &gathering->function->blocks.at[statement->block];
	bool is_last = statement == gathering->function->statements.at + block->first_statement +
					    block->statements - 1;
	if (key.subject == TEST) {
		struct pgs_unit_estimate *estimate = &gathering->out->blocks[statement->block];
		estimate->outcomes[true] = fact->counts[statement->if_true & 1];
		estimate->outcomes[false] = fact->counts[~statement->if_true & 1];
		estimate->has_copies = gathering->sources.at[key.frame].instances.at[0]->key.caller;
		estimate->own_outcomes = fact->measured && !fact->several &&
					 !gathering->sources.at[key.frame].shared;
	} else if (fact->measured && !fact->several) {
		TRY_ALLOC(vote(gathering, fact,
			       fact->counts[0] > fact->counts[1] ? PGS_UNIT_STRONG :
			       fact->inlined_weight		 ?:
								   PGS_UNIT_WEAK));
	} else if (!fact->measured && is_last && never_called(gathering, key, statement->block)) {
		TRY_ALLOC(pgs_vec_push(&gathering->votes,
				       (struct vote){ 0, statement->block, PGS_UNIT_FAIR }));
	}
	if (statement->sized)
		return list_sizes(gathering, statement, key);
	return key.subject == INDIRECT_CALL ? list_targets(gathering, statement, fact) : NULL;
}

/* `bound` has the instances that a frame speaks for, or that are listed already. */
static struct pgs_err *list_calls_in(struct gathering *gathering, uint32_t frame,
				     const struct pgs_function *instance, struct pgs_table *bound)
{
	pgs_vec_each(inlined, &instance->inlined) {
		if (pgs_table_find(bound, (const void *)inlined))
			continue;
		const struct fact *fact =
			narrowest(gathering, call_key(gathering, frame, *inlined));
		bool is_one = !fact->several && !gathering->sources.at[frame].shared &&
			      fact->instances == 1 && !fact->counts[0];
		struct pgs_unit_call call = { *inlined, is_one ? fact->block : 0 };
		TRY_ALLOC(pgs_table_put(bound, (const void *)inlined) &&
			  pgs_vec_push(&gathering->out->calls, call));
	}
	return NULL;
}

static struct pgs_err *list_calls(struct gathering *gathering)
{
	AUTO(pgs_table_fini) struct pgs_table bound = PGS_TABLE(struct pgs_unit_call, block);
	for (uint32_t frame = 0; frame < gathering->sources.n; frame++) {
		pgs_vec_each(instance, &gathering->sources.at[frame].instances)
			TRY_ALLOC(pgs_table_put(&bound, (const void *)instance));
	}
	for (uint32_t frame = 0; frame < gathering->sources.n; frame++) {
		const struct pgs_unit_source *source = &gathering->sources.at[frame];
		pgs_vec_each(instance, &source->instances)
			TRY(source->borrowed ? NULL :
					       list_calls_in(gathering, frame, *instance, &bound));
	}
	return NULL;
}

static int by_block(const void *a, const void *b)
{
	const struct vote *x = a, *y = b;
	return PGS_CMP(x->block, y->block) ?: PGS_CMP(y->count, x->count);
}

static void take_medians(struct gathering *gathering)
{
	pgs_vec_sort(&gathering->votes, by_block);
	pgs_vec_each(vote, &gathering->votes)
		gathering->out->blocks[vote->block].weight += vote->weight;
	uint32_t above = 0, block = 0;
	pgs_vec_each(vote, &gathering->votes) {
		struct pgs_unit_estimate *estimate = &gathering->out->blocks[vote->block];
		above = vote->block == block ? above : 0;
		if (2 * above < estimate->weight)
			estimate->count = vote->count;
		above += vote->weight;
		block = vote->block;
	}
}

struct pgs_err *pgs_unit_gather(const struct pgs_unit_records *records,
				const struct pgs_unit_function *function,
				const struct pgs_unit_group *group,
				const struct pgs_table *estimates, struct pgs_unit_evidence *out)
{
	AUTO(gathering_fini)
	struct gathering gathering = { function, .estimates = estimates,
				       .exact = records->unit->exact,
				       .facts = PGS_TABLE(struct fact, callee), .out = out };
	TRY_ALLOC(out->blocks = calloc(function->blocks.n, sizeof(*out->blocks)));
	TRY(pgs_unit_find_sources(records, function, &group->instances, &gathering.sources));
	for (uint32_t frame = 0; frame < gathering.sources.n; frame++) {
		pgs_vec_each(instance, &gathering.sources.at[frame].instances)
			TRY(measure_instance(&gathering, frame, *instance));
	}
	TRY_ALLOC(pgs_vec_push(&gathering.votes,
			       (struct vote){ group->entries, PGS_UNIT_ENTRY, group->weight }));
	TRY(find_stretches(&gathering));
	pgs_vec_each(statement, &function->statements) {
		struct fact key;
		for (int as_line = 0; as_line <= 1; as_line++) {
			if (key_of(&gathering, statement, as_line, &key))
				TRY(hold(&gathering, key, statement->block));
		}
		if (takes_size(statement) && key_of(&gathering, statement, true, &key)) {
			key.subject = SIZED_CALL;
			TRY(hold(&gathering, key, statement->block));
		}
	}
	TRY(measure_indirect_calls(&gathering));
	TRY_ALLOC(vote_by_lines(&gathering));
	pgs_vec_each(statement, &function->statements)
		TRY(judge(&gathering, statement));
	take_medians(&gathering);
	return list_calls(&gathering);
}

void pgs_unit_evidence_fini(struct pgs_unit_evidence *evidence)
{
	free(evidence->blocks);
	pgs_vec_fini(&evidence->values);
	pgs_vec_fini(&evidence->calls);
}
