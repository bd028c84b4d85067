/* Takes one build out of a recording's profile. */
#pragma once

#include "schema/profile.h"

bool has_counts(const struct pgs_module *module);
/* A profile with the module's counts alone, and its own number of samples. */
MUST_CHECK struct pgs_err *split_build(const struct pgs_module *module, struct pgs_profile **out);
/* Its name and build ID, harmless in a path, a URL or a command line. The caller frees it. */
char *build_file_name(const struct pgs_module *module);
