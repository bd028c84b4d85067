/*
 * Reads statements and gcc's guesses from the dump of its profile pass, and passes over all else.
 * Checked against gcc 12 to 16.
 *
 *   ;; Function step (step, funcdef_no=29, ...)
 *   ;;   basic block 2, loop depth 0, count 1073741824 (estimated locally), maybe hot
 *     [app.c:12:3] # DEBUG BEGIN_STMT
 *     [app.c:12:7 discrim 1] _1 = nextD.4476 (x_7(D));
 *     [app.c:12:6] if (_1 == 4)
 *   ;;    succ:       3 [34.0% (guessed)]  count:365072224 (estimated locally) (TRUE_VALUE)
 *   ;;                4 [66.0% (guessed)]  count:708669600 (estimated locally) (FALSE_VALUE)
 */
#include "formats/gcc/gcda/compile.h"

#include "base/text.h"
#include "source/outcomes.h"

#include <ctype.h>
#include <stdio.h>

/* Below the last digit that gcc prints of a probability. */
#define LEAST_GUESS 0.0003
#define SIZE_HISTOGRAMS 3

struct reader {
	struct pgs_unit *unit;
	size_t next; /* the functions come in the order of the notes */
	struct pgs_unit_function *function; /* NULL outside one */
	uint32_t block; /* 0 outside one */
	uint32_t discriminator; /* gcc 12 has one for the whole block */
	bool in_successors;
	uint64_t profiled; /* a hash of the statement that had the last histogram */
	uint32_t repeats;
	/* The block's last comparison that became a value, as for __builtin_expect. */
	struct pgs_test flag;
	char flag_name[32]; /* of that value or its latest copy; empty if there is none */
};

/* 0 if there is none. */
static uint64_t number_after(const char *text, const char *label)
{
	uint64_t number = 0;
	text = strstr(text, label);
	return text && pgs_skip_prefix(&text, label) && pgs_scan_u64(&text, 10, &number) ? number :
											   0;
}

/* A declaration's name ends in D.NUMBER, unlike a value's. Gives the length without that, or 0. */
static size_t declared_length(const char *name, size_t length)
{
	size_t end = length;
	while (end && isdigit((unsigned char)name[end - 1]))
		end--;
	return end > 2 && end < length && memcmp(name + end - 2, "D.", 2) == 0 ? end - 2 : 0;
}

static const char *skip_positions(const char *text)
{
	for (const char *end; *text == '[' && (end = strstr(text, "] "));)
		text = end + 2;
	return text;
}

/* The length of the callee that the text begins with, or 0 if it is no call. */
static size_t callee_length(const char *text)
{
	if (pgs_starts_with(text, "OBJ_TYPE_REF("))
		return strlen("OBJ_TYPE_REF");
	const char *end = text + (*text == '*');
	while (isalnum((unsigned char)*end) || *end & 0x80 || (*end && strchr("_.$@", *end)))
		end++;
	pgs_skip_prefix(&end, "(D)");
	pgs_skip_prefix(&end, "(ab)");
	return pgs_starts_with(end, " (") ? (size_t)(end - text) : 0;
}

static bool read_comparison(const char *text, struct pgs_test *out)
{
	static const struct {
		const char *sign;
		enum pgs_outcome outcome;
	} signs[] = { { " == ", PGS_EQUAL }, { " != ", PGS_UNEQUAL }, { " < ", PGS_LOWER },
		      { " <= ", PGS_LOWER }, { " > ", PGS_HIGHER },   { " >= ", PGS_HIGHER } };
	for (size_t i = 0; i < ARRAY_SIZE(signs); i++) {
		const char *operand = text + strcspn(text, " ");
		if (!pgs_skip_prefix(&operand, signs[i].sign))
			continue;
		bool negative = pgs_skip_prefix(&operand, "-");
		*out = (struct pgs_test){ .taken = signs[i].outcome };
		out->has_constant = pgs_scan_u64(&operand, 10, &out->constant);
		out->constant = negative ? -out->constant : out->constant;
		return true;
	}
	return false;
}

static bool is_flag(const struct reader *reader, const char *text)
{
	return *reader->flag_name && pgs_skip_prefix(&text, reader->flag_name) && *text &&
	       strchr(" ,;", *text);
}

/* Follows a comparison's value through casts and hints. */
static void read_assignment(struct reader *reader, const char *text)
{
	size_t length = strcspn(text, " ");
	const char *value = text + length;
	if (length >= sizeof(reader->flag_name) || !pgs_skip_prefix(&value, " = "))
		return;
	value = skip_positions(value);
	const char *operand = *value == '('				 ? strstr(value, ") ") :
			      pgs_starts_with(value, "__builtin_expect") ? strstr(value, " (") :
									   NULL;
	if (operand ? is_flag(reader, operand + 2) : read_comparison(value, &reader->flag))
		snprintf(reader->flag_name, sizeof(reader->flag_name), "%.*s", (int)length, text);
}

