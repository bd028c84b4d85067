#include "collect/watch.h"

#include "base/fd.h"
#include "base/pool.h"
#include "collect/clock.h"
#include "collect/cpus.h"
#include "collect/perf_event.h"
#include "collect/procfs.h"

#include <limits.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#define RING_PAGES 64
#define MANY_CPUS 64 /* past this, each sees less, and gets a smaller ring */
#define LONGEST_RECORD (PATH_MAX + 128)
/* Threads that start meanwhile are watched through their parent, so few rounds find any. */
#define ATTACH_ROUNDS 4

struct cpu_ring {
	int fd; /* -1 if the CPU cannot be watched */
	struct perf_ring ring;
};

typedef PGS_VEC(int) event_list;

struct watch {
	PGS_VEC(struct cpu_ring) cpus;
	event_list events;
	PGS_VEC(struct notice) pending; /* sorted; those before `next` were handed out */
	size_t next;
	uint64_t read_ns, sequence;
	struct pgs_pool paths;
	struct perf_record record;
};

static struct perf_event_attr quiet_attr(void)
{
	struct perf_event_attr attr = perf_software_attr(PERF_COUNT_SW_DUMMY);
	attr.sample_type = PERF_SAMPLE_TIME;
	attr.sample_id_all = 1;
	attr.watermark = 1;
	attr.wakeup_watermark = 1;
	return attr;
}

/* The rings belong to silent events on the collector, so that they outlive any watched thread. */
static struct pgs_err *open_ring(struct watch *watch, int cpu, int epoll_fd)
{
	TRY_ALLOC(pgs_vec_push(&watch->cpus, (struct cpu_ring){ .fd = -1 }));
	struct cpu_ring *own = &watch->cpus.at[cpu];
	struct perf_event_attr attr = quiet_attr();
	own->fd = perf_open(&attr, 0, cpu);
	if (own->fd < 0)
		return errno == ENODEV ? NULL : perf_open_error(0);
	TRY(perf_ring_map(&own->ring, own->fd,
			  cpus_possible() > MANY_CPUS ? RING_PAGES / 4 : RING_PAGES));
	if (epoll_ctl(epoll_fd, EPOLL_CTL_ADD, own->fd,
		      &(struct epoll_event){ .events = EPOLLIN, .data.u64 = WATCH_EPOLL_MARK }))
		return pgs_err_errno("cannot wait for a perf event");
	return NULL;
}

DEFINE_CLEANUP(struct watch, watch_free)

struct pgs_err *watch_new(int epoll_fd, struct watch **out)
{
	AUTO(watch_freep) struct watch *watch = calloc(1, sizeof(*watch));
	TRY_ALLOC(watch);
	int cpus = cpus_possible();
	for (int cpu = 0; cpu < cpus; cpu++)
		TRY(open_ring(watch, cpu, epoll_fd));
	*out = TAKE(watch);
	return NULL;
}

static void close_events(event_list *events)
{
	pgs_vec_each(fd, events)
		pgs_closep(fd);
	pgs_vec_fini(events);
}

void watch_free(struct watch *watch)
{
	if (!watch)
		return;
	close_events(&watch->events);
	pgs_vec_each(cpu, &watch->cpus) {
		perf_ring_unmap(&cpu->ring);
		pgs_closep(&cpu->fd);
	}
	pgs_vec_fini(&watch->cpus);
	pgs_vec_fini(&watch->pending);
	pgs_pool_fini(&watch->paths);
	free(watch);
}

