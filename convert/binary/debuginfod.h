/* Files from the servers in DEBUGINFOD_URLS, through libdebuginfod where it is installed. */
#pragma once

#include <stdbool.h>

/* The path of the downloaded debug file or executable, or NULL. The caller frees it. */
char *pgs_debuginfod_fetch(const char *hex_build_id, bool debug_file);
