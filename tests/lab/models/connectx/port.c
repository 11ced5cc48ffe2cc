// SPDX-License-Identifier: GPL-2.0
/* The port: its state, addresses, partitions and counters. An InfiniBand port is as a subnet manager has left it. */
#include "adapter.h"

enum {
    REGISTER_MTU = 0x5003,
    REGISTER_SPEED = 0x5004,
    REGISTER_STATUS = 0x5006,
    REGISTER_FLOW_CONTROL = 0x5007,
    REGISTER_COUNTERS = 0x5008,
    REGISTER_VIRTUAL_LANES = 0x500f,
    REGISTER_CAPABILITIES = 0x507f,
    REGISTER_NODE_DESCRIPTION = 0x6001,
    REGISTER_HOST_ENDIANNESS = 0x7004,
};
enum { STATUS_UP = 1, STATUS_DOWN = 2, PORT_DOWN = 1, PORT_ACTIVE = 4, LINK_POLLING = 2, LINK_UP = 5 };
enum {
    WIDTH_4X = 4,
    SPEED_HDR = 0x40,
    ETHERNET_200G = 1 << 12,
    INFINIBAND_COUNTERS = 0x20,
    SUBNET_MANAGER_LID = 0x400
};

static const u64 MAC_PREFIX = 0x0200c5000000;
static const u64 LINK_LOCAL_PREFIX = 0xfe80ULL << 48;

bool port_is_up(const struct adapter* adapter) {
    return !adapter->controls[LINK_DOWN] && !adapter->port.is_disabled;
}

static int state_of(const struct adapter* adapter) {
    return port_is_up(adapter) ? PORT_ACTIVE : PORT_DOWN;
}

void port_changed(struct adapter* adapter) {
    enum { PORT_1 = 1 << 28 };

    event_raise(adapter, (struct event){
                             .type = EVENT_PORT_CHANGE, .subtype = state_of(adapter), .data[2] = cpu_to_be32(PORT_1)});
}

/* The default partition, then full and limited membership of a second one. */
u16 port_p_key(const struct adapter* adapter, u32 index) {
    static const u16 table[] = {0xffff, 0x8001, 0x0001};

    return index < (adapter->is_roce ? 1 : ARRAY_SIZE(table)) ? table[index] : 0;
}

static u64 guid_of(const struct adapter* adapter) {
    return 0x0200c50300000000 | adapter->address;
}

struct roce_address port_gid(const struct adapter* adapter, u32 index) {
    struct roce_address address = {.version = 0};

    if (adapter->is_roce) {
        return index < ROCE_ADDRESSES ? adapter->port.roce_addresses[index] : address;
    }
    stq_be_p(address.gid, LINK_LOCAL_PREFIX);
    stq_be_p(address.gid + sizeof(u64), index ? 0 : guid_of(adapter));
    return address;
}

u16 address_of_mac(const u8* mac) {
    return (u32)ldl_be_p(mac) == MAC_PREFIX >> 16 ? lduw_be_p(mac + 4) : 0;
}

static void write_register(struct adapter* adapter, int id, const u8* value) {
    if (id == REGISTER_MTU) {
        adapter->port.mtu = GET(pmtu_reg, value, admin_mtu);
    } else if (id == REGISTER_STATUS) {
        adapter->port.is_disabled = GET(paos_reg, value, admin_status) == STATUS_DOWN;
        port_changed(adapter);
    }
}

static enum command_status access_register(const struct command* command) {
    struct adapter* adapter = command->adapter;
    const u8* asked = ADDRESS_OF(access_register_in, command->in, register_data);
    u8* value = ADDRESS_OF(access_register_out, command->out, register_data);
    int id = GET(access_register_in, command->in, register_id);

    if (GET(access_register_in, command->in, op_mod) == MLX5_ACCESS_REGISTER_IN_OP_MOD_WRITE) {
        write_register(adapter, id, asked);
    }
    switch (id) {
    case REGISTER_MTU:
        SET(pmtu_reg, value, max_mtu, adapter->is_roce ? 10000 : 4096);
        SET(pmtu_reg, value, admin_mtu, adapter->port.mtu);
        SET(pmtu_reg, value, oper_mtu, adapter->port.mtu);
        return COMMAND_OK;
    case REGISTER_SPEED:
        SET(ptys_reg, value, ib_link_width_oper, WIDTH_4X);
        SET(ptys_reg, value, ib_proto_oper, SPEED_HDR);
        SET(ptys_reg, value, ext_eth_proto_capability, ETHERNET_200G);
        SET(ptys_reg, value, ext_eth_proto_admin, ETHERNET_200G);
        SET(ptys_reg, value, ext_eth_proto_oper, port_is_up(adapter) ? ETHERNET_200G : 0);
        return COMMAND_OK;
    case REGISTER_STATUS:
        SET(paos_reg, value, admin_status, adapter->port.is_disabled ? STATUS_DOWN : STATUS_UP);
        SET(paos_reg, value, oper_status, port_is_up(adapter) ? STATUS_UP : STATUS_DOWN);
        return COMMAND_OK;
    case REGISTER_COUNTERS:
        if (GET(ppcnt_reg, asked, grp) == INFINIBAND_COUNTERS) {
            SET(ib_port_cntrs_grp_data_layout, ADDRESS_OF(ppcnt_reg, value, counter_set), link_downed_counter,
                adapter->port.times_down);
        }
        return COMMAND_OK;
    case REGISTER_VIRTUAL_LANES:
        /* The driver refuses the port unless the first is a code that it knows. */
        SET(pvlc_reg, value, vl_hw_cap, 4);
        SET(pvlc_reg, value, vl_operational, 3);
        return COMMAND_OK;
    case REGISTER_CAPABILITIES:
        SET(pcam_reg, value, feature_cap_mask.enhanced_features.ptys_extended_ethernet, 1);
        return COMMAND_OK;
    case REGISTER_FLOW_CONTROL:
    case REGISTER_NODE_DESCRIPTION:
    case REGISTER_HOST_ENDIANNESS:
        return COMMAND_OK;
    default:
        return COMMAND_BAD_PARAMETER;
    }
}

