/* Lines that hold both a branch and one of its arms, as macros often do. */
#pragma once

#include "analysis/lower_lines.h"
#include "analysis/lower_paths.h"

/*
 * Takes all sightings of one line. If it has a single branch, which leads on to code of the same
 * line and closes no loop, this gives the count of that arm; of two such arms, the rarer one's.
 * False also if no other line tells how often the branch itself ran.
 */
bool pgs_inner_arm(const struct pgs_native_function *code, const struct pgs_paths *paths,
		   const struct pgs_block_lines *blocks, const struct pgs_sighting *seen, size_t n,
		   uint64_t *count);
