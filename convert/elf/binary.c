/* Opens an ELF file, identifies it, and translates between offsets and addresses. */
#include "elf/binary.h"

#include "base/cursor.h"
#include "base/fd.h"
#include "base/text.h"
#include "elf/state.h"

#include <fcntl.h>
#include <gelf.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define ELF_MAGIC 0x7f454c46

/* A sampled program chooses its own headers, and must not stall the collector with them. */
#define MAX_PROGRAM_HEADERS 4096
#define MAX_SECTIONS (1U << 17)
#define MAX_NOTE_BYTES (64U << 10)
#define MAX_DYNAMIC_BYTES (1U << 20)
#define MAX_HASHED_BYTES ((size_t)1 << 30)

static void read_build_id(struct pgs_binary *binary, uint64_t file_off, uint64_t size,
			  uint64_t align)
{
	if (binary->build_id.size)
		return;
	Elf_Data *notes =
		elf_getdata_rawchunk(binary->elf, (int64_t)file_off, PGS_MIN(size, MAX_NOTE_BYTES),
				     align == 8 ? ELF_T_NHDR8 : ELF_T_NHDR);
	GElf_Nhdr note;
	size_t name_off, id_off;
	for (size_t off = 0;
	     notes && (off = gelf_getnote(notes, off, &note, &name_off, &id_off));) {
		const uint8_t *bytes = notes->d_buf;
		if (note.n_type != NT_GNU_BUILD_ID || note.n_namesz != sizeof("GNU") ||
		    memcmp(bytes + name_off, "GNU", sizeof("GNU")) != 0 || binary->build_id.size)
			continue;
		pgs_put_hex(&binary->build_id, bytes + id_off, note.n_descsz);
	}
}

/* Go's linker and some debug files leave the note outside every note segment. */
static void read_build_id_section(struct pgs_binary *binary)
{
	GElf_Shdr header;
	const char *name;
	size_t tried = 0;
	for (Elf_Scn *s = NULL; (s = pgs_binary_next_section(binary, s, &header, &name));) {
		if (header.sh_type == SHT_NOTE && tried++ < MAX_PROGRAM_HEADERS)
			read_build_id(binary, header.sh_offset, header.sh_size,
				      header.sh_addralign);
	}
}

/* Leaves out the ELF header, which stripping changes. */
static void hash_code(struct pgs_binary *binary)
{
	uint64_t state[2] = { 0 };
	size_t allowed = MAX_HASHED_BYTES;
	pgs_vec_each(segment, &binary->segments) {
		uint64_t skipped = segment->file_off ? 0 : sizeof(Elf64_Ehdr);
		struct pgs_cursor code = pgs_binary_bytes(binary, segment->vaddr + skipped);
		size_t size = segment->executable ? PGS_MIN(code.size, allowed) : 0;
		allowed -= size;
		state[1] = segment->executable ? pgs_hash(code.data, size) : segment->vaddr;
		state[0] = pgs_hash(state, sizeof(state));
	}
	pgs_putf(&binary->build_id, PGS_CONTENT_ID_PREFIX "%016" PRIx64, state[0]);
}

/* The C library has an interpreter too, and a static PIE has none. */
static bool is_main_program(struct pgs_binary *binary, const GElf_Phdr *dynamic, bool interpreted)
{
	Elf_Data *entries =
		elf_getdata_rawchunk(binary->elf, (int64_t)dynamic->p_offset,
				     PGS_MIN(dynamic->p_filesz, MAX_DYNAMIC_BYTES), ELF_T_DYN);
	GElf_Dyn entry;
	for (int i = 0; entries && gelf_getdyn(entries, i, &entry) && entry.d_tag != DT_NULL; i++) {
		if (entry.d_tag == DT_FLAGS_1 && (entry.d_un.d_val & DF_1_PIE))
			return true;
		interpreted &= entry.d_tag != DT_SONAME;
	}
	return interpreted;
}

static int by_vaddr(const void *a, const void *b)
{
	const struct pgs_segment *x = a, *y = b;
	return PGS_CMP(x->vaddr, y->vaddr);
}

