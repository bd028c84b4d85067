#include "collect/ticker.h"

#include "base/fd.h"

#include <sys/ioctl.h>

/* The kernel's shortest timer period. */
#define LEAST_PERIOD_NS 10000

void ticker_init(struct ticker *ticker)
{
	*ticker = (struct ticker){ .threads = PGS_TABLE(struct tick_thread, pid),
				   .attr = perf_software_attr(PERF_COUNT_SW_CPU_CLOCK) };
	ticker->attr.disabled = 1;
}

static uint64_t cpu_ns_of(const struct tick_thread *thread)
{
	uint64_t ns;
	return thread->fd >= 0 && read(thread->fd, &ns, sizeof(ns)) == sizeof(ns) ? ns : 0;
}

static void stop_clock(struct ticker *ticker, struct tick_thread *thread)
{
	ticker->ended_cpu_ns += cpu_ns_of(thread);
	perf_ring_unmap(&thread->ring);
	pgs_closep(&thread->fd);
}

void ticker_fini(struct ticker *ticker)
{
	pgs_table_each(struct tick_thread, thread, &ticker->threads)
		stop_clock(ticker, thread);
	pgs_table_fini(&ticker->threads);
}

static uint64_t random_below(uint64_t limit)
{
	return pgs_scale(limit, arc4random(), 1ULL << 32);
}

/*
 * 1% to 3% off the nominal period, and even. Programs tend to repeat in round numbers of
 * microseconds, and this keeps the samples from falling into step with them.
 */
static uint64_t steady_period(const struct ticker *ticker)
{
	uint64_t percent = ticker->period_ns / 100, off = percent + random_below(2 * percent);
	return (arc4random() & 1 ? ticker->period_ns + off : ticker->period_ns - off) & ~1ULL;
}

/* A first period is odd, which is how a sampler tells that the collector is needed at once. */
static struct pgs_err *start_clock(struct ticker *ticker, struct tick_thread *thread)
{
	struct perf_event_attr attr = ticker->attr;
	uint64_t first = PGS_MAX(random_below(thread->period_ns), LEAST_PERIOD_NS) | 1;
	attr.sample_period = thread->awaits_first ? first : thread->period_ns;
	attr.wakeup_events = thread->awaits_first;
	thread->fd = perf_open(&attr, (pid_t)thread->tid, -1);
	if (thread->fd < 0 && errno == ESRCH)
		return NULL;
	struct pgs_err *err = thread->fd < 0 ? perf_open_error((pid_t)thread->tid) :
					       ticker->connect(ticker->sampler, thread);
	if (!err &&
	    ioctl(thread->fd, thread->awaits_first ? PERF_EVENT_IOC_REFRESH : PERF_EVENT_IOC_ENABLE,
		  thread->awaits_first) &&
	    errno != ENODEV)
		err = perf_open_error((pid_t)thread->tid);
	if (err) {
		stop_clock(ticker, thread);
		ticker->unclocked++;
	}
	return err;
}

struct pgs_err *ticker_add(struct ticker *ticker, uint32_t pid, uint32_t tid)
{
	struct tick_thread *thread = pgs_table_put(&ticker->threads, &tid);
	TRY_ALLOC(thread);
	if (thread->pid)
		return NULL;
	*thread = (struct tick_thread){ .tid = tid,
					.pid = pid,
					.fd = -1,
					.awaits_first = true,
					.period_ns = steady_period(ticker) };
	return ticker->connect ? start_clock(ticker, thread) : NULL;
}

void ticker_remove(struct ticker *ticker, struct tick_thread *thread)
{
	stop_clock(ticker, thread);
	pgs_table_remove(&ticker->threads, thread);
}

uint64_t ticker_sampled(struct ticker *ticker, uint32_t tid)
{
	struct tick_thread *thread = pgs_table_find(&ticker->threads, &tid);
	if (!thread)
		return ticker->period_ns;
	if (thread->awaits_first) {
		thread->awaits_first = false;
		stop_clock(ticker, thread);
		pgs_err_free(start_clock(ticker, thread)); /* counted in `unclocked` */
	}
	return thread->period_ns;
}

void ticker_set_period(struct ticker *ticker, uint64_t period_ns)
{
	ticker->period_ns = period_ns;
	pgs_table_each(struct tick_thread, thread, &ticker->threads) {
		uint64_t period = steady_period(ticker);
		if (thread->fd >= 0 && (thread->awaits_first ||
					ioctl(thread->fd, PERF_EVENT_IOC_PERIOD, &period) == 0))
			thread->period_ns = period;
	}
}

uint64_t ticker_cpu_ns(const struct ticker *ticker)
{
	uint64_t sum = ticker->ended_cpu_ns;
	pgs_table_each(const struct tick_thread, thread, &ticker->threads)
		sum += cpu_ns_of(thread);
	return sum;
}
