/* Indexes a profile by name, follows its lines through edits, and binds frames to its instances. */
#include "formats/unit/records.h"

#include "prepare/export/export.h"

#include <ctype.h>

/* The longest statement, in lines, whose calls are found. */
#define MAX_STATEMENT_LINES 32
/* Fewer lines than this do not show that a function was rewritten. */
#define LEAST_LINES 3

struct beginning {
	const char *name;
	uint64_t line;
	bool unused;
};

struct call {
	uint32_t line, discriminator; /* an offset; from gcc, that of its statement */
};

struct use {
	const void *of;
	uint64_t frames;
};

struct pgs_unit_record *pgs_unit_record_of(const struct pgs_unit_records *records, const char *name)
{
	return pgs_table_find(&records->by_name, (const void *)&name);
}

uint64_t pgs_unit_callee_key(const char *name)
{
	uint64_t key = 0;
	bool mangled = name[0] == '_' && name[1] == 'Z';
	for (const char *c = name; *c; c++) {
		bool is_variant = mangled && isdigit((unsigned char)*c) && strchr("CD", c[-1]);
		key = (key + (is_variant ? 0 : (unsigned char)*c)) * 0x9e3779b97f4a7c15;
		key ^= key >> 29;
	}
	return key;
}

uint32_t pgs_unit_line_now(const struct pgs_unit_record *record, uint64_t offset)
{
	uint32_t line = pgs_source_line_offset(offset);
	return line < record->lines.n ? record->lines.offsets[line] : line;
}

static struct pgs_unit_record *put_record(struct pgs_unit_records *records, const char *name)
{
	name = pgs_intern(&records->unit->pool, name);
	return name ? pgs_table_put(&records->by_name, (const void *)&name) : NULL;
}

static struct pgs_err *index_instance(struct pgs_unit_records *records,
				      const struct pgs_function *instance)
{
	uint32_t last_line = 0;
	pgs_table_each(const struct pgs_element, element, &instance->elements) {
		uint32_t line = pgs_source_line_offset(element->offset);
		last_line = line <= PGS_OUTLINE_LINES ? PGS_MAX(last_line, line) : last_line;
		if (element->kind == PGS_KIND_BLOCK)
			records->peak = PGS_MAX(records->peak, element->count);
		if (element->kind != PGS_KIND_TARGET || !element->handle)
			continue;
		struct pgs_unit_record *callee = put_record(records, element->handle->name);
		TRY_ALLOC(callee);
		callee->calls = pgs_sat_add(callee->calls, element->count);
	}
	pgs_vec_each(inlined, &instance->inlined) {
		uint32_t line = pgs_source_line_offset((*inlined)->key.call_offset);
		last_line = line <= PGS_OUTLINE_LINES ? PGS_MAX(last_line, line) : last_line;
		TRY(index_instance(records, *inlined));
	}
	struct pgs_unit_record *record = put_record(records, instance->key.name);
	TRY_ALLOC(record && pgs_vec_push(&record->instances, instance));
	record->split |= pgs_export_count(instance, PGS_KIND_SPLIT) != 0;
	record->last_line = PGS_MAX(record->last_line, last_line);
	return NULL;
}

static struct pgs_err *outline(struct pgs_outline *to, uint64_t offset, const char *callee,
			       uint64_t test)
{
	if (!offset || offset > PGS_OUTLINE_LINES)
		return NULL;
	if (!to->lines.entry_size)
		to->lines = PGS_TABLE(struct pgs_outline_line, columns);
	struct pgs_outline_line *line = pgs_table_put(&to->lines, &offset);
	TRY_ALLOC(line);
	uint64_t hash = callee ? pgs_unit_callee_key(callee) : pgs_hash(&test, sizeof(test));
	uint64_t bits = 1ULL << hash % 32 | 1ULL << (32 + (hash >> 32) % 32);
	line->callees |= callee ? bits : 0;
	line->constants |= test ? bits : 0;
	return NULL;
}

