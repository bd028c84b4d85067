/*
 * The basis is a spanning tree, under a root that dear artificial arcs join to every node. The tree
 * stays strongly feasible (each node can send flow to the root), so degenerate pivots cannot cycle.
 */
#include "analysis/flow_solver.h"

#define NONE UINT32_MAX
/* How many arcs are priced before the best of them enters. */
#define PRICING_BATCH 64

/* The sign of the change that an arc's flow could take. */
enum { FULL = -1, IN_TREE = 0, EMPTY = 1 };

struct arc {
	uint32_t from, to;
	int64_t capacity, cost, flow;
	int state;
};

struct node {
	int64_t potential;
	uint32_t parent, arc, size; /* the arc to the parent; the nodes in this subtree */
	uint32_t child, next, previous;
};

struct simplex {
	struct node *nodes;
	struct arc *arcs;
	uint32_t arc_count, next_priced;
};

static void simplex_fini(struct simplex *s)
{
	free(s->nodes);
	free(s->arcs);
}

static void attach(struct simplex *s, uint32_t node, uint32_t parent, uint32_t arc)
{
	struct node *n = &s->nodes[node];
	n->parent = parent;
	n->arc = arc;
	n->previous = NONE;
	n->next = s->nodes[parent].child;
	if (n->next != NONE)
		s->nodes[n->next].previous = node;
	s->nodes[parent].child = node;
}

static void detach(struct simplex *s, uint32_t node)
{
	const struct node *n = &s->nodes[node];
	if (n->previous == NONE)
		s->nodes[n->parent].child = n->next;
	else
		s->nodes[n->previous].next = n->next;
	if (n->next != NONE)
		s->nodes[n->next].previous = n->previous;
}

static int64_t reduced_cost(const struct simplex *s, const struct arc *arc)
{
	return arc->cost + s->nodes[arc->from].potential - s->nodes[arc->to].potential;
}

static uint32_t choose_entering(struct simplex *s)
{
	uint32_t best = NONE;
	int64_t best_gain = 0;
	for (uint32_t priced = 1; priced <= s->arc_count; priced++) {
		const struct arc *arc = &s->arcs[s->next_priced];
		int64_t gain = -arc->state * reduced_cost(s, arc);
		if (gain > best_gain) {
			best_gain = gain;
			best = s->next_priced;
		}
		if (++s->next_priced == s->arc_count)
			s->next_priced = 0;
		if (best != NONE && priced % PRICING_BATCH == 0)
			break;
	}
	return best;
}

static uint32_t common_ancestor(const struct simplex *s, uint32_t a, uint32_t b)
{
	while (a != b) {
		if (s->nodes[a].size < s->nodes[b].size)
			a = s->nodes[a].parent;
		else
			b = s->nodes[b].parent;
	}
	return a;
}

/* How much more can go from a node to its parent, or the other way. */
static int64_t room(const struct simplex *s, uint32_t node, bool upward)
{
	const struct arc *arc = &s->arcs[s->nodes[node].arc];
	return (arc->from == node) == upward ? arc->capacity - arc->flow : arc->flow;
}

static void send_up(struct simplex *s, uint32_t node, uint32_t top, int64_t amount)
{
	for (; amount && node != top; node = s->nodes[node].parent) {
		struct arc *arc = &s->arcs[s->nodes[node].arc];
		arc->flow += arc->from == node ? amount : -amount;
	}
}

static void shift_potentials(struct simplex *s, uint32_t top, int64_t change)
{
	for (uint32_t node = top;;) {
		s->nodes[node].potential += change;
		if (s->nodes[node].child != NONE) {
			node = s->nodes[node].child;
			continue;
		}
		while (node != top && s->nodes[node].next == NONE)
			node = s->nodes[node].parent;
		if (node == top)
			return;
		node = s->nodes[node].next;
	}
}

