/* Groups a method's elements by site, and makes .NET's counts and tables of them. */
#include "dotnet/elements/elements.h"

#include "dotnet/elements/record.h"

/* An element of the schema, under the .NET element that it goes into. */
struct part {
	uint32_t offset, kind, other;
	const struct pgs_element *element;
};

struct group {
	const struct part *at;
	size_t n;
};

struct exporter {
	struct pgs_raw_list *out;
	PGS_VEC(struct part) parts;
	PGS_VEC(struct pgs_dotnet_share) shares;
	uint64_t largest_count;
	bool narrow;
};

static void exporter_fini(struct exporter *exporter)
{
	pgs_vec_fini(&exporter->parts);
	pgs_vec_fini(&exporter->shares);
}

static bool is_table(uint32_t kind)
{
	return kind == PGS_KIND_TYPE || kind == PGS_KIND_TARGET || kind == PGS_KIND_VALUE;
}

/* A table, its counter and its mark go together. The kind is 0 where .NET has no place for it. */
static struct part part_of(const struct pgs_element *element)
{
	struct part part = { .offset = (uint32_t)element->offset, .element = element };
	if (element->offset > UINT32_MAX)
		return part;
	switch (element->kind) {
	case PGS_KIND_EDGE:
		part.other = (uint32_t)element->other;
		part.kind = element->kind;
		break;
	case PGS_KIND_SITE:
		part.kind = element->index == PGS_DOTNET_SITE_OF_TARGETS ? PGS_KIND_TARGET :
									   PGS_KIND_TYPE;
		break;
	case PGS_DOTNET_VALUE_SITE:
		part.kind = PGS_KIND_VALUE;
		break;
	case PGS_DOTNET_UNWEIGHTED:
		part.kind = is_table(element->index) ? element->index : 0;
		break;
	case PGS_DOTNET_FOREIGN:
		part.other = (uint32_t)element->other;
		part.kind = (uint32_t)(element->other >> 32);
		if (pgs_dotnet_kind_name(part.kind) || pgs_marshal_of(part.kind) >= PGS_MARSHAL_NR)
			part.kind = 0;
		break;
	default:
		if (pgs_dotnet_kind_name(element->kind))
			part.kind = pgs_dotnet_widened(element->kind);
	}
	return part;
}

/* Elements without data come first: anywhere else, the runtime overlays their neighbours. */
static int by_group(const struct part *x, const struct part *y)
{
	int order = PGS_CMP(pgs_marshal_of(x->kind) != PGS_MARSHAL_NONE,
			    pgs_marshal_of(y->kind) != PGS_MARSHAL_NONE);
	order = order ?: PGS_CMP(x->offset, y->offset);
	order = order ?: PGS_CMP(x->kind, y->kind);
	return order ?: PGS_CMP(x->other, y->other);
}

static int by_part(const void *a, const void *b)
{
	const struct part *x = a, *y = b;
	return by_group(x, y) ?: PGS_CMP(x->element->index, y->element->index);
}

/* Layers have different scales, so one is taken; Version and NumRuns have no scale. */
static struct pgs_err *collect_parts(struct exporter *exporter, const struct pgs_function *method)
{
	uint64_t layer = PGS_LAYER_NR;
	pgs_table_each(const struct pgs_element, element, &method->elements) {
		if (pgs_marshal_of(part_of(element).kind) != PGS_MARSHAL_NONE)
			layer = PGS_MIN(layer, element->layer);
	}
	pgs_table_each(const struct pgs_element, element, &method->elements) {
		struct part part = part_of(element);
		if (part.kind && (element->layer == layer || !pgs_marshal_of(part.kind)))
			TRY_ALLOC(pgs_vec_push(&exporter->parts, part));
	}
	pgs_vec_sort(&exporter->parts, by_part);
	return NULL;
}

static struct group group_at(const struct exporter *exporter, size_t first)
{
	struct group group = { .at = &exporter->parts.at[first], .n = 1 };
	while (first + group.n < exporter->parts.n && !by_group(group.at, &group.at[group.n]))
		group.n++;
	return group;
}