static struct pgs_err *outline_function(struct pgs_unit_records *records,
					struct pgs_unit_function *function)
{
	struct pgs_unit_record *record = pgs_unit_record_of(records, function->frames.at[0].name);
	if (record) {
		TRY_ALLOC(pgs_vec_push(&record->functions, function));
		TRY(outline(&record->code, function->end_line - function->line, NULL, 0));
	}
	pgs_vec_each(statement, &function->statements) {
		if (statement->frame == UINT32_MAX)
			continue;
		const struct pgs_unit_frame *frame = &function->frames.at[statement->frame];
		uint32_t line = statement->line;
		if (statement->code == PGS_UNIT_INLINED) {
			line = frame->previous_line;
			frame = &function->frames.at[frame->previous];
		}
		if (!(record = pgs_unit_record_of(records, frame->name)))
			continue;
		struct beginning beginning = { .name = frame->name, .line = line - frame->line };
		TRY(outline(&record->code, beginning.line, statement->callee, statement->test));
		if (statement->code == PGS_UNIT_BEGIN)
			TRY_ALLOC(pgs_table_put(&records->beginnings, &beginning));
	}
	return NULL;
}

static int by_offset(const void *a, const void *b)
{
	const struct pgs_outline_line *x = a, *y = b;
	return PGS_CMP(x->offset, y->offset);
}

static void outline_fini(struct pgs_outline *outline)
{
	pgs_table_fini(&outline->lines);
}

static struct pgs_err *align(struct pgs_unit_record *record)
{
	AUTO(outline_fini) struct pgs_outline old = { 0 };
	pgs_vec_each(instance, &record->instances) {
		pgs_table_each(const struct pgs_element, element, &(*instance)->elements)
			TRY(outline(&old, pgs_source_line_offset(element->offset),
				    element->handle ? element->handle->name : NULL,
				    element->kind == PGS_KIND_OUTCOME ? element->other : 0));
		pgs_vec_each(inlined, &(*instance)->inlined)
			TRY(outline(&old, pgs_source_line_offset((*inlined)->key.call_offset),
				    (*inlined)->key.name, 0));
	}
	if (!old.lines.n)
		return NULL;
	pgs_table_sort(&old.lines, by_offset);
	pgs_table_sort(&record->code.lines, by_offset);
	TRY(pgs_align_lines(&old, &record->code, &record->lines));
	record->rewritten = record->lines.contradicting >= LEAST_LINES &&
			    record->lines.contradicting > record->lines.agreeing;
	return NULL;
}

/* Whether a line of a function belongs to the statement that begins at `start`. */
static bool is_in_statement(const struct pgs_unit_records *records, const char *name,
			    uint32_t start, uint32_t line)
{
	if (line - start > MAX_STATEMENT_LINES)
		return false;
	for (; line != start; line--) {
		if (pgs_table_find(&records->beginnings,
				   &(struct beginning){ .name = name, .line = line }))
			return false;
	}
	return true;
}

/* Whether a call that the profile has at an offset can be that of a frame. Gives its line now. */
static bool is_at_call(const struct pgs_unit_records *records, const struct pgs_unit_record *caller,
		       const struct call *call, uint64_t offset, uint32_t *line)
{
	*line = pgs_unit_line_now(caller, offset);
	if (records->unit->exact)
		return *line == call->line &&
		       pgs_source_discriminator(offset) == call->discriminator;
	return is_in_statement(records, caller->name, call->line, *line);
}

/* Takes the counts of a call in the frame `caller`, if there is one. */
static struct pgs_err *bind(const struct pgs_unit_records *records,
			    const struct pgs_unit_source *caller, const struct call *call,
			    struct pgs_unit_source *source)
{
	const struct pgs_unit_record *record = caller->record;
	uint64_t key = pgs_unit_callee_key(source->record->name), calls = 0, entries = 0;
	pgs_vec_each(instance, &caller->instances) {
		pgs_vec_each(inlined, &(*instance)->inlined) {
			uint32_t line;
			if (!is_at_call(records, record, call, (*inlined)->key.call_offset,
					&line) ||
			    pgs_unit_callee_key((*inlined)->key.name) != key)
				continue;
			TRY_ALLOC(pgs_vec_push(&source->instances, *inlined));
			source->call = source->call ?: *inlined;
			source->call_line = line;
		}
	}
	source->scale = caller->scale;
	source->borrowed = caller->borrowed || !source->call;
	if (source->call)
		return NULL;
	pgs_vec_each(instance, &caller->instances) {
		pgs_table_each(const struct pgs_element, target, &(*instance)->elements) {
			uint32_t line;
			if (target->kind != PGS_KIND_TARGET || !target->handle ||
			    !is_at_call(records, record, call, target->offset, &line) ||
			    pgs_unit_callee_key(target->handle->name) != key)
				continue;
			calls = pgs_sat_add(calls, target->count);
			source->call = source->call ?: target;
			source->call_line = line;
		}
	}
	pgs_vec_each(instance, &source->record->instances) {
		if (!calls || (*instance)->key.caller)
			continue;
		TRY_ALLOC(pgs_vec_push(&source->instances, *instance));
		entries = pgs_sat_add(entries, pgs_export_entries(*instance));
	}
	source->scale *= calls < entries ? (double)calls / (double)entries : 1;
	return NULL;
}

