/*
 * A sample finds only one miss, and costs as much as sweeping a few KiB of code. Samples are also
 * few. So a file that keeps missing is lifted in ever larger pieces, for as long as there is room.
 */
#include "record/code/pieces.h"

#include "elf/imports.h"
#include "lift/entry_points.h"
#include "lift/generated.h"
#include "lift/vdso.h"
#include "record/code/code_store.h"

#include <unistd.h>

/* Code is read, not mapped: a file can be cut short under us, and mapped pages count as memory. */
#define WINDOW_BYTES (64U << 10)
#define MARGIN_BYTES (2U * PGS_LINE_BYTES)
#define SMALLEST_PIECE_BYTES (4U << 10)
#define USUAL_PIECE_BYTES (16U << 10)
#define MOST_DOUBLINGS 6
#define MISSES_PER_DOUBLING 2
#define MOST_PREPARED_BYTES (4U << 20)
/* Of the code that compilers make. */
#define BYTES_PER_2_UOPS 5
/* For what a sweep has passed over, since it lies among data or inside another instruction. */
#define SINGLE_INSTRUCTIONS 64

struct used_piece {
	struct code_file *file;
	uint64_t offset;
	uint64_t uses;
};

bool pieces_init(struct pieces *pieces)
{
	*pieces = (struct pieces){ .window = malloc(WINDOW_BYTES + 2 * MARGIN_BYTES),
				   .used = PGS_TABLE(struct used_piece, uses) };
	return pieces->window;
}

void pieces_fini(struct pieces *pieces)
{
	free(pieces->window);
	pgs_table_fini(&pieces->used);
}

bool pieces_note_use(struct pieces *pieces, struct code_file *file, uint32_t offset)
{
	struct used_piece *piece = pgs_table_put(
		&pieces->used, &(struct used_piece){ file, offset & -SMALLEST_PIECE_BYTES, 0 });
	return piece && ++piece->uses;
}

static size_t read_at(const void *owner, uint32_t offset, uint8_t *bytes, size_t size)
{
	const struct code_file *file = owner;
	uint64_t file_off;
	if (!pgs_binary_file_off_of(file->binary, file->first_vaddr + offset, &file_off))
		return 0;
	ssize_t got = pread(pgs_binary_fd(file->binary), bytes, size, (off_t)file_off);
	return (size_t)PGS_MAX(got, 0);
}

static bool takes_size(const void *owner, uint64_t slot_offset)
{
	const struct code_file *file = owner;
	return pgs_takes_size(pgs_binary_import_at(file->binary, file->first_vaddr + slot_offset));
}

/* Reads the whole lines of a segment's code from `start` to `end`, and a margin around them. */
static struct pgs_code_span read_code(struct code_store *store, struct code_file *file,
				      const struct pgs_segment *segment, uint64_t start,
				      uint64_t end)
{
	file->lifted = true;
	uint64_t limit = segment->vaddr + segment->file_size;
	start = (start - PGS_MIN(start - segment->vaddr, MARGIN_BYTES)) & -PGS_LINE_BYTES;
	end = (PGS_MIN(end + PGS_LINE_BYTES, limit) + PGS_LINE_BYTES - 1) & -PGS_LINE_BYTES;
	uint8_t *bytes = store->pieces.window;
	ssize_t got = pread(pgs_binary_fd(file->binary), bytes, end - start,
			    (off_t)(segment->file_off + (start - segment->vaddr)));
	if (store->seals && store->seals[file->object] != code_file_seal(file))
		store->seals[file->object] = PGS_SEAL_BROKEN;
	/* Past the end of the file, a mapping has zeros too. */
	size_t filled = got > 0 ? (size_t)got : 0;
	memset(bytes + filled, 0, end - start - filled);
	return (struct pgs_code_span){ .lifter = pgs_lifter_of(file->binary),
				       .object = file->object,
				       .first_offset = (uint32_t)(start - file->first_vaddr),
				       .bytes = bytes,
				       .read = read_at,
				       .takes_size = takes_size,
				       .file = file,
				       .arch = pgs_binary_arch(file->binary),
				       .size = end - start,
				       .continues = limit > end,
				       .is_checked = true };
}

static void sweep_segment(struct code_store *store, struct code_file *file,
			  const struct pgs_segment *segment, uint64_t start, uint64_t end)
{
	start = PGS_MAX(start, segment->vaddr);
	end = PGS_MIN(PGS_MIN(end, segment->vaddr + segment->file_size),
		      file->first_vaddr + PGS_MAX_OBJECT_BYTES);
	for (uint64_t next; start < end && !store->full; start = next) {
		next = PGS_MIN((start & -PGS_LINE_BYTES) + WINDOW_BYTES, end);
		struct pgs_code_span code = read_code(store, file, segment, start, next);
		uint32_t used = store->table.used;
		store->full |= !pgs_code_table_sweep(&store->table, &code,
						     (uint32_t)(start - file->first_vaddr),
						     (uint32_t)(next - file->first_vaddr));
		file->swept_bytes += (store->table.used - used) * BYTES_PER_2_UOPS / 2;
	}
}

