// SPDX-License-Identifier: GPL-2.0
/* What the firmware says of itself. These suffice for the drivers; they are not those of a real card. */
#include "adapter.h"

enum { GENERAL = 0, ETHERNET_OFFLOADS = 1, ATOMICS = 3, ROCE = 4, FLOW_TABLES = 7, GENERAL_2 = 0x20 };

static void describe_limits(u8* general) {
    SET(cmd_hca_cap, general, log_max_qp, LOG_MAX_OBJECTS);
    SET(cmd_hca_cap, general, log_max_cq, LOG_MAX_OBJECTS);
    SET(cmd_hca_cap, general, log_max_srq, LOG_MAX_OBJECTS);
    SET(cmd_hca_cap, general, log_max_mkey, LOG_MAX_OBJECTS);
    SET(cmd_hca_cap, general, log_max_pd, 23);
    SET(cmd_hca_cap, general, log_max_eq, 7);
    SET(cmd_hca_cap, general, log_max_qp_sz, 15);
    SET(cmd_hca_cap, general, log_max_srq_sz, 15);
    SET(cmd_hca_cap, general, log_max_cq_sz, 22);
    SET(cmd_hca_cap, general, log_max_eq_sz, 22);
    SET(cmd_hca_cap, general, log_max_mrw_sz, 64);
    SET(cmd_hca_cap, general, log_max_klm_list_size, 16);
    SET(cmd_hca_cap, general, log_max_ra_req_qp, 4);
    SET(cmd_hca_cap, general, log_max_ra_res_qp, 4);
    SET(cmd_hca_cap, general, log_max_msg, 30);
    SET(cmd_hca_cap, general, max_wqe_sz_sq, LARGEST_WQE);
    SET(cmd_hca_cap, general, max_wqe_sz_rq, LARGEST_RECEIVE_WQE);
    SET(cmd_hca_cap, general, max_qp_cnt, 255);
    SET(cmd_hca_cap, general, log_pg_sz, LOG_PAGE_BYTES);
    SET(cmd_hca_cap, general, uar_sz, 5);
    SET(cmd_hca_cap, general, log_bf_reg_size, 9);
    SET(cmd_hca_cap, general, local_ca_ack_delay, 16);
    SET(cmd_hca_cap, general, device_frequency_khz, 1000000);
    SET(cmd_hca_cap, general, device_frequency_mhz, 1000);
}

static void describe_features(const struct adapter* adapter, u8* general) {
    SET(cmd_hca_cap, general, num_ports, 1);
    SET(cmd_hca_cap, general, port_type, adapter->is_roce);
    SET(cmd_hca_cap, general, cqe_version, 1);
    SET(cmd_hca_cap, general, bf, 1);
    SET(cmd_hca_cap, general, rc, 1);
    SET(cmd_hca_cap, general, ud, 1);
    /* OFED's driver does not start without it. */
    SET(cmd_hca_cap, general, xrc, 1);
    SET(cmd_hca_cap, general, atomic, 1);
    /* With this, the driver asks the firmware about the port, and needs no subnet manager. */
    SET(cmd_hca_cap, general, ib_virt, !adapter->is_roce);
    SET(cmd_hca_cap, general, stat_rate_support, 0xffff);
    SET(cmd_hca_cap, general, vport_counters, 1);
    SET(cmd_hca_cap, general, out_of_seq_cnt, 1);
    SET(cmd_hca_cap, general, retransmission_q_counters, 1);
    SET(cmd_hca_cap, general, enhanced_error_q_counters, 1);
    SET(cmd_hca_cap, general, umr_extended_translation_offset, 1);
    SET(cmd_hca_cap, general, relaxed_ordering_write, 1);
    SET(cmd_hca_cap, general, relaxed_ordering_write_umr, 1);
    /* The driver needs on-demand paging for dma-buf, although no page fault is ever raised. */
    SET(cmd_hca_cap, general, pg, !adapter->controls[NO_ON_DEMAND_PAGING]);
    SET(cmd_hca_cap, general, data_direct, adapter->data_direct != NULL);
    SET(cmd_hca_cap, general, crossing_vhca_mkey, adapter->data_direct != NULL);
    SET(cmd_hca_cap, general, hca_cap_2, adapter->data_direct != NULL);
}

static void describe_ethernet(u8* general) {
    SET(cmd_hca_cap, general, roce, 1);
    SET(cmd_hca_cap, general, ece_support, 1);
    SET(cmd_hca_cap, general, eth_net_offloads, 1);
    SET(cmd_hca_cap, general, nic_flow_table, 1);
    SET(cmd_hca_cap, general, cq_moderation, 1);
    SET(cmd_hca_cap, general, pcam_reg, 1);
    SET(cmd_hca_cap, general, max_tc, 8);
    SET(cmd_hca_cap, general, log_max_rq, LOG_MAX_OBJECTS);
    SET(cmd_hca_cap, general, log_max_sq, LOG_MAX_OBJECTS);
    SET(cmd_hca_cap, general, log_max_tir, LOG_MAX_OBJECTS);
    SET(cmd_hca_cap, general, log_max_tis, LOG_MAX_OBJECTS);
    SET(cmd_hca_cap, general, log_max_rqt, LOG_MAX_OBJECTS);
    SET(cmd_hca_cap, general, log_max_rqt_size, 11);
    SET(cmd_hca_cap, general, log_max_wq_sz, 15);
    SET(cmd_hca_cap, general, log_max_transport_domain, 16);
    SET(cmd_hca_cap, general, log_max_current_uc_list, 7);
    SET(cmd_hca_cap, general, log_max_current_mc_list, 7);
    SET(cmd_hca_cap, general, log_max_vlan_list, 7);
}

