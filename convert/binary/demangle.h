/* C++ and Rust names as people write them. For display alone: profiles keep mangled names. */
#pragma once

#include "base/pool.h"

/* The readable name, in `pool`; or `name` itself if it is not mangled, or memory runs out. */
const char *pgs_demangle(struct pgs_pool *pool, const char *name);
