/* Follows the processes that generate code, and lifts it. */
#include "base/fd.h"
#include "base/text.h"
#include "collect/clock.h"
#include "collect/dotnet/dotnet.h"
#include "collect/jit/generator.h"

/* Methods are small and soon replaced, so less is lifted at once than from a file. */
#define REACH_BYTES 8192
#define INSTRUCTIONS_PER_MISS 192
#define PAGE_BYTES 4096

struct running {
	uint64_t pid;
	struct generator *generator;
};

void generated_init(struct generated *self, struct collector *collector,
		    struct pgs_code_table *table)
{
	*self = (struct generated){ .collector = collector,
				    .table = table,
				    .by_pid = PGS_TABLE(struct running, generator),
				    .windows = PGS_TABLE(struct window, object) };
}

void generator_free(struct generator *generator)
{
	if (!generator)
		return;
	dotnet_free(generator->dotnet);
	target_fini(&generator->target);
	names_fini(&generator->files);
	pgs_jit_fini(&generator->mapped);
	pgs_jit_fini(&generator->dumped);
	pgs_table_fini(&generator->ticks);
	free(generator);
}

DEFINE_CLEANUP(struct generator, generator_free)

void generated_clear(struct generated *self)
{
	pgs_table_fini(&self->windows);
	pgs_vec_fini(&self->by_object);
	pgs_vec_fini(&self->liftings);
}

void generated_fini(struct generated *self)
{
	generated_clear(self);
	pgs_vec_each(generator, &self->generators)
		generator_free(*generator);
	pgs_vec_fini(&self->generators);
	pgs_table_fini(&self->by_pid);
}

struct pgs_err *generator_excuse(const struct generated *self, const struct generator *generator,
				 struct pgs_err *err)
{
	if (!err || pgs_err_code(err) == PGS_ENOMEM)
		return err;
	pgs_say(self->collector->ctx, PGS_WARNING, "process %u: %s%s%s", generator->target.pid,
		pgs_err_message(err), pgs_err_hint(err) ? "; " : "", pgs_err_hint(err) ?: "");
	pgs_err_free(err);
	return NULL;
}

static struct generator *generator_of(const struct generated *self, uint64_t pid)
{
	const struct running *running = pgs_table_find(&self->by_pid, &pid);
	return running ? running->generator : NULL;
}

void generated_forget(struct generated *self, uint32_t pid)
{
	struct running *running = pgs_table_find(&self->by_pid, &(uint64_t){ pid });
	if (!running)
		return;
	struct generator *generator = running->generator;
	generator->ended = true;
	pgs_closep(&generator->target.memory);
	if (!generator->ran)
		target_fini(&generator->target);
	pgs_table_remove(&self->by_pid, running);
}

static struct pgs_err *add_generator(struct generated *self, uint32_t pid, struct generator **out)
{
	AUTO(generator_freep) struct generator *generator = calloc(1, sizeof(*generator));
	TRY_ALLOC(generator);
	generator->files = NAME_FILES_INIT;
	generator->ticks = PGS_TABLE(struct generated_tick, time_ns);
	if (!target_open(&generator->target, pid))
		return NULL;
	TRY_ALLOC(pgs_vec_push(&self->generators, generator));
	*out = TAKE(generator);
	struct running *running = pgs_table_put(&self->by_pid, &(uint64_t){ pid });
	TRY_ALLOC(running);
	running->generator = *out;
	return NULL;
}

static bool has_coreclr(const struct process *process)
{
	pgs_vec_each(mapping, &process->space.mappings) {
		const struct code_file *file = mapping->file;
		if (file && pgs_ends_with(pgs_binary_path(file->binary), "/libcoreclr.so"))
			return true;
	}
	return false;
}

struct pgs_err *generated_update(struct generated *self, const struct process *process)
{
	struct generator *generator = generator_of(self, process->pid);
	if (generator && !target_is_running(&generator->target)) {
		generated_forget(self, process->pid);
		generator = NULL;
	}
	bool generates = false;
	pgs_vec_each(mapping, &process->space.mappings)
		generates |=
			mapping_may_change(mapping) && !(mapping->start >> PGS_USER_ADDRESS_BITS);
	if (!generator && generates)
		TRY(add_generator(self, process->pid, &generator));
	/* A runtime is spoken to only if the user named its process, or one that started it. */
	if (generator && !generator->dotnet && !self->collector->tracker.ticker.per_cpu &&
	    has_coreclr(process))
		TRY_ALLOC(generator->dotnet = dotnet_new(self->collector, &generator->target));
	return NULL;
}

struct pgs_err *generated_poll(struct generated *self)
{
	pgs_vec_each(generator, &self->generators) {
		if ((*generator)->dotnet)
			TRY(generator_excuse(self, *generator, dotnet_poll((*generator)->dotnet)));
	}
	return NULL;
}

