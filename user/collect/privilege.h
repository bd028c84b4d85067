/* Giving up capabilities. None of it can be undone, not even by running a program as root. */
#pragma once

#include "base/err.h"

#include <linux/capability.h>

#define CAPABILITY(name) ((uint64_t)1 << CAP_##name)

/* Keeps what a running sampler needs to follow processes and read their files, and `also`. */
MUST_CHECK struct pgs_err *privilege_keep_for_sampling(uint64_t also);
MUST_CHECK struct pgs_err *privilege_keep_only(uint64_t kept);
/* Whether this user could enter a directory with no capability. */
bool privilege_is_needless_for(const char *directory);