/* Lifts the file's code within `bytes` bytes from an offset. */
static struct pgs_err *sweep(struct code_store *store, struct code_file *file, uint64_t offset,
			     uint64_t bytes)
{
	struct tracker *tracker = &store->collector->tracker;
	if (file == tracker->files.vdso && !file->swept_bytes)
		pgs_replace_clocks(&store->table, file->object, file->binary, file->first_vaddr);
	uint64_t moves = store->table.thread_pointer_moves, start = file->first_vaddr + offset;
	size_t n;
	const struct pgs_segment *segments = pgs_binary_segments(file->binary, &n);
	for (size_t i = 0; i < n; i++) {
		if (segments[i].executable)
			sweep_segment(store, file, &segments[i], start, start + bytes);
	}
	if (store->table.thread_pointer_moves == moves || file->moves_thread_pointer)
		return NULL;
	return tracker_distrust_thread_pointer(tracker, 0, file);
}

bool pieces_line_is_unchanged(const struct code_store *store, struct pgs_code_place place)
{
	const struct code_file *file =
		place.object - 1 < store->objects.n ? store->objects.at[place.object - 1] : NULL;
	uint8_t line[PGS_LINE_BYTES] = { 0 };
	return file && file->binary &&
	       read_at(file, place.offset & -PGS_LINE_BYTES, line, sizeof(line)) &&
	       pgs_code_table_has_line(&store->table, place, line);
}

static uint64_t free_bytes(const struct pgs_code_table *table)
{
	return ((uint64_t)table->page_count * PGS_PAGE_UOPS - table->used) * BYTES_PER_2_UOPS / 2;
}

struct pgs_err *pieces_prepare(struct code_store *store, struct code_file *file)
{
	uint64_t most = PGS_MIN(free_bytes(&store->table) / 2, MOST_PREPARED_BYTES);
	return pgs_code_bytes(file->binary) <= most ? sweep(store, file, 0, PGS_MAX_OBJECT_BYTES) :
						      NULL;
}

/* Much of a large piece never runs, so it is for a file whose rest would about fit anyway. */
static uint32_t piece_bytes(const struct code_store *store, const struct code_file *file)
{
	uint64_t room = free_bytes(&store->table), all = pgs_code_bytes(file->binary);
	if (room < store->table.used / 4)
		return SMALLEST_PIECE_BYTES;
	uint32_t doublings = PGS_MIN(file->misses / MISSES_PER_DOUBLING, MOST_DOUBLINGS);
	for (uint64_t rest = all - PGS_MIN(file->swept_bytes, all); doublings && rest > room;
	     room += room / 8)
		doublings--;
	return USUAL_PIECE_BYTES << (store->pieces.crowded ? 0 : doublings);
}

struct pgs_err *pieces_lift_around(struct code_store *store, struct code_file *file,
				   uint32_t offset)
{
	uint32_t bytes = piece_bytes(store, file);
	file->misses++;
	TRY(sweep(store, file, offset & -bytes, bytes));
	if (store->full || pgs_code_table_find(&store->table, file->object, offset))
		return NULL;
	uint64_t vaddr = file->first_vaddr + offset;
	size_t n;
	const struct pgs_segment *segments = pgs_binary_segments(file->binary, &n);
	for (const struct pgs_segment *segment = segments; segment < segments + n; segment++) {
		if (!segment->executable || vaddr - segment->vaddr >= segment->file_size)
			continue;
		struct pgs_code_span code =
			read_code(store, file, segment, vaddr, vaddr + SMALLEST_PIECE_BYTES);
		store->full |=
			!pgs_code_table_lift(&store->table, &code, offset, SINGLE_INSTRUCTIONS);
	}
	return NULL;
}

static int by_falling_uses(const void *a, const void *b)
{
	return PGS_CMP(((const struct used_piece *)b)->uses, ((const struct used_piece *)a)->uses);
}

struct pgs_err *pieces_lift_hot(struct code_store *store,
				struct pgs_err *(*number)(struct code_store *, struct code_file *))
{
	AUTO(pgs_table_fini) struct pgs_table used = store->pieces.used;
	store->pieces.used = PGS_TABLE(struct used_piece, uses);
	store->pieces.crowded = true;
	pgs_table_sort(&used, by_falling_uses);
	pgs_table_each(const struct used_piece, piece, &used) {
		if (store->table.used > store->table.page_count * (PGS_PAGE_UOPS / 2) ||
		    store->objects.n > PGS_MAX_OBJECTS / 2)
			break;
		if (!piece->file->binary)
			continue;
		TRY(number(store, piece->file));
		if (piece->file->object)
			TRY(sweep(store, piece->file, piece->offset, SMALLEST_PIECE_BYTES));
	}
	return NULL;
}
