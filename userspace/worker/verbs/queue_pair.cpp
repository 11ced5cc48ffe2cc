#include "worker/verbs/queue_pair.hpp"

#include <algorithm>
#include <bit>

#include "protocol/addressing.hpp"
#include "worker/failure.hpp"

namespace peermem {
namespace {

// Half a second, and seven more tries.
constexpr uint8_t ack_timeout_code = 17;
constexpr uint8_t retries = 7;
constexpr uint32_t psn_mask = 0xffffff;

void advance(ibv_qp* queue_pair, ibv_qp_attr attributes, ibv_qp_state state, int fields) {
    attributes.qp_state = state;
    // The kernel gives a neighbour one second to answer, which a busy switch can miss.
    constexpr int max_attempts = 5;
    int error = ETIMEDOUT;
    for (int attempt = 0; attempt < max_attempts && error == ETIMEDOUT; ++attempt) {
        error = PEERMEM_DRIVER_CALL(ibv_modify_qp, queue_pair, &attributes, IBV_QP_STATE | fields);
    }
    check_call("ibv_modify_qp", error);
}

ibv_ah_attr address_of(const QpSettings& connection) {
    const auto& [port, local, remote, route, preferences] = connection;
    ibv_ah_attr address{};
    address.port_num = port;
    address.dlid = remote.lid;
    address.sl = preferences.service_level.value_or(0);
    if (local.needs_global_route || remote.needs_global_route) {
        address.is_global = 1;
        address.grh.sgid_index = route.gid_index;
        address.grh.hop_limit = 64;
        address.grh.traffic_class = preferences.traffic_class.value_or(0);
        std::copy(route.remote_gid.bytes.begin(), route.remote_gid.bytes.end(), address.grh.dgid.raw);
    }
    return address;
}

}  // namespace

std::optional<Ece> offered_ece(ibv_qp* queue_pair) {
    ibv_ece ece{};
    const bool is_offered = PEERMEM_DRIVER_CALL(ibv_query_ece, queue_pair, &ece) == 0 && ece.options != 0;
    return is_offered ? std::optional(Ece{ece.vendor_id, ece.options}) : std::nullopt;
}

CompletionQueue create_completion_queue(const Adapter& adapter, uint32_t depth) {
    return CompletionQueue(check_call(
        "ibv_create_cq",
        PEERMEM_DRIVER_CALL(ibv_create_cq, adapter.domain()->context, static_cast<int>(depth), nullptr, nullptr, 0)));
}

QueuePair create_queue_pair(const Adapter& adapter, ibv_cq* completions, uint32_t sends, uint32_t receives) {
    ibv_qp_init_attr shape{};
    shape.send_cq = shape.recv_cq = completions;
    shape.cap.max_send_wr = sends;
    shape.cap.max_recv_wr = receives;
    shape.cap.max_send_sge = shape.cap.max_recv_sge = 1;
    shape.qp_type = IBV_QPT_RC;
    return QueuePair(check_call("ibv_create_qp", PEERMEM_DRIVER_CALL(ibv_create_qp, adapter.domain(), &shape)));
}

void connect(ibv_qp* queue_pair, uint32_t remote_qpn, const QpSettings& connection) {
    const auto& [port, local, remote, route, preferences] = connection;
    ibv_qp_attr attributes{};
    attributes.port_num = port;
    attributes.pkey_index = route.pkey_index;
    attributes.qp_access_flags = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;
    advance(queue_pair, attributes, IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);

    // Each adapter keeps those of the other's options that it has too.
    if (agree_on_ece(local, remote)) {
        ibv_ece ece{remote.ece.value().vendor, remote.ece.value().options, 0};
        check_call("ibv_set_ece", PEERMEM_DRIVER_CALL(ibv_set_ece, queue_pair, &ece));
    }

    attributes.ah_attr = address_of(connection);
    attributes.path_mtu = static_cast<ibv_mtu>(std::countr_zero(route.mtu) - 7);
    attributes.dest_qp_num = remote_qpn;
    attributes.rq_psn = remote.psn & psn_mask;
    attributes.max_dest_rd_atomic = attributes.max_rd_atomic = std::min(local.max_rd_atomic, remote.max_rd_atomic);
    attributes.min_rnr_timer = 12;
    advance(queue_pair, attributes, IBV_QPS_RTR,
            IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
                IBV_QP_MIN_RNR_TIMER);

    attributes.sq_psn = local.psn & psn_mask;
    attributes.timeout = ack_timeout_code;
    attributes.retry_cnt = retries;
    attributes.rnr_retry = 6;
    advance(queue_pair, attributes, IBV_QPS_RTS,
            IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC);
}

}  // namespace peermem