/* Opens an event on each CPU. `target` and `flags` are those of perf_event_open. */
static struct pgs_err *open_events(struct watch *watch, int target, unsigned long flags)
{
	bool is_thread = target > 0 && !flags;
	struct perf_event_attr attr = quiet_attr();
	attr.inherit = is_thread;
	attr.task = attr.comm = attr.comm_exec = 1;
	attr.mmap = attr.mmap2 = attr.mmap_data = 1;
	for (size_t cpu = 0; cpu < watch->cpus.n; cpu++) {
		int ring_fd = watch->cpus.at[cpu].fd;
		if (ring_fd < 0)
			continue;
		AUTO_CLOSE int fd = (int)syscall(SYS_perf_event_open, &attr, target, (int)cpu, -1,
						 PERF_FLAG_FD_CLOEXEC | flags);
		if (fd < 0 && errno == (is_thread ? ESRCH : ENODEV))
			continue;
		if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring_fd))
			return perf_open_error(is_thread ? target : 0);
		TRY_ALLOC(pgs_vec_push(&watch->events, pgs_take_fd(&fd)));
	}
	return NULL;
}

struct pgs_err *watch_cpus(struct watch *watch, int cgroup_fd)
{
	AUTO(close_events) event_list unused = watch->events;
	watch->events = (event_list){ 0 };
	struct pgs_err *err =
		open_events(watch, cgroup_fd, cgroup_fd < 0 ? 0 : PERF_FLAG_PID_CGROUP);
	if (err) {
		event_list opened = watch->events;
		watch->events = unused;
		unused = opened;
	}
	return err;
}

struct pgs_err *watch_process(struct watch *watch, uint32_t pid)
{
	struct watched {
		uint32_t tid, known;
	};
	AUTO(pgs_table_fini) struct pgs_table watched = PGS_TABLE(struct watched, known);
	for (int round = 0; round < ATTACH_ROUNDS; round++) {
		AUTO_VEC id_list tids = { 0 };
		TRY(procfs_threads(pid, &tids));
		size_t before = watched.n;
		pgs_vec_each(tid, &tids) {
			struct watched *thread = pgs_table_put(&watched, tid);
			TRY_ALLOC(thread);
			if (!thread->known++)
				TRY(open_events(watch, (int)*tid, 0));
		}
		if (watched.n == before)
			break;
	}
	return NULL;
}

static void parse_mapping(struct pgs_cursor *body, struct notice *notice)
{
	notice->kind = NOTICE_MAP;
	notice->pid = pgs_le32(body);
	notice->tid = pgs_le32(body);
	notice->start = pgs_le64(body);
	notice->end = notice->start + pgs_le64(body);
	notice->file_off = pgs_le64(body);
	uint32_t major = pgs_le32(body), minor = pgs_le32(body);
	notice->device = makedev(major, minor);
	notice->inode = pgs_le64(body);
	pgs_le64(body); /* the inode's generation */
	uint32_t protection = pgs_le32(body);
	notice->executable = protection & PROT_EXEC;
	notice->writable = protection & PROT_WRITE;
	pgs_le32(body); /* flags */
	notice->path = pgs_cstring(body);
}

/* False for a record of no interest. */
static bool parse(struct perf_record *record, struct notice *notice)
{
	struct pgs_cursor *body = &record->body, trailer = *body;
	pgs_take(&trailer, trailer.size - sizeof(uint64_t));
	notice->time_ns = pgs_le64(&trailer);
	switch (record->type) {
	case PERF_RECORD_MMAP2:
		parse_mapping(body, notice);
		return true;
	case PERF_RECORD_COMM:
		notice->kind = NOTICE_EXEC;
		notice->pid = pgs_le32(body);
		notice->tid = pgs_le32(body);
		return record->misc & PERF_RECORD_MISC_COMM_EXEC;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		notice->kind = record->type == PERF_RECORD_FORK ? NOTICE_FORK : NOTICE_EXIT;
		notice->pid = pgs_le32(body);
		notice->parent_pid = pgs_le32(body);
		notice->tid = pgs_le32(body);
		return true;
	default:
		notice->kind = NOTICE_LOST;
		return record->type == PERF_RECORD_LOST;
	}
}

static int by_time(const void *a, const void *b)
{
	const struct notice *x = a, *y = b;
	return PGS_CMP(x->time_ns, y->time_ns) ?: PGS_CMP(x->sequence, y->sequence);
}

