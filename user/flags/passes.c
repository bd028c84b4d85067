/* The scratch folder and the command lines of a compile in two passes. */
#include "flags/passes.h"

#include "base/fd.h"
#include "base/text.h"
#include "run/program.h"
#include "run/shell.h"

#include <fcntl.h>
#include <sys/stat.h>

struct pgs_err *passes_run(const struct pgs_context *ctx, passes_compile *compile,
			   const char *profile, char *const argv[], int *status)
{
	/* The compiler gets the signal too, and the scratch folder must go. */
	shell_catch_signals();
	AUTO_FREE char *scratch = NULL;
	TRY(scratch_make("pgoscope-compile", &scratch));
	AUTO_CLOSE int folder = open(scratch, O_PATH | O_CLOEXEC);
	struct pgs_err *err = folder < 0 || dup2(folder, PASSES_SCRATCH_FD) < 0 ?
				      pgs_err_errno("cannot open %s", scratch) :
				      compile(ctx, profile, argv, status);
	scratch_remove(scratch);
	shell_raise_signal();
	return err;
}

bool passes_has_option(char *const argv[], const char *prefix)
{
	while (*argv && !pgs_starts_with(*argv, prefix))
		argv++;
	return *argv;
}

const char *passes_value_after(char *const argv[], const char *option)
{
	while (argv[1] && strcmp(*argv, option) != 0)
		argv++;
	return argv[1] ?: "this file";
}

bool passes_can_read_twice(char *const argv[])
{
	for (char *const *word = argv + 1; *word; word++) {
		struct stat file;
		if (strcmp(word[-1], "-o") != 0 &&
		    (strcmp(*word, "-") == 0 || strcmp(*word, "/dev/stdin") == 0 ||
		     (stat(*word, &file) == 0 && S_ISFIFO(file.st_mode))))
			return false;
	}
	return true;
}

bool passes_add_words(pgs_text_list *command, const char *const *words)
{
	while (*words && pgs_vec_push(command, *words))
		words++;
	return !*words;
}

bool passes_add_first(pgs_text_list *command, const char *const *words)
{
	for (const char *last = ""; *words; last = *words++) {
		if (!pgs_vec_push(command, strcmp(last, "-o") ? *words : PASSES_SCRATCH "/output"))
			return false;
	}
	return true;
}

struct pgs_err *passes_write(const char *path, const struct pgs_buf *counts)
{
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	if (fd >= 0 && write(fd, counts->data, counts->size) == (ssize_t)counts->size)
		return NULL;
	struct pgs_err *err = pgs_err_errno("cannot write its counts");
	unlink(path);
	return err;
}
