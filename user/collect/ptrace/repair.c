#include "collect/ptrace/repair.h"

#include "base/fd.h"
#include "collect/clock.h"
#include "collect/procfs.h"
#include "collect/ptrace/thread.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/major.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

/* The most that Linux moves in one call. */
#define LONGEST_TRANSFER 0x7ffff000
#define CHUNK_BYTES 65536
#define CHUNKS_AT_ONCE 64

struct transfer {
	uint32_t pid, tid;
	int fd, epoll_fd;
	bool inward, is_socket;
	uint64_t done, total;
	uint64_t deadline_ns; /* from a socket's time limit */
	/* For a copy from a file: that file, and where the thread keeps the offsets. */
	int source_fd;
	uint64_t source_offset_at, sink_offset_at;
	size_t piece_count;
	struct iovec pieces[IOV_MAX];
};

void repair_failure(uint32_t tid, const struct system_call *call)
{
	/* A descriptor is closed whatever the result. */
	if (call->result == -EINTR && call->number != SYS_close)
		registers_restart((pid_t)tid, call);
}

static bool read_pieces(struct transfer *transfer, uint64_t address, uint64_t count)
{
	size_t size = count * sizeof(struct iovec);
	transfer->piece_count = count;
	return count <= IOV_MAX &&
	       thread_read(transfer->tid, address, transfer->pieces, size) == (ssize_t)size;
}

static bool is_copy(const struct system_call *call)
{
	return call->number == SYS_sendfile || call->number == SYS_copy_file_range;
}

/* Finds the call's buffers and flags. False if it is no transfer. */
static bool describe(struct transfer *transfer, const struct system_call *call, uint64_t *flags)
{
	const uint64_t *arguments = call->arguments;
	long number = call->number;
	transfer->inward = number == SYS_read || number == SYS_pread64 || number == SYS_readv ||
			   number == SYS_preadv || number == SYS_preadv2 ||
			   number == SYS_recvfrom || number == SYS_recvmsg ||
			   number == SYS_getrandom;
	transfer->piece_count = 1;
	transfer->pieces[0] = (struct iovec){ (void *)arguments[1], arguments[2] };
	struct msghdr message;
	switch (number) {
	case SYS_sendfile:
		transfer->source_offset_at = arguments[2];
		transfer->pieces[0].iov_len = arguments[3];
		return true;
	case SYS_copy_file_range:
		transfer->source_offset_at = arguments[1];
		transfer->sink_offset_at = arguments[3];
		transfer->pieces[0].iov_len = arguments[4];
		return true;
	case SYS_getrandom:
		transfer->pieces[0] = (struct iovec){ (void *)arguments[0], arguments[1] };
		return true;
	case SYS_sendto:
	case SYS_recvfrom:
		*flags = (uint32_t)arguments[3];
		return true;
	/* An offset means nothing to the files that are served. */
	case SYS_preadv2:
	case SYS_pwritev2:
		return !(uint32_t)arguments[5] && read_pieces(transfer, arguments[1], arguments[2]);
	case SYS_preadv:
	case SYS_readv:
	case SYS_writev:
		return read_pieces(transfer, arguments[1], arguments[2]);
	case SYS_sendmsg:
	case SYS_recvmsg:
		*flags = (uint32_t)arguments[2];
		return thread_read(transfer->tid, arguments[1], &message, sizeof(message)) ==
			       sizeof(message) &&
		       !(transfer->inward && message.msg_control) &&
		       read_pieces(transfer, (uint64_t)message.msg_iov, message.msg_iovlen);
	default:
		return number == SYS_read || number == SYS_pread64 || number == SYS_write;
	}
}

static bool is_blocking(uint32_t tid, int fd)
{
	char name[32], text[256];
	snprintf(name, sizeof(name), "fdinfo/%d", fd);
	AUTO_CLOSE int info = thread_open(tid, name);
	return thread_text(info, text, sizeof(text)) &&
	       !(thread_field(text, "flags:\t", 8) & O_NONBLOCK);
}

/* The very same open file, with its position. */
static int borrow(uint32_t pid, int theirs)
{
	AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, pid, 0);
	return (int)syscall(SYS_pidfd_getfd, process, theirs, 0);
}

