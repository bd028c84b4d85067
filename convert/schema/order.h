/* The one order of a profile's parts, so that equal profiles give equal bytes. */
#pragma once

#include "schema/profile.h"

/* These compare by content, so the two sides may belong to different profiles. */
int pgs_module_compare(const struct pgs_module *a, const struct pgs_module *b);
int pgs_function_compare(const struct pgs_function *a, const struct pgs_function *b);
int pgs_handle_compare(const struct pgs_handle *a, const struct pgs_handle *b);

/* Sorts statistics, modules, functions, inlined instances, and elements by offset, then kind. */
void pgs_profile_sort(struct pgs_profile *profile);
