/* Adds a method's counts and histograms to a profile, under stable handles. */
#include "dotnet/formats/import.h"

#include "dotnet/elements/kinds.h"
#include "dotnet/elements/names.h"
#include "dotnet/il/method.h"

struct stored {
	struct pgs_function *method;
	struct pgs_buf verbatim;
};

/* What counts reveal of the block that starts at an offset. */
struct block {
	uint64_t start;
	uint64_t count;
	uint32_t edges_out, exits;
};

struct lifting {
	struct pgs_function *method;
	const struct pgs_raw_list *raw;
	struct pgs_table blocks; /* sorted */
	struct pgs_il_method il;
	bool has_block_counts;
};

struct tally {
	const struct pgs_handle *handle;
	uint64_t number;
	uint64_t slots;
};

struct pgs_dotnet_import pgs_dotnet_import_into(struct pgs_profile *profile)
{
	return (struct pgs_dotnet_import){ .profile = profile,
					   .stored = PGS_TABLE(struct stored, verbatim) };
}

void pgs_dotnet_import_fini(struct pgs_dotnet_import *import)
{
	pgs_table_each(struct stored, entry, &import->stored)
		pgs_buf_fini(&entry->verbatim);
	pgs_table_fini(&import->stored);
	pgs_assemblies_fini(&import->assemblies);
}

static int by_start(const void *a, const void *b)
{
	return PGS_CMP(((const struct block *)a)->start, ((const struct block *)b)->start);
}

/* An exit is an edge to 0, or to a block that the JIT added, whose number has the top bit set. */
static bool is_exit(const struct pgs_raw_element *edge)
{
	return edge->other == 0 || edge->other > INT32_MAX;
}

static struct pgs_err *find_blocks(struct lifting *lifting)
{
	const struct pgs_raw_list *raw = lifting->raw;
	pgs_vec_each(element, &raw->elements)
		lifting->has_block_counts |= pgs_dotnet_widened(element->kind) == PGS_KIND_BLOCK;
	uint32_t wanted = lifting->has_block_counts ? PGS_KIND_BLOCK : PGS_KIND_EDGE;
	pgs_vec_each(element, &raw->elements) {
		if (pgs_dotnet_widened(element->kind) != wanted)
			continue;
		if (wanted == PGS_KIND_EDGE && !is_exit(element))
			TRY_ALLOC(pgs_table_put(&lifting->blocks, &(uint64_t){ element->other }));
		struct block *block =
			pgs_table_put(&lifting->blocks, &(uint64_t){ element->il_offset });
		TRY_ALLOC(block);
		block->count = raw->values.at[element->first].number;
		block->edges_out += wanted == PGS_KIND_EDGE;
		block->exits += wanted == PGS_KIND_EDGE && is_exit(element);
	}
	pgs_table_sort(&lifting->blocks, by_start);
	return NULL;
}

/* Leaves the graph empty unless the IL is at hand, and the edges fit it. */
static struct pgs_err *solve_edges(struct pgs_assemblies *assemblies, struct lifting *lifting)
{
	const struct pgs_raw_list *raw = lifting->raw;
	AUTO_VEC struct pgs_il_seen_list edges = { 0 };
	bool has_tables = false;
	pgs_vec_each(element, &raw->elements) {
		has_tables |= pgs_holds_handles(element->kind) || element->kind == PGS_KIND_VALUE;
		if (pgs_dotnet_widened(element->kind) == PGS_KIND_EDGE)
			TRY_ALLOC(pgs_vec_push(
				&edges,
				(struct pgs_il_seen){ element->il_offset, element->other,
						      raw->values.at[element->first].number }));
	}
	if (!edges.n || !has_tables)
		return NULL;
	struct pgs_il_solution solution = { 0 };
	TRY(pgs_il_method_find(assemblies, lifting->method, &lifting->il));
	if (lifting->il.definition.assembly)
		TRY(pgs_il_solve(&lifting->il.graph, &edges, &solution));
	if (solution.misfits)
		pgs_il_method_fini(&lifting->il);
	return NULL;
}

/*
 * How often the block that holds a site ran, or 0 if that is not known. Edge profiles omit a
 * spanning tree, and with it whole blocks, so without the IL they give only the count at the start
 * of a returning block.
 */
