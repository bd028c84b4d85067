/* Lifts the code that a place can reach, and publishes it a batch at a time. */
#include "lift/code_table.h"

#include "elf/thunks.h"
#include "lift/code_index.h"
#include "lift/memo.h"
#include "lift/passes.h"

/* A batch is lifted, linked and published as one, and lies within one page. */
#define BATCH_UOPS 16384
#define LONGEST_INSTRUCTION 15
#define BATCH_SLACK (2 * PGS_MAX_LIFTED_UOPS)

/* A sweep's batch ends with a line if it can, and begins where decoding has fallen into step. */
#define SWEPT_BYTES 32768
#define LINE_SLACK PGS_LINE_REACH
#define LEAD_IN_BYTES 128
#define STUB_SLOTS 1024
#define PLAIN_TARGETS 32768

struct pgs_batch {
	const struct pgs_code_span *code;
	uint32_t first_pc, limit;
	bool renews; /* the code was replaced, so what only happens to be the same is lifted too */
	uint32_t count, branches; /* each branch may need a stub, so room is kept for one */
	struct pgs_step steps[BATCH_UOPS];
	uint16_t stubs[STUB_SLOTS]; /* recent ones, as indices of steps */
	/* Where its instructions are: a sweep has the second and third, any other the first. */
	struct pgs_table starts; /* of struct start */
	uint32_t swept_from, swept_bytes;
	uint16_t step_at[SWEPT_BYTES]; /* 1 + the index of an instruction's first step, or 0 */
	PGS_VEC(uint32_t) jumps, neighbours; /* offsets still to lift; jumps go first */
	/* These outlast a batch. */
	struct pgs_memo memo;
	struct pgs_code_place plain_targets[PLAIN_TARGETS]; /* found to be no thunks */
};

struct start {
	uint32_t offset, pc;
	uint32_t end; /* the offset after the instruction */
};

pgs_lifter *pgs_lifter_for(enum pgs_arch arch)
{
	return arch == PGS_ARCH_X86_64 ? pgs_lift_x86_64 :
	       arch == PGS_ARCH_ARM64  ? pgs_lift_arm64 :
					 NULL;
}

struct pgs_err *pgs_code_table_init(struct pgs_code_table *table, struct pgs_uop_page *pages,
				    struct pgs_index_part *index, uint32_t page_count)
{
	*table = (struct pgs_code_table){
		.pages = pages,
		.index = index,
		.page_count = page_count,
		.ready_pages = page_count,
		.used = 1, /* pc 0 means "none" */
		.batch = calloc(1, sizeof(*table->batch)),
	};
	TRY_ALLOC(table->batch);
	table->batch->starts = PGS_TABLE(struct start, pc);
	return NULL;
}

void pgs_code_table_fini(struct pgs_code_table *table)
{
	if (table->batch) {
		pgs_table_fini(&table->batch->starts);
		pgs_vec_fini(&table->batch->jumps);
		pgs_vec_fini(&table->batch->neighbours);
	}
	free(table->batch);
	*table = (struct pgs_code_table){ 0 };
}

void pgs_code_table_clear(struct pgs_code_table *table)
{
	memset(table->index, 0, sizeof(*table->index) * table->page_count);
	memset(table->batch->plain_targets, 0, sizeof(table->batch->plain_targets));
	table->used = 1;
}

static struct pgs_uop plain_uop(enum pgs_op op, uint32_t offset, uint32_t aux)
{
	return (struct pgs_uop){ .op = op,
				 .dst = PGS_REG_SINK,
				 .a = PGS_REG_ZERO,
				 .b = PGS_REG_ZERO,
				 .imm = (int32_t)offset,
				 .aux = aux };
}

static void put_uop(struct pgs_code_table *table, struct pgs_uop uop, struct pgs_code_place place)
{
	struct pgs_uop_page *page = &table->pages[table->used >> PGS_PAGE_BITS];
	uint32_t at = table->used++ % PGS_PAGE_UOPS;
	page->uops[at] = uop;
	page->offsets[at] = place.offset;
	page->objects[at / PGS_ROW_UOPS] = (uint16_t)place.object;
}

