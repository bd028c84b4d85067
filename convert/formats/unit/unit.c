/* Orders the blocks of a unit, and frees it. */
#include "formats/unit/unit.h"

struct pgs_err *pgs_unit_order_blocks(struct pgs_unit_function *function)
{
	size_t n = function->blocks.n, depth = 1;
	AUTO_FREE uint32_t *stack = calloc(2 * n, sizeof(*stack));
	AUTO_FREE bool *seen = calloc(n, sizeof(*seen));
	TRY_ALLOC(stack && seen);
	uint32_t *followed = stack + n;
	while (depth) {
		uint32_t at = stack[depth - 1];
		const struct pgs_unit_block *block = &function->blocks.at[at];
		if (followed[at] == block->arcs) {
			TRY_ALLOC(pgs_vec_push(&function->order, stack[--depth]));
			continue;
		}
		uint32_t to = function->arcs.at[block->first_arc + followed[at]++].to;
		if (!seen[to])
			stack[depth++] = to;
		seen[to] = true;
	}
	for (uint32_t *low = function->order.at, *high = low + function->order.n - 1; low < high;) {
		uint32_t block = *low;
		*low++ = *high;
		*high-- = block;
	}
	return NULL;
}

uint64_t pgs_unit_total(const struct pgs_unit_function *function, uint32_t block)
{
	uint64_t runs = 0;
	pgs_unit_each_arc(arc, function, block)
		runs = pgs_sat_add(runs, arc->total);
	return runs;
}

void pgs_unit_fini(struct pgs_unit *unit)
{
	pgs_vec_each(function, &unit->functions) {
		pgs_vec_fini(&function->blocks);
		pgs_vec_fini(&function->arcs);
		pgs_table_fini(&function->values);
		pgs_vec_fini(&function->common);
		pgs_vec_fini(&function->statements);
		pgs_vec_fini(&function->frames);
		pgs_vec_fini(&function->order);
	}
	pgs_vec_fini(&unit->functions);
	pgs_pool_fini(&unit->pool);
}
