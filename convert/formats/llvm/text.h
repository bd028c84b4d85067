/* The reader of LLVM's sample profile text. */
#pragma once

#include "formats/format.h"

#define PGS_LLVM_VTABLES_WORD "vtables "

bool pgs_llvm_text_detect(struct pgs_cursor head);
MUST_CHECK struct pgs_err *pgs_llvm_text_read(const struct pgs_context *ctx, struct pgs_input *in,
					      struct pgs_profile *profile);
