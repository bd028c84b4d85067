/* Gives each file of the outbox to the user's command, one at a time, until that succeeds. */
#pragma once

#include "agent/tree.h"
#include "base/context.h"

struct uploader {
	const struct pgs_context *ctx;
	char **command; /* NULL if there is nothing to do */
	const char *outbox;
	uint64_t timeout_ns;
	uint64_t privilege; /* the capabilities that the command keeps */
	/* The rest starts as zero. */
	struct tree queue;
	size_t next;
	pid_t pid; /* of the command that has the file before `next`, or 0 */
	uint64_t due_ns; /* when that command is killed, or the next one may start */
	uint64_t delay_ns;
	uint64_t sent, failures;
	bool has_news; /* the outbox may hold files that the queue lacks */
};

/* Collects a command that has ended, and starts the next. Never waits. */
MUST_CHECK struct pgs_err *uploader_step(struct uploader *uploader);
/* Goes on until the outbox is empty, a command fails, or the time is up. */
MUST_CHECK struct pgs_err *uploader_finish(struct uploader *uploader, uint64_t deadline_ns);
void uploader_fini(struct uploader *uploader);
