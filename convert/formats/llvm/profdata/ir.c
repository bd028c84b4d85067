/*
 * Reads graphs, calls and counters from LLVM's text, and passes over all else.
 *
 *   @__profn_step = private constant [4 x i8] c"step"
 *   define i32 @step(i32 %0) !dbg !9 {
 *     call void @llvm.instrprof.increment(ptr @__profn_step, i64 HASH, i32 COUNTERS, i32 INDEX)
 *     br i1 %2, label %3, label %5, !dbg !12, !prof !13
 *   3:
 */
#include "formats/llvm/profdata/ir.h"

#include "base/text.h"
#include "formats/llvm/profdata/metadata.h"

#include <ctype.h>

/* The guess for an arc into code that ends the program, or throws. */
#define RARE 0.0005

struct global {
	const char *name, *text;
};

struct label {
	const char *name;
	uint32_t block;
};

struct reader {
	struct pgs_ir *ir;
	struct pgs_pool *pool;
	struct pgs_unit_function *function; /* NULL outside one */
	struct pgs_ir_function *counted;
	const char *file;
	struct pgs_ir_metadata metadata;
	struct pgs_table globals, labels;
	PGS_VEC(const char *) destinations; /* by arc of the function at hand; NULL for its exit */
	PGS_VEC(bool) dead_ends; /* by block */
	uint32_t awaited; /* a bit for each kind of value site that belongs to the next call */
};

static void reader_fini(struct reader *reader)
{
	pgs_ir_metadata_fini(&reader->metadata);
	pgs_table_fini(&reader->globals);
	pgs_table_fini(&reader->labels);
	pgs_vec_fini(&reader->destinations);
	pgs_vec_fini(&reader->dead_ends);
}

static uint32_t current_block(const struct reader *reader)
{
	return (uint32_t)reader->function->blocks.n - 1;
}

static struct pgs_err *begin_block(struct reader *reader)
{
	struct pgs_unit_function *flow = reader->function;
	TRY_ALLOC(pgs_vec_push(&flow->blocks,
			       (struct pgs_unit_block){ .first_arc = (uint32_t)flow->arcs.n }) &&
		  pgs_vec_push(&reader->dead_ends, false));
	return NULL;
}

static struct pgs_err *add_arc(struct reader *reader, const char *label, struct pgs_unit_arc arc)
{
	struct pgs_unit_function *flow = reader->function;
	arc.from = current_block(reader);
	flow->blocks.at[arc.from].arcs++;
	TRY_ALLOC(pgs_vec_push(&flow->arcs, arc) && pgs_vec_push(&reader->destinations, label));
	return NULL;
}

static struct pgs_err *read_label(struct reader *reader, const char *line)
{
	const char *name;
	TRY_ALLOC(name = pgs_ir_scan_name(reader->pool, &line));
	/* The first block has a label only if values keep their names. */
	if (reader->function->blocks.at[current_block(reader)].arcs)
		TRY(begin_block(reader));
	struct label *label = pgs_table_put(&reader->labels, (const void *)&name);
	TRY_ALLOC(label);
	label->block = current_block(reader);
	return NULL;
}

static struct pgs_err *begin_function(struct reader *reader, const char *line)
{
	const char *name = strstr(line, " @");
	if (!name)
		return pgs_errf(PGS_EFORMAT, "a function has no name");
	name += strlen(" @");
	struct pgs_unit *unit = &reader->ir->unit;
	struct pgs_unit_function function = { .name = pgs_ir_scan_name(reader->pool, &name),
					      .file = reader->file };
	TRY_ALLOC(function.name && pgs_vec_push(&unit->functions, function) &&
		  pgs_vec_push(&reader->ir->functions, (struct pgs_ir_function){ 0 }));
	reader->function = &unit->functions.at[unit->functions.n - 1];
	reader->counted = &reader->ir->functions.at[unit->functions.n - 1];
	reader->destinations.n = reader->dead_ends.n = 0;
	reader->awaited = 0;
	pgs_table_fini(&reader->labels);
	TRY(begin_block(reader));
	TRY(add_arc(reader, NULL, (struct pgs_unit_arc){ .to = PGS_UNIT_FIRST_BLOCK }));
	return begin_block(reader) ?: begin_block(reader);
}

static struct pgs_err *end_function(struct reader *reader)
{
	struct pgs_unit_function *flow = reader->function;
	for (size_t i = 0; i < flow->arcs.n; i++) {
		struct pgs_unit_arc *arc = &flow->arcs.at[i];
		const char **name = &reader->destinations.at[i];
		const struct label *label = pgs_table_find(&reader->labels, (const void *)name);
		if (*name && !label)
			return pgs_errf(PGS_EFORMAT, "the label %s is missing", *name);
		arc->to = label ? label->block : arc->to;
		arc->guess = arc->throws || reader->dead_ends.at[arc->to] ? RARE : 1;
	}
	reader->function = NULL;
	return pgs_unit_order_blocks(flow);
}

