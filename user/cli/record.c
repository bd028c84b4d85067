/* pgoscope record: samples a command or running processes, and saves the profile. */
#include "base/fd.h"
#include "cli/probe_options.h"
#include "cli/record_summary.h"
#include "cli/sampling_options.h"
#include "cli/terminal.h"
#include "collect/child.h"
#include "collect/clock.h"
#include "collect/procfs.h"
#include "collect/recording.h"
#include "formats/format.h"

#include <signal.h>
#include <sys/signalfd.h>

enum { KEY_DURATION = 0x100 };

struct request {
	struct collect_options sampling;
	const char *output;
	char **command;
	id_list pids;
	uint64_t duration_ns;
};

static const struct argp_option options[] = {
	{ "output", 'o', "FILE", 0, "where to write; - is standard output (default: profile.pgs)",
	  0 },
	{ "pid", 'p', "PID", 0,
	  "sample a running process, and what it starts; may be repeated, or a list with commas",
	  0 },
	{ "duration", KEY_DURATION, "SECONDS", 0,
	  "stop after this long, and end COMMAND (default: until it ends, or Ctrl-C)", 0 },
	{ 0 },
};

static error_t parse(int key, char *arg, struct argp_state *state)
{
	struct request *request = state->input;
	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = state->child_inputs[1] = &request->sampling;
		return 0;
	case 'o':
		request->output = arg;
		return 0;
	case 'p':
		for (const char *word; (word = strsep(&arg, ","));) {
			uint32_t pid = (uint32_t)cli_number(state, "-p", word, 1, INT32_MAX);
			if (!pgs_vec_push(&request->pids, pid))
				return ENOMEM;
		}
		return 0;
	case KEY_DURATION:
		request->duration_ns =
			1 + (uint64_t)(cli_decimal(state, "--duration", arg, 1e9) * 1e9);
		return 0;
	case ARGP_KEY_ARG:
		request->command = &state->argv[state->next - 1];
		state->next = state->argc;
		return 0;
	case ARGP_KEY_END:
		if (!request->command == !request->pids.n)
			cli_usage_error(state,
					"give either a command after --, or a process with -p");
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp argp = {
	.options = options,
	.parser = parse,
	.args_doc = "-- COMMAND...\n-p PID",
	.doc = "Sample the branches, calls and receiver types of an unmodified program.\v"
	       "Ctrl-C stops and saves. The exit status is that of COMMAND.\n"
	       "Example: pgoscope record -o app.pgs -- ./app input.txt",
	.children = (const struct argp_child[]){ { .argp = &sampling_argp },
						 { .argp = &probe_argp },
						 { 0 } },
};

/* Gives a descriptor from which the signals that stop a recording can be read, and SIGCHLD. */
static struct pgs_err *catch_signals(int *fd)
{
	sigset_t caught;
	sigemptyset(&caught);
	sigaddset(&caught, SIGINT);
	sigaddset(&caught, SIGTERM);
	sigaddset(&caught, SIGCHLD);
	struct sigaction hangup;
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
		sigaddset(&caught, SIGHUP);
	/* A closed standard error must not cost the profile. */
	signal(SIGPIPE, SIG_IGN);
	sigprocmask(SIG_BLOCK, &caught, NULL);
	*fd = signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK);
	return *fd < 0 ? pgs_err_errno("cannot catch signals") : NULL;
}

static struct pgs_err *attach_to(struct recording *recording, uint32_t id)
{
	uint32_t pid = procfs_process_of(id);
	if (!pid)
		return pgs_hintf(pgs_errf(PGS_ENOTFOUND, "no process has the id %u", id),
				 "find it with pgrep or ps");
	char program[64];
	snprintf(program, sizeof(program), "/proc/%u/exe", pid);
	TRY(recording_prepare(recording, program));
	return recording_attach(recording, pid);
}

static struct pgs_err *begin(const struct request *request, struct recording *recording,
			     struct child *child)
{
	pgs_vec_each(pid, &request->pids)
		TRY(attach_to(recording, *pid));
	if (!request->command)
		return NULL;
	TRY(recording_prepare(recording, child->program));
	TRY(recording_attach_command(recording, (uint32_t)child->pid));
	return child_release(child);
}