static struct pgs_err *find_source(const struct pgs_unit_records *records,
				   const struct pgs_unit_function *function,
				   const pgs_unit_instances *instances, uint32_t index,
				   struct pgs_unit_source *sources)
{
	struct pgs_unit_source *source = &sources[index];
	const struct pgs_unit_frame *frame = &function->frames.at[index];
	source->record = pgs_unit_record_of(records, frame->name);
	source->scale = 1;
	if (!source->record || source->record->rewritten) {
		source->record = NULL;
		return NULL;
	}
	for (size_t i = 0; !index && i < instances->n; i++)
		TRY_ALLOC(pgs_vec_push(&source->instances, instances->at[i]));
	size_t most_depth = records->unit->exact ? 1 : PGS_MAX_INLINE_DEPTH;
	for (size_t depth = 0; frame != function->frames.at && !source->call && depth < most_depth;
	     depth++) {
		const struct pgs_unit_frame *previous = &function->frames.at[frame->previous];
		source->caller = frame->previous;
		TRY(bind(records, &sources[source->caller],
			 &(struct call){ frame->previous_line - previous->line,
					 frame->discriminator },
			 source));
		frame = previous;
	}
	return NULL;
}

struct pgs_err *pgs_unit_find_sources(const struct pgs_unit_records *records,
				      const struct pgs_unit_function *function,
				      const pgs_unit_instances *instances, pgs_unit_sources *out)
{
	AUTO(pgs_table_fini) struct pgs_table uses = PGS_TABLE(struct use, frames);
	for (uint32_t i = 0; i < function->frames.n; i++) {
		TRY_ALLOC(pgs_vec_push(out, (struct pgs_unit_source){ 0 }));
		TRY(find_source(records, function, instances, i, out->at));
		struct use *use = pgs_table_put(&uses, (const void *)&out->at[i].call);
		TRY_ALLOC(use);
		use->frames++;
	}
	pgs_vec_each(source, out) {
		const struct use *use = pgs_table_find(&uses, (const void *)&source->call);
		source->shared =
			source->call && (use->frames > 1 || out->at[source->caller].shared);
	}
	return NULL;
}

void pgs_unit_sources_fini(pgs_unit_sources *sources)
{
	pgs_vec_each(source, sources)
		pgs_vec_fini(&source->instances);
	pgs_vec_fini(sources);
}

struct pgs_err *pgs_unit_records_init(struct pgs_unit_records *records,
				      const struct pgs_module *module, struct pgs_unit *unit)
{
	*records =
		(struct pgs_unit_records){ .unit = unit,
					   .by_name = PGS_TABLE(struct pgs_unit_record, instances),
					   .beginnings = PGS_TABLE(struct beginning, unused) };
	pgs_vec_each(function, &module->functions)
		TRY(index_instance(records, *function));
	return NULL;
}

struct pgs_err *pgs_unit_records_align(struct pgs_unit_records *records)
{
	pgs_vec_each(function, &records->unit->functions)
		TRY(outline_function(records, function));
	pgs_table_each(struct pgs_unit_record, record, &records->by_name) {
		if (record->code.lines.n)
			TRY(align(record));
	}
	return NULL;
}

void pgs_unit_records_fini(struct pgs_unit_records *records)
{
	pgs_table_each(struct pgs_unit_record, record, &records->by_name) {
		pgs_vec_fini(&record->instances);
		pgs_vec_fini(&record->functions);
		outline_fini(&record->code);
		free(record->lines.offsets);
	}
	pgs_table_fini(&records->by_name);
	pgs_table_fini(&records->beginnings);
}