/* The last two arguments of an intrinsic, which are plain numbers. */
static bool read_last_two(const char *arguments, uint32_t out[2])
{
	const char *end = strrchr(arguments, ')');
	for (int i = 2; i--;) {
		const char *comma = end ? memrchr(arguments, ',', (size_t)(end - arguments)) : NULL;
		const char *text = end = comma;
		uint64_t value;
		if (!text || !pgs_skip_prefix(&text, ", i32 ") ||
		    !pgs_scan_u64(&text, 10, &value) || value > PGS_INPUT_MAX_LINE)
			return false;
		out[i] = (uint32_t)value;
	}
	return true;
}

static struct pgs_err *read_counter(struct reader *reader, const char *arguments)
{
	struct pgs_ir_function *function = reader->counted;
	const char *text = strchr(arguments, '@'), *name = NULL;
	if (text++)
		TRY_ALLOC(name = pgs_ir_scan_name(reader->pool, &text));
	const struct global *global = pgs_table_find(&reader->globals, (const void *)&name);
	uint32_t numbers[2];
	if (!global || !pgs_skip_prefix(&text, ", i64 ") ||
	    !pgs_scan_u64(&text, 10, &function->hash) || !read_last_two(arguments, numbers) ||
	    numbers[1] >= numbers[0] ||
	    (function->counter_count && function->counter_count != numbers[0]))
		return pgs_errf(PGS_EFORMAT, "a counter has an unknown form");
	function->name = global->text;
	function->counter_count = numbers[0];
	TRY_ALLOC(pgs_vec_push(&function->counters,
			       (struct pgs_ir_counter){ numbers[1], current_block(reader) }));
	return NULL;
}

static struct pgs_err *read_value_site(struct reader *reader, const char *arguments)
{
	uint32_t numbers[2];
	if (!read_last_two(arguments, numbers) || numbers[0] >= PGS_IR_VALUE_KINDS)
		return pgs_errf(PGS_EFORMAT, "a value site has an unknown form");
	if (numbers[1] != reader->counted->sites[numbers[0]]++)
		return pgs_errf(PGS_EFORMAT, "its value sites are out of order");
	reader->awaited |= 1U << numbers[0];
	return NULL;
}

/* The name before the arguments, with its sign. A type may have brackets too, after a space. */
static const char *find_callee(const char *text)
{
	const char *name = NULL;
	for (bool quoted = false; *text; text++) {
		quoted ^= *text == '"';
		if (quoted)
			continue;
		if (*text == '(' && name)
			return name;
		if (*text == ' ' || *text == '@' || *text == '%')
			name = *text == ' ' ? NULL : text;
	}
	return NULL;
}

static bool is_call(const char *text)
{
	(void)(pgs_skip_prefix(&text, "tail ") || pgs_skip_prefix(&text, "musttail ") ||
	       pgs_skip_prefix(&text, "notail "));
	return pgs_starts_with(text, "call ") || pgs_starts_with(text, "invoke ");
}

/* Sets *is_code to false for an intrinsic that stands for none. */
static struct pgs_err *read_call(struct reader *reader, const char *text,
				 struct pgs_unit_statement *statement, bool *is_code)
{
	const char *name = find_callee(text) ?: "%";
	bool is_direct = *name++ == '@',
	     is_intrinsic = is_direct && pgs_skip_prefix(&name, "llvm.");
	*is_code = !is_intrinsic ||
		   (!pgs_starts_with(name, "instrprof.") && !pgs_starts_with(name, "lifetime.") &&
		    !pgs_starts_with(name, "dbg.") && !pgs_starts_with(name, "assume") &&
		    !pgs_starts_with(name, "experimental.noalias"));
	if (is_intrinsic && pgs_skip_prefix(&name, "instrprof.increment("))
		return read_counter(reader, name);
	if (is_intrinsic && pgs_skip_prefix(&name, "instrprof.value.profile("))
		return read_value_site(reader, name);
	statement->sized = reader->awaited & 1U << PGS_IR_SIZES;
	if (reader->awaited & 1U << PGS_IR_TARGETS) {
		statement->code = PGS_UNIT_INDIRECT_CALL;
	} else if (is_direct && (!is_intrinsic || statement->sized)) {
		statement->code = PGS_UNIT_CALL;
		TRY_ALLOC(statement->callee = is_intrinsic ? pgs_intern_n(reader->pool, name,
									  strcspn(name, ".")) :
							     pgs_ir_scan_name(reader->pool, &name));
	}
	reader->awaited = 0;
	return NULL;
}

/* Inline assembly may have the same words in its text. */
static const char *find_label(const char *text)
{
	for (bool quoted = false; *text; text++) {
		quoted ^= *text == '"';
		if (!quoted && *text == 'l' && pgs_starts_with(text, "label %"))
			return text;
	}
	return NULL;
}

