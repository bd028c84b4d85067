/* The kinds of .NET elements, and how the schema holds them. */
#pragma once

#include "dotnet/elements/stream.h"

/* The kinds that enum pgs_kind does not name. */
enum pgs_dotnet_kind {
	PGS_DOTNET_BLOCK32 = 65,
	PGS_DOTNET_SITE32 = 177,
	PGS_DOTNET_EDGE32 = 385,
	/* In the schema: `other` is the number of classes, `count` sums percentages, `weight`
	   inputs. */
	PGS_DOTNET_LIKELY_TYPE = 451,
	PGS_DOTNET_LIKELY_TARGET = 452,
	PGS_DOTNET_VALUE_SITE = 514,
	PGS_DOTNET_VALUE_SITE32 = 561,
	/* Its values are of PGS_KIND_VALUE, with the histogram's Other in `index`. */

	/* The rest exist only in the schema. */

	/* Some input had no block count for the table of kind `index` here. */
	PGS_DOTNET_UNWEIGHTED = 0x20000,
	/*
	 * An element of an unknown kind; `other` is Kind << 32 | Other. `index` is 0 for the
	 * element itself and counts its values from 1. A number is the offset of a nameless handle.
	 */
	PGS_DOTNET_FOREIGN,
	/* MIBC's exclusive weight of the method, and its calls of the function in `handle`. */
	PGS_DOTNET_WEIGHT,
	PGS_DOTNET_CALL,
};

/* The `index` of a PGS_KIND_SITE: one call can have a table of each. */
enum { PGS_DOTNET_SITE_OF_TYPES, PGS_DOTNET_SITE_OF_TARGETS };

/* .NET's name for a kind, such as "EdgeIntCount"; NULL for an unknown one. */
const char *pgs_dotnet_kind_name(uint32_t kind);

/* The 64-bit kind of a 32-bit count; any other kind stays. */
uint32_t pgs_dotnet_widened(uint32_t kind);
/* The 32-bit kind of a 64-bit count; any other kind stays. */
uint32_t pgs_dotnet_narrowed(uint32_t kind);
/* Whether it is a block count, an edge count or a histogram's counter, of either width. */
bool pgs_dotnet_is_count(uint32_t kind);

/* Refuses a header that no valid profile has. */
MUST_CHECK struct pgs_err *pgs_dotnet_check_header(const struct pgs_raw_element *element);
