/* Turns a record's elements into facts. */
#include "analysis/native_facts.h"

struct gathering {
	struct pgs_binary *file; /* set where offsets are file offsets */
	uint64_t base;
	bool by_name;
	pgs_facts *facts;
};

static bool address_of(const struct gathering *gathering, uint64_t offset, uint64_t *vaddr)
{
	/* The last address is left out so that every function has an end. */
	*vaddr = gathering->base + offset;
	return (!gathering->file || pgs_binary_vaddr_of(gathering->file, offset, vaddr)) &&
	       *vaddr != UINT64_MAX;
}

static bool add(struct gathering *gathering, enum pgs_fact_kind kind, uint64_t vaddr,
		uint64_t other, uint64_t count, const struct pgs_handle *handle)
{
	if (!count)
		return true;
	bool by_name = gathering->by_name && (kind == PGS_FACT_EDGE || kind == PGS_FACT_COUNTED);
	return pgs_vec_push(gathering->facts,
			    (struct pgs_fact){ vaddr, other, count, handle, kind, by_name });
}

/* False when memory runs out. */
static bool gather_element(struct gathering *g, const struct pgs_element *element, uint64_t count)
{
	uint64_t at, to;
	if (!address_of(g, element->offset, &at))
		return true;
	switch (element->kind) {
	case PGS_KIND_RUN:
		return !address_of(g, element->other, &to) || to < at ||
		       (add(g, PGS_FACT_RUN_START, at, 0, count, NULL) &&
			add(g, PGS_FACT_RUN_END, to, 0, count, NULL));
	case PGS_KIND_TARGET:
	case PGS_KIND_BRANCH:
	case PGS_KIND_EDGE:
		if (element->handle)
			return add(g, PGS_FACT_BRANCH, at, 0, count, element->handle);
		return element->kind == PGS_KIND_TARGET || !address_of(g, element->other, &to) ||
		       (add(g, element->kind == PGS_KIND_EDGE ? PGS_FACT_EDGE : PGS_FACT_BRANCH, at,
			    to, count, NULL) &&
			add(g, PGS_FACT_ARRIVAL, to, at, count, NULL));
	case PGS_KIND_TIME:
		return add(g, PGS_FACT_SAMPLES, at, element->weight, element->count, NULL) &&
		       (element->layer != PGS_LAYER_TIMER || element->index == PGS_INDEX_REPAIRED ||
			add(g, PGS_FACT_TICKS, at, 0, count, NULL));
	case PGS_KIND_BLOCK:
		return add(g, PGS_FACT_COUNTED, at, 0, count, NULL);
	case PGS_KIND_ENTRY:
		return add(g, PGS_FACT_ENTRY, at, element->index == PGS_INDEX_REPAIRED, count,
			   NULL);
	case PGS_KIND_TYPE:
		return !element->handle || add(g, PGS_FACT_TYPE, at, 0, count, element->handle);
	default:
		return true;
	}
}

struct pgs_err *pgs_native_gather(const struct pgs_derivation *derivation,
				  const struct pgs_function *record, bool placed, pgs_facts *facts)
{
	const struct pgs_native_options *options = derivation->options;
	struct gathering gathering = { .facts = facts,
				       .by_name = record->key.basis == PGS_BASIS_FUNCTION };
	if (record->key.basis == PGS_BASIS_FILE_OFF)
		gathering.file = derivation->native->binary;
	else if (placed)
		pgs_native_place(derivation->native->binary, record, 0, &gathering.base);
	pgs_table_each(const struct pgs_element, element, &record->elements) {
		uint64_t count = options->weights ? element->weight : pgs_element_shown(element);
		if (element->layer < PGS_LAYER_NR && options->layers >> element->layer & 1)
			TRY_ALLOC(gather_element(&gathering, element, count));
	}
	return NULL;
}