static struct pgs_err *read_arcs(struct reader *reader, const char *text)
{
	for (const char *at = text; (at = find_label(at));) {
		bool throws = at - text >= 7 && pgs_starts_with(at - 7, "unwind ");
		at += strlen("label %");
		const char *name = pgs_ir_scan_name(reader->pool, &at);
		TRY_ALLOC(name);
		TRY(add_arc(reader, name, (struct pgs_unit_arc){ .throws = throws }));
	}
	bool dead_end = pgs_starts_with(text, "unreachable");
	reader->dead_ends.at[current_block(reader)] |= dead_end;
	if (dead_end || pgs_starts_with(text, "ret ") || pgs_starts_with(text, "resume "))
		TRY(add_arc(reader, NULL, (struct pgs_unit_arc){ .to = PGS_UNIT_EXIT }));
	return NULL;
}

/* An instruction may go on over further lines, and has its location on the last. */
static struct pgs_err *read_instruction(struct reader *reader, const char *line)
{
	struct pgs_unit_function *function = reader->function;
	const char *text = line + strspn(line, " ");
	bool goes_on = text - line > 2 || *text == ']';
	if (*text == '#')
		return NULL;
	const char *assigned = *text == '%' ? strstr(text, " = ") : NULL;
	text = assigned ? assigned + strlen(" = ") : text;
	struct pgs_unit_statement statement = { .block = current_block(reader) };
	bool is_code = !pgs_starts_with(text, "phi ") && !pgs_starts_with(text, "br label ") &&
		       !pgs_starts_with(text, "unreachable");
	TRY(is_call(text) ? read_call(reader, text, &statement, &is_code) :
			    read_arcs(reader, text));
	if (is_code && !goes_on)
		TRY_ALLOC(pgs_vec_push(&function->statements, statement));
	if (is_code && function->statements.n)
		function->statements.at[function->statements.n - 1].line =
			pgs_ir_number_after(text, ", !dbg !");
	uint32_t weights = pgs_ir_number_after(text, ", !prof !");
	if (weights != PGS_IR_NOWHERE && function->blocks.at[statement.block].arcs)
		TRY_ALLOC(pgs_vec_push(&reader->metadata.hints,
				       (struct pgs_ir_hint){ reader->ir->functions.n - 1,
							     statement.block, weights }));
	return NULL;
}

static struct pgs_err *read_global(struct reader *reader, const char *line)
{
	const char *name = pgs_ir_scan_name(reader->pool, &line);
	TRY_ALLOC(name);
	const char *text = strstr(line, "] c\"");
	if (!text)
		return NULL;
	text += strlen("] c");
	struct global *global = pgs_table_put(&reader->globals, (const void *)&name);
	TRY_ALLOC(global && (global->text = pgs_ir_scan_name(reader->pool, &text)));
	return NULL;
}

static struct pgs_err *read_line(struct reader *reader, const char *line)
{
	if (reader->function && *line == '}')
		return end_function(reader);
	if (reader->function && *line)
		return *line == ' ' ? read_instruction(reader, line) : read_label(reader, line);
	if (pgs_skip_prefix(&line, "source_filename = "))
		TRY_ALLOC(reader->file = pgs_ir_scan_name(reader->pool, &line));
	if (pgs_starts_with(line, "define "))
		return begin_function(reader, line);
	if (pgs_starts_with(line, "@__profn_") || pgs_starts_with(line, "@\"__profn_"))
		return read_global(reader, line + 1);
	if (*line == '!' && isdigit((unsigned char)line[1]))
		return pgs_ir_read_metadata(&reader->metadata, reader->pool, line + 1);
	return NULL;
}

struct pgs_err *pgs_ir_read(struct pgs_input *in, struct pgs_ir *ir)
{
	ir->unit.exact = true;
	AUTO(reader_fini)
	struct reader reader = { .ir = ir,
				 .pool = &ir->unit.pool,
				 .file = "",
				 .globals = PGS_TABLE(struct global, text),
				 .labels = PGS_TABLE(struct label, block) };
	for (;;) {
		char *line;
		TRY(pgs_input_line(in, &line));
		if (!line)
			break;
		TRY(pgs_wrapf(read_line(&reader, line), "line %ju",
			      (uintmax_t)pgs_input_line_number(in)));
	}
	if (reader.function)
		return pgs_errf(PGS_EFORMAT, "it ends inside %s", reader.function->name);
	return pgs_ir_apply_metadata(&reader.metadata, &ir->unit);
}

void pgs_ir_fini(struct pgs_ir *ir)
{
	pgs_vec_each(function, &ir->functions)
		pgs_vec_fini(&function->counters);
	pgs_vec_fini(&ir->functions);
	pgs_unit_fini(&ir->unit);
}
