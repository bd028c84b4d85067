/* The counters of a function's values, in gcc's order: targets of indirect calls, and sizes. */
#pragma once

#include "formats/unit/records.h"

/* The data of four records. The last two may be empty. */
struct pgs_gcc_histograms {
	struct pgs_buf common, calls, powers, averages;
};

void pgs_gcc_write_histograms(const struct pgs_unit_records *records,
			      struct pgs_unit_function *function, struct pgs_gcc_histograms *out);
void pgs_gcc_histograms_fini(struct pgs_gcc_histograms *histograms);