static int borrow_file(uint32_t pid, int theirs)
{
	AUTO_CLOSE int fd = borrow(pid, theirs);
	struct stat status;
	return fd >= 0 && !fstat(fd, &status) && S_ISREG(status.st_mode) ? pgs_take_fd(&fd) : -1;
}

/* Only a stream promises the whole transfer. */
static int borrow_stream(struct transfer *transfer, uint32_t pid, int theirs)
{
	AUTO_CLOSE int fd = borrow(pid, theirs);
	int type;
	struct timeval limit;
	if (fd < 0 || getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){ sizeof(type) }) ||
	    getsockopt(fd, SOL_SOCKET, transfer->inward ? SO_RCVTIMEO : SO_SNDTIMEO, &limit,
		       &(socklen_t){ sizeof(limit) }) ||
	    type != SOCK_STREAM)
		return -1;
	if (limit.tv_sec || limit.tv_usec)
		transfer->deadline_ns = now_ns() +
					(uint64_t)PGS_MIN(limit.tv_sec, INT_MAX) * NS_PER_S +
					(uint64_t)limit.tv_usec * 1000;
	return pgs_take_fd(&fd);
}

/* /dev/zero, /dev/full, /dev/random and /dev/urandom. */
static bool is_endless(const struct stat *status)
{
	unsigned unit = minor(status->st_rdev);
	return S_ISCHR(status->st_mode) && major(status->st_rdev) == MEM_MAJOR &&
	       (unit == 5 || (unit >= 7 && unit <= 9));
}

static bool is_pipe_or_terminal(const struct stat *status)
{
	return S_ISFIFO(status->st_mode) ||
	       (S_ISCHR(status->st_mode) && major(status->st_rdev) == UNIX98_PTY_SLAVE_MAJOR);
}

/* Our own way to the thread's file. -1 where a short result is no work of the stop's. */
static int open_same(struct transfer *transfer, uint32_t pid, int theirs, uint64_t flags)
{
	char path[64];
	snprintf(path, sizeof(path), "/proc/%u/fd/%d", transfer->tid, theirs);
	struct stat status;
	if (stat(path, &status))
		return -1;
	if (transfer->inward && is_endless(&status))
		return open(path, O_RDONLY | O_CLOEXEC);
	if (!is_blocking(transfer->tid, theirs))
		return -1;
	transfer->is_socket = S_ISSOCK(status.st_mode);
	if (transfer->is_socket)
		return (transfer->inward ? flags == MSG_WAITALL :
					   !(flags & ~(uint64_t)(MSG_NOSIGNAL | MSG_MORE))) ?
			       borrow_stream(transfer, pid, theirs) :
			       -1;
	return !transfer->inward && is_pipe_or_terminal(&status) ?
		       open(path, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC) :
		       -1;
}

