/* Spawns a program, waits for it, reads its output back, and words its failure. */
#include "run/program.h"

#include "base/fd.h"
#include "base/input.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define QUOTED_BYTES 400
#define MESSAGE_BYTES ((size_t)64 << 10)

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

/* With an `output_fd` of -1, it inherits all three. */
static struct pgs_err *spawn(const char *program, const char *const argv[], int output_fd,
			     int messages_fd, pid_t *pid)
{
	posix_spawn_file_actions_t actions;
	TRY_ALLOC(posix_spawn_file_actions_init(&actions) == 0);
	int failure = 0;
	if (output_fd >= 0)
		failure =
			posix_spawn_file_actions_adddup2(&actions, output_fd, STDOUT_FILENO) ?:
				posix_spawn_file_actions_adddup2(&actions, messages_fd, STDERR_FILENO) ?:
				posix_spawn_file_actions_addopen(&actions, 0, "/dev/null", O_RDONLY,
								 0);
	failure = failure ?: posix_spawnp(pid, program, &actions, NULL, (char **)argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	if (failure == ENOENT)
		return pgs_errf(PGS_ENOTFOUND, "cannot find the program %s", program);
	errno = failure;
	return failure ? pgs_err_errno("cannot run %s", program) : NULL;
}

static struct pgs_err *await(const char *program, pid_t pid, int *status)
{
	while (waitpid(pid, status, 0) < 0) {
		if (errno != EINTR)
			return pgs_err_errno("waiting for %s", program);
	}
	return NULL;
}

struct pgs_err *program_run_openly(const char *const argv[], int *status)
{
	pid_t pid = 0;
	return spawn(argv[0], argv, -1, -1, &pid) ?: await(argv[0], pid, status);
}

/* Clears the bit of each name that was closed. */
static unsigned still_open(int watch, const char *const names[], unsigned open_bits)
{
	_Alignas(struct inotify_event) char events[4096];
	for (ssize_t size; (size = read(watch, events, sizeof(events))) > 0;) {
		for (const char *at = events; at < events + size;) {
			const struct inotify_event *event = (const void *)at;
			for (unsigned i = 0; event->len && names[i]; i++)
				open_bits &=
					~((unsigned)(fnmatch(names[i], event->name, 0) == 0) << i);
			at += sizeof(*event) + event->len;
		}
	}
	return open_bits;
}

struct pgs_err *program_run_until_written(const char *const argv[], const char *folder,
					  const char *const names[], bool *written)
{
	AUTO_CLOSE int silence = open("/dev/null", O_WRONLY | O_CLOEXEC);
	if (silence < 0)
		return pgs_err_errno("cannot open /dev/null");
	/* A user has few watches, and a parallel build may take all. Then it runs to its end. */
	AUTO_CLOSE int watch = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	inotify_add_watch(watch, folder, IN_CLOSE_WRITE);
	pid_t pid = 0;
	TRY(spawn(argv[0], argv, silence, silence, &pid));
	AUTO_CLOSE int ended = (int)syscall(SYS_pidfd_open, pid, 0);
	struct pollfd waits[] = { { ended, POLLIN, 0 }, { watch, POLLIN, 0 } };
	unsigned open_bits = 0;
	for (size_t i = 0; names[i]; i++)
		open_bits |= 1U << i;
	while (ended >= 0 && open_bits && poll(waits, ARRAY_SIZE(waits), -1) > 0 &&
	       !waits[0].revents)
		open_bits = still_open(watch, names, open_bits);
	bool stopped = !open_bits && kill(pid, SIGKILL) == 0;
	int status;
	TRY(await(argv[0], pid, &status));
	*written = stopped || !status;
	return NULL;
}

struct pgs_err *program_run(const char *program, const char *const argv[],
			    struct program_result *out)
{
	*out = (struct program_result){ 0 };
	AUTO_CLOSE int output_fd = memfd_create("output", MFD_CLOEXEC);
	AUTO_CLOSE int messages_fd = memfd_create("messages", MFD_CLOEXEC);
	if (output_fd < 0 || messages_fd < 0)
		return pgs_err_errno("making room for the output of %s", program);
	pid_t pid = 0;
	TRY(spawn(program, argv, output_fd, messages_fd, &pid));
	TRY(await(program, pid, &out->status));
	TRY(read_back(messages_fd, MESSAGE_BYTES, &out->messages));
	struct stat size;
	if (fstat(output_fd, &size) == 0 && (size_t)size.st_size > PGS_INPUT_MAX_BYTES)
		return pgs_errf(PGS_ELIMIT, "%s wrote more than %zu MiB", program,
				PGS_INPUT_MAX_BYTES >> 20);
	return read_back(output_fd, PGS_INPUT_MAX_BYTES, &out->output);
}

struct pgs_err *program_failure(const char *program, const struct program_result *result)
{
	const char *text = pgs_buf_text(&result->messages);
	int length = (int)PGS_MIN(strcspn(text, "\n"), QUOTED_BYTES);
	if (WIFSIGNALED(result->status))
		return pgs_errf(PGS_EMISMATCH, "%s crashed (%s): %.*s", program,
				strsignal(WTERMSIG(result->status)), length, text);
	if (result->status)
		return pgs_errf(PGS_EMISMATCH, "%s failed with status %d: %.*s", program,
				WEXITSTATUS(result->status), length, text);
	return NULL;
}

void program_result_fini(struct program_result *result)
{
	pgs_buf_fini(&result->output);
	pgs_buf_fini(&result->messages);
}