/* A block's or an edge's count, or a histogram's counter. */
static uint64_t count_of(struct group group)
{
	uint64_t sum = 0;
	pgs_vec_each(part, &group) {
		if (pgs_dotnet_is_count(part->element->kind))
			sum = pgs_sat_add(sum, pgs_element_shown(part->element));
	}
	return sum;
}

static struct pgs_raw_element header_of(struct group group, uint32_t other)
{
	return (struct pgs_raw_element){
		.il_offset = group.at->offset, .kind = group.at->kind, .count = 1, .other = other
	};
}

static struct pgs_err *put_single(struct exporter *exporter, struct pgs_raw_element header,
				  struct pgs_raw_value value)
{
	TRY_ALLOC(pgs_raw_begin(exporter->out, header));
	TRY_ALLOC(pgs_vec_push(&exporter->out->values, value));
	return NULL;
}

static struct pgs_err *put_count(struct exporter *exporter, struct pgs_raw_element header,
				 uint64_t count)
{
	if (exporter->narrow) {
		header.kind = pgs_dotnet_narrowed(header.kind);
		/* To the JIT, 0 means that code never ran. */
		if (count && exporter->largest_count > UINT32_MAX)
			count = pgs_scale(count, UINT32_MAX, exporter->largest_count) ?: 1;
	}
	return put_single(exporter, header, (struct pgs_raw_value){ .number = count });
}

static bool offer(struct exporter *exporter, struct pgs_raw_value value, uint64_t amount)
{
	return pgs_vec_push(&exporter->shares, (struct pgs_dotnet_share){ value, amount });
}

/* Ranks what was offered, and starts afresh. The shares stay until the next offer. */
static size_t rank_offers(struct exporter *exporter)
{
	size_t n = pgs_dotnet_rank(exporter->shares.at, exporter->shares.n);
	exporter->shares.n = 0;
	return n;
}

static struct pgs_err *put_histogram(struct exporter *exporter, struct group group)
{
	uint32_t kind = group.at->kind, flags = 0;
	bool of_values = kind == PGS_KIND_VALUE, weighted = true;
	pgs_vec_each(part, &group) {
		const struct pgs_element *element = part->element;
		weighted &= element->kind != PGS_DOTNET_UNWEIGHTED;
		uint32_t other =
			element->kind == PGS_KIND_VALUE ? element->index : (uint32_t)element->other;
		flags = PGS_MAX(flags, other);
	}
	pgs_vec_each(part, &group) {
		const struct pgs_element *element = part->element;
		struct pgs_raw_value value = { .number = of_values ? element->other : 0,
					       .handle = of_values ? NULL : element->handle };
		if (element->kind == kind)
			TRY_ALLOC(offer(exporter, value,
					weighted ? element->weight : element->count));
	}
	struct pgs_raw_element table = header_of(group, flags), counter = table;
	counter.kind = of_values ? PGS_DOTNET_VALUE_SITE : PGS_KIND_SITE;
	TRY(put_count(exporter, counter, count_of(group)));
	size_t n = rank_offers(exporter);
	return pgs_dotnet_put_table(exporter->out, table, exporter->shares.at, n);
}

/* The guess with the best mean likelihood; an input that guessed otherwise counts as 0 for it. */
static struct pgs_err *put_likely(struct exporter *exporter, struct group group)
{
	uint64_t inputs = 0, classes = 0;
	pgs_vec_each(part, &group) {
		const struct pgs_element *element = part->element;
		inputs = pgs_sat_add(inputs, element->weight);
		classes = PGS_MAX(classes, element->other);
		TRY_ALLOC(offer(exporter, (struct pgs_raw_value){ .handle = element->handle },
				element->count));
	}
	size_t guesses = rank_offers(exporter);
	const struct pgs_dotnet_share *best = exporter->shares.at;
	uint64_t percent = PGS_MIN(pgs_scale(best->amount, 1, inputs ?: 1), 100);
	classes = PGS_MIN(PGS_MAX(classes, guesses), INT32_MAX >> 8);
	return put_single(exporter, header_of(group, (uint32_t)(classes << 8 | percent)),
			  best->value);
}

