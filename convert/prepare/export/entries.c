/* How often an exported function or inlined instance was entered. */
#include "prepare/export/export.h"

uint64_t pgs_export_first_count(const struct pgs_function *function)
{
	uint64_t count = 0, first = UINT64_MAX;
	pgs_table_each(const struct pgs_element, line, &function->elements) {
		if (line->kind == PGS_KIND_BLOCK && line->count) {
			first = line->offset;
			count = line->count;
			break;
		}
	}
	pgs_vec_each(inlined, &function->inlined) {
		if ((*inlined)->key.call_offset >= first)
			break;
		uint64_t of_inlined = pgs_export_entries(*inlined);
		if (of_inlined)
			return of_inlined;
	}
	return count;
}

uint64_t pgs_export_entries(const struct pgs_function *function)
{
	uint64_t count =
		pgs_export_count(function, PGS_KIND_ENTRY) ?: pgs_export_first_count(function);
	if (!function->key.caller)
		return count;
	/* The first line that is left of it may be in a loop. */
	struct pgs_element key = { .offset = function->key.call_offset, .kind = PGS_KIND_BLOCK };
	const struct pgs_element *call = pgs_table_find(&function->key.caller->elements, &key);
	return call && call->count ? PGS_MIN(count, call->count) : count;
}