static bool is_same_file(int one, int other)
{
	struct stat a, b;
	return !fstat(one, &a) && !fstat(other, &b) && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

/* A copy into a pipe ends when that is full, with or without a stop. */
static int open_copy(struct transfer *transfer, uint32_t pid, const struct system_call *call)
{
	bool sends = call->number == SYS_sendfile;
	int theirs = (int)call->arguments[sends ? 0 : 2];
	AUTO_CLOSE int source = borrow_file(pid, (int)call->arguments[sends ? 1 : 0]);
	AUTO_CLOSE int sink = borrow_file(pid, theirs);
	/* The thread's limit on a file's size may be what cut it short, and would not bind us. */
	struct rlimit limit;
	if (sink >= 0 &&
	    (prlimit((pid_t)pid, RLIMIT_FSIZE, NULL, &limit) || limit.rlim_cur != RLIM_INFINITY))
		return -1;
	if (sink < 0) {
		sink = open_same(transfer, pid, theirs, 0);
		if (!transfer->is_socket)
			return -1;
	}
	/* A copy within a file ends where the file did at first, and we would chase our own bytes.
	 */
	if (source < 0 || sink < 0 || is_same_file(source, sink))
		return -1;
	transfer->source_fd = pgs_take_fd(&source);
	return pgs_take_fd(&sink);
}

struct transfer *transfer_new(uint32_t pid, uint32_t tid, const struct system_call *call,
			      int epoll_fd)
{
	AUTO_FREE struct transfer *transfer =
		call->result > 0 ? calloc(1, sizeof(*transfer)) : NULL;
	if (!transfer)
		return NULL;
	transfer->pid = pid;
	transfer->tid = tid;
	transfer->epoll_fd = epoll_fd;
	transfer->source_fd = -1;
	transfer->deadline_ns = UINT64_MAX;
	transfer->done = (uint64_t)call->result;
	uint64_t flags = 0;
	if (!describe(transfer, call, &flags))
		return NULL;
	for (size_t i = 0; i < transfer->piece_count; i++)
		transfer->total +=
			PGS_MIN(transfer->pieces[i].iov_len, LONGEST_TRANSFER - transfer->total);
	if (transfer->done >= transfer->total)
		return NULL;
	if (call->number == SYS_getrandom)
		transfer->fd = open("/dev/urandom", O_RDONLY | O_CLOEXEC);
	else if (is_copy(call))
		transfer->fd = open_copy(transfer, pid, call);
	else
		transfer->fd = open_same(transfer, pid, (int)call->arguments[0], flags);
	if (transfer->fd < 0)
		return NULL;
	/* Where this fails, the next tick comes back to it. */
	epoll_ctl(epoll_fd, EPOLL_CTL_ADD, transfer->fd,
		  &(struct epoll_event){ .events = transfer->inward ? EPOLLIN : EPOLLOUT });
	return TAKE(transfer);
}

void transfer_free(struct transfer *transfer)
{
	if (!transfer)
		return;
	epoll_ctl(transfer->epoll_fd, EPOLL_CTL_DEL, transfer->fd, NULL);
	close(transfer->fd);
	pgs_closep(&transfer->source_fd);
	free(transfer);
}

/* Whether a signal waits that would have ended the call anyway, or the thread has gone. */
static bool is_signalled(uint32_t tid)
{
	char text[8192];
	AUTO_CLOSE int fd = thread_open(tid, "status");
	if (!thread_text(fd, text, sizeof(text)) || !strstr(text, "\nState:\tt"))
		return true;
	uint64_t harmless = SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGCONT) | SIGNAL_BIT(SIGURG) |
			    SIGNAL_BIT(SIGWINCH);
	harmless &= ~thread_field(text, "\nSigCgt:\t", 16);
	harmless |= thread_field(text, "\nSigIgn:\t", 16) | thread_field(text, "\nSigBlk:\t", 16);
	return (thread_field(text, "\nSigPnd:\t", 16) | thread_field(text, "\nShdPnd:\t", 16)) &
	       ~harmless;
}

/* Job control waits for every thread. One that is not ours shows whether it has begun. */
static bool is_being_stopped(uint32_t pid)
{
	AUTO_VEC id_list tids = { 0 };
	pgs_err_free(procfs_threads(pid, &tids));
	pgs_vec_each(tid, &tids) {
		char state = thread_state(*tid, -1);
		if (!strchr("tDZX", state))
			return state == 'T';
	}
	return false;
}

/*
 * A call that has moved data leaves a socket's error for the next one, so ours must not take it.
 * Gives 1 to go on, 0 at the end, and -1 with EAGAIN to wait.
 */
static int socket_readiness(const struct transfer *transfer)
{
	/* POLLOUT asks for more room than a send does, and the reader may never make it. */
	struct pollfd watch = { transfer->fd, transfer->inward ? POLLIN : 0, 0 };
	bool has_news = poll(&watch, 1, 0) > 0;
	if (!transfer->inward)
		return !has_news;
	int unread;
	if (ioctl(transfer->fd, FIONREAD, &unread) || unread > 0)
		return 1;
	errno = EAGAIN;
	return has_news ? 0 : -1;
}

