/* Names, widens, narrows and checks each kind of element. */
#include "dotnet/elements/kinds.h"

/* Text spends a line on each, though a stream spends nothing. */
enum { MAX_COUNT_WITHOUT_DATA = 64 };

static const struct kind {
	const char *name;
	uint32_t kind;
	uint32_t wide; /* for a 32-bit count, its 64-bit twin */
} kinds[] = {
	{ "BasicBlockIntCount", PGS_DOTNET_BLOCK32, PGS_KIND_BLOCK },
	{ "BasicBlockLongCount", PGS_KIND_BLOCK, 0 },
	{ "EdgeIntCount", PGS_DOTNET_EDGE32, PGS_KIND_EDGE },
	{ "EdgeLongCount", PGS_KIND_EDGE, 0 },
	{ "HandleHistogramIntCount", PGS_DOTNET_SITE32, PGS_KIND_SITE },
	{ "HandleHistogramLongCount", PGS_KIND_SITE, 0 },
	{ "HandleHistogramTypes", PGS_KIND_TYPE, 0 },
	{ "HandleHistogramMethods", PGS_KIND_TARGET, 0 },
	{ "ValueHistogramIntCount", PGS_DOTNET_VALUE_SITE32, PGS_DOTNET_VALUE_SITE },
	{ "ValueHistogramLongCount", PGS_DOTNET_VALUE_SITE, 0 },
	{ "ValueHistogram", PGS_KIND_VALUE, 0 },
	{ "GetLikelyClass", PGS_DOTNET_LIKELY_TYPE, 0 },
	{ "GetLikelyMethod", PGS_DOTNET_LIKELY_TARGET, 0 },
	{ "Version", PGS_KIND_VERSION, 0 },
	{ "NumRuns", PGS_KIND_NUM_RUNS, 0 },
};

static const struct kind *find(uint32_t kind)
{
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (kinds[i].kind == kind)
			return &kinds[i];
	}
	return NULL;
}

const char *pgs_dotnet_kind_name(uint32_t kind)
{
	const struct kind *known = find(kind);
	return known ? known->name : NULL;
}

uint32_t pgs_dotnet_widened(uint32_t kind)
{
	const struct kind *known = find(kind);
	return known && known->wide ? known->wide : kind;
}

uint32_t pgs_dotnet_narrowed(uint32_t kind)
{
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (kinds[i].wide && kinds[i].wide == kind)
			return kinds[i].kind;
	}
	return kind;
}

bool pgs_dotnet_is_count(uint32_t kind)
{
	return pgs_dotnet_widened(kind) != pgs_dotnet_narrowed(kind);
}

struct pgs_err *pgs_dotnet_check_header(const struct pgs_raw_element *element)
{
	uint32_t kind = element->kind;
	if (!kind)
		return pgs_errf(PGS_EFORMAT, "kind 0 marks the end, and is no element");
	if (pgs_marshal_of(kind) >= PGS_MARSHAL_NR)
		return pgs_errf(PGS_EFORMAT, "kind %u has the unknown marshal type %u", kind,
				pgs_marshal_of(kind));
	if (pgs_dotnet_is_count(kind) && element->count != 1)
		return pgs_errf(PGS_EFORMAT,
				"invalid profile: the %s at IL offset %u has Count %u, not 1",
				pgs_dotnet_kind_name(kind), element->il_offset, element->count);
	uint32_t most =
		pgs_marshal_of(kind) == PGS_MARSHAL_NONE ? MAX_COUNT_WITHOUT_DATA : INT32_MAX;
	if (element->count > most)
		return pgs_errf(PGS_ELIMIT, "an element of kind %u has Count %u; the limit is %u",
				kind, element->count, most);
	return NULL;
}
