/*
 * The flow graph of one function, with its counts. It knows no instruction set: a builder makes it
 * from machine code or from IL, and inference, repair and the check work on it alone.
 *
 * Nodes and links are named by their indexes, which never change, so a builder keeps what else it
 * knows in arrays beside them. Pointers to either last until the next one is added. Node 0 is
 * PGS_OUTSIDE, and the code follows in the order of its offsets. Links may be parallel, and a
 * node's are listed newest first.
 *
 * A count is measured, or else is for inference to find; a measured 0 is a fact. Flow is conserved
 * when each node's count equals both what enters it and what leaves it, at PGS_OUTSIDE too.
 *
 * A zeroed graph is empty. Functions that return bool fail only when memory runs out, unless they
 * answer a question. None recurses.
 */
#pragma once

#include "base/err.h"
#include "base/vec.h"

/* The node that stands for all that is not the function. Entries leave it, and exits reach it. */
#define PGS_OUTSIDE 0

struct pgs_node {
	uint64_t offset; /* of its first instruction */
	uint64_t count;
	/* How many chances of being seen one execution has; 0 if the count was not measured. */
	uint32_t exposure;
	uint32_t first_out, first_in; /* heads of lists of links, which end with PGS_NO_LINK */
};

#define PGS_NO_LINK UINT32_MAX

enum pgs_link_kind {
	PGS_LINK_PLAIN, /* inside the function, or a call of it, or a return or tail call from it */
	PGS_LINK_SIDE, /* to or from a part that lies elsewhere, or into an exception handler */
	PGS_LINK_THROW, /* out by an exception, or by a call that never returns */
};

struct pgs_link {
	uint32_t from, to;
	uint64_t count;
	enum pgs_link_kind kind;
	bool measured;
	bool guessed; /* with `measured`: its count stands only where nothing else says otherwise */
	bool unlikely; /* inference sends flow here only if there is no other way */
	uint32_t next_out, next_in;
};

struct pgs_graph {
	PGS_VEC(struct pgs_node) nodes;
	PGS_VEC(struct pgs_link) links;
	bool inflated; /* a count may be many times too high, as a timer's or a source line's */
	uint32_t most_trips; /* of a loop whose entry was not seen; 0 if it was entered just once */
	double unit; /* what one observation adds to a count; 0 for exact counts */
	uint64_t work; /* the most steps that one solving took; tests watch how it grows */
};

#define pgs_each_out(link, graph, node)                                                        \
	for (struct pgs_link *link = pgs_graph_link(graph, (graph)->nodes.at[node].first_out); \
	     link; link = pgs_graph_link(graph, link->next_out))
#define pgs_each_in(link, graph, node)                                                        \
	for (struct pgs_link *link = pgs_graph_link(graph, (graph)->nodes.at[node].first_in); \
	     link; link = pgs_graph_link(graph, link->next_in))

static inline struct pgs_link *pgs_graph_link(const struct pgs_graph *graph, uint32_t index)
{
	return index == PGS_NO_LINK ? NULL : &graph->links.at[index];
}

bool pgs_graph_add_node(struct pgs_graph *graph, struct pgs_node node);
bool pgs_graph_add_link(struct pgs_graph *graph, struct pgs_link link);
bool pgs_graph_copy(struct pgs_graph *to, const struct pgs_graph *from);
void pgs_graph_fini(struct pgs_graph *graph);

uint32_t pgs_graph_out_degree(const struct pgs_graph *graph, uint32_t node);
uint64_t pgs_graph_inflow(const struct pgs_graph *graph, uint32_t node);
uint64_t pgs_graph_outflow(const struct pgs_graph *graph, uint32_t node);

/* Of the nodes before `end`, the last that starts at or before an offset; or PGS_OUTSIDE. */
uint32_t pgs_graph_node_at(const struct pgs_graph *graph, size_t end, uint64_t offset);

/*
 * A breadth-first tree from the outside, or to it, which takes unlikely links last. Lists its nodes
 * in `order`, parents first, and returns how many. `via` gets each node's link with its parent, or
 * PGS_NO_LINK. Both have room for every node.
 */
size_t pgs_graph_span(const struct pgs_graph *graph, bool forward, uint32_t *order, uint32_t *via);

/* Marks what flow reaches from `start`, and stops at marked nodes. `stack` has room for all. */
void pgs_graph_mark_reached(const struct pgs_graph *graph, uint32_t start, uint32_t *stack,
			    bool *reached);

/* What a depth-first search finds, whatever the counts. It takes a bit for each pair of nodes. */
struct pgs_loops {
	uint32_t *heads; /* by node: the head of a loop that it closes, or PGS_OUTSIDE */
	uint64_t *reach;
	size_t row_words;
};

/* Call pgs_loops_fini() also after a failure. */
bool pgs_loops_init(struct pgs_loops *loops, const struct pgs_graph *graph);
void pgs_loops_fini(struct pgs_loops *loops);

/* Whether `to` is `from`, or can follow it inside the function without going round a loop. */
static inline bool pgs_leads_to(const struct pgs_loops *loops, uint32_t from, uint32_t to)
{
	return loops->reach[from * loops->row_words + to / 64] >> to % 64 & 1;
}

/* How many standard deviations of sampling noise two counts may differ by. */
#define PGS_NOISE_DEVIATIONS 3

/*
 * Whether two counts differ by no more than `tolerance` times the larger, plus sampling noise, plus
 * one for a call that was under way when counting began or ended.
 */
bool pgs_counts_agree(uint64_t a, uint64_t b, double tolerance, double unit);

/* At PGS_OUTSIDE, the inflow is the function's exits, and the outflow and count are its entries. */
struct pgs_imbalance {
	uint32_t node;
	uint64_t offset, inflow, count, outflow;
};

/*
 * The sum of the gaps at the nodes whose counts and flows do not agree; if there are any, gives the
 * worst. Every link must have a count; see pgs_graph_complete().
 */
uint64_t pgs_graph_imbalance(const struct pgs_graph *graph, double tolerance,
			     struct pgs_imbalance *worst);

static inline bool pgs_graph_consistent(const struct pgs_graph *graph, double tolerance,
					struct pgs_imbalance *worst)
{
	return !pgs_graph_imbalance(graph, tolerance, worst);
}
