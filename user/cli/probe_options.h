/* The options that put probes into a program. */
#pragma once

#include "cli/command.h"

/*
 * A child parser that comes after sampling_argp, and has the same input. The caller frees the list
 * of functions.
 */
extern const struct argp probe_argp;