/* Moves on to where an object's micro-ops may go. Gives the room in that page, or 0. */
static uint32_t make_room(struct pgs_code_table *table, uint32_t object)
{
	uint32_t room = PGS_PAGE_UOPS - table->used % PGS_PAGE_UOPS;
	if (room < 4 * BATCH_SLACK)
		table->used += room;
	uint32_t page = table->used >> PGS_PAGE_BITS;
	if (page == table->ready_pages && page < table->page_count)
		table->ready_pages = table->grow(table->owner);
	if (page >= table->ready_pages)
		return 0;
	uint32_t other = table->used > 1 ? pgs_code_table_place(table, table->used).object : object;
	while (other != object && table->used % PGS_ROW_UOPS)
		put_uop(table, plain_uop(PGS_OP_END, 0, 0),
			(struct pgs_code_place){ other, PGS_NO_OFFSET });
	return PGS_PAGE_UOPS - table->used % PGS_PAGE_UOPS;
}

static bool begin_batch(struct pgs_code_table *table, const struct pgs_code_span *code)
{
	uint32_t room = make_room(table, code->object);
	struct pgs_batch *batch = table->batch;
	batch->code = code;
	batch->first_pc = table->used;
	batch->limit = PGS_MIN(room, BATCH_UOPS) - BATCH_SLACK;
	batch->count = batch->branches = batch->swept_bytes = 0;
	batch->renews = false;
	batch->jumps.n = batch->neighbours.n = 0;
	pgs_table_fini(&batch->starts);
	return room;
}

static bool has_room(const struct pgs_batch *batch)
{
	return batch->count + batch->branches < batch->limit;
}

static bool is_current(const struct pgs_code_table *table, uint32_t offset)
{
	const struct pgs_code_span *code = table->batch->code;
	uint32_t pc = pgs_code_table_find(table, code->object, offset);
	if (!pc || !code->may_change)
		return pc;
	uint8_t lifted[PGS_MAX_GUARDED_BYTES];
	size_t size = pgs_guarded_bytes(pgs_code_table_uop(table, pc), lifted);
	size_t at = offset - code->first_offset;
	return size <= code->size - at && memcmp(lifted, code->bytes + at, size) == 0;
}

/* Zeros beside generated code are where the next method will go. */
static bool is_unused(const struct pgs_batch *batch, uint32_t offset)
{
	const struct pgs_code_span *code = batch->code;
	struct pgs_cursor ahead = { code->bytes, code->size, offset - code->first_offset, false };
	return code->may_change && batch->starts.n && !pgs_le32(&ahead) && !ahead.overrun;
}

/* Whether an instruction there lies wholly in the code. */
static bool is_in_reach(const struct pgs_code_span *code, uint32_t offset)
{
	uint64_t reach = (uint64_t)(offset - code->first_offset) +
			 (code->continues ? LONGEST_INSTRUCTION : 0);
	return reach < code->size && offset < PGS_MAX_OBJECT_BYTES;
}

static bool is_new(const struct pgs_code_table *table, uint32_t offset)
{
	return is_in_reach(table->batch->code, offset) &&
	       !pgs_table_find(&table->batch->starts, &offset) &&
	       (table->batch->renews || !is_current(table, offset)) &&
	       !is_unused(table->batch, offset);
}

static uint32_t line_of(uint32_t offset)
{
	return offset - offset % PGS_LINE_BYTES;
}

/* Has traces compare a thunk's lines with memory. False if they cannot. */
static bool watch_thunk(struct pgs_code_table *table, uint32_t offset)
{
	const struct pgs_code_span *code = table->batch->code;
	for (uint32_t i = 0; i < PGS_THUNK_LINES; i++) {
		uint8_t line[PGS_LINE_BYTES];
		uint32_t at = line_of(offset) + i * PGS_LINE_BYTES;
		if (code->read(code->file, at, line, sizeof(line)) == sizeof(line) &&
		    !pgs_index_keep_checksum(table, code->object, at, line))
			return false;
	}
	return true;
}

