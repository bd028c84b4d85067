#include "analysis/export_entries.h"

uint64_t pgs_export_entries(const struct pgs_function *function)
{
	uint64_t count = pgs_export_count(function, PGS_KIND_ENTRY), first = UINT64_MAX;
	if (count)
		return count;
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
