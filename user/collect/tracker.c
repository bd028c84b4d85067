#include "collect/tracker.h"

#include "collect/procfs.h"

struct pgs_err *tracker_init(struct tracker *tracker, int epoll_fd)
{
	*tracker = (struct tracker){ .processes = PGS_TABLE(struct process, layout) };
	files_init(&tracker->files);
	ticker_init(&tracker->ticker);
	return watch_new(epoll_fd, &tracker->watch);
}

void tracker_fini(struct tracker *tracker)
{
	ticker_fini(&tracker->ticker);
	watch_free(tracker->watch);
	pgs_table_each(struct process, process, &tracker->processes)
		pgs_space_fini(&process->space);
	pgs_table_fini(&tracker->processes);
	pgs_vec_fini(&tracker->changed);
	files_fini(&tracker->files);
}

struct process *tracker_process(const struct tracker *tracker, uint32_t pid)
{
	return pgs_table_find(&tracker->processes, &pid);
}

static struct pgs_err *mark_changed(struct tracker *tracker, struct process *process)
{
	if (!process->changed)
		TRY_ALLOC(pgs_vec_push(&tracker->changed, process->pid));
	process->changed = true;
	return NULL;
}

static struct pgs_err *renew_layout(struct tracker *tracker, struct process *process)
{
	tracker->last_layout += tracker->last_layout == UINT32_MAX ? 2 : 1;
	process->layout = tracker->last_layout;
	return mark_changed(tracker, process);
}

/* Finds or adds the process, under a new layout. */
static struct pgs_err *begin_process(struct tracker *tracker, uint32_t pid, struct process **out)
{
	TRY_ALLOC(*out = pgs_table_put(&tracker->processes, &pid));
	return renew_layout(tracker, *out);
}

static struct pgs_err *end_process(struct tracker *tracker, struct process *process)
{
	TRY(mark_changed(tracker, process));
	pgs_space_fini(&process->space);
	pgs_table_remove(&tracker->processes, process);
	return NULL;
}

static struct pgs_err *add_thread(struct tracker *tracker, struct process *process, uint32_t tid)
{
	size_t before = tracker->ticker.threads.n;
	struct pgs_err *err = ticker_add(&tracker->ticker, process->pid, tid);
	process->thread_count += tracker->ticker.threads.n - before;
	return err;
}

static struct pgs_err *remove_thread(struct tracker *tracker, uint32_t tid)
{
	struct tick_thread *thread = pgs_table_find(&tracker->ticker.threads, &tid);
	if (!thread)
		return NULL;
	struct process *process = tracker_process(tracker, thread->pid);
	ticker_remove(&tracker->ticker, thread);
	return process && !--process->thread_count ? end_process(tracker, process) : NULL;
}

/* One process that cannot be sampled, such as a set-user-ID one, must not end the recording. */
static struct pgs_err *only_if_fatal(struct pgs_err *err)
{
	if (err && pgs_err_code(err) == PGS_ENOMEM)
		return err;
	pgs_err_free(err);
	return NULL;
}

static struct pgs_err *apply_mapping(void *owner, const struct notice *notice)
{
	struct tracker *tracker = owner;
	struct process *process = tracker_process(tracker, notice->pid);
	enum map_effect effect;
	TRY(process_map(process, &tracker->files, notice, &effect));
	if (effect == MAP_IGNORED)
		return NULL;
	tracker->useful_notices++;
	return effect == MAP_REPLACED ? renew_layout(tracker, process) :
					mark_changed(tracker, process);
}

/* Leaves out threads that have exited, since no notice would ever remove them. */
static struct pgs_err *live_threads(uint32_t pid, id_list *tids)
{
	TRY(procfs_threads(pid, tids));
	size_t live = 0;
	pgs_vec_each(tid, tids) {
		if (!perf_thread_is_gone((pid_t)*tid))
			tids->at[live++] = *tid;
	}
	tids->n = live;
	return NULL;
}

