#include "cli/outputs.h"

#include "base/fd.h"
#include "base/output.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

static bool is_regular_file(const char *path, struct stat *status)
{
	return strcmp(path, "-") != 0 && stat(path, status) == 0 && S_ISREG(status->st_mode);
}

static bool is_elf_file(const char *path)
{
	struct stat status;
	if (!is_regular_file(path, &status))
		return false;
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	char magic[SELFMAG];
	return fd >= 0 && read(fd, magic, SELFMAG) == SELFMAG &&
	       memcmp(magic, ELFMAG, SELFMAG) == 0;
}

static struct pgs_err *refusal(const char *path, const char *what)
{
	return pgs_hintf(
		pgs_errf(PGS_EUSAGE, "the output would replace %s, which is %s", path, what),
		"name another file with -o");
}

struct pgs_err *cli_check_output(const char *path, bool binary)
{
	if (binary && strcmp(path, "-") == 0 && isatty(STDOUT_FILENO))
		return pgs_hintf(pgs_errf(PGS_EUSAGE, "will not write binary data to a terminal"),
				 "name a file with -o, or redirect standard output");
	return is_elf_file(path) ? refusal(path, "a binary") : pgs_output_check(path);
}

struct pgs_err *cli_protect_input(const char *output, const char *input)
{
	struct stat written, source;
	if (is_regular_file(output, &written) && is_regular_file(input, &source) &&
	    written.st_dev == source.st_dev && written.st_ino == source.st_ino)
		return refusal(input, "an input");
	return NULL;
}
