#include "analysis/lower_paths.h"

/* The matrix grows with the square of this, to 8 MB. */
#define MAX_BLOCKS 8192

struct link {
	uint32_t to, next; /* `next` is 1 + the index of the block's next link, or 0 */
};

struct node {
	uint32_t links, unvisited_links; /* like struct link's `next` */
	uint32_t indirect_jumps; /* how many lead here */
	uint32_t parent;
	enum { UNSEEN, OPEN, DONE } state;
};

struct graph {
	const struct pgs_native_function *code;
	struct node *nodes;
	PGS_VEC(struct link) links;
};

static void graph_fini(struct graph *graph)
{
	free(graph->nodes);
	pgs_vec_fini(&graph->links);
}

uint32_t pgs_block_at(const struct pgs_native_function *code, uint64_t vaddr)
{
	size_t before = pgs_vec_count_up_to(&code->blocks, vaddr, vaddr);
	if (!before ||
	    vaddr - code->blocks.at[before - 1].vaddr >= code->blocks.at[before - 1].size)
		return PGS_NO_BLOCK;
	return (uint32_t)before - 1;
}

static bool link_blocks(struct graph *graph, uint32_t from, uint32_t to)
{
	if (from == PGS_NO_BLOCK || to == PGS_NO_BLOCK)
		return true;
	if (!pgs_vec_push(&graph->links, (struct link){ to, graph->nodes[from].links }))
		return false;
	graph->nodes[from].links = graph->nodes[from].unvisited_links = (uint32_t)graph->links.n;
	return true;
}

static struct pgs_err *link_direct_flow(struct graph *graph)
{
	const struct pgs_native_function *code = graph->code;
	for (uint32_t i = 0; i < code->blocks.n; i++) {
		const struct pgs_block *block = &code->blocks.at[i];
		if (!block->insn_count)
			continue;
		const struct pgs_insn *last =
			&code->insns.at[block->first_insn + block->insn_count - 1].insn;
		if (last->flow == PGS_FLOW_CONDITIONAL || last->flow == PGS_FLOW_JUMP)
			TRY_ALLOC(link_blocks(graph, i, pgs_block_at(code, last->target)));
		if (last->flow == PGS_FLOW_NEXT || last->flow == PGS_FLOW_CONDITIONAL ||
		    last->flow == PGS_FLOW_CALL || last->flow == PGS_FLOW_INDIRECT_CALL)
			TRY_ALLOC(link_blocks(graph, i,
					      pgs_block_at(code, last->vaddr + last->size)));
	}
	return NULL;
}

/* Several indirect jumps to one block are an interpreter's dispatch, which closes its loop. */
static struct pgs_err *link_switches(struct graph *graph)
{
	const struct pgs_native_function *code = graph->code;
	for (int linking = 0; linking <= 1; linking++) {
		pgs_vec_each(edge, &code->edges) {
			uint32_t to = pgs_block_at(code, edge->to);
			if (edge->flow != PGS_FLOW_INDIRECT_JUMP || to == PGS_NO_BLOCK)
				continue;
			if (!linking)
				graph->nodes[to].indirect_jumps++;
			else if (graph->nodes[to].indirect_jumps == 1)
				TRY_ALLOC(link_blocks(graph, pgs_block_at(code, edge->from), to));
		}
	}
	return NULL;
}

/* A successor that is still open heads a loop. */
static void finish(struct pgs_paths *paths, struct graph *graph, uint32_t block)
{
	uint64_t *row = paths->reach + block * paths->row_words;
	row[block / 64] |= 1ULL << block % 64;
	for (uint32_t i = graph->nodes[block].links; i; i = graph->links.at[i - 1].next) {
		uint32_t to = graph->links.at[i - 1].to;
		if (graph->nodes[to].state == OPEN)
			paths->loop_heads[block] = to + 1;
		for (size_t k = 0; graph->nodes[to].state == DONE && k < paths->row_words; k++)
			row[k] |= paths->reach[to * paths->row_words + k];
	}
	graph->nodes[block].state = DONE;
}

