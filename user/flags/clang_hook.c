/*
 * A plugin for clang, which has nothing like gcc's -wrapper. It uses nothing of LLVM: as it is
 * loaded, it hands the compile over to pgoscope. The first argument of the plugin names that.
 */
#include "flags/wrap_clang.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* What is longer might not fit a command line. */
#define MAX_FILE_BYTES (1 << 20)

/* The driver puts a long command into a file, with each word in quotes. */
static char *find_in_file(const char *path)
{
	static const char mark[] = "\"" WRAP_CLANG_ARGUMENT "\" \"";
	static char text[MAX_FILE_BYTES];
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t size = fd < 0 ? 0 : pread(fd, text, sizeof(text) - 1, 0);
	if (fd >= 0)
		close(fd);
	char *found = size > 0 && size < (ssize_t)sizeof(text) - 1 && strstr(text, "\"-cc1\"") ?
			      strstr(text, mark) :
			      NULL;
	return found ? strsep(&(char *){ found + strlen(mark) }, "\"") : NULL;
}

static char *find_pgoscope(int argc, char **argv)
{
	if (argc == 2 && *argv[1] == '@')
		return find_in_file(argv[1] + 1);
	for (int i = 2; i < argc - 1 && strcmp(argv[1], "-cc1") == 0; i++) {
		if (strcmp(argv[i], WRAP_CLANG_ARGUMENT) == 0)
			return argv[i + 1];
	}
	return NULL;
}

/* If this fails, clang goes on with the sample profile. */
__attribute__((constructor)) static void hand_over(int argc, char **argv)
{
	char *pgoscope = find_pgoscope(argc, argv);
	char **words = pgoscope ? (char **)calloc((size_t)argc + 3, sizeof(*words)) : NULL;
	if (!words)
		return;
	words[0] = pgoscope;
	words[1] = WRAP_CLANG_COMMAND;
	memcpy((void *)(words + 2), (const void *)argv, (size_t)argc * sizeof(*words));
	execv(pgoscope, words);
	free((void *)words);
}
