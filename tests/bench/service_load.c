/*
 * Keeps a redis-server on loopback saturated, in turns, over connections that stay open.
 *
 * Usage: service_load PORT. Each line of input is a turn's length in milliseconds. The answer is
 * requests a second, the 99th percentile of latency in seconds, and all requests of the turn.
 */
#include <arpa/inet.h>
#include <err.h>
#include <netinet/tcp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

#define CONNECTIONS 50
#define PAIRS 8 /* of a SET and a GET, sent at once */
#define BATCHES 8192
#define KEYS 100000
#define RAMP_SECONDS 0.005

#define KEY "$9\r\nkey%06u\r\n"
#define PAIR "*3\r\n$3\r\nSET\r\n" KEY "$3\r\nxxx\r\n*2\r\n$3\r\nGET\r\n" KEY
#define REPLY_BYTES (PAIRS * (sizeof("+OK\r\n$3\r\nxxx\r\n") - 1))

struct connection {
	int fd;
	size_t awaited_bytes;
	double sent;
};

/* Made beforehand, so that the server is the bottleneck. */
static struct batch {
	size_t size;
	char text[PAIRS * 80];
} batches[BATCHES];

static struct connection connections[CONNECTIONS];
static double latencies[1 << 20];

static double now(void)
{
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void make_batches(void)
{
	unsigned key = 0;
	for (struct batch *batch = batches; batch < batches + BATCHES; batch++) {
		for (int pair = 0; pair < PAIRS; pair++) {
			key = (key + 7919) % KEYS;
			batch->size += (size_t)sprintf(batch->text + batch->size, PAIR, key, key);
		}
	}
}

static int connect_all(uint16_t port)
{
	struct sockaddr_in server = { .sin_family = AF_INET,
				      .sin_port = htons(port),
				      .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	int poller = epoll_create1(0);
	for (struct connection *each = connections; each < connections + CONNECTIONS; each++) {
		each->fd = socket(AF_INET, SOCK_STREAM, 0);
		if (each->fd < 0 || connect(each->fd, (struct sockaddr *)&server, sizeof(server)) ||
		    setsockopt(each->fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)) ||
		    epoll_ctl(poller, EPOLL_CTL_ADD, each->fd,
			      &(struct epoll_event){ .events = EPOLLIN, .data.ptr = each }))
			err(EXIT_FAILURE, "cannot connect");
	}
	return poller;
}

static void send_batch(struct connection *connection)
{
	static unsigned next;
	const struct batch *batch = &batches[next++ % BATCHES];
	connection->awaited_bytes = REPLY_BYTES;
	connection->sent = now();
	if (write(connection->fd, batch->text, batch->size) != (ssize_t)batch->size)
		err(EXIT_FAILURE, "cannot send");
}

static bool is_answered(struct connection *connection)
{
	char reply[REPLY_BYTES + 1];
	ssize_t size = read(connection->fd, reply, sizeof(reply));
	if (size <= 0 || (size_t)size > connection->awaited_bytes)
		errx(EXIT_FAILURE, "the server's reply is not as expected");
	connection->awaited_bytes -= (size_t)size;
	return !connection->awaited_bytes;
}

static int by_value(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

/* It spins, since waking a CPU takes a time that varies. */
static void take_turn(int poller, double seconds)
{
	double begins = now() + RAMP_SECONDS, last = 0;
	size_t count = 0, answered = 0, busy = CONNECTIONS;
	for (size_t i = 0; i < CONNECTIONS; i++)
		send_batch(&connections[i]);
	while (busy) {
		struct epoll_event events[CONNECTIONS];
		for (int i = 0, n = epoll_wait(poller, events, CONNECTIONS, 0); i < n; i++) {
			struct connection *connection = events[i].data.ptr;
			if (!is_answered(connection))
				continue;
			double time = now();
			answered++;
			if (last > begins + seconds ||
			    count == sizeof(latencies) / sizeof(double)) {
				busy--;
				continue;
			}
			if (time > begins)
				latencies[count++] = time - connection->sent;
			last = time;
			send_batch(connection);
		}
	}
	qsort(latencies, count, sizeof(*latencies), by_value);
	printf("%f %.9f %zu\n", (double)count * 2 * PAIRS / (last - begins),
	       latencies[count * 99 / 100], answered * 2 * PAIRS);
	fflush(stdout);
}

int main(int argc, char **argv)
{
	if (argc != 2)
		errx(EXIT_FAILURE, "usage: service_load PORT");
	make_batches();
	int poller = connect_all((uint16_t)strtoul(argv[1], NULL, 10));
	for (char line[32]; fgets(line, sizeof(line), stdin);)
		take_turn(poller, strtod(line, NULL) / 1000);
	return 0;
}