/* An offset is in the thread's memory, or else the file's position. -1 on failure. */
static off_t get_offset(uint32_t tid, int fd, uint64_t address)
{
	off_t offset;
	if (!address)
		return lseek(fd, 0, SEEK_CUR);
	return thread_read(tid, address, &offset, sizeof(offset)) == sizeof(offset) ? offset : -1;
}

static void set_offset(uint32_t tid, int fd, uint64_t address, off_t offset)
{
	if (address)
		thread_write(tid, address, &offset, sizeof(offset));
	else
		lseek(fd, offset, SEEK_SET);
}

/* sendfile() cannot be told not to wait for a socket, so the bytes pass through here. */
static ssize_t copy_chunk(const struct transfer *transfer)
{
	char bytes[CHUNK_BYTES];
	off_t from = get_offset(transfer->tid, transfer->source_fd, transfer->source_offset_at);
	ssize_t moved = pread(transfer->source_fd, bytes,
			      PGS_MIN(transfer->total - transfer->done, sizeof(bytes)), from);
	if (moved <= 0)
		return 0;
	if (transfer->is_socket) {
		moved = send(transfer->fd, bytes, (size_t)moved, MSG_DONTWAIT | MSG_NOSIGNAL);
	} else {
		off_t to = get_offset(transfer->tid, transfer->fd, transfer->sink_offset_at);
		moved = pwrite(transfer->fd, bytes, (size_t)moved, to);
		if (moved > 0)
			set_offset(transfer->tid, transfer->fd, transfer->sink_offset_at,
				   to + moved);
	}
	if (moved > 0)
		set_offset(transfer->tid, transfer->source_fd, transfer->source_offset_at,
			   from + moved);
	return moved;
}

static ssize_t move_chunk(const struct transfer *transfer)
{
	if (transfer->is_socket) {
		int ready = socket_readiness(transfer);
		if (ready <= 0)
			return ready;
	}
	if (transfer->source_fd >= 0)
		return copy_chunk(transfer);
	const struct iovec *piece = transfer->pieces;
	uint64_t within = transfer->done;
	for (; within >= piece->iov_len; piece++)
		within -= piece->iov_len;
	uint64_t address = (uint64_t)piece->iov_base + within;
	char bytes[CHUNK_BYTES];
	size_t size = PGS_MIN(piece->iov_len - within, transfer->total - transfer->done);
	/* Reading first also shows that the buffer is there, before anything is taken for it. */
	ssize_t got = thread_read(transfer->tid, address, bytes, PGS_MIN(size, sizeof(bytes)));
	if (got <= 0)
		return 0;
	size = (size_t)got;
	if (!transfer->inward)
		return transfer->is_socket ?
			       send(transfer->fd, bytes, size, MSG_DONTWAIT | MSG_NOSIGNAL) :
			       write(transfer->fd, bytes, size);
	got = transfer->is_socket ? recv(transfer->fd, bytes, size, MSG_DONTWAIT) :
				    read(transfer->fd, bytes, size);
	return got <= 0 ? got : thread_write(transfer->tid, address, bytes, (size_t)got);
}

bool transfer_continue(struct transfer *transfer)
{
	if (is_signalled(transfer->tid) || is_being_stopped(transfer->pid) ||
	    now_ns() > transfer->deadline_ns)
		return false;
	for (int i = 0; i < CHUNKS_AT_ONCE && transfer->done < transfer->total; i++) {
		ssize_t moved = move_chunk(transfer);
		int cause = moved < 0 ? errno : 0;
		/* Unlike a socket, a pipe raises it even after some of the data went. */
		if (cause == EPIPE && !transfer->is_socket)
			tgkill((pid_t)transfer->pid, (pid_t)transfer->tid, SIGPIPE);
		/* It came just after the poll. The connection is lost, so the count matters less.
		 */
		if (!transfer->inward && transfer->is_socket &&
		    (cause == ECONNRESET || cause == ETIMEDOUT || cause == EHOSTUNREACH))
			registers_set_result((pid_t)transfer->tid, -cause);
		if (moved <= 0)
			return cause == EAGAIN;
		transfer->done += (uint64_t)moved;
		registers_set_result((pid_t)transfer->tid, (int64_t)transfer->done);
	}
	return transfer->done < transfer->total;
}
