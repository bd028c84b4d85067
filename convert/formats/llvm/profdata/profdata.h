/* Writes the .profdata file that clang -fprofile-use would have got from an instrumented run. */
#pragma once

#include "base/context.h"
#include "formats/llvm/profdata/ir.h"
#include "profile/profile.h"

/* `module` is an exported one. A function that no sample saw is left out, and clang guesses. */
MUST_CHECK struct pgs_err *pgs_profdata_write(const struct pgs_context *ctx,
					      const struct pgs_module *module, struct pgs_ir *ir,
					      struct pgs_buf *out);
