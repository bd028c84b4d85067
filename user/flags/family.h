/* The interface of a family of compilers. To add one, write its file and list it in flags.c. */
#pragma once

#include "base/context.h"
#include "base/input.h"
#include "flags/compiler.h"

/* The converted profile that a build is to use, and a name for it that any shell passes on. */

struct profile_file {
	const char *given; /* the user's name for it, for messages */
	char *path; /* absolute, and one word that needs no quoting */
	struct pgs_input *input;
};

/* Call profile_file_fini() also after a failure. */
MUST_CHECK struct pgs_err *profile_file_open(const struct pgs_context *ctx, const char *path,
					     struct profile_file *out);
void profile_file_fini(struct profile_file *file);
/* The path itself if it needs no quoting, or else a link to it that needs none. */
MUST_CHECK struct pgs_err *flags_plain_path(const char *absolute, char **out);
MUST_CHECK struct pgs_err *flags_make_parents(char *path);

struct flags_family {
	const char *name;
	const char
		*formats[2]; /* that it reads, as `convert --to` calls them; the usual one first */
	/* Whether the program is of this family. If so, it is now ready for trials. */
	struct pgs_err *(*recognise)(struct compiler *compiler, bool *out);
	/* Fills in the compiler's line. `profile` is NULL for a build that will be recorded. */
	struct pgs_err *(*choose)(struct compiler *compiler, const struct profile_file *profile);
};

extern const struct flags_family flags_clang, flags_gcc, flags_rustc, flags_go, flags_dotnet;

/* A plain path of this program. */
MUST_CHECK struct pgs_err *flags_own_path(char **out);
/* Keeps bytes in a file of the cache, which is named after them. */
MUST_CHECK struct pgs_err *flags_keep(const struct pgs_context *ctx, const char *folder,
				      const void *data, size_t size, char **out);

#define LLVM_OPTION_FOR_ANY_PROFILE "-use-iterative-bfi-inference"

/* LLVM's own options for a build with a sample profile. Ends with NULL. */
extern const char *const llvm_profile_options[];