static void read_test(const struct reader *reader, const char *text, uint32_t column,
		      struct pgs_unit_statement *statement)
{
	struct pgs_test comparison;
	if (!read_comparison(text, &comparison))
		return;
	if (is_flag(reader, text) && comparison.has_constant && !comparison.constant &&
	    comparison.taken <= PGS_UNEQUAL) {
		bool negated = comparison.taken == PGS_EQUAL;
		comparison = reader->flag;
		comparison.taken ^= negated;
	}
	statement->test = pgs_test_key(column, &comparison);
	statement->if_true = comparison.taken;
	statement->code = statement->test ? PGS_UNIT_TEST : PGS_UNIT_PLAIN;
}

static struct pgs_err *read_callee(struct reader *reader, const char *name, size_t length,
				   struct pgs_unit_statement *statement)
{
	bool labelled = *name == '*';
	TRY_ALLOC(statement->callee =
			  pgs_intern_n(&reader->unit->pool, name + labelled, length - labelled));
	return NULL;
}

/* Whether gcc profiles the size of a call: that of a copy or a fill, unless it is a constant. */
static bool is_sized(const char *call)
{
	static const char *const callees[] = { "memcpy", "memmove", "mempcpy", "memset" };
	pgs_skip_prefix(&call, "__builtin_");
	const char *size = strrchr(call, ',');
	for (size_t i = 0; size && i < ARRAY_SIZE(callees); i++) {
		const char *rest = call;
		if (pgs_skip_prefix(&rest, callees[i]) &&
		    (pgs_starts_with(rest, " (") || pgs_starts_with(rest, "D.")))
			return pgs_skip_prefix(&size, ", ") && !isdigit((unsigned char)*size);
	}
	return false;
}

static struct pgs_err *read_call(struct reader *reader, const char *text,
				 struct pgs_unit_statement *statement)
{
	const char *assigned = strstr(text, " = ");
	if (!callee_length(text) && assigned)
		text = skip_positions(assigned + strlen(" = "));
	size_t length = callee_length(text), declared = declared_length(text, length);
	/* gcc's internal functions begin with a dot. */
	if (!length || *text == '.')
		return NULL;
	statement->code = declared ? PGS_UNIT_CALL : PGS_UNIT_INDIRECT_CALL;
	statement->sized = declared && is_sized(text);
	return declared ? read_callee(reader, text, declared, statement) : NULL;
}

/* [FILE:LINE:COLUMN] or [FILE:LINE:COLUMN discrim N], where the file's name may hold anything. */
static struct pgs_err *read_position(struct reader *reader, const char *text,
				     struct pgs_unit_statement *statement, uint32_t *column)
{
	const char *end = *text == '[' ? strstr(text, "] ") : NULL;
	const char *second = end ? memrchr(text, ':', (size_t)(end - text)) : NULL;
	const char *first = second ? memrchr(text, ':', (size_t)(second - text)) : NULL;
	if (!first)
		return NULL;
	const char *rest = second + 1;
	uint64_t number = 0;
	statement->line = (uint32_t)number_after(first, ":");
	*column = pgs_scan_u64(&rest, 10, &number) ? (uint32_t)number : 0;
	if (pgs_skip_prefix(&rest, " discrim ") && pgs_scan_u64(&rest, 10, &number))
		statement->discriminator = (uint32_t)number;
	if (statement->line)
		TRY_ALLOC(statement->file = pgs_intern_n(&reader->unit->pool, text + 1,
							 (size_t)(first - text) - 1));
	return NULL;
}

static struct pgs_err *read_statement(struct reader *reader, const char *text)
{
	struct pgs_unit_statement statement = { .discriminator = reader->discriminator,
						.block = reader->block };
	uint32_t column = 0;
	TRY(read_position(reader, text, &statement, &column));
	text = skip_positions(text);
	if (pgs_skip_prefix(&text, "# DEBUG INLINE_ENTRY ")) {
		size_t length = strcspn(text, " ");
		statement.code = PGS_UNIT_INLINED;
		TRY(read_callee(reader, text, declared_length(text, length) ?: length, &statement));
	} else if (pgs_skip_prefix(&text, "# DEBUG BEGIN_STMT")) {
		statement.code = PGS_UNIT_BEGIN;
	} else if (*text == '#' || pgs_skip_prefix(&text, "//") || strstr(text, "{CLOBBER")) {
		return NULL;
	} else if (pgs_skip_prefix(&text, "if (")) {
		read_test(reader, text, column, &statement);
	} else if (!pgs_skip_prefix(&text, "switch (") && !pgs_skip_prefix(&text, "__asm__")) {
		read_assignment(reader, text);
		TRY(read_call(reader, text, &statement));
	}
	if (!statement.file && statement.code != PGS_UNIT_INDIRECT_CALL && !statement.sized)
		return NULL;
	TRY_ALLOC(pgs_vec_push(&reader->function->statements, statement));
	reader->function->blocks.at[reader->block].statements++;
	return NULL;
}

static double read_probability(const char *text)
{
	uint64_t whole = 0, tenths = 0;
	if (pgs_starts_with(text, "never"))
		return 0;
	if (!pgs_scan_u64(&text, 10, &whole) || !pgs_skip_prefix(&text, ".") ||
	    !pgs_scan_u64(&text, 10, &tenths))
		return 1;
	return PGS_MIN((double)whole / 100 + (double)tenths / 1000 + LEAST_GUESS, 1);
}

