/* At each timer sample, works out what the thread does next, and sends that trace. */
#include "bpf/task.h"

#include "bpf/interpreter.h"
#include "bpf/shared.h"
#include "bpf/x86_64.h"

#include <linux/bpf_perf_event.h>

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* The collector sizes every map before loading. */
#define SHARED_ARRAY(name, value_type)                  \
	struct {                                        \
		__uint(type, BPF_MAP_TYPE_ARRAY);       \
		__uint(map_flags, BPF_F_MMAPABLE);      \
		__uint(key_size, sizeof(__u32));        \
		__uint(value_size, sizeof(value_type)); \
	} name SEC(".maps")

SHARED_ARRAY(pages, struct pgs_uop_page);
SHARED_ARRAY(buckets, struct pgs_bucket);
SHARED_ARRAY(ranges, struct pgs_range);
/* One for each CPU, since a per-CPU map cannot hold a value this large. Mappable, for alignment. */
SHARED_ARRAY(machines, struct pgs_machine);

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__type(key, __u32);
	__type(value, struct pgs_published);
} processes SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} records SEC(".maps");

const volatile __u32 bucket_mask;
const volatile __u32 wakeup_bytes;
volatile struct pgs_control control;

PGS_INLINE const struct pgs_uop_page *host_page(struct pgs_machine *m, __u32 index)
{
	(void)m;
	return bpf_map_lookup_elem(&pages, &index);
}

PGS_INLINE const struct pgs_bucket *host_bucket(struct pgs_machine *m, __u32 index)
{
	(void)m;
	return bpf_map_lookup_elem(&buckets, &index);
}

PGS_INLINE const struct pgs_range *host_range(struct pgs_machine *m, __u32 index)
{
	(void)m;
	return bpf_map_lookup_elem(&ranges, &index);
}

PGS_INLINE long host_read(struct pgs_machine *m, struct pgs_line *line, __u64 address)
{
	(void)m;
	return bpf_probe_read_user(line, sizeof(*line), (const void *)address);
}

#define USER64_CS 0x33

/* False for a thread in 32-bit mode. */
PGS_INLINE int take_registers(struct pgs_machine *m, struct bpf_perf_event_data *ctx)
{
	if ((__u16)ctx->regs.cs != USER64_CS)
		return 0;
	const __u64 general[] = PGS_X86_GENERAL(&ctx->regs);
	struct task_struct *task = bpf_get_current_task_btf();
	pgs_x86_start(m, general, ctx->regs.eflags, task->thread.fsbase);
	return 1;
}

PGS_INLINE void look_ahead(struct pgs_machine *m, struct bpf_perf_event_data *ctx)
{
	m->sample.generation = control.generation;
	m->sample.budget = control.budget;
	m->sample.layout = 0;
	m->trace.started = 0;
	m->trace.event_count = 0;
	m->trace.end = PGS_END_UNMAPPED;
	pgs_machine_reset(m);
	const struct pgs_published *published = bpf_map_lookup_elem(&processes, &m->sample.pid);
	if (!published || m->sample.generation & 1 || !take_registers(m, ctx))
		return;
	if (m->generation != m->sample.generation)
		forget_targets(m);
	m->generation = m->sample.generation;
	m->process = published->process;
	m->sample.layout = published->layout;
	m->bucket_mask = bucket_mask;
	pgs_machine_run(m, m->sample.ip, m->sample.budget);
}

SEC("perf_event")
int lookahead(struct bpf_perf_event_data *ctx)
{
	__u64 start_ns = bpf_ktime_get_ns(), pid_tid = visible_pid_tid();
	__u32 cpu = bpf_get_smp_processor_id();
	struct pgs_machine *m = bpf_map_lookup_elem(&machines, &cpu);
	if (!m)
		return 0;
	m->sample.time_ns = start_ns;
	m->sample.ip = ctx->regs.rip;
	m->sample.pid = (__u32)(pid_tid >> 32);
	m->sample.tid = (__u32)pid_tid;
	look_ahead(m, ctx);

	/* An odd period marks a thread's first sample, after which the collector sets its pace. */
	int is_first = (int)(ctx->sample_period & 1);
	int urgent = is_first || m->trace.end == PGS_END_NOT_LIFTED ||
		     bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA) > wakeup_bytes;
	__u64 events = m->trace.event_count;
	pgs_opaque(events);
	if (events > PGS_MAX_EVENTS)
		return 0;
	m->sample.spent_ns = (__u32)(bpf_ktime_get_ns() - start_ns);
	if (bpf_ringbuf_output(&records, &m->sample,
			       PGS_RECORD_HEAD + events * sizeof(struct pgs_event),
			       urgent ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP)) {
		__sync_fetch_and_add(&control.lost, 1);
		return 0;
	}
	return is_first; /* lets the kernel count the overflow, which disables a one-shot event */
}
