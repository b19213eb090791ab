// A job's traffic filter. It lives in tables, so it changes without a new pipeline.
//
// A filter is a list of conditions, each with a bit. Every field has a table that sets the bits of the conditions
// which its value meets. Entries belong to one bank, so a new filter starts exactly with a new window.

#ifndef FLOWCUBE_FILTER_P4
#define FLOWCUBE_FILTER_P4

#include "cells.p4"
#include "packet.p4"

// In someone else's pipeline the tables stay out of P4Info, so that their controller never sees or deletes our entries.
#ifdef FC_ATTACHED
#define FC_VISIBILITY @hidden
#else
#define FC_VISIBILITY
#endif

#define FC_FIELD_TABLE(field)                        \
    FC_VISIBILITY table field {                      \
        key = {                                      \
            bank:         exact @name("bank");       \
            packet.field: range @name("value");      \
        }                                            \
        actions = { meet; @defaultonly NoAction; }   \
        const default_action = NoAction();           \
        size = 65536;                                \
    }

control Conditions(in bit<1> bank, in fc_packet_t packet, out bit<32> met) {
    FC_VISIBILITY action meet(bit<32> conditions) {
        met = met | conditions;
    }

    FC_FIELD_TABLE(src_ip)
    FC_FIELD_TABLE(dst_ip)
    FC_FIELD_TABLE(protocol)
    FC_FIELD_TABLE(src_port)
    FC_FIELD_TABLE(dst_port)
    FC_FIELD_TABLE(vlan)
    FC_FIELD_TABLE(dscp)
    FC_FIELD_TABLE(tcp_flags)
    FC_FIELD_TABLE(packet_size)
    FC_FIELD_TABLE(in_interface)
    FC_FIELD_TABLE(out_interface)

    apply {
        met = 0;
        src_ip.apply();
        dst_ip.apply();
        protocol.apply();
        src_port.apply();
        dst_port.apply();
        vlan.apply();
        dscp.apply();
        tcp_flags.apply();
        packet_size.apply();
        in_interface.apply();
        out_interface.apply();
    }
}

#endif
