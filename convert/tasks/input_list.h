/* A text file that names one input on each line, as FILE or W,FILE. */
#pragma once

#include "base/input.h"

struct pgs_weighted_path {
	const char *path;
	uint64_t weight;
};

/* False unless the text is W,FILE, with a W from 1 up. The path points into the text. */
bool pgs_parse_weighted_path(const char *text, struct pgs_weighted_path *out);
/* The path is NULL at the end, and holds until the next call. Errors name the list. */
MUST_CHECK struct pgs_err *pgs_input_list_next(struct pgs_input *list,
					       struct pgs_weighted_path *out);
