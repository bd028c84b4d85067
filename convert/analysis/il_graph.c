/* One wrong edge makes the JIT discard all counts of a method. Checked against .NET 10.0. */
#include "analysis/il_graph.h"

/* Finding the clause of a block is linear, so this bounds the work. */
enum { MAX_CLAUSES = 4096 };

#define ADDED_BLOCK 0x80000000U

struct node {
	uint32_t first_successor, successor_count, references;
	uint32_t last_source; /* 1 + the latest block with an edge to this one */
	bool marked;
};

struct builder {
	const struct pgs_il_body *body;
	struct pgs_il_graph *graph;
	uint8_t *starts; /* by offset */
	struct node *nodes;
	PGS_VEC(uint32_t) successors, stack, distinct;
	bool returns;
};

static void builder_fini(struct builder *builder)
{
	free(builder->starts);
	free(builder->nodes);
	pgs_vec_fini(&builder->successors);
	pgs_vec_fini(&builder->stack);
	pgs_vec_fini(&builder->distinct);
}

static bool is_leave(uint32_t opcode)
{
	return opcode == PGS_IL_LEAVE || opcode == PGS_IL_LEAVE_S;
}

static bool is_goto(uint32_t opcode)
{
	return opcode == PGS_IL_BR || opcode == PGS_IL_BR_S;
}

static bool is_return(uint32_t opcode)
{
	return opcode == PGS_IL_RET || opcode == PGS_IL_JMP;
}

static bool is_throw(uint32_t opcode)
{
	return opcode == PGS_IL_THROW || opcode == PGS_IL_RETHROW;
}

static bool ends_handler(uint32_t opcode)
{
	return opcode == PGS_IL_ENDFINALLY || opcode == PGS_IL_ENDFILTER;
}

static bool is_branch(uint32_t opcode)
{
	return (opcode >= PGS_IL_BR_S && opcode < PGS_IL_SWITCH) || is_leave(opcode);
}

/* The JIT takes a jump to the next instruction as no instruction at all. */
static bool ends_block(const struct pgs_il_insn *insn)
{
	uint32_t opcode = insn->opcode;
	if (is_goto(opcode))
		return insn->operand;
	return is_branch(opcode) || opcode == PGS_IL_SWITCH || is_return(opcode) ||
	       is_throw(opcode) || ends_handler(opcode);
}

/* Appends the offsets that may follow a block's last instruction, in the JIT's order. */
static bool list_successors(struct builder *builder, struct pgs_il_insn insn, uint32_t next)
{
	uint32_t opcode = insn.opcode;
	if (is_return(opcode) || is_throw(opcode) || ends_handler(opcode))
		return true;
	bool ok = true;
	while (pgs_left(&insn.cases))
		ok &= pgs_vec_push(&builder->successors, next + pgs_le32(&insn.cases));
	if (!is_goto(opcode) && !is_leave(opcode))
		ok &= pgs_vec_push(&builder->successors, next);
	uint32_t displacement = (uint32_t)insn.operand;
	if (insn.operand_size == 1 && displacement > INT8_MAX)
		displacement -= 0x100;
	return ok &&
	       (!is_branch(opcode) || pgs_vec_push(&builder->successors, next + displacement));
}

static bool mark_start(struct builder *builder, uint64_t offset, bool may_be_end)
{
	bool inside = offset < (uint64_t)builder->graph->size + may_be_end;
	if (inside)
		builder->starts[offset] = true;
	return inside;
}

static struct pgs_err *damaged(void)
{
	return pgs_errf(PGS_EFORMAT, "the method's IL is damaged");
}

