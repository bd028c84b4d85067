/* Heavy in libc's string routines: writes the lines of a server's log, then parses and sorts them.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define LINES 20000
#define WIDTH 256

static char lines[LINES][WIDTH];
static unsigned long long seed;

static unsigned pick(unsigned choices)
{
	seed = seed * 6364136223846793005ULL + 1442695040888963407ULL;
	return (unsigned)(seed >> 33) % choices;
}

static void write_line(char *line)
{
	static const char *const parts[] = { "api",    "v2",	 "orders",	"images", "search",
					     "static", "basket", "attachments", "login" };
	static const char *const agents[] = { "Browser/5.0 (Linux; x86_64) Engine/537.36",
					      "fetcher/7.88", "Crawler/2.1 (compatible; bot)" };
	char *end = stpcpy(line, pick(8) ? "GET " : "post ");
	for (unsigned depth = 1 + pick(6); depth--;)
		end = stpcpy(stpcpy(end, "/"), parts[pick(9)]);
	if (!pick(3))
		end += sprintf(end, "?id=%u&page=%u", pick(100000), pick(20));
	sprintf(end, " %u \"%s\"", pick(20) ? 200 : 404, agents[pick(3)]);
}

static unsigned long read_line(const char *line, char **path)
{
	const char *start = strchr(line, ' ') + 1, *agent = strchr(start, '"');
	size_t length = strcspn(start, "? ");
	*path = strndup(start, length);
	if (!*path)
		exit(1);
	unsigned long score = strlen(strrchr(*path, '/'));
	if (strncasecmp(line, "POST", 4) == 0)
		score += 100;
	if (strstr(agent, "bot"))
		return score;
	const char *id = start[length] == '?' ? strstr(start, "id=") : NULL;
	if (id)
		score += strtoul(id + 3, NULL, 10);
	return memcmp(agent - 4, "404", 3) == 0 ? score * 2 : score;
}

static int by_text(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

int main(int argc, char **argv)
{
	static char *paths[LINES];
	unsigned long sum = 0;
	seed = argc > 1 && strcmp(argv[1], "eval") == 0;
	for (int round = 0; round < 150; round++) {
		for (int i = 0; i < LINES; i++)
			write_line(lines[i]);
		for (int i = 0; i < LINES; i++)
			sum += read_line(lines[i], &paths[i]);
		qsort(paths, LINES, sizeof(*paths), by_text);
		for (int i = 1; i < LINES; i++)
			sum += strcmp(paths[i - 1], paths[i]) != 0;
		for (int i = 0; i < LINES; i++)
			free(paths[i]);
	}
	printf("%lu\n", sum);
	return 0;
}
