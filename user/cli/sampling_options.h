/* The options of every command that samples. */
#pragma once

#include "cli/command.h"
#include "collect/sampler.h"

/* A child parser whose input is a struct collect_options. It fills in the defaults too. */
extern const struct argp sampling_argp;

struct collect_options default_sampling(void);