static uint64_t block_count_at(const struct lifting *lifting, uint32_t site)
{
	const struct pgs_node *solved = pgs_il_block_at(&lifting->il.graph, site);
	if (solved)
		return solved->count;
	const struct block *blocks = lifting->blocks.entries;
	size_t up_to = pgs_count_up_to(blocks, lifting->blocks.n, sizeof(*blocks),
				       offsetof(struct block, start), site);
	if (!up_to)
		return 0;
	const struct block *block = &blocks[up_to - 1];
	bool returns = block->edges_out == 1 && block->exits == 1;
	bool holds_site = site - block->start <= 1;
	return lifting->has_block_counts || (returns && holds_site) ? block->count : 0;
}

/* Versions are dropped, so that one class is one handle across builds and sources. */
static struct pgs_err *stable_handle(const struct lifting *lifting, const struct pgs_handle *read,
				     const struct pgs_handle **out)
{
	*out = NULL;
	if (!read)
		return NULL;
	AUTO(pgs_buf_fini) struct pgs_buf name = { 0 };
	if (!strstr(read->name, PGS_DOTNET_UNKNOWN_TYPE))
		pgs_dotnet_put_unversioned(&name, read->name);
	TRY(pgs_buf_check(&name));
	struct pgs_handle like = { .offset = read->offset, .name = pgs_buf_text(&name) };
	TRY_ALLOC(*out = pgs_profile_handle(lifting->method->key.module->profile, &like));
	return NULL;
}

static struct pgs_err *add(const struct lifting *lifting, const struct pgs_raw_element *source,
			   struct pgs_element element)
{
	element.offset = source->il_offset;
	element.layer = PGS_LAYER_EXACT;
	element.weight = element.weight ?: element.count;
	TRY_ALLOC(pgs_function_add(lifting->method, &element));
	return NULL;
}

/* How many calls a table stands for, or 0 if that is not known. */
static uint64_t calls_behind(const struct lifting *lifting, const struct pgs_raw_element *table,
			     uint64_t filled)
{
	const struct pgs_raw_list *raw = lifting->raw;
	uint32_t before = table > raw->elements.at ? pgs_dotnet_widened(table[-1].kind) : 0;
	bool has_counter = before == PGS_KIND_SITE || before == PGS_DOTNET_VALUE_SITE;
	/* A table that never filled up holds every call. */
	if (has_counter && filled < table->count &&
	    raw->values.at[table[-1].first].number == filled)
		return filled;
	uint64_t calls = block_count_at(lifting, table->il_offset);
	return calls >= filled ? calls : 0;
}

static struct pgs_err *add_table(const struct lifting *lifting, const struct pgs_raw_element *table)
{
	AUTO(pgs_table_fini) struct pgs_table tallies = PGS_TABLE(struct tally, slots);
	uint64_t filled = 0;
	for (uint32_t i = 0; i < table->count; i++) {
		const struct pgs_raw_value *slot = &lifting->raw->values.at[table->first + i];
		if (!slot->handle && !slot->number)
			continue;
		struct tally key = { .handle = slot->handle, .number = slot->number };
		struct tally *tally = pgs_table_put(&tallies, &key);
		TRY_ALLOC(tally);
		tally->slots++;
		filled++;
	}
	if (!filled)
		return NULL;

	uint64_t calls = calls_behind(lifting, table, filled);
	if (!calls)
		TRY(add(lifting, table,
			(struct pgs_element){
				.kind = PGS_DOTNET_UNWEIGHTED, .index = table->kind, .count = 1 }));
	bool of_values = table->kind == PGS_KIND_VALUE;
	pgs_table_each(const struct tally, tally, &tallies) {
		struct pgs_element pair = { .kind = table->kind,
					    .other = of_values ? tally->number : table->other,
					    .index = of_values ? table->other : 0,
					    .count = tally->slots,
					    .weight = pgs_scale(tally->slots, calls, filled) };
		TRY(stable_handle(lifting, tally->handle, &pair.handle));
		TRY(add(lifting, table, pair));
	}
	return NULL;
}

static struct pgs_err *add_likely(const struct lifting *lifting,
				  const struct pgs_raw_element *likely)
{
	struct pgs_element guess = { .kind = likely->kind,
				     .other = likely->other >> 8,
				     .count = likely->other & 0xff,
				     .weight = 1 };
	if (likely->count)
		TRY(stable_handle(lifting, lifting->raw->values.at[likely->first].handle,
				  &guess.handle));
	return guess.handle ? add(lifting, likely, guess) : NULL;
}

