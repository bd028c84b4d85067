/*
 * Turns LLVM's locations into the places of a sample profile.
 *
 *   !9 = distinct !DISubprogram(name: "step", linkageName: "_Z4stepi", line: 6, ...)
 *   !12 = !DILocation(line: 8, column: 3, scope: !14, inlinedAt: !20)
 *   !13 = !{!"branch_weights", !"expected", i32 1, i32 2000}
 *   !14 = !DILexicalBlockFile(scope: !9, file: !1, discriminator: 2)
 */
#include "formats/llvm/profdata/metadata.h"

#include "base/text.h"
#include "dwarf/debug_info.h"
#include "profile/profile.h"

#include <ctype.h>

#define MAX_SCOPE_DEPTH 4096

const char *pgs_ir_scan_name(struct pgs_pool *pool, const char **text)
{
	const char *at = *text;
	if (*at != '"') {
		*text += strcspn(at, " ,:()]");
		return pgs_intern_n(pool, at, (size_t)(*text - at));
	}
	AUTO(pgs_buf_fini) struct pgs_buf name = { 0 };
	for (at++; *at && *at != '"'; at++) {
		uint64_t byte = (unsigned char)*at;
		if (*at == '\\' && at[1] && pgs_parse_u64((char[]){ at[1], at[2], 0 }, 16, &byte))
			at += at[2] ? 2 : 1;
		else
			at += *at == '\\' && at[1] == '\\';
		pgs_put_le(&name, byte, 1);
	}
	*text = at + (*at == '"');
	/* A first byte of 1 only says that the name is final. */
	const char *plain = pgs_buf_text(&name);
	return name.failed ? NULL : pgs_intern(pool, plain + (*plain == 1));
}

uint32_t pgs_ir_number_after(const char *text, const char *key)
{
	uint64_t value;
	text = strstr(text, key);
	return text && pgs_skip_prefix(&text, key) && pgs_scan_u64(&text, 10, &value) ?
		       (uint32_t)PGS_MIN(value, PGS_IR_NOWHERE) :
		       PGS_IR_NOWHERE;
}

static struct pgs_err *read_node(struct pgs_pool *pool, const char *text, struct pgs_ir_node *node)
{
	if (pgs_skip_prefix(&text, "!{!\"branch_weights\"")) {
		const char *last = strrchr(text, ',');
		node->weights[0] = pgs_ir_number_after(text, " i32 ");
		node->weights[1] = pgs_ir_number_after(last ?: "", " i32 ");
		return NULL;
	}
	if (pgs_starts_with(text, "!DISubprogram(")) {
		const char *name = strstr(text, "linkageName: \"") ?: strstr(text, "name: \"");
		if (!name)
			return NULL;
		name = strchr(name, '"');
		TRY_ALLOC(node->name = pgs_ir_scan_name(pool, &name));
		text = name;
	} else if (!pgs_starts_with(text, "!DILocation(") && !pgs_starts_with(text, "!DILexical")) {
		return NULL;
	}
	uint32_t line = pgs_ir_number_after(text, "line: ");
	uint32_t discriminator = pgs_ir_number_after(text, "discriminator: ");
	node->line = line == PGS_IR_NOWHERE ? 0 : line;
	node->discriminator = discriminator == PGS_IR_NOWHERE ? 0 : discriminator;
	node->scope = pgs_ir_number_after(text, "scope: !");
	node->inlined_at = pgs_ir_number_after(text, "inlinedAt: !");
	return NULL;
}

struct pgs_err *pgs_ir_read_metadata(struct pgs_ir_metadata *metadata, struct pgs_pool *pool,
				     const char *line)
{
	uint64_t number;
	if (!pgs_scan_u64(&line, 10, &number) || number != metadata->nodes.n)
		return pgs_errf(PGS_EFORMAT, "its metadata is out of order");
	(void)(pgs_skip_prefix(&line, " = ") && pgs_skip_prefix(&line, "distinct "));
	struct pgs_ir_node node = { .scope = PGS_IR_NOWHERE, .inlined_at = PGS_IR_NOWHERE };
	TRY(read_node(pool, line, &node));
	TRY_ALLOC(pgs_vec_push(&metadata->nodes, node));
	return NULL;
}

static const struct pgs_ir_node *node_at(const struct pgs_ir_metadata *metadata, uint32_t number)
{
	return number < metadata->nodes.n ? &metadata->nodes.at[number] : NULL;
}

struct known_frame {
	uint64_t inlined_at;
	const char *name;
	uint32_t index;
};

struct locating {
	const struct pgs_ir_metadata *metadata;
	struct pgs_unit_function *function;
	bool adopts; /* it has no lines of its own, so the first that it inlined stands in */
	struct pgs_table frames;
	PGS_VEC(struct pgs_unit_statement) statements;
};

static void locating_fini(struct locating *locating)
{
	pgs_table_fini(&locating->frames);
	pgs_vec_fini(&locating->statements);
}

static struct pgs_err *locate(struct locating *locating, uint32_t number, unsigned depth,
			      struct pgs_unit_statement *place);

static struct pgs_err *take_as_own(struct pgs_unit_function *function,
				   const struct pgs_ir_node *owner,
				   struct pgs_unit_statement *place)
{
	if (!function->line) {
		function->frames.at[0].name = owner->name;
		function->frames.at[0].line = function->line = function->end_line = owner->line;
	}
	place->frame = function->frames.at[0].name == owner->name ? 0 : PGS_IR_NOWHERE;
	return NULL;
}

