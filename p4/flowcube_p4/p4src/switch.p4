// A complete v1model switch that forwards traffic and measures it.
// `flowcube p4 build` writes jobs.p4, which sizes and wires one device's jobs.

#include <core.p4>
#include <v1model.p4>

#include "jobs.p4"

#include "describe.p4"
#include "forwarding.p4"
#include "headers.p4"
#include "parser.p4"

control SwitchIngress(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard) {
    Describe() describe;
    Forward() forward;
    MeasureJobs() jobs;
    AnswerProbes() probes;

    apply {
        if (standard.ingress_port == FC_CPU_PORT) {
            if (hdr.probe.operation == FC_CLOCK) { hdr.probe.value = standard.ingress_global_timestamp; }
            probes.apply(hdr.probe, hdr.block);
            standard.egress_spec = FC_CPU_PORT;
        } else {
            describe.apply(hdr, meta, standard);
            forward.apply(hdr, meta, standard);
            // Jobs only read their arguments, so measuring cannot alter or drop a packet.
            jobs.apply(meta.packet, standard.ingress_global_timestamp);
        }
    }
}

control SwitchEgress(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard) {
    apply {
        bool flooded_back = standard.mcast_grp != 0 && standard.egress_port == standard.ingress_port;
        // Whatever the tables say, traffic must not reach the controller, which would take it for a probe's reply.
        bool not_a_reply = standard.egress_port == FC_CPU_PORT && standard.ingress_port != FC_CPU_PORT;
        if (flooded_back || not_a_reply) { mark_to_drop(standard); }
    }
}

control NoChecksum(inout headers_t hdr, inout metadata_t meta) {
    apply { }
}

V1Switch(Parse(), NoChecksum(), SwitchIngress(), SwitchEgress(), NoChecksum(), Deparse()) main;