static struct pgs_err *read_headers(struct pgs_binary *binary)
{
	GElf_Ehdr file;
	size_t count;
	if (!binary->elf || !gelf_getehdr(binary->elf, &file) ||
	    elf_getphdrnum(binary->elf, &count))
		return pgs_errf(PGS_EFORMAT, "not an ELF file");
	if (file.e_type != ET_EXEC && file.e_type != ET_DYN)
		return pgs_errf(PGS_EFORMAT, "not an executable or a shared library");
	if (count > MAX_PROGRAM_HEADERS)
		return pgs_errf(PGS_ELIMIT, "it has more than %d program headers",
				MAX_PROGRAM_HEADERS);
	if (file.e_ident[EI_CLASS] == ELFCLASS64 && file.e_ident[EI_DATA] == ELFDATA2LSB)
		binary->arch = file.e_machine == EM_X86_64  ? PGS_ARCH_X86_64 :
			       file.e_machine == EM_AARCH64 ? PGS_ARCH_ARM64 :
							      PGS_ARCH_UNKNOWN;
	GElf_Phdr header, dynamic = { 0 };
	bool interpreted = false;
	for (size_t i = 0; i < count; i++) {
		if (!gelf_getphdr(binary->elf, (int)i, &header))
			return pgs_errf(PGS_EFORMAT, "its program headers are cut short");
		struct pgs_segment segment = { header.p_vaddr,	      header.p_memsz,
					       header.p_offset,	      header.p_filesz,
					       header.p_flags & PF_X, header.p_flags & PF_W };
		if (header.p_type == PT_LOAD)
			TRY_ALLOC(pgs_vec_push(&binary->segments, segment));
		else if (header.p_type == PT_GNU_RELRO)
			binary->relro = segment;
		else if (header.p_type == PT_NOTE)
			read_build_id(binary, header.p_offset, header.p_filesz, header.p_align);
		else if (header.p_type == PT_DYNAMIC)
			dynamic = header;
		interpreted |= header.p_type == PT_INTERP;
	}
	pgs_vec_sort(&binary->segments, by_vaddr);
	binary->executable =
		file.e_type == ET_EXEC || is_main_program(binary, &dynamic, interpreted);
	if (!binary->build_id.size)
		read_build_id_section(binary);
	/* BOLT flips one bit of the linker's ID, whatever it makes of the code. */
	if (binary->build_id.size && pgs_binary_is_bolted(binary)) {
		TRY(pgs_buf_check(&binary->build_id));
		binary->noted_id = binary->build_id;
		binary->build_id = (struct pgs_buf){ 0 };
	}
	if (!binary->build_id.size)
		hash_code(binary);
	return pgs_buf_check(&binary->build_id);
}

static uint64_t number_at(int fd, uint64_t offset, size_t size, bool big_endian)
{
	uint8_t bytes[sizeof(uint64_t)];
	if (offset > INT64_MAX || pread(fd, bytes, size, (off_t)offset) != (ssize_t)size)
		return 0;
	return pgs_ordered(&(struct pgs_cursor){ .data = bytes, .size = size }, size, big_endian);
}

/* Past 16 bits, the count is in the first section's header. libelf allocates for it at once. */
static bool has_too_many_sections(int fd)
{
	bool wide = number_at(fd, EI_CLASS, 1, false) == ELFCLASS64;
	bool big = number_at(fd, EI_DATA, 1, false) == ELFDATA2MSB;
#define PLACE(type, field) (wide ? offsetof(Elf64_##type, field) : offsetof(Elf32_##type, field))
	size_t word = wide ? sizeof(Elf64_Off) : sizeof(Elf32_Off);
	uint64_t table = number_at(fd, PLACE(Ehdr, e_shoff), word, big);
	return table && !number_at(fd, PLACE(Ehdr, e_shnum), sizeof(Elf64_Half), big) &&
	       number_at(fd, table + PLACE(Shdr, sh_size), word, big) > MAX_SECTIONS;
#undef PLACE
}

struct pgs_err *pgs_binary_from_fd(int fd, const char *path, struct pgs_binary **out)
{
	AUTO_CLOSE int owned = fd;
	struct stat status;
	if (fd < 0 || fstat(fd, &status))
		return pgs_err_errno("cannot read %s", path);
	if (!S_ISREG(status.st_mode))
		return pgs_errf(PGS_EFORMAT, "%s: not a regular file", path);
	if (number_at(fd, 0, SELFMAG, true) == ELF_MAGIC && has_too_many_sections(fd))
		return pgs_errf(PGS_ELIMIT, "%s: it has more than %u sections", path, MAX_SECTIONS);
	AUTO(pgs_binary_freep) struct pgs_binary *binary = calloc(1, sizeof(*binary));
	TRY_ALLOC(binary);
	binary->fd = pgs_take_fd(&owned);
	binary->path = strdup(path);
	TRY_ALLOC(binary->path);
	elf_version(EV_CURRENT);
	binary->elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	TRY(pgs_wrapf(read_headers(binary), "%s", path));
	*out = TAKE(binary);
	return NULL;
}

struct pgs_err *pgs_binary_open(const char *path, struct pgs_binary **out)
{
	return pgs_binary_from_fd(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY), path,
				  out);
}

void pgs_binary_free(struct pgs_binary *binary)
{
	if (!binary)
		return;
	pgs_symbols_fini(&binary->symbols);
	pgs_binary_free(binary->mini_debug);
	pgs_vec_fini(&binary->package_paths);
	pgs_table_fini(&binary->imports);
	pgs_pool_fini(&binary->import_names);
	pgs_buf_fini(&binary->noted_id);
	elf_end(binary->elf);
	pgs_closep(&binary->fd);
	pgs_vec_fini(&binary->segments);
	pgs_buf_fini(&binary->build_id);
	free(binary->path);
	free(binary);
}

const char *pgs_binary_path(const struct pgs_binary *binary)
{
	return binary->path;
}

int pgs_binary_fd(const struct pgs_binary *binary)
{
	return binary->fd;
}

const char *pgs_binary_build_id(const struct pgs_binary *binary)
{
	return pgs_buf_text(&binary->build_id);
}