static struct pgs_err *add_foreign(const struct lifting *lifting,
				   const struct pgs_raw_element *foreign)
{
	struct pgs_element vote = { .kind = PGS_DOTNET_FOREIGN,
				    .other = (uint64_t)foreign->kind << 32 | foreign->other,
				    .count = 1 };
	TRY(add(lifting, foreign, vote));
	for (vote.index = 1; vote.index <= foreign->count; vote.index++) {
		if (pgs_raw_value_count(foreign)) {
			const struct pgs_raw_value *value =
				&lifting->raw->values.at[foreign->first + vote.index - 1];
			struct pgs_handle number = { .offset = value->number, .name = "" };
			TRY(stable_handle(lifting, value->number ? &number : value->handle,
					  &vote.handle));
		}
		TRY(add(lifting, foreign, vote));
	}
	return NULL;
}

static struct pgs_err *add_count(const struct lifting *lifting, const struct pgs_raw_element *count)
{
	const struct pgs_raw_list *raw = lifting->raw;
	struct pgs_element element = { .kind = pgs_dotnet_widened(count->kind),
				       .other = count->other,
				       .count = raw->values.at[count->first].number };
	bool is_last = count == &raw->elements.at[raw->elements.n - 1];
	if (element.kind == PGS_KIND_SITE && !is_last && count[1].kind == PGS_KIND_TARGET)
		element.index = PGS_DOTNET_SITE_OF_TARGETS;
	return add(lifting, count, element);
}

static struct pgs_err *add_element(const struct lifting *lifting,
				   const struct pgs_raw_element *element)
{
	switch (element->kind) {
	case PGS_KIND_TYPE:
	case PGS_KIND_TARGET:
	case PGS_KIND_VALUE:
		return add_table(lifting, element);
	case PGS_DOTNET_LIKELY_TYPE:
	case PGS_DOTNET_LIKELY_TARGET:
		return add_likely(lifting, element);
	case PGS_KIND_VERSION:
	case PGS_KIND_NUM_RUNS:
		/* These describe the whole method, so they are kept at offset 0. */
		return add(lifting, &(struct pgs_raw_element){ 0 },
			   (struct pgs_element){ .kind = element->kind, .count = element->other });
	default:
		return pgs_dotnet_is_count(element->kind) ? add_count(lifting, element) :
							    add_foreign(lifting, element);
	}
}

static struct pgs_err *add_elements(struct pgs_assemblies *assemblies, struct lifting *lifting)
{
	pgs_vec_each(element, &lifting->raw->elements)
		TRY(pgs_dotnet_check_header(element));
	TRY(find_blocks(lifting));
	TRY(solve_edges(assemblies, lifting));
	pgs_vec_each(element, &lifting->raw->elements)
		TRY(add_element(lifting, element));
	return NULL;
}

struct pgs_err *pgs_dotnet_import_method(struct pgs_dotnet_import *import,
					 const struct pgs_module *assembly,
					 struct pgs_dotnet_record *record)
{
	struct pgs_function_key key = { .name = record->name,
					.signature = record->signature,
					.hash = record->hash };
	const struct pgs_module unknown = { .space = PGS_SPACE_IL };
	TRY_ALLOC(key.module = pgs_profile_module(import->profile, assembly ?: &unknown));
	struct pgs_function *method = pgs_profile_function(&key);
	TRY_ALLOC(method);
	method->size = PGS_MAX(method->size, record->il_size);
	method->token = PGS_MAX(method->token, record->token);

	struct lifting lifting = { .method = method,
				   .raw = &record->raw,
				   .blocks = PGS_TABLE(struct block, count) };
	struct pgs_err *err = add_elements(&import->assemblies, &lifting);
	pgs_il_method_fini(&lifting.il);
	pgs_table_fini(&lifting.blocks);
	TRY(err);

	struct stored *stored = pgs_table_put(&import->stored, (const void *)&method);
	TRY_ALLOC(stored);
	record->position = import->methods++;
	return pgs_dotnet_record_store(record, &stored->verbatim);
}

struct pgs_err *pgs_dotnet_import_finish(struct pgs_dotnet_import *import, const char *source)
{
	struct pgs_profile *profile = import->profile;
	pgs_table_each(const struct stored, entry, &import->stored) {
		struct pgs_bytes *verbatim = &entry->method->verbatim;
		verbatim->size = entry->verbatim.size;
		verbatim->data =
			pgs_pool_copy(&profile->pool, entry->verbatim.data, verbatim->size);
		TRY_ALLOC(verbatim->data);
	}
	TRY_ALLOC(pgs_profile_add_stat(profile, PGS_LAYER_EXACT, "runs", PGS_FOLD_SUM, 1) &&
		  pgs_profile_add_stat(profile, PGS_LAYER_EXACT, source, PGS_FOLD_SUM, 1));
	return NULL;
}