/* Drops what was handed out, so that memory stays flat even if the queue never empties. */
static struct pgs_err *compact(struct watch *watch)
{
	AUTO(pgs_pool_fini) struct pgs_pool old_paths = watch->paths;
	watch->paths = (struct pgs_pool){ 0 };
	size_t count = watch->pending.n - watch->next;
	watch->pending.n = 0;
	for (size_t i = 0; i < count; i++) {
		struct notice notice = watch->pending.at[watch->next + i];
		TRY_ALLOC(notice.path = pgs_intern(&watch->paths, notice.path));
		watch->pending.at[watch->pending.n++] = notice;
	}
	watch->next = 0;
	return NULL;
}

static struct pgs_err *enqueue(struct watch *watch, struct notice notice)
{
	notice.sequence = watch->sequence++;
	TRY_ALLOC(notice.path = pgs_intern(&watch->paths, notice.path));
	TRY_ALLOC(pgs_vec_push(&watch->pending, notice));
	return NULL;
}

/*
 * The kernel owns up to a loss only with that CPU's next record, which may never come. So a full
 * ring counts as a loss, at both ends of the gap: what other CPUs say within it may be outdated.
 */
static struct pgs_err *read_ring(struct watch *watch, struct perf_ring *ring)
{
	bool was_full = perf_ring_room(ring) < PGS_MIN(LONGEST_RECORD, ring->mapped_bytes / 4);
	struct notice lost = { .kind = NOTICE_LOST };
	while (perf_ring_next(ring, &watch->record)) {
		struct notice notice = { 0 };
		if (parse(&watch->record, &notice))
			TRY(enqueue(watch, notice));
		lost.time_ns = PGS_MIN(notice.time_ns, watch->read_ns);
	}
	if (!was_full)
		return NULL;
	TRY(enqueue(watch, lost));
	lost.time_ns = now_ns();
	return enqueue(watch, lost);
}

static struct pgs_err *read_rings(struct watch *watch)
{
	TRY(compact(watch));
	watch->read_ns = now_ns();
	pgs_vec_each(cpu, &watch->cpus) {
		if (cpu->fd >= 0)
			TRY(read_ring(watch, &cpu->ring));
	}
	pgs_vec_sort(&watch->pending, by_time);
	return NULL;
}

struct pgs_err *watch_next(struct watch *watch, uint64_t time_ns, const struct notice **out)
{
	if (time_ns > watch->read_ns)
		TRY(read_rings(watch));
	bool due =
		watch->next < watch->pending.n && watch->pending.at[watch->next].time_ns <= time_ns;
	*out = due ? &watch->pending.at[watch->next++] : NULL;
	return NULL;
}

bool watch_has_more(const struct watch *watch)
{
	return watch && watch->next < watch->pending.n;
}

static bool is_anonymous_data(const struct notice *notice)
{
	return notice->kind == NOTICE_MAP && !notice->executable &&
	       (strcmp(notice->path, "//anon") == 0 || strcmp(notice->path, "[heap]") == 0 ||
		strcmp(notice->path, "[stack]") == 0);
}

struct pgs_err *watch_peek(struct watch *watch, size_t *news, bool *urgent)
{
	*news = 0;
	*urgent = !watch;
	if (!watch)
		return NULL;
	uint64_t before = watch->sequence;
	TRY(read_rings(watch));
	*news = watch->sequence - before;
	pgs_vec_each(notice, &watch->pending)
		*urgent |= !is_anonymous_data(notice);
	return NULL;
}

/* A perf event that is listed wakes the waiter even if no kind of event is asked for. */
void watch_mute(struct watch *watch, int epoll_fd, bool muted)
{
	struct epoll_event wanted = { .events = EPOLLIN, .data.u64 = WATCH_EPOLL_MARK };
	for (size_t i = 0; watch && i < watch->cpus.n; i++) {
		if (watch->cpus.at[i].fd >= 0)
			epoll_ctl(epoll_fd, muted ? EPOLL_CTL_DEL : EPOLL_CTL_ADD,
				  watch->cpus.at[i].fd, &wanted);
	}
}