static void describe_offloads(u8* offloads) {
    enum { NEEDS_NO_INLINE_HEADERS = 2 };

    SET(per_protocol_networking_offload_caps, offloads, csum_cap, 1);
    SET(per_protocol_networking_offload_caps, offloads, vlan_cap, 1);
    SET(per_protocol_networking_offload_caps, offloads, max_lso_cap, 18);
    SET(per_protocol_networking_offload_caps, offloads, rss_ind_tbl_cap, 8);
    SET(per_protocol_networking_offload_caps, offloads, self_lb_en_modifiable, 1);
    SET(per_protocol_networking_offload_caps, offloads, wqe_inline_mode, NEEDS_NO_INLINE_HEADERS);
}

static void describe_flow_tables(u8* tables) {
    u8* receive = ADDRESS_OF(flow_table_nic_cap, tables, flow_table_properties_nic_receive);

    SET(flow_table_prop_layout, receive, ft_support, 1);
    SET(flow_table_prop_layout, receive, flow_modify_en, 1);
    SET(flow_table_prop_layout, receive, modify_root, 1);
    SET(flow_table_prop_layout, receive, identified_miss_table_mode, 1);
    SET(flow_table_prop_layout, receive, flow_table_modify, 1);
    SET(flow_table_prop_layout, receive, max_ft_level, 255);
    SET(flow_table_prop_layout, receive, log_max_ft_size, 24);
    SET(flow_table_prop_layout, receive, log_max_ft_num, 16);
}

static void describe_roce(u8* roce) {
    enum { GRH_IPV4_AND_IPV6 = 7, VERSIONS_1_AND_2 = 5 };

    SET(roce_cap, roce, l3_type, GRH_IPV4_AND_IPV6);
    SET(roce_cap, roce, roce_version, VERSIONS_1_AND_2);
    SET(roce_cap, roce, roce_address_table_size, ROCE_ADDRESSES);
    SET(roce_cap, roce, r_roce_dest_udp_port, 4791);
    SET(roce_cap, roce, r_roce_min_src_udp_port, 0xc000);
    SET(roce_cap, roce, r_roce_max_src_udp_port, 0xffff);
}

static void describe_atomics(u8* atomics) {
    enum { COMPARE_AND_SWAP = 1, FETCH_AND_ADD = 2 };

    SET(atomic_caps, atomics, atomic_operations, COMPARE_AND_SWAP | FETCH_AND_ADD);
    SET(atomic_caps, atomics, atomic_size_qp, sizeof(u64));
    SET(atomic_caps, atomics, supported_atomic_req_8B_endianness_mode_1, 1);
    SET(atomic_caps, atomics, atomic_req_8B_endianness_mode, 1);
}

static enum command_status query_capabilities(const struct command* command) {
    u8* out = ADDRESS_OF(query_hca_cap_out, command->out, capability);

    /* The lowest bit chooses between the greatest and the current values, which are the same here. */
    switch (GET(query_hca_cap_in, command->in, op_mod) >> 1) {
    case GENERAL:
        describe_limits(out);
        describe_features(command->adapter, out);
        if (command->adapter->is_roce) {
            describe_ethernet(out);
        }
        break;
    case GENERAL_2:
        SET(cmd_hca_cap_2, out, query_vuid, 1);
        break;
    case ETHERNET_OFFLOADS:
        describe_offloads(out);
        break;
    case FLOW_TABLES:
        describe_flow_tables(out);
        break;
    case ROCE:
        describe_roce(out);
        break;
    case ATOMICS:
        describe_atomics(out);
        break;
    default:
        break;
    }
    return COMMAND_OK;
}

static enum command_status query_interface_versions(const struct command* command) {
    SET(query_issi_out, command->out, supported_issi_dw0, 1 << 1);
    return COMMAND_OK;
}

static enum command_status query_board(const struct command* command) {
    u8* board = ADDRESS_OF(query_adapter_out, command->out, query_adapter_struct);

    SET(query_adapter_param_block, board, ieee_vendor_id, 0x2c9);
    g_strlcpy((char*)ADDRESS_OF(query_adapter_param_block, board, vsd_contd_psid), "MT_0000000223", 16);
    return COMMAND_OK;
}

static enum command_status query_data_direct_function(const struct command* command) {
    data_direct_vuid(command->adapter->address, (char*)ADDRESS_OF(query_vuid_out, command->out, vuid));
    return COMMAND_OK;
}

const struct command_handler capability_commands[] = {
    {MLX5_CMD_OP_QUERY_HCA_CAP, query_capabilities},
    {MLX5_CMD_OP_QUERY_ISSI, query_interface_versions},
    {MLX5_CMD_OP_QUERY_ADAPTER, query_board},
    {MLX5_CMD_OPCODE_QUERY_VUID, query_data_direct_function},
    {0, NULL},
};
