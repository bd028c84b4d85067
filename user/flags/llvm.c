/* What clang and rustc share. */
#include "flags/family.h"

#include <stddef.h>

const char *const llvm_profile_options[] = {
	/* Makes the counts of each function consistent. */
	"-sample-profile-use-profi",
	/* Otherwise loops with several entries, such as an interpreter's, are laid out badly. */
	LLVM_OPTION_FOR_ANY_PROFILE,
	/*
	 * Code that few samples saw, or none, may well run often. It gets the inlining of -O2, and
	 * is not made small at the cost of speed.
	 */
	"-profile-summary-cold-count=0",
	"-inline-cold-callsite-threshold=225",
	"-inlinecold-threshold=225",
	"-pgso=false",
	/* Finds moved lines by the calls around them, and functions that were renamed. */
	"-salvage-stale-profile",
	"-salvage-unused-profile",
	NULL,
};