static struct pgs_err *find_starts(struct builder *builder)
{
	bool sound =
		mark_start(builder, 0, false) && mark_start(builder, builder->graph->size, true);
	struct pgs_cursor code = builder->body->code;
	for (struct pgs_il_insn insn; pgs_il_next(&code, &insn);) {
		if (!ends_block(&insn))
			continue;
		builder->starts[code.off] = true;
		TRY_ALLOC(list_successors(builder, insn, (uint32_t)code.off));
	}
	pgs_vec_each(target, &builder->successors)
		sound &= mark_start(builder, *target, false);
	builder->successors.n = 0;
	pgs_vec_each(clause, &builder->body->clauses)
		sound &=
			mark_start(builder, clause->try_start, false) &&
			mark_start(builder, (uint64_t)clause->try_start + clause->try_size, true) &&
			mark_start(builder, clause->handler_start, false) &&
			mark_start(builder, (uint64_t)clause->handler_start + clause->handler_size,
				   true) &&
			(clause->kind != PGS_IL_FILTER ||
			 mark_start(builder, clause->filter_start, false));
	for (uint32_t offset = 0; offset < builder->graph->size; offset++) {
		if (builder->starts[offset])
			TRY_ALLOC(pgs_vec_push(&builder->graph->blocks,
					       (struct pgs_il_block){ .start = offset }));
	}
	return sound && !code.overrun ? NULL : damaged();
}

static uint32_t index_at(const struct pgs_il_graph *graph, uint64_t offset)
{
	return (uint32_t)pgs_vec_count_up_to(&graph->blocks, start, offset) - 1;
}

static struct pgs_err *link_blocks(struct builder *builder)
{
	struct pgs_il_graph *graph = builder->graph;
	struct pgs_cursor code = builder->body->code;
	uint32_t block = 0;
	for (struct pgs_il_insn insn; pgs_il_next(&code, &insn);) {
		if (!builder->starts[code.off])
			continue;
		struct node *node = &builder->nodes[block];
		node->first_successor = (uint32_t)builder->successors.n;
		TRY_ALLOC(list_successors(builder, insn, (uint32_t)code.off));
		node->successor_count = (uint32_t)builder->successors.n - node->first_successor;
		graph->blocks.at[block++].last_opcode = insn.opcode;
		builder->returns |= is_return(insn.opcode);
	}
	pgs_vec_each(target, &builder->successors) {
		if (*target >= graph->size)
			return damaged();
		*target = index_at(graph, *target);
		builder->nodes[*target].references++;
	}
	/* A block that starts inside an instruction was never reached. */
	return block == graph->blocks.n ? NULL : damaged();
}

static bool push_root(struct builder *builder, uint32_t offset)
{
	uint32_t block = index_at(builder->graph, offset);
	struct node *node = &builder->nodes[block];
	bool was_marked = node->marked;
	builder->graph->blocks.at[block].is_root = node->marked = true;
	node->references++;
	return was_marked || pgs_vec_push(&builder->stack, block);
}

static bool add_edge(struct builder *builder, uint32_t from, uint32_t to,
		     enum pgs_il_edge_kind kind)
{
	struct pgs_il_graph *graph = builder->graph;
	struct pgs_il_edge edge = {
		.from = from, .to = to, .kind = kind, .counted = builder->nodes[to].marked
	};
	builder->nodes[to].marked = true;
	graph->blocks.at[from].edge_count++;
	return (edge.counted || (pgs_vec_push(&builder->stack, to) &&
				 pgs_vec_push(&graph->tree, (uint32_t)graph->edges.n))) &&
	       pgs_vec_push(&graph->edges, edge);
}

/* The clause whose handler a block leaves other than a plain catch does, or NULL. */
static const struct pgs_il_clause *handler_left(const struct builder *builder, uint64_t start)
{
	pgs_vec_each(clause, &builder->body->clauses) {
		uint32_t first = clause->kind == PGS_IL_FILTER ? clause->filter_start :
								 clause->handler_start;
		if (start - clause->try_start < clause->try_size)
			return NULL;
		if (start >= first &&
		    start < (uint64_t)clause->handler_start + clause->handler_size)
			return clause->kind == PGS_IL_CATCH ? NULL : clause;
	}
	return NULL;
}