/* Sets *cut_short if the user or the clock ended the recording, and not its target. */
static struct pgs_err *sample(const struct pgs_context *ctx, const struct request *request,
			      struct recording *recording, struct child *child, int signals,
			      bool *cut_short)
{
	uint64_t deadline_ns = request->duration_ns ? now_ns() + request->duration_ns : UINT64_MAX;
	for (bool ended = false; !ended && !*cut_short;) {
		TRY(recording_step(recording, deadline_ns));
		ended = !request->command && !recording_processes(recording);
		*cut_short = now_ns() >= deadline_ns;
		for (struct signalfd_siginfo caught; read(signals, &caught, sizeof(caught)) > 0;) {
			*cut_short |= caught.ssi_signo != SIGCHLD;
			ended |= request->command && child_ended(child);
		}
		pgs_progress(ctx, "recording; samples", recording_samples(recording), 0);
	}
	pgs_progress(ctx, NULL, 0, 0);
	return NULL;
}

static struct pgs_err *save(const struct pgs_context *ctx, const struct request *request,
			    struct pgs_profile *profile, enum pgs_layer layer)
{
	say_recording_summary(ctx, profile, layer);
	if (!profile->modules.n && is_counted_layer(layer))
		return pgs_hintf(
			pgs_errf(PGS_EEMPTY, "no probe was hit, so %s was not written",
				 request->output),
			"give --functions the name of a function that runs, and was not inlined; nm -C lists them");
	if (!profile->modules.n)
		return pgs_hintf(
			pgs_errf(PGS_EEMPTY, "no sample fell in a binary, so %s was not written",
				 request->output),
			"record while the program is busy, for longer, or with a higher -F");
	TRY(pgs_profile_save(ctx, profile, pgs_format_named("pgs"), request->output));
	say_next_step(ctx, request->output);
	return NULL;
}

static struct pgs_err *record(const struct pgs_context *ctx, const struct request *request,
			      struct child *child, bool *cut_short)
{
	TRY(cli_check_output(request->output, true));
	if (request->command)
		TRY(child_start(child, request->command, strcmp(request->output, "-") == 0));
	AUTO_CLOSE int signals = -1;
	TRY(catch_signals(&signals));
	AUTO(recording_freep) struct recording *recording = NULL;
	TRY(recording_new(ctx, &request->sampling, &recording));
	TRY(recording_wake_on(recording, signals));
	const struct sampler *sampler = recording_sampler(recording);
	pgs_say(ctx, PGS_NOTE, "using %s mode, %s: %s", sampler->name,
		strcmp(request->sampling.mode, "auto") == 0 ? "the best available" : "as asked",
		sampler->gives);
	if (sampler->plants_probes)
		pgs_say(ctx, PGS_WARNING,
			"each probe hit costs a microsecond or more, counted or not, so probed code can run hundreds of times slower; --functions and --duty-cycle limit that");

	TRY(begin(request, recording, child));
	TRY(sample(ctx, request, recording, child, signals, cut_short));
	AUTO(pgs_profile_freep) struct pgs_profile *profile = NULL;
	TRY(recording_take(recording, &profile));
	enum pgs_layer layer = recording_layer(recording);
	recording_free(TAKE(recording));
	return save(ctx, request, profile, layer);
}

static int run(struct pgs_context *ctx, int argc, char **argv)
{
	struct request request = { .output = "profile.pgs" };
	cli_parse(ctx, &argp, CLI_STOP_AT_ARGUMENT, argc, argv, &request);
	AUTO(child_fini) struct child child = CHILD_INIT;
	bool cut_short = false;
	int status = cli_status(record(ctx, &request, &child, &cut_short));
	pgs_vec_fini(&request.pids);
	pgs_vec_fini(&request.sampling.probes.functions);
	if (cut_short)
		child_stop(&child);
	/* Dying of the signal that stopped the recording is no failure of the command's. */
	return child.status && !(cut_short && child.fatal_signal) ? child.status : status;
}

const struct command command_record = { "record", "sample a program's branches, calls and types",
					run };
