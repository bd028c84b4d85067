/* Source positions of a binary's code, from DWARF. */
#pragma once

#include "binary/binary.h"

struct pgs_debug_info;

struct pgs_frame {
	const char *function; /* the name that a compiler looks up: the linkage name */
	const char *file;
	uint32_t line, declaration_line;
	uint32_t discriminator; /* the base alone */
	uint32_t duplication; /* 1, or how often unrolling and vectorising repeated the line */
};

/* Borrows the binary. PGS_ENOTFOUND if neither it nor its debug file has line tables. */
MUST_CHECK struct pgs_err *pgs_debug_info_new(struct pgs_binary *binary,
					      struct pgs_debug_info **out);
void pgs_debug_info_free(struct pgs_debug_info *info);
DEFINE_CLEANUP(struct pgs_debug_info, pgs_debug_info_free)

/*
 * The inline stack at vaddr, outermost function first; *n is 0 where nothing is known. The array
 * holds until the next call, and its strings as long as `info`.
 */
MUST_CHECK struct pgs_err *pgs_debug_info_frames(struct pgs_debug_info *info, uint64_t vaddr,
						 const struct pgs_frame **out, size_t *n);