static void read_successor(struct reader *reader, const char *text)
{
	uint64_t to = PGS_UNIT_EXIT;
	text += strspn(text, " ");
	if (!pgs_skip_prefix(&text, "EXIT") && !pgs_scan_u64(&text, 10, &to))
		return;
	pgs_unit_each_arc(arc, reader->function, reader->block) {
		if (arc->to != to)
			continue;
		arc->guess = pgs_skip_prefix(&text, " [") ? read_probability(text) : 1;
		arc->if_true = strstr(text, "TRUE_VALUE");
		arc->throws = strstr(text, "(EH");
	}
}

static struct pgs_err *begin_block(struct reader *reader, const char *line)
{
	struct pgs_unit_function *function = reader->function;
	uint64_t index = number_after(line, "basic block ");
	if (index < PGS_UNIT_FIRST_BLOCK || index <= reader->block || index >= function->blocks.n)
		return pgs_errf(PGS_EMISMATCH, "the notes have other blocks for %s",
				function->name);
	reader->block = (uint32_t)index;
	reader->discriminator = 0;
	reader->in_successors = false;
	*reader->flag_name = 0;
	function->blocks.at[index].first_statement = (uint32_t)function->statements.n;
	function->blocks.at[index].guess = (double)number_after(line, ", count ");
	return NULL;
}

static void begin_function(struct reader *reader, const char *line)
{
	const char *end = strstr(line, ", funcdef_no="), *name = end;
	while (name && name > line && name[-1] != '(')
		name--;
	reader->function = NULL;
	reader->block = 0;
	reader->profiled = 0;
	for (size_t i = reader->next; name && i < reader->unit->functions.n; i++) {
		struct pgs_unit_function *function = &reader->unit->functions.at[i];
		const char *rest = name + (*name == '*');
		if (pgs_skip_prefix(&rest, function->name + (*function->name == '*')) &&
		    rest == end) {
			reader->function = function;
			reader->next = i + 1;
			return;
		}
	}
}

/* gcc names a statement for each of its histograms: thrice for a size or an unsigned remainder. */
static struct pgs_err *read_histogram(struct reader *reader, const char *text)
{
	struct pgs_unit_function *function = reader->function;
	uint64_t hash = pgs_hash(text, strlen(text));
	bool is_first = hash != reader->profiled || reader->repeats == SIZE_HISTOGRAMS;
	reader->profiled = hash;
	reader->repeats = is_first ? 1 : reader->repeats + 1;
	function->histograms++;
	const char *assigned = strstr(text, " = ");
	text = assigned ? assigned + strlen(" = ") : text;
	bool sized = is_sized(text);
	bool divides = !callee_length(text) && (strstr(text, " / ") || strstr(text, " % "));
	function->remainders += divides && reader->repeats == 2;
	TRY_ALLOC(!is_first || !(sized || divides) || pgs_vec_push(&function->common, sized));
	return NULL;
}

static struct pgs_err *read_in_function(struct reader *reader, const char *line)
{
	if (pgs_starts_with(line, ";;   basic block ") && reader->block != UINT32_MAX)
		return begin_block(reader, line);
	if (pgs_skip_prefix(&line, "Stmt "))
		return read_histogram(reader, line);
	if (strcmp(line, "}") == 0 && reader->block)
		reader->block = UINT32_MAX; /* the pass may print the function again */
	else if (!reader->block || reader->block == UINT32_MAX)
		return NULL;
	else if (pgs_skip_prefix(&line, ";;   starting at line "))
		reader->discriminator = (uint32_t)number_after(line, ", discriminator ");
	else if ((reader->in_successors |= pgs_skip_prefix(&line, ";;    succ:")))
		read_successor(reader, line + strspn(line, ";"));
	else if (pgs_skip_prefix(&line, "  ") && *line != ' ')
		return read_statement(reader, line);
	return NULL;
}

static struct pgs_err *read_line(struct reader *reader, const char *line)
{
	struct pgs_unit *unit = reader->unit;
	const char *path = unit->counts_path || pgs_starts_with(line, "  ") ?
				   NULL :
				   strstr(line, "missed: file ");
	const char *path_end = path ? strstr(path, ".gcda not found, ") : NULL;
	if (path_end && pgs_skip_prefix(&path, "missed: file "))
		TRY_ALLOC(unit->counts_path = pgs_internf(&unit->pool, "%.*s.gcda",
							  (int)(path_end - path), path));
	else if (pgs_skip_prefix(&line, ";; Function "))
		begin_function(reader, line);
	else if (reader->function)
		return read_in_function(reader, line);
	return NULL;
}

struct pgs_err *pgs_gcc_read_dump(struct pgs_input *dump, struct pgs_unit *unit)
{
	struct reader reader = { .unit = unit };
	for (;;) {
		char *line;
		TRY(pgs_input_line(dump, &line));
		if (!line)
			return NULL;
		TRY(read_line(&reader, line));
	}
}