/* All calls share a thunk, so only the branch to it can tell whose targets and types they are. */
static void see_through_thunk(struct pgs_code_table *table, uint32_t next,
			      struct pgs_lifted *lifted)
{
	const struct pgs_code_span *code = table->batch->code;
	const struct pgs_uop *last = &lifted->uops[lifted->count - 1];
	if (!code->read || last->op != PGS_OP_JUMP)
		return;
	uint32_t offset = last->target;
	struct pgs_code_place *known =
		&table->batch->plain_targets[(offset * 0x9e3779b1U >> 8) % PLAIN_TARGETS];
	uint8_t far[PGS_THUNK_BYTES];
	struct pgs_cursor target = { code->bytes, code->size, offset - code->first_offset, false };
	bool is_far = target.off + sizeof(far) > target.size;
	if (is_far && known->object == code->object && known->offset == offset)
		return;
	if (is_far)
		target = (struct pgs_cursor){
			.data = far, .size = code->read(code->file, offset, far, sizeof(far))
		};
	struct pgs_insn insn = { .flow = lifted->is_call ? PGS_FLOW_CALL : PGS_FLOW_JUMP };
	struct pgs_cursor plain = { .data = insn.plain, .size = sizeof(insn.plain) };
	if (!pgs_see_through_thunk(code->arch, target, &insn)) {
		if (is_far && lifted->is_call)
			*known = (struct pgs_code_place){ code->object, offset };
		return;
	}
	if (code->is_checked && !watch_thunk(table, offset))
		return;
	code->lifter(&plain, next - sizeof(insn.plain), lifted);
	if (code->is_checked) {
		memmove(lifted->uops + 1, lifted->uops, lifted->count++ * sizeof(*lifted->uops));
		lifted->uops[0] = plain_uop(PGS_OP_THUNK, offset, 0);
	}
}

/* Gives the offset after the instruction. Bytes that cannot be decoded end a trace. */
static uint32_t lift_one(struct pgs_batch *batch, uint32_t offset, struct pgs_lifted *lifted)
{
	const struct pgs_code_span *code = batch->code;
	struct pgs_cursor bytes = { code->bytes, code->size, offset - code->first_offset, false };
	if (pgs_memo_lift(&batch->memo, code->lifter, &bytes, offset, lifted))
		return code->first_offset + (uint32_t)bytes.off;
	lifted->uops[0] = plain_uop(PGS_OP_END, 0, PGS_END_UNMODELLED);
	lifted->count = 1;
	lifted->is_call = lifted->moves_thread_pointer = false;
	return offset + 1;
}

/* Appends the instruction at *offset and moves past it. Gives whether it is a call. */
static bool append_instruction(struct pgs_code_table *table, uint32_t *offset)
{
	struct pgs_batch *batch = table->batch;
	const struct pgs_code_span *code = batch->code;
	struct pgs_lifted lifted;
	uint32_t next = lift_one(batch, *offset, &lifted);
	see_through_thunk(table, next, &lifted);
	pgs_add_size(code, *offset, &lifted);
	bool is_call = lifted.is_call;
	table->instructions++;
	table->thread_pointer_moves += lifted.moves_thread_pointer;
	if (code->is_managed)
		pgs_add_receivers(&lifted,
				  (struct pgs_cursor){ code->bytes, code->size,
						       *offset - code->first_offset, false });
	if (code->may_change) {
		pgs_add_guards(&lifted, *offset, code->bytes + (*offset - code->first_offset),
			       next - *offset);
		pgs_reach_far(&lifted, next, code->first_offset, code->size);
	}
	struct pgs_uop *last = &lifted.uops[lifted.count - 1];
	batch->branches += last->op == PGS_OP_BRANCH || last->op == PGS_OP_JUMP;
	if (last->op == PGS_OP_JUMP)
		last->imm = is_call && !code->may_change ? (int32_t)next : 0;
	for (unsigned i = 0; i < lifted.count; i++)
		batch->steps[batch->count++] = (struct pgs_step){ lifted.uops[i], *offset, i == 0 };
	*offset = next;
	return is_call;
}

static void append_link(struct pgs_batch *batch, uint32_t offset)
{
	batch->steps[batch->count++] =
		(struct pgs_step){ plain_uop(PGS_OP_LOOKUP, offset, 0), offset, false };
}

