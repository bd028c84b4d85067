/* One change to a watched process, from the kernel's notifications or from /proc. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum notice_kind { NOTICE_MAP, NOTICE_FORK, NOTICE_EXEC, NOTICE_EXIT, NOTICE_LOST };

struct notice {
	uint64_t time_ns;
	uint64_t sequence; /* orders notices of the same time */
	enum notice_kind kind;
	uint32_t pid, tid, parent_pid;
	/* The rest describes a mapping. */
	uint64_t start, end, file_off;
	uint64_t device, inode;
	bool executable, writable;
	const char *path; /* in the process's own root; "" where it is of no interest */
};
