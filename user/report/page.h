/* The page around a report's data. */
#pragma once

#include "base/err.h"

MUST_CHECK struct pgs_err *report_page_write(const char *path, const char *json);
