/* The agent's own files in a directory tree. */
#pragma once

#include "base/err.h"
#include "base/pool.h"
#include "base/vec.h"

#include <sys/stat.h>

struct tree_space {
	uint64_t inode, bytes;
};

struct tree_file {
	const char *path;
	struct stat status;
	struct tree_space spaces[3]; /* of it and the directories above, short of the root */
};

struct tree {
	PGS_VEC(struct tree_file) files; /* by path */
	struct pgs_pool paths;
};

#define AGENT_SUFFIX ".agent.pgs"

/* Replaces the contents of a zeroed or used tree with the files whose names end in AGENT_SUFFIX. */
MUST_CHECK struct pgs_err *tree_list(struct tree *tree, const char *root);
void tree_fini(struct tree *tree);
/* Removes a directory with all that is in it, as far as it can. */
void tree_remove(const char *root);

/* Makes a directory unless it is there, and syncs its parent. A symbolic link is refused. */
MUST_CHECK struct pgs_err *make_directory(const char *path);
/* Makes a directory and those above it, as far as they are missing. False and errno on failure. */
bool make_path(const char *path);
/* Makes the entry for `path` in its directory durable. */
void sync_entry(const char *path);
/* A formatted path, or NULL when memory runs out. The caller frees it. */
PRINTF(1, 2) char *format_path(const char *fmt, ...);
/* All before the last slash, or NULL when memory runs out. The caller frees it. */
char *parent_of(const char *path);
