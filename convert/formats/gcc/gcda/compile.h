/*
 * Reads a unit from gcc. The graphs are from its notes, the .gcno file. Those list only bare lines,
 * so the statements are from the dump of its profile pass.
 */
#pragma once

#include "base/input.h"
#include "formats/unit/records.h"

/* The dump that has what pgs_gcc_read_dump() needs. The compile must have -g. */
#define PGS_GCC_DUMP_OPTION "-fdump-ipa-profile-details-lineno-blocks-asmname-uid"

/* Call pgs_unit_fini() also after a failure. */
MUST_CHECK struct pgs_err *pgs_gcc_read_notes(struct pgs_cursor notes, struct pgs_unit *unit);
/* After the notes, of the same compile. */
MUST_CHECK struct pgs_err *pgs_gcc_read_dump(struct pgs_input *dump, struct pgs_unit *unit);

/* Gives inlined calls the names that the unit knows them by. */
MUST_CHECK struct pgs_err *pgs_gcc_rename(struct pgs_module *module, struct pgs_unit *unit);
/* Fills in the function's frames, and each statement's frame. */
MUST_CHECK struct pgs_err *pgs_gcc_find_frames(const struct pgs_unit_records *records,
					       struct pgs_unit_function *function);
