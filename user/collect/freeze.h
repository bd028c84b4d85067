/*
 * Kernels on which reading user memory from an interrupt can freeze the machine: those from 5.19
 * that have CONFIG_HARDENED_USERCOPY and lack "mm: Fix copy_from_user_nofault()".
 */
#pragma once

#include "base/err.h"

struct kernel_identity {
	const char *release, *version; /* uname -r and -v */
	const char *signature; /* Ubuntu's /proc/version_signature, or "" */
};

/* Goes by the upstream version, which distributions keep out of the release string. */
bool kernel_lacks_freeze_fix(const struct kernel_identity *kernel);
/* An error that says so, if the running kernel can freeze. */
MUST_CHECK struct pgs_err *check_freeze_risk(void);
