/* Turns offsets and handles into addresses and names. */
#include "analysis/native_facts.h"
#include "base/text.h"
#include "binary/binaries.h"
#include "binary/symbols.h"

struct known_binary {
	const struct pgs_module *module;
	struct pgs_binary *binary;
};

void pgs_derivation_init(struct pgs_derivation *derivation)
{
	derivation->binaries = PGS_TABLE(struct known_binary, binary);
}

/* BOLT writes a local function as NAME/N or NAME/FILE/N, and a stub as NAME@PLT. */
static bool place_name(struct pgs_binary *binary, const char *name, uint64_t *vaddr)
{
	if (pgs_binary_function_named(binary, name, 0, vaddr))
		return true;
	AUTO_FREE char *plain = strndup(name, strcspn(name, "/"));
	if (!plain)
		return false;
	if (pgs_ends_with(plain, "@PLT"))
		memcpy(strrchr(plain, '@'), "@plt", sizeof("@plt"));
	uint64_t number;
	if (strchr(name, '/') && pgs_parse_u64(strchr(name, '/') + 1, 10, &number))
		return pgs_binary_function_named(binary, plain, number - 1, vaddr);
	return !pgs_binary_function_named(binary, plain, 1, vaddr) &&
	       pgs_binary_function_named(binary, plain, 0, vaddr);
}

bool pgs_native_place(struct pgs_binary *binary, const struct pgs_function *record, uint64_t offset,
		      uint64_t *vaddr)
{
	if (record->key.basis == PGS_BASIS_FILE_OFF && binary)
		return pgs_binary_vaddr_of(binary, offset, vaddr);
	uint64_t base = 0;
	if (record->key.basis == PGS_BASIS_FUNCTION &&
	    !(binary && place_name(binary, record->key.name, &base)))
		return false;
	*vaddr = base + offset;
	return true;
}

struct gathering {
	struct pgs_binary *file; /* set where offsets are file offsets */
	uint64_t base;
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
	return !count || pgs_vec_push(gathering->facts,
				      (struct pgs_fact){ vaddr, other, count, handle, kind });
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
		       (element->layer != PGS_LAYER_TIMER ||
			add(g, PGS_FACT_TICKS, at, 0, count, NULL));
	case PGS_KIND_BLOCK:
		return add(g, PGS_FACT_COUNTED, at, 0, count, NULL);
	case PGS_KIND_ENTRY:
		return add(g, PGS_FACT_ENTRY, at, 0, count, NULL);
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
	struct gathering gathering = { .facts = facts };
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

static struct pgs_err *binary_of(struct pgs_derivation *derivation, const struct pgs_module *module,
				 struct pgs_binary **out)
{
	*out = module == derivation->native->module ? derivation->native->binary : NULL;
	if (module == derivation->native->module || module->space != PGS_SPACE_NATIVE)
		return NULL;
	struct known_binary *known = pgs_table_find(&derivation->binaries, (const void *)&module);
	if (!known) {
		TRY_ALLOC(known = pgs_table_put(&derivation->binaries, (const void *)&module));
		pgs_err_free(pgs_binaries_find(derivation->ctx->binaries, module, &known->binary));
	}
	*out = known->binary;
	return NULL;
}

static struct pgs_err *name_type(struct pgs_pool *pool, struct pgs_binary *binary,
				 struct pgs_tally *tally)
{
	const struct pgs_symbol *vtable = pgs_binary_object_at(binary, tally->vaddr);
	TRY_ALLOC(tally->symbol = pgs_intern(pool, vtable ? vtable->name : ""));
	return NULL;
}

struct pgs_err *pgs_native_tally(struct pgs_derivation *derivation,
				 const struct pgs_native_function *function,
				 const struct pgs_fact *fact, struct pgs_tally *out)
{
	const struct pgs_handle *handle = fact->handle;
	struct pgs_binary *binary = derivation->native->binary;
	*out = (struct pgs_tally){ derivation->native->module, fact->other, fact->count, "", "" };
	if (handle) {
		const struct pgs_function *record = handle->function;
		out->module = record ? record->key.module : NULL;
		out->vaddr = handle->offset;
		out->name = handle->name;
		if (!record)
			return NULL;
		if (!*out->name && !handle->offset)
			out->name = record->key.name;
		TRY(binary_of(derivation, out->module, &binary));
		if (!pgs_native_place(binary, record, handle->offset, &out->vaddr)) {
			out->module = NULL;
			return NULL;
		}
	} else if (function->unplaced) {
		out->name = out->vaddr ? "" : function->name;
		out->module = NULL;
	}
	if (!binary)
		return NULL;
	if (fact->kind == PGS_FACT_TYPE)
		return name_type(&derivation->native->pool, binary, out);
	const struct pgs_symbol *symbol = pgs_binary_function_at(binary, out->vaddr);
	if (symbol && symbol->vaddr == out->vaddr && *symbol->name)
		out->name = symbol->name;
	return NULL;
}
