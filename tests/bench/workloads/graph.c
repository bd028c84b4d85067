/* Bound by cache misses, in two threads: builds random graphs, then searches and joins them. */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NODES (1U << 20)

struct link {
	uint32_t to, next;
};

struct job {
	uint64_t seed, sum;
	uint32_t degree;
	uint32_t *first, *parent, *queue;
	struct link *links;
};

static uint32_t random_node(struct job *job)
{
	job->seed = job->seed * 6364136223846793005ULL + 1442695040888963407ULL;
	return (uint32_t)(job->seed >> 33) % NODES;
}

static void build(struct job *job)
{
	for (uint32_t i = 1; i < NODES * job->degree; i++) {
		uint32_t from = random_node(job), to = random_node(job);
		if (to % 4 == 0)
			to = (from + to % 64) % NODES; /* some links are local */
		job->links[i] = (struct link){ to, job->first[from] };
		job->first[from] = i;
	}
}

static void search(struct job *job, uint32_t start)
{
	memset(job->parent, 0xff, NODES * sizeof(*job->parent));
	uint32_t head = 0, tail = 0;
	job->queue[tail++] = job->parent[start] = start;
	while (head < tail) {
		uint32_t node = job->queue[head++];
		for (uint32_t i = job->first[node]; i; i = job->links[i].next) {
			uint32_t to = job->links[i].to;
			if (job->parent[to] == UINT32_MAX) {
				job->parent[to] = node;
				job->queue[tail++] = to;
			}
		}
	}
	job->sum = job->sum * 31 + tail;
}

static uint32_t root_of(uint32_t *parent, uint32_t node)
{
	while (parent[node] != node)
		node = parent[node] = parent[parent[node]];
	return node;
}

static void count_components(struct job *job)
{
	for (uint32_t node = 0; node < NODES; node++)
		job->parent[node] = node;
	for (uint32_t node = 0; node < NODES; node++) {
		for (uint32_t i = job->first[node]; i; i = job->links[i].next) {
			uint32_t a = root_of(job->parent, node);
			uint32_t b = root_of(job->parent, job->links[i].to);
			if (a != b) {
				job->parent[a > b ? a : b] = a > b ? b : a;
				job->sum++;
			}
		}
	}
}

static void *work(void *argument)
{
	struct job *job = argument;
	job->first = calloc(NODES, sizeof(*job->first));
	job->parent = calloc(NODES, sizeof(*job->parent));
	job->queue = calloc(NODES, sizeof(*job->queue));
	job->links = calloc((size_t)NODES * job->degree, sizeof(*job->links));
	if (!job->first || !job->parent || !job->queue || !job->links)
		exit(1);
	build(job);
	for (int i = 0; i < 2; i++)
		search(job, random_node(job));
	count_components(job);
	return NULL;
}

int main(int argc, char **argv)
{
	uint32_t eval = argc > 1 && strcmp(argv[1], "eval") == 0;
	struct job jobs[2] = { { .seed = 1 + eval * 10, .degree = 3 },
			       { .seed = 2 + eval * 10, .degree = 3 + eval } };
	pthread_t other;
	if (pthread_create(&other, NULL, work, &jobs[1]))
		return 1;
	work(&jobs[0]);
	pthread_join(other, NULL);
	printf("%llu %llu\n", (unsigned long long)jobs[0].sum, (unsigned long long)jobs[1].sum);
	return 0;
}
