/* The XDP program. It counts a frame for every job, or hands it to user space, and always passes it on.
 *
 * flowcube_agent/xdp/program.py defines CPUS, EDGES and SNAP_BYTES, and appends `edges`, a function for each job and
 * `count`, which calls them. */
#include "job.h"

/* flowcube_agent/xdp/handover.py makes the ring, and reads these records from it. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

struct record {
	__u64 time;
	__u32 length, interface;
	__u8 bytes[SNAP_BYTES];
};

INLINE void count(const struct packet *packet);

/* False if the ring is full. */
INLINE bool hand_over(struct xdp_md *frame, const struct packet *packet)
{
	struct record *record = bpf_ringbuf_reserve(&ring, sizeof *record, 0);
	if (!record)
		return false;
	record->time = packet->time;
	record->length = packet->packet_size;
	record->interface = packet->in_interface;
	__u64 last = (__u64)packet->packet_size - 1;
	barrier_var(last); /* Or clang tests another register than the one whose range the verifier needs. */
	if (last >= SNAP_BYTES)
		last = SNAP_BYTES - 1;
	bpf_xdp_load_bytes(frame, 0, record->bytes, last + 1);
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
	return true;
}

/* "frags" lets it attach where frames are larger than a page. */
SEC("xdp.frags")
int flowcube(struct xdp_md *frame)
{
	struct packet packet = {
		.time = bpf_ktime_get_coarse_ns(),
		.cpu = bpf_get_smp_processor_id(),
		.in_interface = frame->ingress_ifindex,
	};
	/* A CPU that came online after the maps were made has no lane. */
	if (packet.cpu >= CPUS || !parse(frame, &packet)) {
		packet.packet_size = bpf_xdp_get_buff_len(frame);
		if (hand_over(frame, &packet))
			return XDP_PASS;
		packet.dropped = true;
		packet.cpu = packet.cpu < CPUS ? packet.cpu : 0;
	}
	count(&packet);
	return XDP_PASS;
}
