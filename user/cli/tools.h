/* Runs the tools that come with a compiler. */
#pragma once

#include "base/context.h"

/*
 * The run_tool callback of struct pgs_context. argv[0] is NAME or NAME-VERSION. The option --NAME
 * gives the program; without it NAME-VERSION, NAME and later versions are tried until one succeeds.
 */
MUST_CHECK struct pgs_err *cli_run_tool(const struct pgs_context *ctx, const char *const argv[],
					struct pgs_buf *output);
