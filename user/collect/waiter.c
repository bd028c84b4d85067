#include "collect/waiter.h"

#include <errno.h>
#include <sys/epoll.h>

/*
 * The kernel reports every mapping of data too, since only so are devices known. A program that
 * maps all the time would keep the collector awake, so past an allowance such wakings are paced.
 */
#define IDLE_WAKINGS 16
#define PACING_NS (25 * NS_PER_MS)
#define REST_NS (4 * PACING_NS)

#define FIRST_INTERVAL_NS (30 * NS_PER_MS)

/* The first period rests on a guess at a sample's cost, so the first samples are read sooner. */
static uint64_t next_drain_ns(struct waiter *waiter)
{
	uint64_t now = now_ns();
	waiter->first_wait_ns = waiter->first_wait_ns ?: now;
	return now +
	       PGS_MIN(FIRST_INTERVAL_NS + (now - waiter->first_wait_ns) / 4, DRAIN_INTERVAL_NS);
}

static void end_pacing_after_rest(struct waiter *waiter)
{
	if (now_ns() - waiter->heard_ns >= REST_NS)
		waiter->idle_wakings = 0;
}

static void note_idle_waking(struct waiter *waiter)
{
	end_pacing_after_rest(waiter);
	waiter->idle_wakings += waiter->idle_wakings < IDLE_WAKINGS;
	waiter->heard_ns = now_ns();
}

static void judge_last_waking(struct waiter *waiter, const struct tracker *tracker)
{
	if (tracker->useful_notices > waiter->useful_notices)
		waiter->idle_wakings = 0;
	else if (tracker->notices > waiter->notices)
		note_idle_waking(waiter);
	waiter->notices = tracker->notices;
	waiter->useful_notices = tracker->useful_notices;
}

/* Sets *has_work unless it was the watch, or the time, that ended the wait. */
static struct pgs_err *wait_once(struct waiter *waiter, struct collector *collector,
				 uint64_t end_ns, bool *has_work)
{
	bool paced = waiter->idle_wakings >= IDLE_WAKINGS;
	if (paced != waiter->muted)
		watch_mute(collector->tracker.watch, collector->epoll_fd, waiter->muted = paced);
	uint64_t began_ns = now_ns(), wait_ns = end_ns > began_ns ? end_ns - began_ns : 0;
	if (paced)
		wait_ns = PGS_MIN(wait_ns, PACING_NS);
	struct epoll_event events[16];
	int n = epoll_wait(collector->epoll_fd, events, ARRAY_SIZE(events),
			   (int)((wait_ns + NS_PER_MS - 1) / NS_PER_MS));
	if (n < 0 && errno != EINTR)
		return pgs_err_errno("cannot wait for samples");
	*has_work = n < 0 || now_ns() >= end_ns;
	for (int i = 0; i < n; i++)
		*has_work |= events[i].data.u64 != WATCH_EPOLL_MARK;
	return NULL;
}

struct pgs_err *waiter_wait(struct waiter *waiter, struct collector *collector,
			    uint64_t deadline_ns)
{
	struct watch *watch = collector->tracker.watch;
	judge_last_waking(waiter, &collector->tracker);
	uint64_t end_ns = watch_has_more(watch) ? 0 : PGS_MIN(deadline_ns, next_drain_ns(waiter));
	for (;;) {
		bool has_work;
		size_t news;
		TRY(wait_once(waiter, collector, end_ns, &has_work));
		if (has_work)
			return NULL;
		TRY(watch_peek(watch, &news, &has_work));
		if (has_work)
			return NULL;
		if (news)
			note_idle_waking(waiter);
		else
			end_pacing_after_rest(waiter);
	}
}