/* A new frame is announced by a statement, as in gcc's dump. */
static struct pgs_err *find_frame(struct locating *locating, const struct pgs_ir_node *location,
				  const struct pgs_ir_node *owner, unsigned depth,
				  struct pgs_unit_statement *place)
{
	struct pgs_unit_function *function = locating->function;
	if (location->inlined_at == PGS_IR_NOWHERE)
		return take_as_own(function, owner, place);
	struct known_frame key = { location->inlined_at, owner->name, 0 };
	const struct known_frame *known = pgs_table_find(&locating->frames, &key);
	if (known) {
		place->frame = known->index;
		return NULL;
	}
	struct pgs_unit_statement call = { .block = place->block };
	TRY(locate(locating, location->inlined_at, depth + 1, &call));
	if (call.frame == PGS_IR_NOWHERE && locating->adopts)
		return take_as_own(function, owner, place);
	struct known_frame *added = pgs_table_put(&locating->frames, &key);
	TRY_ALLOC(added);
	added->index = place->frame =
		call.frame == PGS_IR_NOWHERE ? call.frame : (uint32_t)function->frames.n;
	if (call.frame == PGS_IR_NOWHERE)
		return NULL;
	struct pgs_unit_frame frame = { owner->name, function->file, owner->line,
					call.frame,  call.line,	     call.discriminator };
	struct pgs_unit_statement start = { PGS_UNIT_INLINED, .line = owner->line,
					    .callee = owner->name, .block = place->block,
					    .frame = place->frame };
	TRY_ALLOC(pgs_vec_push(&function->frames, frame) &&
		  pgs_vec_push(&locating->statements, start));
	return NULL;
}

/* Leaves the frame at PGS_IR_NOWHERE if a line on the way is unknown. */
static struct pgs_err *locate(struct locating *locating, uint32_t number, unsigned depth,
			      struct pgs_unit_statement *place)
{
	const struct pgs_ir_metadata *metadata = locating->metadata;
	place->frame = PGS_IR_NOWHERE;
	const struct pgs_ir_node *location = node_at(metadata, number);
	if (!location || !location->line || depth > PGS_MAX_INLINE_DEPTH)
		return NULL;
	const struct pgs_ir_node *scope = node_at(metadata, location->scope), *owner = scope;
	for (unsigned i = 0; owner && !owner->name && i < MAX_SCOPE_DEPTH; i++)
		owner = node_at(metadata, owner->scope);
	if (!owner || !owner->name || !owner->line)
		return NULL;
	struct pgs_frame decoded;
	pgs_discriminator_decode(PGS_DISCRIMINATOR_LLVM, scope->discriminator, &decoded);
	place->discriminator = decoded.discriminator;
	place->line = owner->line + ((location->line - owner->line) & 0xffff);
	return find_frame(locating, location, owner, depth, place);
}

static struct pgs_err *locate_statements(const struct pgs_ir_metadata *metadata,
					 struct pgs_unit_function *function)
{
	AUTO(locating_fini)
	struct locating locating = { metadata, function,
				     .frames = PGS_TABLE(struct known_frame, index) };
	TRY_ALLOC(
		pgs_vec_push(&function->frames, (struct pgs_unit_frame){ .name = function->name,
									 .file = function->file }));
	/* A thunk, or an initialiser of globals, is counted under the name of what it inlined. */
	for (int adopts = 0; adopts <= 1 && !function->line; adopts++) {
		locating.adopts = adopts;
		locating.statements.n = 0;
		pgs_table_fini(&locating.frames);
		pgs_vec_each(unplaced, &function->statements) {
			struct pgs_unit_statement statement = *unplaced;
			TRY(locate(&locating, unplaced->line, 0, &statement));
			TRY_ALLOC(pgs_vec_push(&locating.statements, statement));
		}
	}
	function->statements.n = 0;
	pgs_vec_each(statement, &locating.statements) {
		struct pgs_unit_block *block = &function->blocks.at[statement->block];
		if (!block->statements++)
			block->first_statement = (uint32_t)function->statements.n;
		TRY_ALLOC(pgs_vec_push(&function->statements, *statement));
	}
	return NULL;
}

static void share_guesses(struct pgs_unit_function *flow)
{
	for (uint32_t block = 0; block < flow->blocks.n; block++) {
		double sum = 0;
		pgs_unit_each_arc(arc, flow, block)
			sum += arc->guess;
		pgs_unit_each_arc(arc, flow, block)
			arc->guess /= sum;
	}
}

struct pgs_err *pgs_ir_apply_metadata(const struct pgs_ir_metadata *metadata, struct pgs_unit *unit)
{
	pgs_vec_each(hint, &metadata->hints) {
		struct pgs_unit_function *flow = &unit->functions.at[hint->function];
		const struct pgs_unit_block *block = &flow->blocks.at[hint->block];
		const struct pgs_ir_node *node = node_at(metadata, hint->weights);
		for (uint32_t i = 0; node && block->arcs == 2 && i < 2; i++)
			flow->arcs.at[block->first_arc + i].guess = node->weights[i] ?: 1;
	}
	pgs_vec_each(function, &unit->functions) {
		share_guesses(function);
		TRY(locate_statements(metadata, function));
	}
	return NULL;
}

void pgs_ir_metadata_fini(struct pgs_ir_metadata *metadata)
{
	pgs_vec_fini(&metadata->nodes);
	pgs_vec_fini(&metadata->hints);
}
