/* Keeps the set of watched processes, their threads and their mappings up to date. */
#pragma once

#include "collect/process.h"
#include "collect/ticker.h"
#include "collect/watch.h"

struct tracker {
	struct watch *watch;
	struct files files;
	struct ticker ticker;
	struct pgs_table processes; /* of struct process */
	PGS_VEC(uint32_t) changed; /* pids that came, went or changed; the reader empties it */
	uint32_t last_layout;
	uint64_t notices, useful_notices, overflows;
};

MUST_CHECK struct pgs_err *tracker_init(struct tracker *tracker, int epoll_fd);
void tracker_fini(struct tracker *tracker);

/* Follows a running process, and all that it starts from now on. PGS_ENOTFOUND if it has gone. */
MUST_CHECK struct pgs_err *tracker_attach(struct tracker *tracker, uint32_t pid);
/* Applies all that happened up to time_ns. Call it before looking at a sample of that time. */
MUST_CHECK struct pgs_err *tracker_catch_up(struct tracker *tracker, uint64_t time_ns);

/* NULL if it is not watched. The pointer holds until the tracker next changes. */
struct process *tracker_process(const struct tracker *tracker, uint32_t pid);
