/* Turns a record's elements into observations. */
#include "native/observations.h"

struct gathering {
	struct pgs_binary *file; /* set where offsets are file offsets */
	uint64_t base, outside;
	bool stray; /* the binary lacks the function */
	bool by_name;
	pgs_observations *observations;
};

static bool address_of(const struct gathering *gathering, uint64_t offset, uint64_t *vaddr)
{
	/* The last address is left out so that every function has an end. */
	*vaddr = gathering->base + offset;
	return !gathering->stray &&
	       (!gathering->file || pgs_binary_vaddr_of(gathering->file, offset, vaddr)) &&
	       *vaddr != UINT64_MAX;
}

static bool add(struct gathering *gathering, enum pgs_observation_kind kind, uint64_t vaddr,
		uint64_t other, uint64_t count, const struct pgs_handle *handle)
{
	if (!count)
		return true;
	bool by_name =
		gathering->by_name && (kind == PGS_OBSERVED_EDGE || kind == PGS_OBSERVED_COUNTED);
	return pgs_vec_push(gathering->observations,
			    (struct pgs_observation){ vaddr, other, count, handle, kind, by_name });
}

static bool counts_code(const struct pgs_element *element)
{
	return element->kind == PGS_KIND_RUN || element->kind == PGS_KIND_BLOCK ||
	       element->kind == PGS_KIND_EDGE ||
	       (element->kind == PGS_KIND_TIME && element->layer == PGS_LAYER_TIMER);
}

/* False when memory runs out. */
static bool gather_element(struct gathering *g, const struct pgs_element *element, uint64_t count)
{
	uint64_t at, to;
	if (!address_of(g, element->offset, &at)) {
		g->outside = pgs_sat_add(g->outside, counts_code(element) ? count : 0);
		return true;
	}
	switch (element->kind) {
	case PGS_KIND_RUN:
		return !address_of(g, element->other, &to) || to < at ||
		       (add(g, PGS_OBSERVED_RUN_START, at, 0, count, NULL) &&
			add(g, PGS_OBSERVED_RUN_END, to, 0, count, NULL));
	case PGS_KIND_TARGET:
	case PGS_KIND_BRANCH:
	case PGS_KIND_EDGE:
		if (element->handle)
			return add(g, PGS_OBSERVED_BRANCH, at, 0, count, element->handle);
		return element->kind == PGS_KIND_TARGET || !address_of(g, element->other, &to) ||
		       (add(g,
			    element->kind == PGS_KIND_EDGE ? PGS_OBSERVED_EDGE :
							     PGS_OBSERVED_BRANCH,
			    at, to, count, NULL) &&
			add(g, PGS_OBSERVED_ARRIVAL, to, at, count, NULL));
	case PGS_KIND_TIME:
		return add(g, PGS_OBSERVED_SAMPLES, at, element->weight, element->count, NULL) &&
		       (element->layer != PGS_LAYER_TIMER || element->index == PGS_INDEX_REPAIRED ||
			add(g, PGS_OBSERVED_TICKS, at, 0, count, NULL));
	case PGS_KIND_BLOCK:
		return add(g, PGS_OBSERVED_COUNTED, at, 0, count, NULL);
	case PGS_KIND_ENTRY:
		return add(g, PGS_OBSERVED_ENTRY, at, element->index == PGS_INDEX_REPAIRED, count,
			   NULL);
	case PGS_KIND_TYPE:
		return !element->handle || add(g, PGS_OBSERVED_TYPE, at, 0, count, element->handle);
	case PGS_KIND_VALUE:
		return add(g, PGS_OBSERVED_SIZE, at, element->other, count, NULL);
	default:
		return true;
	}
}

struct pgs_err *pgs_native_gather(const struct pgs_derivation *derivation,
				  const struct pgs_function *record, bool placed,
				  pgs_observations *observations)
{
	const struct pgs_native_options *options = derivation->options;
	struct gathering gathering = { .observations = observations,
				       .by_name = record->key.basis == PGS_BASIS_FUNCTION };
	if (record->key.basis == PGS_BASIS_FILE_OFF)
		gathering.file = derivation->native->binary;
	else if (placed)
		gathering.stray =
			!pgs_native_place(derivation->native->binary, record, 0, &gathering.base);
	pgs_table_each(const struct pgs_element, element, &record->elements) {
		uint64_t count = options->weights ? element->weight : pgs_element_shown(element);
		if (element->layer < PGS_LAYER_NR && options->layers >> element->layer & 1)
			TRY_ALLOC(gather_element(&gathering, element, count));
	}
	derivation->native->outside = pgs_sat_add(derivation->native->outside, gathering.outside);
	return NULL;
}
