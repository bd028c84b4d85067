/* Without the kernel's notifications: finds threads, their CPU time and their mappings in /proc. */
#pragma once

#include "collect/ptrace/stops.h"
#include "collect/tracker.h"

struct census {
	struct tracker *tracker;
	struct pgs_table threads;
	int load_fd;
	uint64_t newest_id, searched_ns;
	int kept_fd_limit;
	uint32_t running, due; /* threads, at the last census */
	bool begun; /* threads found from now on have all their time inside the recording */
};

void census_init(struct census *census, struct tracker *tracker);
void census_fini(struct census *census);

/* Tells the tracker who came and went, and asks each running thread that is due to stop. */
MUST_CHECK struct pgs_err *census_take(struct census *census, struct stops *stops);
/* Call for each stop. Gives the time in user mode that it stands for, or 0 if it is no sample. */
uint64_t census_stopped(struct census *census, const struct stopped *stopped);
/* Brings the tracker's mappings up to date with what a stopped thread sees. */
MUST_CHECK struct pgs_err *census_mappings(struct census *census, const struct stopped *stopped);