/* Notes where the last instruction goes. Gives whether control can follow it. */
static bool follow_last(struct pgs_batch *batch, bool is_call)
{
	/* A failed push only leaves code for a later miss. */
	const struct pgs_uop *last = &batch->steps[batch->count - 1].uop;
	if (last->op == PGS_OP_BRANCH || last->op == PGS_OP_JUMP)
		(void)(is_call ? pgs_vec_push(&batch->neighbours, last->target) :
				 pgs_vec_push(&batch->jumps, last->target));
	return is_call ||
	       (last->op != PGS_OP_JUMP && last->op != PGS_OP_INDIRECT && last->op != PGS_OP_END);
}

/* Appends straight-line code from `offset` on, and gives the offset after it. */
static uint32_t append_line(struct pgs_code_table *table, uint32_t offset, size_t instructions)
{
	struct pgs_batch *batch = table->batch;
	uint32_t first = batch->count;
	bool continues = true;
	struct start *start;
	while (continues && has_room(batch) && batch->starts.n < instructions &&
	       is_new(table, offset) && (start = pgs_table_put(&batch->starts, &offset))) {
		continues = follow_last(batch, append_instruction(table, &offset));
		start->end = offset;
	}
	if (continues)
		append_link(batch, offset);
	batch->count = first + pgs_simplify(&batch->steps[first], batch->count - first);
	return offset;
}

/* A sweep leaves what is far for pgs_code_table_link(), since most of its branches never run. */
static uint32_t pc_of(const struct pgs_code_table *table, uint32_t offset)
{
	const struct pgs_batch *batch = table->batch;
	if (batch->swept_bytes) {
		uint32_t within = offset - batch->swept_from;
		uint32_t step = within < batch->swept_bytes ? batch->step_at[within] : 0;
		return step ? batch->first_pc + step - 1 : 0;
	}
	const struct start *start = pgs_table_find(&batch->starts, &offset);
	return start ? start->pc : pgs_code_table_find(table, batch->code->object, offset);
}

static uint32_t stub_for(struct pgs_batch *batch, uint32_t first_stub, uint32_t offset)
{
	uint16_t *stub = &batch->stubs[(offset * 0x9e3779b1U >> 8) % STUB_SLOTS];
	if (*stub < first_stub || *stub >= batch->count || batch->steps[*stub].offset != offset) {
		*stub = (uint16_t)batch->count;
		append_link(batch, offset);
	}
	return batch->first_pc + *stub;
}

/* Turns offsets into pcs. A target that is not lifted yet, or out of reach, gets a stub. */
static void link_batch(struct pgs_code_table *table)
{
	struct pgs_batch *batch = table->batch;
	uint32_t count = batch->count;
	for (uint32_t i = 0; i < (batch->swept_bytes ? count : batch->count); i++) {
		struct pgs_uop *uop = &batch->steps[i].uop;
		if (uop->op == PGS_OP_LOOKUP) {
			uint32_t offset = (uint32_t)uop->imm;
			uop->target =
				pc_of(table, offset) ?:
					pgs_code_table_find(table, batch->code->object, offset);
			uop->op = uop->target ? PGS_OP_GOTO : PGS_OP_LOOKUP;
		} else if (uop->op == PGS_OP_BRANCH || uop->op == PGS_OP_JUMP) {
			uint32_t pc = pc_of(table, uop->target);
			if (uop->op == PGS_OP_JUMP && uop->imm && !batch->steps[i + 1].is_entry)
				uop->imm = 0;
			bool reaches = uop->op == PGS_OP_JUMP ||
				       !((pc ^ batch->first_pc) >> PGS_PAGE_BITS);
			uop->target = pc && reaches ? pc : stub_for(batch, count, uop->target);
		}
	}
}

/* Links the batch and puts it into its page, where nothing finds it yet. */
static void write_batch(struct pgs_code_table *table)
{
	struct pgs_batch *batch = table->batch;
	link_batch(table);
	for (const struct pgs_step *step = batch->steps; step < batch->steps + batch->count; step++)
		put_uop(table, step->uop,
			(struct pgs_code_place){ batch->code->object, step->offset });
	pgs_fuse_comparisons(table, batch->first_pc);
	pgs_keep_origins(table, batch->first_pc);
}

/* For the lines that hold any of [start, end). False if there is no room. */
static bool keep_checksums(struct pgs_code_table *table, uint32_t start, uint32_t end)
{
	const struct pgs_code_span *code = table->batch->code;
	for (uint32_t line = line_of(start); code->is_checked && line < end;
	     line += PGS_LINE_BYTES) {
		if (!pgs_index_keep_checksum(table, code->object, line,
					     code->bytes + (line - code->first_offset)))
			return false;
	}
	return true;
}

