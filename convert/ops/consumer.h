/* Which compiler a profile is for, and so in which format it is written. */
#pragma once

#include "formats/format.h"
#include "prepare/prepare.h"

/* The binary of the module which a conversion would take. The context owns it. */
MUST_CHECK struct pgs_err *pgs_program_of(const struct pgs_prepared *prepared,
					  struct pgs_binary **out);
/* For the compiler that built `program`, which may be NULL. */
const struct pgs_format *pgs_format_for_program(const struct pgs_prepared *prepared,
						struct pgs_binary *program);
/* For the one that built pgs_program_of(). */
MUST_CHECK struct pgs_err *pgs_format_for(const struct pgs_prepared *prepared,
					  const struct pgs_format **out);
