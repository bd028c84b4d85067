/* Runs another program to its end, with no shell and no input, and keeps what it prints. */
#pragma once

#include "base/buf.h"

struct program_result {
	int status; /* as from waitpid() */
	struct pgs_buf output, messages; /* standard output, and the start of standard error */
};

/*
 * PGS_ENOTFOUND if there is no such program. A status other than 0 is no error. Call
 * program_result_fini() also after a failure.
 */
MUST_CHECK struct pgs_err *program_run(const char *program, const char *const argv[],
				       struct program_result *out);
/* With this process's own input and output. */
MUST_CHECK struct pgs_err *program_run_openly(const char *const argv[], int *status);
/* In silence, and only until it has closed a file in `folder` for each pattern of `names`. */
MUST_CHECK struct pgs_err *program_run_until_written(const char *const argv[], const char *folder,
						     const char *const names[], bool *written);
/* NULL if it exited with 0; otherwise how it ended, and its first message. */
MUST_CHECK struct pgs_err *program_failure(const char *program,
					   const struct program_result *result);
void program_result_fini(struct program_result *result);

/* A private folder under TMPDIR, for what such programs write. The caller frees the path. */
MUST_CHECK struct pgs_err *scratch_make(const char *prefix, char **out);
/* With all that it holds. Links are not followed. */
void scratch_remove(const char *path);
