#include "collect/jit/names.h"

#include "base/fd.h"
#include "base/text.h"
#include "collect/clock.h"
#include "collect/procfs.h"

#include <stdio.h>
#include <sys/stat.h>

#define MAX_MAP_BYTES (256U << 20)

void names_fini(struct name_files *files)
{
	pgs_closep(&files->map.fd);
	pgs_closep(&files->dump.fd);
}

static uint64_t size_of(const struct name_file *file)
{
	struct stat status;
	return file->fd >= 0 && fstat(file->fd, &status) == 0 ? (uint64_t)status.st_size : 0;
}

/* No runtime packs these files, and a few packed megabytes could fill the collector's memory. */
static struct pgs_err *require_plain(const struct pgs_input *in)
{
	return pgs_input_seekable_fd(in) < 0 ? pgs_errf(PGS_EFORMAT, "compressed, or UTF-16") :
					       NULL;
}

struct pgs_err *names_read_map(struct name_files *files, const struct target *target,
			       struct pgs_jit_symbols *symbols)
{
	struct name_file *map = &files->map;
	char path[64];
	snprintf(path, sizeof(path), "/tmp/perf-%u.map", target->own_pid);
	if (map->fd < 0)
		map->fd = target_open_file(target, path, false);
	uint64_t size = PGS_MIN(size_of(map), MAX_MAP_BYTES);
	if (size < map->used) /* the JVM writes it afresh each time */
		map->used = 0;
	if (size == map->used)
		return NULL;
	AUTO_FREE char *text = malloc(size - map->used);
	TRY_ALLOC(text);
	ssize_t got = pread(map->fd, text, size - map->used, (off_t)map->used);
	const char *last = got > 0 ? memrchr(text, '\n', (size_t)got) : NULL;
	if (!last)
		return NULL;
	size_t whole = (size_t)(last + 1 - text), known = symbols->methods.n;
	map->used += whole;
	AUTO(pgs_input_freep) struct pgs_input *in = NULL;
	TRY(pgs_input_from_memory(path, text, whole, &in));
	struct pgs_err *err = require_plain(in) ?: pgs_jit_read_map(symbols, in);
	for (uint64_t now = now_ns(); known < symbols->methods.n; known++)
		symbols->methods.at[known]->time_ns = now;
	return pgs_wrapf(err, "%s", path);
}

struct search {
	struct name_file *dump;
	const struct target *target;
	char name[32];
};

static struct pgs_err *try_mapping(void *owner, const struct notice *mapping)
{
	struct search *search = owner;
	if (search->dump->fd < 0 && pgs_ends_with(mapping->path, search->name))
		search->dump->fd = target_open_file(search->target, mapping->path, false);
	return NULL;
}

struct pgs_err *names_find_dump(struct name_files *files, const struct target *target)
{
	struct search search = { .dump = &files->dump, .target = target };
	snprintf(search.name, sizeof(search.name), "/jit-%u.dump", target->own_pid);
	return files->dump.fd < 0 ? procfs_mappings(target->pid, try_mapping, &search) : NULL;
}

/* A move names an earlier record, so the file is read from its start. */
struct pgs_err *names_read_dump(struct name_files *files, struct pgs_jit_symbols *symbols)
{
	uint64_t size = size_of(&files->dump);
	if (size == files->dump.used)
		return NULL;
	files->dump.used = size;
	char path[64];
	snprintf(path, sizeof(path), "/proc/self/fd/%d", files->dump.fd);
	AUTO(pgs_input_freep) struct pgs_input *in = NULL;
	TRY(pgs_input_open(path, &in));
	pgs_jit_fini(symbols);
	return pgs_wrapf(require_plain(in) ?: pgs_jit_read_dump(symbols, in, true), "its jitdump");
}
