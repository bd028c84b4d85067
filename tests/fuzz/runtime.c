/* Targets for what a running .NET process controls: its events, its memory and its JIT's maps. */
#include "fuzz/fuzz.h"

#include "collect/dotnet/calls.h"
#include "collect/dotnet/runtime.h"
#include "samples/il_map.h"

#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#define MAX_RECEIVERS 64

ssize_t read_pretended_memory(pid_t pid, const struct iovec *local, unsigned long local_count,
			      const struct iovec *remote) __asm__("__wrap_process_vm_readv");

static struct pgs_cursor memory;

/* No process is read: an address is an offset in the input. */
ssize_t read_pretended_memory(pid_t pid, const struct iovec *local, unsigned long local_count,
			      const struct iovec *remote)
{
	(void)pid, (void)local_count;
	uintptr_t address = (uintptr_t)remote->iov_base;
	if (address >= memory.size)
		return -1;
	size_t size = PGS_MIN(local->iov_len, memory.size - address);
	memcpy(local->iov_base, memory.data + address, size);
	return (ssize_t)size;
}

/* Events are a provider, an id, a version and a length, of a byte each, and the payload. */
static void take_bare_events(struct dotnet *dotnet, struct pgs_cursor data)
{
	while (pgs_left(&data) && !data.overrun) {
		struct pgs_nettrace_event event = { .provider = pgs_u8(&data) % 4 };
		event.id = pgs_u8(&data);
		event.version = pgs_u8(&data);
		event.payload = pgs_subcursor(&data, pgs_u8(&data));
		fuzz_ok(dotnet_take_event(dotnet, &event));
	}
}

/* Each read gets one piece, whose size the last byte chooses. */
static void take_session(struct dotnet *dotnet, struct pgs_cursor data)
{
	int ends[2];
	fuzz_require(!socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends),
		     "there is a socket");
	struct session session = SESSION_INIT;
	session.fd = ends[0];
	session.trace = pgs_nettrace_start(dotnet_take_event, dotnet);
	size_t piece = 16 + 4 * (size_t)data.data[data.size - 1];
	do {
		struct pgs_cursor next = pgs_subcursor(&data, PGS_MIN(piece, pgs_left(&data)));
		send(ends[1], next.data, next.size, MSG_NOSIGNAL);
	} while (fuzz_ok(session_read(&session)) && session.fd >= 0 && pgs_left(&data));
	session_close(&session);
	close(ends[1]);
}

/* An input that begins like the runtime's answer is read as its socket would be. */
void fuzz_dotnet_process(struct pgs_cursor data)
{
	struct collector collector = { .ctx = fuzz_context() };
	const struct target target = { .root = -1 };
	struct dotnet *dotnet = dotnet_new(&collector, &target);
	fuzz_require(dotnet, "there is memory");
	memory = data;
	if (data.size && data.data[0] == 'D')
		take_session(dotnet, data);
	else
		take_bare_events(dotnet, data);
	for (uint64_t i = 0; i < MAX_RECEIVERS; i++)
		fuzz_require(handles_read_receiver(&dotnet->handles, 8 * i), "there is memory");
	struct call calls[MAX_GUARDED_CALLS];
	fuzz_require(calls_behind_guard(&target, 0, calls) <= MAX_GUARDED_CALLS, "the calls fit");
	dotnet_free(dotnet);
}

/* The first byte chooses the form. */
void fuzz_il_map(struct pgs_cursor data)
{
	AUTO(pgs_il_map_fini) struct pgs_il_map map = { 0 };
	if (!fuzz_ok(pgs_u8(&data) % 2 ? pgs_il_map_read_rich(data, &map) :
					 pgs_il_map_read_plain(data, 1, &map)))
		return;
	for (size_t i = 1; i < map.nodes.n; i++)
		fuzz_require(map.nodes.at[i].parent < i, "a parent comes before its child");
	pgs_vec_each(mark, &map.marks) {
		const struct pgs_il_mark *found = pgs_il_map_at(&map, mark->native_offset);
		fuzz_require(mark->node < map.nodes.n, "a mark has its node");
		fuzz_require(!found || found->native_offset == mark->native_offset,
			     "a mark is found at its offset");
	}
}
