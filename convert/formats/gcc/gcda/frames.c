/* gcc marks where an inlined call starts, but not where it ends. The lines that follow tell. */
#include "formats/gcc/gcda/compile.h"

#include "base/text.h"

struct position {
	uint32_t frame, line;
	bool known;
};

/* Of the frames under way, the one that was declared last before the statement. */
static uint32_t owner_of(const struct pgs_unit_records *records,
			 const struct pgs_unit_function *function, uint32_t current,
			 const struct pgs_unit_statement *statement)
{
	uint32_t owner = UINT32_MAX;
	bool owner_ended = false;
	for (uint32_t at = current, depth = 0; depth < PGS_MAX_INLINE_DEPTH; depth++) {
		const struct pgs_unit_frame *frame = &function->frames.at[at];
		if (frame->file == statement->file && frame->line <= statement->line) {
			/* The function around a lambda goes on below it. */
			const struct pgs_unit_record *record =
				pgs_unit_record_of(records, frame->name);
			bool ended =
				at ? record && statement->line - frame->line > record->last_line :
				     statement->line > function->end_line;
			if (owner == UINT32_MAX || ended < owner_ended ||
			    (ended == owner_ended &&
			     frame->line > function->frames.at[owner].line)) {
				owner = at;
				owner_ended = ended;
			}
		}
		if (!at)
			break;
		at = frame->previous;
	}
	return owner;
}

/* The dump has one name for all variants of a constructor or destructor, which no code bears. */
static const char *variant_of(const struct pgs_unit_records *records, const char *name)
{
	AUTO_FREE char *variant = strdup(name);
	if (!variant || !pgs_starts_with(name, "_Z") || pgs_unit_record_of(records, name))
		return variant ? name : NULL;
	for (char *digit = variant; (digit = strchr(digit + 1, '4')); *digit = '4') {
		for (*digit = '2'; *digit > '0' && strchr("CD", digit[-1]); --*digit) {
			const char *known = pgs_intern(&records->unit->pool, variant);
			if (!known || pgs_unit_record_of(records, known))
				return known;
		}
	}
	return name;
}

static struct pgs_err *pass(const struct pgs_unit_records *records,
			    struct pgs_unit_function *function,
			    struct pgs_unit_statement *statement, struct position *at)
{
	if (statement->code == PGS_UNIT_INLINED) {
		TRY_ALLOC(statement->callee = variant_of(records, statement->callee));
		TRY_ALLOC(pgs_vec_push(&function->frames,
				       (struct pgs_unit_frame){ statement->callee, statement->file,
								statement->line, at->frame,
								at->line, 0 }));
		at->frame = statement->frame = (uint32_t)function->frames.n - 1;
		at->line = statement->line;
		return NULL;
	}
	statement->frame = owner_of(records, function, at->frame, statement);
	if (statement->frame == UINT32_MAX)
		return NULL;
	for (; at->frame != statement->frame; at->frame = function->frames.at[at->frame].previous)
		at->line = function->frames.at[at->frame].previous_line;
	if (statement->code == PGS_UNIT_BEGIN)
		at->line = statement->line;
	return NULL;
}

/* The versions of target_clones have the counts of the function that they are made from. */
static const char *name_of(const struct pgs_unit_records *records, const char *name, uint32_t line)
{
	struct pgs_pool *pool = &records->unit->pool;
	const char *whole = pgs_intern(pool, name),
		   *stem = pgs_intern_n(pool, name, strcspn(name, "."));
	const struct pgs_unit_record *record = pgs_unit_record_of(records, stem);
	bool is_version = record && record->instances.n &&
			  record->instances.at[0]->key.line == line &&
			  !pgs_unit_record_of(records, whole) && !pgs_ends_with(name, ".resolver");
	return is_version ? stem : whole;
}

struct pgs_err *pgs_gcc_find_frames(const struct pgs_unit_records *records,
				    struct pgs_unit_function *function)
{
	TRY(pgs_unit_order_blocks(function));
	/* The notes may name the file by another path, after -ffile-prefix-map. */
	struct pgs_unit_frame own = { function->name + (*function->name == '*'),
				      .line = function->line };
	pgs_vec_each(statement, &function->statements) {
		statement->frame = UINT32_MAX;
		if (!own.file && statement->file &&
		    strcmp(pgs_basename(statement->file), pgs_basename(function->file)) == 0)
			own.file = statement->file;
	}
	own.file = own.file ?: function->file;
	TRY_ALLOC((own.name = name_of(records, own.name, own.line)) &&
		  pgs_vec_push(&function->frames, own));
	AUTO_FREE struct position *starts = calloc(function->blocks.n, sizeof(*starts));
	TRY_ALLOC(starts);
	starts[PGS_UNIT_ENTRY] = (struct position){ 0, function->line, true };
	pgs_vec_each(index, &function->order) {
		const struct pgs_unit_block *block = &function->blocks.at[*index];
		struct position at = starts[*index];
		for (uint32_t i = 0; i < block->statements; i++)
			TRY(pass(records, function,
				 &function->statements.at[block->first_statement + i], &at));
		pgs_unit_each_arc(arc, function, *index) {
			if (!starts[arc->to].known)
				starts[arc->to] = at;
		}
	}
	return NULL;
}
