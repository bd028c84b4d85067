/* Adds up a function's counts from all the places where the recorded build had its code. */
#pragma once

#include "base/context.h"
#include "formats/unit/records.h"

/* Fills in the totals and targets of the unit's functions. `module` is that of the records. */
MUST_CHECK struct pgs_err *pgs_unit_count_instances(const struct pgs_context *ctx,
						    const struct pgs_unit_records *records,
						    const struct pgs_module *module);
