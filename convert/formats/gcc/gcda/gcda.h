/* Writes the .gcda file that gcc -fprofile-use would have got from an instrumented run. */
#pragma once

#include "base/context.h"
#include "formats/gcc/gcda/compile.h"
#include "profile/profile.h"

/* `module` is an exported one, and good for no other unit afterwards. A function that no sample saw
 * is left out, and gcc guesses. */
MUST_CHECK struct pgs_err *pgs_gcda_write(const struct pgs_context *ctx, struct pgs_module *module,
					  struct pgs_unit *unit, struct pgs_buf *out);