static void search_from(struct pgs_paths *paths, struct graph *graph, uint32_t root)
{
	graph->nodes[root].parent = PGS_NO_BLOCK;
	for (uint32_t block = root; block != PGS_NO_BLOCK;) {
		struct node *node = &graph->nodes[block];
		node->state = OPEN;
		if (!node->unvisited_links) {
			finish(paths, graph, block);
			block = node->parent;
			continue;
		}
		struct link link = graph->links.at[node->unvisited_links - 1];
		node->unvisited_links = link.next;
		if (graph->nodes[link.to].state == UNSEEN) {
			graph->nodes[link.to].parent = block;
			block = link.to;
		}
	}
}

static uint64_t flow_between(const struct pgs_native_function *code, const struct pgs_block *from,
			     const struct pgs_block *to)
{
	const struct pgs_insn *last = &code->insns.at[from->first_insn + from->insn_count - 1].insn;
	for (size_t i = pgs_vec_count_up_to(&code->edges, from, last->vaddr);
	     i && code->edges.at[i - 1].from == last->vaddr; i--) {
		if (code->edges.at[i - 1].to == to->vaddr)
			return code->edges.at[i - 1].count;
	}
	return from->count;
}

static void count_entries(struct pgs_paths *paths, const struct pgs_native_function *code)
{
	for (uint32_t block = 0; block < code->blocks.n; block++)
		paths->entries[block] = code->blocks.at[block].count;
	for (uint32_t latch = 0; latch < code->blocks.n; latch++) {
		uint32_t head = pgs_paths_loop_head(paths, latch);
		if (head == PGS_NO_BLOCK)
			continue;
		uint64_t back = flow_between(code, &code->blocks.at[latch], &code->blocks.at[head]);
		paths->entries[head] -= PGS_MIN(paths->entries[head], back);
	}
}

struct pgs_err *pgs_paths_init(struct pgs_paths *paths, const struct pgs_native_function *code)
{
	size_t n = code->blocks.n;
	*paths = (struct pgs_paths){ .row_words = (n + 63) / 64 };
	if (!n || n > MAX_BLOCKS)
		return NULL;
	AUTO(graph_fini) struct graph graph = { .code = code };
	TRY_ALLOC(graph.nodes = calloc(n, sizeof(*graph.nodes)));
	TRY_ALLOC(pgs_vec_reserve(&graph.links, 2 * n));
	TRY(link_direct_flow(&graph));
	TRY(link_switches(&graph));
	TRY_ALLOC(paths->reach = calloc(n * paths->row_words, sizeof(*paths->reach)));
	TRY_ALLOC(paths->loop_heads = calloc(n, sizeof(*paths->loop_heads)));
	for (uint32_t block = 0; block < n; block++) {
		if (graph.nodes[block].state == UNSEEN)
			search_from(paths, &graph, block);
	}
	TRY_ALLOC(paths->entries = calloc(n, sizeof(*paths->entries)));
	count_entries(paths, code);
	return NULL;
}

void pgs_paths_fini(struct pgs_paths *paths)
{
	free(paths->reach);
	free(paths->loop_heads);
	free(paths->entries);
}

static bool leads_to(const struct pgs_paths *paths, uint32_t from, uint32_t to)
{
	return paths->reach[from * paths->row_words + to / 64] >> to % 64 & 1;
}

bool pgs_paths_join(const struct pgs_paths *paths, uint32_t a, uint32_t b)
{
	return !paths->reach || leads_to(paths, a, b) || leads_to(paths, b, a);
}

uint32_t pgs_paths_loop_head(const struct pgs_paths *paths, uint32_t latch)
{
	return paths->reach && paths->loop_heads[latch] ? paths->loop_heads[latch] - 1 :
							  PGS_NO_BLOCK;
}

uint64_t pgs_paths_entries(const struct pgs_paths *paths, uint32_t head)
{
	return paths->entries[head];
}

bool pgs_paths_guards(const struct pgs_paths *paths, uint32_t guard, uint32_t latch)
{
	uint32_t head = pgs_paths_loop_head(paths, latch);
	return head != PGS_NO_BLOCK && guard != head && leads_to(paths, guard, head);
}
