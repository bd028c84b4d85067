/* The kernel's notifications of mappings, forks, execs and exits, put in order of time. */
#pragma once

#include "base/err.h"
#include "collect/notice.h"

struct watch;

#define WATCH_EPOLL_MARK 1

/* New notifications make `epoll_fd` readable, with that mark as the event's data. */
MUST_CHECK struct pgs_err *watch_new(int epoll_fd, struct watch **out);
void watch_free(struct watch *watch);

/* Watches every thread of a process, and all that they start from now on. */
MUST_CHECK struct pgs_err *watch_process(struct watch *watch, uint32_t pid);
/* Watches a cgroup, or with -1 the whole machine, in place of all that was watched before. */
MUST_CHECK struct pgs_err *watch_cpus(struct watch *watch, int cgroup_fd);

/*
 * The next notice from no later than time_ns, or NULL. When that time has passed, none is missed.
 * The notice holds until the next call.
 */
MUST_CHECK struct pgs_err *watch_next(struct watch *watch, uint64_t time_ns,
				      const struct notice **out);
/* Whether notices were read that are not yet handed out. They wake nobody again. */
bool watch_has_more(const struct watch *watch);
/* While muted, notifications do not make `epoll_fd` readable. */
void watch_mute(struct watch *watch, int epoll_fd, bool muted);
/* Reads the new notices, and counts them. Only those of anonymous data are not urgent. */
MUST_CHECK struct pgs_err *watch_peek(struct watch *watch, size_t *news, bool *urgent);