struct pgs_err *generated_window(struct generated *self, const struct process *process,
				 const struct pgs_mapping *mapping, uint64_t address,
				 struct window **out)
{
	struct window key = { .generator = generator_of(self, process->pid),
			      .base = address & ~(WINDOW_SPAN - 1) };
	const struct pgs_segment *code = mapping_code_segment(mapping);
	if (code) {
		key.file = mapping->file;
		key.base = mapping->start - mapping->file_off + code->file_off - code->vaddr +
			   key.file->first_vaddr;
	}
	*out = NULL;
	if (key.generator && address - key.base < WINDOW_SPAN)
		TRY_ALLOC(*out = pgs_table_put(&self->windows, &key));
	return NULL;
}

bool generated_number(struct generated *self, const struct window *window)
{
	while (self->by_object.n <= window->object) {
		if (!pgs_vec_push(&self->by_object, (struct window){ 0 }))
			return false;
	}
	self->by_object.at[window->object] = *window;
	return true;
}

/* Narrows [*start, *end) to the neighbouring mappings of this kind around an address. */
static bool bound_by_mappings(const struct process *process, uint64_t address, uint64_t *start,
			      uint64_t *end)
{
	size_t n;
	const struct pgs_mapping *near = pgs_space_overlaps(&process->space, *start, *end, &n);
	const struct pgs_mapping *first =
		pgs_space_find(&process->space, (struct pgs_run_addr){ address });
	const struct pgs_mapping *last = first;
	if (!first || !mapping_may_change(first))
		return false;
	while (first > near && first[-1].end == first->start && first[-1].kind == last->kind &&
	       first[-1].file == last->file)
		first--;
	while (last + 1 < near + n && last[1].start == last->end && last[1].kind == first->kind &&
	       last[1].file == first->file)
		last++;
	*start = PGS_MAX(*start, first->start);
	*end = PGS_MIN(*end, last->end);
	return true;
}

static struct pgs_err *note_that_it_ran(struct generated *self, struct generator *generator)
{
	if (generator->ran)
		return NULL;
	generator->ran = true;
	return generator_excuse(self, generator,
				names_find_dump(&generator->files, &generator->target));
}

struct pgs_err *generated_lift(struct generated *self, struct pgs_code_place place, bool *full)
{
	const struct window *window = &self->by_object.at[place.object];
	struct generator *generator = window->generator;
	const struct process *process =
		!generator || generator->ended ?
			NULL :
			tracker_process(&self->collector->tracker, generator->target.pid);
	uint64_t address = window->base + place.offset;
	uint64_t start = address - PGS_MIN(place.offset, REACH_BYTES);
	uint64_t end = PGS_MIN(address + REACH_BYTES, window->base + WINDOW_SPAN);
	if (!process || !bound_by_mappings(process, address, &start, &end))
		return NULL;
	uint8_t bytes[2 * REACH_BYTES];
	size_t size = target_read(&generator->target, start, bytes, end - start);
	if (start + size <= address) {
		start = PGS_MAX(start, address & ~(uint64_t)(PAGE_BYTES - 1));
		size = target_read(&generator->target, start, bytes, end - start);
	}
	if (!size)
		return NULL;
	TRY(note_that_it_ran(self, generator));
	if (!generator->dotnet)
		TRY(generator_excuse(
			self, generator,
			names_read_map(&generator->files, &generator->target, &generator->mapped)));
	struct lifting lifting = { self->table->used, now_ns() };
	pgs_lifter *lifter = pgs_lifter_for(GENERATED_ARCH);
	struct pgs_code_span code = { .lifter = lifter,
				      .object = place.object,
				      .first_offset = (uint32_t)(start - window->base),
				      .bytes = bytes,
				      .size = size,
				      .continues = start + size == address + REACH_BYTES,
				      .may_change = true,
				      .is_managed =
					      generator->dotnet && lifter == pgs_lift_x86_64 };
	*full |= !pgs_code_table_lift(self->table, &code, place.offset, INSTRUCTIONS_PER_MISS);
	if (self->table->used > lifting.first_pc)
		TRY_ALLOC(pgs_vec_push(&self->liftings, lifting));
	return NULL;
}

struct pgs_err *generated_tick(struct generated *self, uint32_t pid, struct pgs_run_addr ip,
			       uint64_t period_ns)
{
	struct generator *generator = generator_of(self, pid);
	if (!generator)
		return collector_tally(self->collector, "drop.no-binary", 1);
	struct generated_tick *tick = pgs_table_put(&generator->ticks, &ip);
	TRY_ALLOC(tick);
	if (!tick->count++)
		tick->time_ns = now_ns();
	tick->weight += period_ns;
	return note_that_it_ran(self, generator);
}