static enum command_status query_infiniband_port(const struct command* command) {
    enum { USUAL_CAPABILITIES = 0x2651e848 };
    const struct adapter* adapter = command->adapter;
    u8* context = ADDRESS_OF(query_hca_vport_context_out, command->out, hca_vport_context);

    SET(hca_vport_context, context, port_physical_state, port_is_up(adapter) ? LINK_UP : LINK_POLLING);
    SET(hca_vport_context, context, port_state, state_of(adapter));
    SET(hca_vport_context, context, vport_state, state_of(adapter));
    SET(hca_vport_context, context, lid, adapter->address);
    SET(hca_vport_context, context, sm_lid, SUBNET_MANAGER_LID);
    SET(hca_vport_context, context, system_image_guid, guid_of(adapter));
    SET(hca_vport_context, context, node_guid, guid_of(adapter));
    SET(hca_vport_context, context, port_guid, guid_of(adapter));
    SET(hca_vport_context, context, subnet_timeout, 18);
    SET(hca_vport_context, context, cap_mask1, USUAL_CAPABILITIES);
    SET(hca_vport_context, context, pkey_violation_counter, adapter->port.p_key_violations);
    return COMMAND_OK;
}

static enum command_status query_gid(const struct command* command) {
    struct roce_address address = port_gid(command->adapter, GET(query_hca_vport_gid_in, command->in, gid_index));

    SET(query_hca_vport_gid_out, command->out, gids_num, 1);
    memcpy(ADDRESS_OF(query_hca_vport_gid_out, command->out, gid), address.gid, GID_BYTES);
    return COMMAND_OK;
}

static enum command_status query_p_key(const struct command* command) {
    SET(pkey, ADDRESS_OF(query_hca_vport_pkey_out, command->out, pkey), pkey,
        port_p_key(command->adapter, GET(query_hca_vport_pkey_in, command->in, pkey_index)));
    return COMMAND_OK;
}

static enum command_status query_ethernet_port(const struct command* command) {
    const struct adapter* adapter = command->adapter;
    u8* context = ADDRESS_OF(query_nic_vport_context_out, command->out, nic_vport_context);

    SET(nic_vport_context, context, system_image_guid, guid_of(adapter));
    SET(nic_vport_context, context, node_guid, guid_of(adapter));
    SET(nic_vport_context, context, port_guid, guid_of(adapter));
    SET(nic_vport_context, context, mtu, adapter->port.mtu);
    SET(nic_vport_context, context, roce_en, 1);
    stq_be_p(ADDRESS_OF(nic_vport_context, context, permanent_address), MAC_PREFIX | adapter->address);
    return COMMAND_OK;
}

static enum command_status query_ethernet_state(const struct command* command) {
    SET(query_vport_state_out, command->out, admin_state, 1);
    SET(query_vport_state_out, command->out, state, port_is_up(command->adapter));
    return COMMAND_OK;
}

static enum command_status set_roce_address(const struct command* command) {
    const u8* given = ADDRESS_OF(set_roce_address_in, command->in, roce_address);
    u32 index = GET(set_roce_address_in, command->in, roce_address_index);

    if (index >= ROCE_ADDRESSES) {
        return COMMAND_BAD_PARAMETER;
    }
    struct roce_address* address = &command->adapter->port.roce_addresses[index];
    memcpy(address->gid, ADDRESS_OF(roce_addr_layout, given, source_l3_address), GID_BYTES);
    address->version = GET(roce_addr_layout, given, roce_version);
    return COMMAND_OK;
}

static enum command_status query_traffic(const struct command* command) {
    SET(query_vport_counter_out, command->out, transmitted_ib_unicast.octets, command->adapter->port.bytes_sent);
    SET(query_vport_counter_out, command->out, received_ib_unicast.octets, command->adapter->port.bytes_received);
    return COMMAND_OK;
}

/* All queue pairs count in one set. */
static enum command_status allocate_transport_counters(const struct command* command) {
    SET(alloc_q_counter_out, command->out, counter_set_id, 1);
    return COMMAND_OK;
}

static enum command_status query_transport_counters(const struct command* command) {
    memcpy(command->out, command->adapter->port.transport_counters, BYTES_OF(query_q_counter_out));
    return COMMAND_OK;
}

const struct command_handler port_commands[] = {
    {MLX5_CMD_OP_ACCESS_REG, access_register},
    {MLX5_CMD_OP_QUERY_HCA_VPORT_CONTEXT, query_infiniband_port},
    {MLX5_CMD_OP_QUERY_HCA_VPORT_GID, query_gid},
    {MLX5_CMD_OP_QUERY_HCA_VPORT_PKEY, query_p_key},
    {MLX5_CMD_OP_QUERY_NIC_VPORT_CONTEXT, query_ethernet_port},
    {MLX5_CMD_OP_QUERY_VPORT_STATE, query_ethernet_state},
    {MLX5_CMD_OP_SET_ROCE_ADDRESS, set_roce_address},
    {MLX5_CMD_OP_QUERY_VPORT_COUNTER, query_traffic},
    {MLX5_CMD_OP_ALLOC_Q_COUNTER, allocate_transport_counters},
    {MLX5_CMD_OP_QUERY_Q_COUNTER, query_transport_counters},
    {0, NULL},
};