/* Cuts off the subtree of `cut`, and hangs it by its node `inner` from the entering arc. */
static void rehang(struct simplex *s, uint32_t cut, uint32_t inner, uint32_t entering, uint32_t top)
{
	const struct arc *arc = &s->arcs[entering];
	uint32_t parent = arc->from == inner ? arc->to : arc->from, moved = s->nodes[cut].size;
	int64_t change = arc->to == inner ? reduced_cost(s, arc) : -reduced_cost(s, arc);
	for (uint32_t node = s->nodes[cut].parent; node != top; node = s->nodes[node].parent)
		s->nodes[node].size -= moved;
	for (uint32_t node = parent; node != top; node = s->nodes[node].parent)
		s->nodes[node].size += moved;
	for (uint32_t node = inner, above = 0; parent != cut;) {
		struct node old = s->nodes[node];
		detach(s, node);
		attach(s, node, parent, entering);
		s->nodes[node].size = moved - above;
		above = old.size;
		parent = node;
		entering = old.arc;
		node = old.parent;
	}
	shift_potentials(s, inner, change);
}

static void pivot(struct simplex *s, uint32_t entering)
{
	struct arc *arc = &s->arcs[entering];
	uint32_t tail = arc->state == EMPTY ? arc->from : arc->to;
	uint32_t head = arc->state == EMPTY ? arc->to : arc->from;
	uint32_t top = common_ancestor(s, tail, head), cut = NONE, inner = tail;
	int64_t amount = arc->capacity;
	/* Of the arcs that block, the last on the way round from the top leaves. */
	for (uint32_t node = tail; node != top; node = s->nodes[node].parent) {
		if (room(s, node, false) < amount) {
			amount = room(s, node, false);
			cut = node;
		}
	}
	for (uint32_t node = head; node != top; node = s->nodes[node].parent) {
		if (room(s, node, true) <= amount) {
			amount = room(s, node, true);
			cut = node;
			inner = head;
		}
	}
	arc->flow += arc->state * amount;
	send_up(s, tail, top, -amount);
	send_up(s, head, top, amount);
	if (cut == NONE) {
		arc->state = -arc->state;
		return;
	}
	struct arc *leaving = &s->arcs[s->nodes[cut].arc];
	leaving->state = leaving->flow ? FULL : EMPTY;
	arc->state = IN_TREE;
	rehang(s, cut, inner, entering, top);
}

static void plant(struct simplex *s, const int64_t *supplies, uint32_t root, const pgs_arcs *arcs)
{
	int64_t dear = 1;
	for (uint32_t i = 0; i < s->arc_count; i++) {
		const struct pgs_arc *arc = &arcs->at[i];
		/* An arc without capacity is never priced. */
		s->arcs[i] = (struct arc){ arc->from, arc->to, arc->capacity,
					   arc->cost, 0,       arc->capacity ? EMPTY : IN_TREE };
		dear += arc->cost;
	}
	s->nodes[root] = (struct node){ .parent = NONE, .size = root + 1, .child = NONE };
	for (uint32_t node = 0; node < root; node++) {
		bool gives = supplies[node] >= 0;
		s->arcs[s->arc_count + node] = (struct arc){ .from = gives ? node : root,
							     .to = gives ? root : node,
							     .capacity = PGS_UNBOUNDED,
							     .cost = dear,
							     .flow = llabs(supplies[node]) };
		s->nodes[node] = (struct node){ .potential = gives ? -dear : dear,
						.size = 1,
						.child = NONE };
		attach(s, node, root, s->arc_count + node);
	}
}

struct pgs_err *pgs_min_cost_flow(const int64_t *supplies, uint32_t node_count, pgs_arcs *arcs)
{
	if (arcs->n + node_count >= 1U << 29)
		return pgs_errf(PGS_ELIMIT, "a flow network of %zu arcs is too large", arcs->n);
	AUTO(simplex_fini) struct simplex s = { .arc_count = (uint32_t)arcs->n };
	TRY_ALLOC(s.nodes = calloc(node_count + 1, sizeof(*s.nodes)));
	TRY_ALLOC(s.arcs = calloc(arcs->n + node_count + 1, sizeof(*s.arcs)));
	plant(&s, supplies, node_count, arcs);
	for (uint32_t entering; (entering = choose_entering(&s)) != NONE;)
		pivot(&s, entering);
	for (uint32_t node = 0; node < node_count; node++) {
		if (s.arcs[s.arc_count + node].flow)
			return pgs_errf(PGS_EMISMATCH, "no flow meets the supplies");
	}
	for (uint32_t i = 0; i < s.arc_count; i++)
		arcs->at[i].flow = s.arcs[i].flow;
	return NULL;
}