static bool follow_successors(struct builder *builder, uint32_t block)
{
	const struct node *node = &builder->nodes[block];
	bool ok = true;
	builder->distinct.n = 0;
	for (uint32_t i = 0; i < node->successor_count; i++) {
		uint32_t target = builder->successors.at[node->first_successor + i];
		if (builder->nodes[target].last_source != block + 1)
			ok &= pgs_vec_push(&builder->distinct, target);
		builder->nodes[target].last_source = block + 1;
	}
	for (int joins = 0; joins <= 1; joins++) {
		for (size_t i = builder->distinct.n; i--;) {
			uint32_t target = builder->distinct.at[i];
			if ((builder->nodes[target].references > 1) == joins)
				ok &= add_edge(builder, block, target, PGS_IL_EDGE_PLAIN);
		}
	}
	return ok;
}

static bool visit(struct builder *builder, uint32_t index)
{
	struct pgs_il_block *block = &builder->graph->blocks.at[index];
	uint32_t opcode = block->last_opcode;
	block->first_edge = (uint32_t)builder->graph->edges.n;
	if (is_return(opcode) || (is_throw(opcode) && !builder->returns))
		return add_edge(builder, index, 0, PGS_IL_EDGE_EXIT);
	const struct pgs_il_clause *clause = is_leave(opcode) || ends_handler(opcode) ?
						     handler_left(builder, block->start) :
						     NULL;
	if (clause)
		return add_edge(builder, index, index_at(builder->graph, clause->handler_start),
				PGS_IL_EDGE_EXIT);
	return follow_successors(builder, index);
}

/* The JIT gives each try region a first block of its own, and numbers those after the others. */
static uint32_t entry_key(const struct builder *builder)
{
	uint32_t added = 0, size = 0;
	pgs_vec_each(clause, &builder->body->clauses) {
		if (clause->try_start)
			continue;
		added += size && clause->try_size != size;
		size = clause->try_size;
	}
	return added ? ADDED_BLOCK | ((uint32_t)builder->graph->blocks.n + added) : 0;
}

struct pgs_err *pgs_il_graph_build(const struct pgs_il_body *body, struct pgs_il_graph *out)
{
	*out = (struct pgs_il_graph){ .size = (uint32_t)body->code.size };
	if (body->clauses.n > MAX_CLAUSES)
		return pgs_errf(PGS_ELIMIT, "the method has more than %d exception clauses",
				MAX_CLAUSES);
	AUTO(builder_fini) struct builder builder = { .body = body, .graph = out };
	TRY_ALLOC(builder.starts = calloc(body->code.size + 1, 1));
	TRY(find_starts(&builder));
	TRY_ALLOC(builder.nodes = calloc(out->blocks.n + 1, sizeof(*builder.nodes)));
	TRY(link_blocks(&builder));
	pgs_vec_each(clause, &body->clauses)
		TRY_ALLOC(push_root(&builder, clause->handler_start) &&
			  (clause->kind != PGS_IL_FILTER ||
			   push_root(&builder, clause->filter_start)));
	TRY_ALLOC(push_root(&builder, 0));
	while (builder.stack.n)
		TRY_ALLOC(visit(&builder, builder.stack.at[--builder.stack.n]));
	out->entry_key = entry_key(&builder);
	return NULL;
}

void pgs_il_graph_fini(struct pgs_il_graph *graph)
{
	pgs_vec_fini(&graph->blocks);
	pgs_vec_fini(&graph->edges);
	pgs_vec_fini(&graph->tree);
}

struct pgs_il_block *pgs_il_block_at(const struct pgs_il_graph *graph, uint64_t offset)
{
	return offset < graph->size ? &graph->blocks.at[index_at(graph, offset)] : NULL;
}

uint64_t pgs_il_edge_target(const struct pgs_il_graph *graph, const struct pgs_il_edge *edge)
{
	if (edge->kind == PGS_IL_EDGE_EXIT && !edge->to)
		return graph->entry_key;
	return graph->blocks.at[edge->to].start;
}
