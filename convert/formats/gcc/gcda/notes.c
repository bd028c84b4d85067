/* Reads the graphs of a .gcno file. Checked against gcc 12 to 16. */
#include "formats/gcc/gcda/compile.h"

#define MAGIC 0x67636e6fU
#define TAG_FUNCTION 0x01000000U
#define TAG_BLOCKS 0x01410000U
#define TAG_ARCS 0x01430000U
#define ON_TREE 1
#define FAKE 2

static const char *read_string(struct pgs_cursor *in, struct pgs_pool *pool)
{
	struct pgs_cursor text = pgs_subcursor(in, pgs_le32(in));
	return pgs_intern_n(pool, text.size ? (const char *)text.data : "", text.size);
}

static struct pgs_err *read_function(struct pgs_cursor *in, struct pgs_unit *unit)
{
	struct pgs_unit_function function = { 0 };
	function.ident = pgs_le32(in);
	function.line_checksum = pgs_le32(in);
	function.graph_checksum = pgs_le32(in);
	function.name = read_string(in, &unit->pool);
	pgs_le32(in); /* whether it is artificial */
	function.file = read_string(in, &unit->pool);
	function.line = pgs_le32(in);
	pgs_le32(in); /* the column */
	function.end_line = pgs_le32(in);
	TRY_ALLOC(function.name && function.file && pgs_vec_push(&unit->functions, function));
	return NULL;
}

static struct pgs_err *read_arcs(struct pgs_cursor *in, struct pgs_unit_function *function)
{
	uint32_t from = pgs_le32(in);
	if (from >= function->blocks.n || from == PGS_UNIT_EXIT || function->blocks.at[from].arcs)
		return pgs_errf(PGS_EFORMAT, "%s has stray arcs", function->name);
	function->blocks.at[from].first_arc = (uint32_t)function->arcs.n;
	while (pgs_left(in)) {
		uint32_t to = pgs_le32(in), flags = pgs_le32(in);
		if (to >= function->blocks.n || to == PGS_UNIT_ENTRY)
			return pgs_errf(PGS_EFORMAT, "%s has an arc to no block", function->name);
		TRY_ALLOC(pgs_vec_push(&function->arcs,
				       (struct pgs_unit_arc){ from, to, !(flags & ON_TREE),
							      .fake = flags & FAKE }));
		function->blocks.at[from].arcs++;
	}
	return NULL;
}

struct pgs_err *pgs_gcc_read_notes(struct pgs_cursor notes, struct pgs_unit *unit)
{
	if (pgs_le32(&notes) != MAGIC)
		return pgs_errf(PGS_EFORMAT, "not a file of gcc's notes");
	unit->version = pgs_le32(&notes);
	pgs_le64(&notes); /* a stamp and a checksum */
	pgs_take(&notes, pgs_le32(&notes)); /* the working folder */
	pgs_le32(&notes);
	/* Each block takes a record, which bounds what a damaged file can ask for. */
	size_t blocks_left = notes.size / 4;
	while (pgs_left(&notes)) {
		uint32_t tag = pgs_le32(&notes);
		struct pgs_cursor record = pgs_subcursor(&notes, pgs_le32(&notes));
		struct pgs_unit_function *function =
			unit->functions.n ? &unit->functions.at[unit->functions.n - 1] : NULL;
		if (tag == TAG_FUNCTION) {
			TRY(read_function(&record, unit));
		} else if (tag == TAG_BLOCKS && function) {
			uint32_t blocks = pgs_le32(&record);
			if (function->blocks.n || blocks < PGS_UNIT_FIRST_BLOCK ||
			    blocks > blocks_left)
				return pgs_errf(PGS_EFORMAT, "%s has a wrong number of blocks",
						function->name);
			blocks_left -= blocks;
			while (blocks--)
				TRY_ALLOC(pgs_vec_push(&function->blocks,
						       (struct pgs_unit_block){ 0 }));
		} else if (tag == TAG_ARCS && function) {
			TRY(read_arcs(&record, function));
		}
		notes.overrun |= record.overrun;
	}
	pgs_vec_each(function, &unit->functions)
		notes.overrun |= !function->arcs.n;
	return pgs_cursor_check(&notes, "a record");
}
