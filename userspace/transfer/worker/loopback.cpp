#include "transfer/worker/loopback.hpp"

#include <fmt/core.h>

#include <thread>

#include "os/deadline.hpp"
#include "transfer/worker/failure.hpp"

namespace peermem {
namespace {

using namespace std::chrono_literals;

// The adapter gives up by itself after 8 tries of 0.5 s, and then says why. Wait longer than that.
constexpr uint8_t ack_timeout_code = 17;
constexpr uint8_t retries = 7;
constexpr auto completion_limit = 10s;

void advance(ibv_qp* queue_pair, ibv_qp_attr attributes, ibv_qp_state state, int fields) {
    attributes.qp_state = state;
    if (const int error = ibv_modify_qp(queue_pair, &attributes, IBV_QP_STATE | fields)) {
        throw Failure::refused("ibv_modify_qp", error);
    }
}

void connect(ibv_qp* queue_pair, const ibv_qp* peer, const Route& route, uint8_t reads_in_flight) {
    ibv_qp_attr attributes{};
    attributes.port_num = route.address.port_num;
    attributes.pkey_index = route.pkey_index;
    attributes.qp_access_flags = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;
    advance(queue_pair, attributes, IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);

    attributes.ah_attr = route.address;
    attributes.path_mtu = route.mtu;
    attributes.dest_qp_num = peer->qp_num;
    attributes.max_dest_rd_atomic = reads_in_flight;
    attributes.min_rnr_timer = 12;
    advance(queue_pair, attributes, IBV_QPS_RTR,
            IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
                IBV_QP_MIN_RNR_TIMER);

    attributes.timeout = ack_timeout_code;
    attributes.retry_cnt = retries;
    attributes.rnr_retry = 6;
    attributes.max_rd_atomic = reads_in_flight;
    advance(queue_pair, attributes, IBV_QPS_RTS,
            IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC);
}

Failure failed_completion(const ibv_wc& completion) {
    return {Status::failed,
            fmt::format("completion status {} ({}), vendor code {:#x}", static_cast<int>(completion.status),
                        ibv_wc_status_str(completion.status), completion.vendor_err)};
}

}  // namespace

Loopback::Loopback(const Adapter& adapter, uint8_t port) {
    const PortReading reading = adapter.read_port(port);
    if (reading.port.state != PortState::ready) {
        throw Failure(Status::unavailable, "the port is no longer ready: " + reading.port.detail);
    }
    completions_.reset(ibv_create_cq(adapter.domain()->context, 2 * message_count, nullptr, nullptr, 0));
    if (!completions_) {
        throw Failure::refused("ibv_create_cq", errno);
    }
    requester_ = create_queue_pair(adapter);
    responder_ = create_queue_pair(adapter);
    const auto reads =
        static_cast<uint8_t>(std::min({adapter.limits().max_qp_rd_atom, adapter.limits().max_qp_init_rd_atom, 4}));
    connect(requester_.get(), responder_.get(), reading.route, reads);
    connect(responder_.get(), requester_.get(), reading.route, reads);
}

Loopback::QueuePair Loopback::create_queue_pair(const Adapter& adapter) {
    ibv_qp_init_attr shape{};
    shape.send_cq = shape.recv_cq = completions_.get();
    shape.cap.max_send_wr = message_count;
    shape.cap.max_recv_wr = shape.cap.max_send_sge = shape.cap.max_recv_sge = 1;
    shape.qp_type = IBV_QPT_RC;
    shape.sq_sig_all = 1;
    QueuePair queue_pair(ibv_create_qp(adapter.domain(), &shape));
    if (!queue_pair) {
        throw Failure::refused("ibv_create_qp", errno);
    }
    return queue_pair;
}

void Loopback::post(ibv_wr_opcode opcode, const ibv_mr& local, const ibv_mr& remote, size_t offset, size_t length) {
    ibv_sge piece{reinterpret_cast<uintptr_t>(local.addr) + offset, static_cast<uint32_t>(length), local.lkey};
    ibv_send_wr request{};
    request.sg_list = &piece;
    request.num_sge = 1;
    request.opcode = opcode;
    request.wr.rdma = {reinterpret_cast<uintptr_t>(remote.addr) + offset, remote.rkey};
    ibv_send_wr* refused = nullptr;
    if (const int error = ibv_post_send(requester_.get(), &request, &refused)) {
        // An earlier request may have broken the connection, and its completion says more.
        if (ibv_wc completion{};
            ibv_poll_cq(completions_.get(), 1, &completion) == 1 && completion.status != IBV_WC_SUCCESS) {
            throw failed_completion(completion);
        }
        throw Failure(Status::failed, "ibv_post_send: " + errno_text(error));
    }
}

void Loopback::await(size_t completions) {
    const Deadline deadline(completion_limit);
    // Hardware is done long before this. A software device needs the CPU that we would spin on.
    const Deadline spinning(2ms);
    std::optional<ibv_wc> flushed;
    while (completions > 0 && !deadline.expired()) {
        ibv_wc completion{};
        const int count = ibv_poll_cq(completions_.get(), 1, &completion);
        if (count < 0) {
            throw Failure(Status::failed, "ibv_poll_cq failed");
        }
        if (count == 0) {
            std::this_thread::sleep_for(spinning.expired() ? 1ms : 0ms);
            continue;
        }
        // A flush only follows from another error, which is worth waiting for.
        if (completion.status == IBV_WC_WR_FLUSH_ERR) {
            flushed = completion;
        } else if (completion.status != IBV_WC_SUCCESS) {
            throw failed_completion(completion);
        }
        --completions;
    }
    if (flushed) {
        throw failed_completion(*flushed);
    }
    if (completions > 0) {
        throw Failure(Status::timeout, fmt::format("no completion within {} s", completion_limit.count()));
    }
}

void Loopback::move(Operation operation, const ibv_mr& from, const ibv_mr& to) {
    if (operation == Operation::read) {
        for (size_t offset = 0; offset < from.length; offset += message_size) {
            post(IBV_WR_RDMA_READ, to, from, offset, message_size);
        }
        await(message_count);
        return;
    }

    // The last WRITE carries an immediate, so that the receiver gets a completion too.
    ibv_recv_wr receive{};
    ibv_recv_wr* refused = nullptr;
    if (const int error = ibv_post_recv(responder_.get(), &receive, &refused)) {
        throw Failure(Status::failed, "ibv_post_recv: " + errno_text(error));
    }
    for (size_t offset = 0; offset < from.length; offset += message_size) {
        const bool last = offset + message_size == from.length;
        post(last ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_RDMA_WRITE, from, to, offset, message_size);
    }
    await(message_count + 1);
}

void Loopback::flush(const ibv_mr& written, const ibv_mr& scratch) {
    post(IBV_WR_RDMA_READ, scratch, written, 0, 1);
    await(1);
}

}  // namespace peermem
