/* How often an exported function or inlined instance was entered. */
#pragma once

#include "analysis/export.h"

/* An inlined instance has no entry count, so its first line or the line of its call stands in. */
uint64_t pgs_export_entries(const struct pgs_function *function);
