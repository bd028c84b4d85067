/* MIBC, for .NET's ahead-of-time compilers: a zipped assembly whose IL is only data. */
#pragma once

#include "formats/format.h"

#define PGS_MIBC_DICTIONARY "AssemblyDictionary"
#define PGS_MIBC_DATA_START "InstrumentationDataStart"
#define PGS_MIBC_DATA_END "InstrumentationDataEnd"
/* Every element begins with this mask, and then all four of its fields. */
#define PGS_MIBC_ALL_FIELDS 15

MUST_CHECK struct pgs_err *pgs_mibc_read(const struct pgs_context *ctx, struct pgs_input *in,
					 struct pgs_profile *profile);
