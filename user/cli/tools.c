#include "cli/tools.h"

#include "base/fd.h"
#include "base/input.h"
#include "base/pool.h"
#include "base/text.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define LATER_VERSIONS 20
#define QUOTED_BYTES 400

static struct pgs_err *read_back(int fd, size_t most, struct pgs_buf *out)
{
	uint8_t chunk[64 << 10];
	for (size_t done = 0; done < most;) {
		ssize_t got = pread(fd, chunk, PGS_MIN(sizeof(chunk), most - done), (off_t)done);
		if (got < 0)
			return pgs_err_errno("reading a tool's output");
		if (!got)
			break;
		pgs_put(out, chunk, (size_t)got);
		done += (size_t)got;
	}
	return pgs_buf_check(out);
}

static struct pgs_err *spawn_and_wait(const char *program, const char *const argv[], int output_fd,
				      int messages_fd, int *status)
{
	posix_spawn_file_actions_t actions;
	pid_t pid = 0;
	TRY_ALLOC(posix_spawn_file_actions_init(&actions) == 0);
	int failure = posix_spawn_file_actions_adddup2(&actions, output_fd, STDOUT_FILENO);
	failure = failure ?: posix_spawn_file_actions_adddup2(&actions, messages_fd, STDERR_FILENO);
	failure =
		failure ?: posix_spawn_file_actions_addopen(&actions, 0, "/dev/null", O_RDONLY, 0);
	failure = failure ?: posix_spawnp(&pid, program, &actions, NULL, (char **)argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	if (failure == ENOENT)
		return pgs_errf(PGS_ENOTFOUND, "cannot find the program %s", program);
	if (failure) {
		errno = failure;
		return pgs_err_errno("cannot run %s", program);
	}
	while (waitpid(pid, status, 0) < 0) {
		if (errno != EINTR)
			return pgs_err_errno("waiting for %s", program);
	}
	return NULL;
}

static struct pgs_err *run_program(const struct pgs_context *ctx, const char *program,
				   const char *const argv[], struct pgs_buf *output)
{
	AUTO_CLOSE int output_fd = memfd_create("output", MFD_CLOEXEC);
	AUTO_CLOSE int messages_fd = memfd_create("messages", MFD_CLOEXEC);
	if (output_fd < 0 || messages_fd < 0)
		return pgs_err_errno("making room for the output of %s", program);
	int status = 0;
	TRY(spawn_and_wait(program, argv, output_fd, messages_fd, &status));
	AUTO(pgs_buf_fini) struct pgs_buf messages = { 0 };
	TRY(read_back(messages_fd, QUOTED_BYTES, &messages));
	const char *text = pgs_buf_text(&messages);
	int length = (int)strcspn(text, "\n");
	if (WIFSIGNALED(status))
		return pgs_errf(PGS_EMISMATCH, "%s crashed (%s): %.*s", program,
				strsignal(WTERMSIG(status)), length, text);
	if (status)
		return pgs_errf(PGS_EMISMATCH, "%s failed with status %d: %.*s", program,
				WEXITSTATUS(status), length, text);
	pgs_say(ctx, PGS_DETAIL, "ran %s", program);
	if (length)
		pgs_say(ctx, PGS_WARNING, "%s: %.*s", program, length, text);
	struct stat size;
	if (fstat(output_fd, &size) == 0 && (size_t)size.st_size > PGS_INPUT_MAX_BYTES)
		return pgs_errf(PGS_ELIMIT, "%s wrote more than %zu MiB", program,
				PGS_INPUT_MAX_BYTES >> 20);
	return read_back(output_fd, PGS_INPUT_MAX_BYTES, output);
}

/* Of several failures, that of the first program that exists tells most. */
static struct pgs_err *run_any(const struct pgs_context *ctx, struct pgs_pool *pool,
			       const char *name, unsigned version, const char *const argv[],
			       struct pgs_buf *output)
{
	AUTO(pgs_err_freep) struct pgs_err *first = NULL;
	for (unsigned i = 0; i < (version ? 2 + LATER_VERSIONS : 1); i++) {
		const char *program = i == 0 ? argv[0] :
				      i == 1 ? name :
					       pgs_internf(pool, "%s-%u", name, version + i - 1);
		TRY_ALLOC(program);
		AUTO(pgs_err_freep) struct pgs_err *err = run_program(ctx, program, argv, output);
		if (!err)
			return NULL;
		if (!first && pgs_err_code(err) != PGS_ENOTFOUND)
			first = TAKE(err);
	}
	if (first)
		return TAKE(first);
	return pgs_errf(PGS_ENOTFOUND, "this needs %s, and PATH has no version of it", argv[0]);
}

struct pgs_err *cli_run_tool(const struct pgs_context *ctx, const char *const argv[],
			     struct pgs_buf *output)
{
	AUTO(pgs_pool_fini) struct pgs_pool pool = { 0 };
	const char *dash = strrchr(argv[0], '-'), *name = argv[0];
	uint64_t version = 0;
	if (dash && pgs_parse_u64(dash + 1, 10, &version))
		TRY_ALLOC(name = pgs_intern_n(&pool, argv[0], (size_t)(dash - argv[0])));
	const char *chosen = pgs_setting(ctx, name);
	return pgs_hintf(chosen ? run_program(ctx, chosen, argv, output) :
				  run_any(ctx, &pool, name, (unsigned)version, argv, output),
			 "it takes a whole file and the %s of the compiler that built the program; "
			 "--%s=PROGRAM names that",
			 name, name);
}