/* False if the index had no room for the first instruction, which is the one that was wanted. */
static bool publish_singly(struct pgs_code_table *table)
{
	struct pgs_batch *batch = table->batch;
	pgs_table_each(const struct start, start, &batch->starts) {
		if (!keep_checksums(table, start->offset, start->end))
			return false;
	}
	for (uint32_t i = 0; i < batch->count; i++) {
		struct start *start = pgs_table_find(&batch->starts, &batch->steps[i].offset);
		if (start && batch->steps[i].is_entry)
			start->pc = batch->first_pc + i;
	}
	write_batch(table);
	pgs_table_each(const struct start, start, &batch->starts) {
		struct pgs_code_place place = { batch->code->object, start->offset };
		if (!pgs_index_add_single(table, place, start->pc, false) &&
		    start == batch->starts.entries)
			return false;
	}
	return true;
}

bool pgs_code_table_lift(struct pgs_code_table *table, const struct pgs_code_span *code,
			 uint32_t offset, uint32_t instructions)
{
	if (!begin_batch(table, code))
		return false;
	struct pgs_batch *batch = table->batch;
	if (code->may_change && !is_new(table, offset))
		return true;
	batch->renews = code->may_change && pgs_code_table_find(table, code->object, offset);
	size_t next_jump = 0, next_neighbour = 0;
	while (has_room(batch) && batch->starts.n < instructions) {
		/* What follows a return or a jump is often a case of a switch, or the next
		 * function. */
		if (is_new(table, offset)) {
			uint32_t after = append_line(table, offset, instructions);
			(void)pgs_vec_push(&batch->neighbours, after);
		}
		if (next_jump < batch->jumps.n)
			offset = batch->jumps.at[next_jump++];
		else if (next_neighbour < batch->neighbours.n && !code->may_change)
			offset = batch->neighbours.at[next_neighbour++];
		else
			break;
	}
	return publish_singly(table);
}

/* The first instruction from `offset` on. Decoding from anywhere soon falls into step. */
static uint32_t find_boundary(struct pgs_batch *batch, uint32_t offset)
{
	uint32_t at = offset - PGS_MIN(offset - batch->code->first_offset, LEAD_IN_BYTES);
	struct pgs_lifted lifted;
	while (at < offset)
		at = lift_one(batch, at, &lifted);
	return at;
}

/* Appends instructions up to `end`, a line that was swept before, or the batch's limit. */
static uint32_t append_lines(struct pgs_code_table *table, uint32_t offset, uint32_t end)
{
	struct pgs_batch *batch = table->batch;
	end = PGS_MIN(end, line_of(offset) + SWEPT_BYTES - PGS_LINE_BYTES);
	for (uint32_t line = line_of(offset);
	     offset < end && has_room(batch) && is_in_reach(batch->code, offset);) {
		if (line != line_of(offset) &&
		    (batch->count + batch->branches + LINE_SLACK > batch->limit ||
		     pgs_code_table_has_swept(table, batch->code->object, offset)))
			break;
		line = line_of(offset);
		append_instruction(table, &offset);
	}
	return offset;
}

static bool publish_lines(struct pgs_code_table *table, uint32_t start, uint32_t end)
{
	struct pgs_batch *batch = table->batch;
	if (!keep_checksums(table, start, end))
		return false;
	append_link(batch, end);
	uint32_t count = batch->count = pgs_simplify(batch->steps, batch->count);
	/* A search for an offset stops here at the latest. */
	batch->steps[batch->count++] =
		(struct pgs_step){ plain_uop(PGS_OP_END, 0, 0), PGS_NO_OFFSET, false };
	batch->swept_from = start;
	batch->swept_bytes = end - start;
	memset(batch->step_at, 0, batch->swept_bytes * sizeof(*batch->step_at));
	for (uint32_t i = 0; i < count; i++) {
		if (batch->steps[i].is_entry)
			batch->step_at[batch->steps[i].offset - start] = (uint16_t)(i + 1);
	}
	write_batch(table);
	for (uint32_t i = 0, line = PGS_NO_OFFSET; i < count; i++) {
		struct pgs_code_place place = { batch->code->object, batch->steps[i].offset };
		if (line == line_of(place.offset) || !batch->steps[i].is_entry)
			continue;
		line = line_of(place.offset);
		if (!pgs_index_add_line(table, place, batch->first_pc + i))
			return false;
	}
	return true;
}