/* Lays /proc's view over the known mappings, which alone remember that code was writable. */
static struct pgs_err *scan_process(struct tracker *tracker, uint32_t pid)
{
	AUTO_VEC id_list tids = { 0 };
	TRY(live_threads(pid, &tids));
	if (!tids.n)
		return NULL;
	struct process *process;
	TRY(begin_process(tracker, pid, &process));
	AUTO(pgs_err_freep) struct pgs_err *err = procfs_mappings(pid, apply_mapping, tracker);
	pgs_vec_each(tid, &tids) {
		struct pgs_err *failure = add_thread(tracker, process, *tid);
		pgs_err_free(err ? failure : NULL);
		err = err ? err : failure;
	}
	return TAKE(err);
}

struct pgs_err *tracker_attach(struct tracker *tracker, uint32_t pid)
{
	TRY(watch_process(tracker->watch, pid));
	TRY(scan_process(tracker, pid));
	return tracker_process(tracker, pid) ?
		       NULL :
		       pgs_errf(PGS_ENOTFOUND, "process %u has already exited", pid);
}

/* Removes the threads for which `gone` holds. */
static struct pgs_err *remove_threads(struct tracker *tracker, uint32_t pid,
				      bool (*gone)(const struct tick_thread *, uint32_t))
{
	for (size_t i = tracker->ticker.threads.n; i--;) {
		const struct tick_thread *thread =
			(const struct tick_thread *)tracker->ticker.threads.entries + i;
		if (gone(thread, pid))
			TRY(remove_thread(tracker, thread->tid));
	}
	return NULL;
}

static bool has_exited(const struct tick_thread *thread, uint32_t unused)
{
	(void)unused;
	return perf_thread_is_gone((pid_t)thread->tid) ||
	       procfs_process_of(thread->tid) != thread->pid;
}

static bool belongs_to(const struct tick_thread *thread, uint32_t pid)
{
	return thread->pid == pid;
}

/* Notifications were lost, so nothing that is known can be trusted. */
static struct pgs_err *scan_again(struct tracker *tracker)
{
	tracker->overflows++;
	TRY(remove_threads(tracker, 0, has_exited));
	for (size_t i = 0; i < tracker->processes.n; i++) {
		uint32_t pid = ((const struct process *)tracker->processes.entries)[i].pid;
		TRY(only_if_fatal(scan_process(tracker, pid)));
	}
	return NULL;
}

static struct pgs_err *apply_fork(struct tracker *tracker, const struct notice *notice)
{
	struct process *process = tracker_process(tracker, notice->pid);
	if (!tracker_process(tracker, notice->parent_pid))
		return scan_process(tracker, notice->pid);
	if (notice->pid != notice->parent_pid) {
		TRY(begin_process(tracker, notice->pid, &process));
		TRY_ALLOC(pgs_space_copy(&process->space,
					 &tracker_process(tracker, notice->parent_pid)->space));
	}
	return add_thread(tracker, process, notice->tid);
}

static struct pgs_err *apply_exec(struct tracker *tracker, const struct notice *notice)
{
	/* If a later thread takes over the pid, its clock is under the wrong name. */
	if (!pgs_table_find(&tracker->ticker.threads, &notice->pid))
		TRY(remove_threads(tracker, notice->pid, belongs_to));
	struct process *process;
	TRY(begin_process(tracker, notice->pid, &process));
	process->space.mappings.n = 0;
	return add_thread(tracker, process, notice->pid);
}

static struct pgs_err *apply(struct tracker *tracker, const struct notice *notice)
{
	tracker->notices++;
	tracker->useful_notices += notice->kind != NOTICE_MAP;
	switch (notice->kind) {
	case NOTICE_MAP:
		return tracker_process(tracker, notice->pid) ? apply_mapping(tracker, notice) :
							       scan_process(tracker, notice->pid);
	case NOTICE_FORK:
		return apply_fork(tracker, notice);
	case NOTICE_EXEC:
		return apply_exec(tracker, notice);
	case NOTICE_EXIT:
		return remove_thread(tracker, notice->tid);
	default:
		return scan_again(tracker);
	}
}

struct pgs_err *tracker_catch_up(struct tracker *tracker, uint64_t time_ns)
{
	for (;;) {
		const struct notice *notice;
		TRY(watch_next(tracker->watch, time_ns, &notice));
		if (!notice)
			return NULL;
		TRY(only_if_fatal(apply(tracker, notice)));
	}
}
