/* What commands make sure of before they start on an output. */
#pragma once

#include "base/err.h"

/*
 * Finds out early whether path can be written. It refuses to send binary data to a terminal, and to
 * replace a program or its debug file.
 */
MUST_CHECK struct pgs_err *cli_check_output(const char *path, bool binary);
/* For an output that keeps less than its input does. */
MUST_CHECK struct pgs_err *cli_protect_input(const char *output, const char *input);