bool pgs_code_table_sweep(struct pgs_code_table *table, const struct pgs_code_span *code,
			  uint32_t start, uint32_t end)
{
	bool is_in_step = false;
	for (uint32_t offset = start; offset < end && is_in_reach(code, offset);) {
		if (pgs_code_table_has_swept(table, code->object, offset)) {
			offset = line_of(offset) + PGS_LINE_BYTES;
			is_in_step = false;
			continue;
		}
		if (!begin_batch(table, code))
			return false;
		uint32_t first = is_in_step ? offset : find_boundary(table->batch, offset);
		offset = append_lines(table, first, end);
		if (offset > first && !publish_lines(table, first, offset))
			return false;
		is_in_step = true;
	}
	return true;
}

/* A running trace may see the old or the new, and both are right. */
void pgs_code_table_link(struct pgs_code_table *table, uint32_t from_pc, uint32_t to_pc)
{
	struct pgs_uop *from = pgs_code_table_uop(table, from_pc);
	struct pgs_uop *stub = pgs_code_table_uop(table, to_pc);
	if (stub->op != PGS_OP_LOOKUP && stub->op != PGS_OP_GOTO)
		return;
	struct pgs_code_place place = pgs_code_table_place(table, to_pc);
	uint32_t target = pgs_code_table_find(table, place.object, place.offset);
	if (target && stub->op == PGS_OP_LOOKUP) {
		__atomic_store_n(&stub->target, target, __ATOMIC_RELEASE);
		__atomic_store_n(&stub->op, PGS_OP_GOTO, __ATOMIC_RELEASE);
	}
	if (target && from->op == PGS_OP_JUMP)
		__atomic_store_n(&from->target, target, __ATOMIC_RELEASE);
}

static void add_stand_in(struct pgs_code_table *table, struct pgs_code_place place,
			 const struct pgs_lifted *stand_in, uint32_t next_pc)
{
	if (!make_room(table, place.object))
		return;
	uint32_t pc = table->used;
	for (const struct pgs_uop *uop = stand_in->uops; uop < stand_in->uops + stand_in->count;
	     uop++) {
		uint32_t offset = uop->op == PGS_OP_INDIRECT ? PGS_NO_OFFSET : place.offset;
		put_uop(table, *uop, (struct pgs_code_place){ place.object, offset });
	}
	if (next_pc)
		put_uop(table, plain_uop(PGS_OP_GOTO, place.offset, next_pc), place);
	pgs_index_add_single(table, place, pc, true);
}

void pgs_code_table_replace(struct pgs_code_table *table, struct pgs_code_place place,
			    const struct pgs_lifted *stand_in)
{
	add_stand_in(table, place, stand_in, 0);
}

void pgs_code_table_prefix(struct pgs_code_table *table, struct pgs_code_place place,
			   const struct pgs_lifted *prefix)
{
	uint32_t old_pc = pgs_code_table_find(table, place.object, place.offset);
	if (old_pc)
		add_stand_in(table, place, prefix, old_pc);
}

uint32_t pgs_code_table_count(const struct pgs_code_table *table, uint32_t pc, uint32_t last_pc)
{
	uint32_t count = 0, offset = UINT32_MAX;
	for (uint32_t left = PGS_PAGE_UOPS; pc && left; left--) {
		const struct pgs_uop *uop = pgs_code_table_uop(table, pc);
		struct pgs_code_place place = pgs_code_table_place(table, pc);
		bool links = uop->op == PGS_OP_GOTO || uop->op == PGS_OP_LOOKUP;
		count += !links && place.offset != offset;
		offset = links ? offset : place.offset;
		if (pc == last_pc || uop->op == PGS_OP_JUMP || uop->op == PGS_OP_INDIRECT ||
		    uop->op == PGS_OP_END)
			break;
		pc = uop->op == PGS_OP_GOTO ? uop->target :
		     links ? pgs_code_table_find(table, place.object, place.offset) :
			     pc + 1;
	}
	return count;
}