const char *pgs_binary_noted_id(const struct pgs_binary *binary)
{
	return pgs_buf_text(binary->noted_id.size ? &binary->noted_id : &binary->build_id);
}

enum pgs_arch pgs_binary_arch(const struct pgs_binary *binary)
{
	return binary->arch;
}

bool pgs_binary_is_executable(const struct pgs_binary *binary)
{
	return binary->executable;
}

struct pgs_module *pgs_binary_module(const struct pgs_binary *binary, struct pgs_profile *profile)
{
	return pgs_profile_module(profile,
				  &(struct pgs_module){ .space = PGS_SPACE_NATIVE,
							.build_id = pgs_binary_build_id(binary),
							.name = pgs_basename(binary->path),
							.path = binary->path,
							.arch = binary->arch,
							.executable = binary->executable });
}

const struct pgs_segment *pgs_binary_segments(const struct pgs_binary *binary, size_t *n)
{
	*n = binary->segments.n;
	return binary->segments.at;
}

static const struct pgs_segment *segment_at(const struct pgs_binary *binary, uint64_t vaddr)
{
	size_t before = pgs_vec_count_up_to(&binary->segments, vaddr, vaddr);
	const struct pgs_segment *segment = before ? &binary->segments.at[before - 1] : NULL;
	return segment && vaddr - segment->vaddr < segment->memory_size ? segment : NULL;
}

bool pgs_binary_is_read_only(const struct pgs_binary *binary, uint64_t vaddr)
{
	const struct pgs_segment *segment = segment_at(binary, vaddr);
	return segment &&
	       (!segment->writable || vaddr - binary->relro.vaddr < binary->relro.memory_size);
}

bool pgs_binary_vaddr_of(const struct pgs_binary *binary, uint64_t file_off, uint64_t *vaddr)
{
	bool found = false;
	pgs_vec_each(segment, &binary->segments) {
		if (file_off - segment->file_off >= segment->file_size ||
		    (found && !segment->executable))
			continue;
		*vaddr = segment->vaddr + (file_off - segment->file_off);
		found = true;
	}
	return found;
}

bool pgs_binary_file_off_of(const struct pgs_binary *binary, uint64_t vaddr, uint64_t *file_off)
{
	const struct pgs_segment *segment = segment_at(binary, vaddr);
	if (!segment || vaddr - segment->vaddr >= segment->file_size)
		return false;
	*file_off = segment->file_off + (vaddr - segment->vaddr);
	return true;
}

struct pgs_cursor pgs_binary_bytes(struct pgs_binary *binary, uint64_t vaddr)
{
	size_t file_size;
	uint64_t file_off;
	const char *file = elf_rawfile(binary->elf, &file_size);
	if (!file || !pgs_binary_file_off_of(binary, vaddr, &file_off) || file_off >= file_size)
		return (struct pgs_cursor){ 0 };
	const struct pgs_segment *segment = segment_at(binary, vaddr);
	uint64_t left = segment->file_size - (vaddr - segment->vaddr);
	return (struct pgs_cursor){ .data = (const uint8_t *)file + file_off,
				    .size = PGS_MIN(left, file_size - file_off) };
}

void pgs_binary_release_pages(struct pgs_binary *binary)
{
	size_t size;
	char *file = elf_rawfile(binary->elf, &size);
	/* Where a file cannot be mapped, libelf reads it into the heap, and that copy must stay. */
	void *trial = file ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, binary->fd, 0) : MAP_FAILED;
	if (trial == MAP_FAILED)
		return;
	munmap(trial, size);
	madvise(file, size, MADV_DONTNEED); /* refuses memory that does not start a page */
}

struct Elf *pgs_binary_elf(struct pgs_binary *binary)
{
	return binary->elf;
}

struct pgs_binary *pgs_binary_debug_file(struct pgs_binary *binary)
{
	return binary->debug_file;
}

Elf_Scn *pgs_binary_next_section(struct pgs_binary *binary, Elf_Scn *section, GElf_Shdr *header,
				 const char **name)
{
	size_t names;
	section = elf_nextscn(binary->elf, section);
	if (!section || !gelf_getshdr(section, header) || elf_getshdrstrndx(binary->elf, &names))
		return NULL;
	const char *found = elf_strptr(binary->elf, names, header->sh_name);
	*name = found ? found : "";
	return section;
}

struct pgs_cursor pgs_binary_section(struct pgs_binary *binary, const char *name, uint64_t *vaddr)
{
	GElf_Shdr header;
	const char *found;
	for (Elf_Scn *s = NULL; (s = pgs_binary_next_section(binary, s, &header, &found));) {
		if (header.sh_type == SHT_NOBITS || strcmp(found, name) != 0)
			continue;
		struct pgs_cursor file = { 0 };
		file.data = (const uint8_t *)elf_rawfile(binary->elf, &file.size);
		pgs_take(&file, header.sh_offset);
		if (vaddr)
			*vaddr = header.sh_addr;
		return pgs_subcursor(&file, header.sh_size);
	}
	return (struct pgs_cursor){ 0 };
}
