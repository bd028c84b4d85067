/* What no notice tells of: files that are written over, and code that is unmapped. */
#include "collect/clock.h"
#include "collect/tracked.h"

/* With no file, code that may run is lifted from the process's memory. */
static struct pgs_err *replace_file(struct tracker *tracker, const struct code_file *old,
				    struct code_file *file)
{
	pgs_table_each(struct process, process, &tracker->processes) {
		pgs_vec_each(mapping, &process->space.mappings) {
			if (mapping->file != old)
				continue;
			mapping->file = file;
			if (!file && mapping->kind != MAPPING_HIDDEN)
				mapping->kind = MAPPING_GENERATED;
			TRY(tracked_renew_layout(tracker, process));
		}
	}
	return NULL;
}

struct pgs_err *tracker_check_files(struct tracker *tracker, const struct process *process,
				    uint64_t time_ns)
{
	pgs_vec_each(mapping, &process->space.mappings) {
		struct code_file *file = mapping->file, *again;
		if (!file || !(file->lifted || file->counts) || file->checked_ns >= time_ns)
			continue;
		file->checked_ns = now_ns();
		if (code_file_is_intact(file))
			continue;
		TRY(files_reopen(&tracker->files, file, &again));
		TRY(replace_file(tracker, file, again));
	}
	return NULL;
}

struct pruning {
	struct tracker *tracker;
	struct process *process;
	uint64_t end; /* of the last mapping that /proc showed */
};

static struct pgs_err *prune_gap_before(void *owner, const struct notice *shown)
{
	struct pruning *pruning = owner;
	struct pgs_address_space *space = &pruning->process->space;
	uint64_t start = pruning->end;
	pruning->end = shown->end;
	size_t n;
	if (!pgs_space_overlaps(space, start, shown->start, &n))
		return NULL;
	TRY_ALLOC(pgs_space_unmap(space, start, shown->start));
	return tracked_renew_layout(pruning->tracker, pruning->process);
}

struct pgs_err *tracker_let_go(struct tracker *tracker)
{
	pgs_table_each(struct process, process, &tracker->processes) {
		struct pruning pruning = { tracker, process, 0 };
		if (process->has_mapped)
			TRY(tracked_only_if_fatal(
				procfs_mappings(process->pid, prune_gap_before, &pruning)));
		process->has_mapped = false;
		pgs_vec_each(mapping, &process->space.mappings) {
			if (mapping->file)
				((struct code_file *)mapping->file)->idle = false;
		}
	}
	files_close_idle(&tracker->files);
	return NULL;
}
