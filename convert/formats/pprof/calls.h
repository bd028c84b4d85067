/* The weighted call edges that Go's compiler takes from a profile. */
#pragma once

#include "formats/pprof/builder.h"

/* From an exported module: its call targets, and the calls that were inlined. */
MUST_CHECK struct pgs_err *pgs_pprof_add_source_calls(struct pgs_pprof *pprof,
						      const struct pgs_module *module);
/* From the call chains of a native module. */
MUST_CHECK struct pgs_err *pgs_pprof_add_chains(struct pgs_pprof *pprof,
						const struct pgs_module *module,
						struct pgs_binary *binary,
						struct pgs_debug_info *info);