static struct pgs_err *put_figure(struct exporter *exporter, struct group group)
{
	uint64_t figure = 0;
	pgs_vec_each(part, &group) {
		uint64_t value = part->element->count;
		figure = part->kind == PGS_KIND_VERSION ? PGS_MAX(figure, value) :
							  pgs_sat_add(figure, value);
	}
	TRY_ALLOC(pgs_raw_begin(exporter->out,
				header_of(group, (uint32_t)PGS_MIN(figure, INT32_MAX))));
	return NULL;
}

static struct pgs_raw_value foreign_value(uint32_t kind, const struct pgs_handle *handle)
{
	if (pgs_holds_handles(kind) || !handle)
		return (struct pgs_raw_value){ .handle = handle };
	bool narrow = pgs_marshal_of(kind) == PGS_MARSHAL_FOUR_BYTES;
	return (struct pgs_raw_value){ .number =
					       narrow ? (uint32_t)handle->offset : handle->offset };
}

/* Nothing says that an unknown kind adds, so each value is the one that most inputs had there. */
static struct pgs_err *put_foreign(struct exporter *exporter, struct group group)
{
	struct pgs_raw_list *out = exporter->out;
	TRY_ALLOC(pgs_raw_begin(out, header_of(group, group.at->other)));
	struct pgs_raw_element *header = &out->elements.at[out->elements.n - 1];
	header->count = 0;
	pgs_vec_each(part, &group) {
		const struct pgs_element *element = part->element;
		if (!element->index)
			continue;
		TRY_ALLOC(offer(exporter, foreign_value(part->kind, element->handle),
				element->count));
		if (part + 1 < group.at + group.n && part[1].element->index == element->index)
			continue;
		rank_offers(exporter);
		header->count++;
		if (pgs_raw_value_count(header))
			TRY_ALLOC(pgs_vec_push(&out->values, exporter->shares.at->value));
	}
	return NULL;
}

static struct pgs_err *put_group(struct exporter *exporter, struct group group)
{
	switch (group.at->kind) {
	case PGS_KIND_BLOCK:
	case PGS_KIND_EDGE:
		return put_count(exporter, header_of(group, group.at->other), count_of(group));
	case PGS_KIND_TYPE:
	case PGS_KIND_TARGET:
	case PGS_KIND_VALUE:
		return put_histogram(exporter, group);
	case PGS_DOTNET_LIKELY_TYPE:
	case PGS_DOTNET_LIKELY_TARGET:
		return put_likely(exporter, group);
	case PGS_KIND_VERSION:
	case PGS_KIND_NUM_RUNS:
		return put_figure(exporter, group);
	default:
		return put_foreign(exporter, group);
	}
}

struct pgs_err *pgs_dotnet_export(const struct pgs_function *method, enum pgs_count_width width,
				  struct pgs_raw_list *out)
{
	AUTO(exporter_fini) struct exporter exporter = { .out = out };
	TRY(collect_parts(&exporter, method));
	struct group group;
	for (size_t i = 0; i < exporter.parts.n; i += group.n) {
		group = group_at(&exporter, i);
		uint64_t count = count_of(group);
		exporter.largest_count = PGS_MAX(exporter.largest_count, count);
	}
	exporter.narrow = width == PGS_WIDTH_32 ||
			  (width == PGS_WIDTH_AUTO && exporter.largest_count <= UINT32_MAX);
	for (size_t i = 0; i < exporter.parts.n; i += group.n) {
		group = group_at(&exporter, i);
		TRY(put_group(&exporter, group));
	}
	return NULL;
}

struct pgs_err *pgs_dotnet_list(const struct pgs_function *method, struct pgs_raw_list *out)
{
	AUTO(pgs_dotnet_records_fini) struct pgs_dotnet_records records = { 0 };
	TRY(pgs_dotnet_records_load(method, &records));
	if (records.n != 1)
		return pgs_dotnet_export(method, PGS_WIDTH_AUTO, out);
	*out = records.at->raw;
	records.at->raw = (struct pgs_raw_list){ 0 };
	return NULL;
}
