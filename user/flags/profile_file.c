/* The converted profile that a build is to use, and a name for it that any shell passes on. */
#include "flags/family.h"

#include "base/output.h"
#include "base/table.h"
#include "base/text.h"
#include "elf/find/binaries.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_plain_path(const char *path)
{
	for (const unsigned char *c = (const unsigned char *)path; *c; c++) {
		if (*c < 0x80 && !isalnum(*c) && !strchr("/._-+@", *c))
			return false;
	}
	return *path == '/';
}

struct pgs_err *flags_make_parents(char *path)
{
	for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		if (mkdir(path, 0700) && errno != EEXIST)
			return pgs_err_errno("cannot make %s", path);
		*slash = '/';
	}
	return NULL;
}

/* A plain path in the cache, whose folder is made. Free *out also after a failure. */
static struct pgs_err *cache_path(const char *folder, uint64_t hash, char **out)
{
	AUTO_FREE char *cache = pgs_cache_directory();
	if (!cache || !is_plain_path(cache))
		return pgs_hintf(
			pgs_errf(PGS_EUSAGE, "PGOSCOPE_CACHE_DIR has no plain path to hold a file"),
			"set it to a folder without spaces or signs");
	char *name;
	TRY_ALLOC(asprintf(&name, "%s/%s/%016" PRIx64, cache, folder, hash) >= 0);
	*out = name;
	return flags_make_parents(name);
}

/*
 * $(...), RUSTFLAGS and make each split and unquote in their own way, so no quoting suits them all.
 * A link with a plain name does.
 */
static struct pgs_err *link_plainly(const char *target, char **out)
{
	AUTO_FREE char *link = NULL;
	TRY(cache_path("links", pgs_hash(target, strlen(target)), &link));
	if (symlink(target, link) && errno != EEXIST)
		return pgs_err_errno("cannot make %s", link);
	AUTO_FREE char *reached = realpath(link, NULL);
	if (!reached || strcmp(reached, target) != 0)
		return pgs_errf(PGS_EMISMATCH, "%s leads elsewhere", link);
	*out = TAKE(link);
	return NULL;
}

struct pgs_err *flags_plain_path(const char *absolute, char **out)
{
	if (is_plain_path(absolute)) {
		TRY_ALLOC(*out = strdup(absolute));
		return NULL;
	}
	return pgs_hintf(pgs_wrapf(link_plainly(absolute, out),
				   "a shell would split or expand the path %s", absolute),
			 "move it to a path without spaces or signs");
}

struct pgs_err *flags_own_path(char **out)
{
	AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
	return self ? flags_plain_path(self, out) :
		      pgs_err_errno("cannot find pgoscope's own file");
}

struct pgs_err *flags_keep(const struct pgs_context *ctx, const char *folder, const void *data,
			   size_t size, char **out)
{
	TRY(cache_path(folder, pgs_hash(data, size), out));
	struct pgs_context forced = *ctx;
	forced.options.force = true;
	return pgs_output_write(&forced, &(struct pgs_output){ .path = *out, .format = folder },
				data, size);
}

struct pgs_err *profile_file_open(const struct pgs_context *ctx, const char *path,
				  struct profile_file *out)
{
	*out = (struct profile_file){ .given = path };
	struct stat status;
	if (stat(path, &status))
		return pgs_hintf(pgs_err_errno("cannot open %s", path),
				 "'pgoscope convert -o FILE RECORDING' writes a profile");
	if (!S_ISREG(status.st_mode))
		return pgs_hintf(pgs_errf(PGS_EUSAGE, "%s is not a regular file", path),
				 "give a file that 'pgoscope convert' wrote");
	AUTO_FREE char *absolute = realpath(path, NULL);
	if (!absolute)
		return pgs_err_errno("cannot open %s", path);
	TRY(pgs_input_open(absolute, &out->input));
	TRY(flags_plain_path(absolute, &out->path));
	if (strcmp(out->path, absolute) != 0)
		pgs_say(ctx, PGS_DETAIL, "%s is a link to %s", out->path, absolute);
	return NULL;
}

void profile_file_fini(struct profile_file *file)
{
	free(file->path);
	pgs_input_free(file->input);
}
