/* What the wrappers of gcc and clang share, which both compile a unit twice. */
#pragma once

#include "base/context.h"

/*
 * gcc writes its flags into the debug information. So that builds stay reproducible, the scratch
 * folder goes by the name of a descriptor, which make's and a shell's do not reach.
 */
#define PASSES_SCRATCH_FD 37
#define PASSES_SCRATCH "/proc/self/fd/37"

typedef struct pgs_err *passes_compile(const struct pgs_context *ctx, const char *profile,
				       char *const argv[], int *status);

/* Calls compile() while the scratch folder is there. */
MUST_CHECK struct pgs_err *passes_run(const struct pgs_context *ctx, passes_compile *compile,
				      const char *profile, char *const argv[], int *status);

bool passes_has_option(char *const argv[], const char *prefix);
/* The word after an option, as a name for the unit in messages. */
const char *passes_value_after(char *const argv[], const char *option);
/* Whether no input is a pipe. */
bool passes_can_read_twice(char *const argv[]);
/* `words` ends with NULL. */
bool passes_add_words(pgs_text_list *command, const char *const *words);
/* The same, but with the output in the scratch folder. */
bool passes_add_first(pgs_text_list *command, const char *const *words);
/* Leaves no file after a failure. */
MUST_CHECK struct pgs_err *passes_write(const char *path, const struct pgs_buf *counts);
