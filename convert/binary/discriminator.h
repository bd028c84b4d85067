/* What compilers pack into a DWARF discriminator. */
#pragma once

#include "binary/debug_info.h"

enum pgs_discriminator_form {
	PGS_DISCRIMINATOR_PLAIN, /* gcc */
	PGS_DISCRIMINATOR_LLVM,
	PGS_DISCRIMINATOR_FLOW_SENSITIVE, /* LLVM with -enable-fs-discriminator */
};

/* Sets the frame's discriminator, duplication and copy. */
void pgs_discriminator_decode(enum pgs_discriminator_form form, uint32_t raw,
			      struct pgs_frame *frame);
