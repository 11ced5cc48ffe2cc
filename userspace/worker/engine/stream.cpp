#include "worker/engine/stream.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <thread>

#include "worker/engine/work_requests.hpp"
#include "worker/failure.hpp"

namespace peermem {
namespace {

using namespace std::chrono_literals;
using Clock = Deadline::Clock;
using ControlMessage = ControlBlock::ControlMessage;

// The device gives up by itself after 8 tries of 0.54 s, and then says why. Wait longer than that. An adapter's timer
// may run four times as long as it was told.
constexpr auto software_pass_limit = 10s;
constexpr auto adapter_pass_limit = 20s;
// The other end may still be busy with another connection's failure.
constexpr auto handshake_timeout = 30s;
static_assert(handshake_timeout <= max_engine_wait);
constexpr auto limit_once_abandoned = 500ms;
// Hardware finishes a pass long before this.
constexpr auto spin_limit = 2ms;
constexpr size_t max_samples = size_t{1} << 20;

Latency percentiles(std::vector<float>& samples) {
    std::sort(samples.begin(), samples.end());
    const auto at = [&](size_t thousandths) { return samples[(samples.size() * thousandths + 999) / 1000 - 1]; };
    return {at(500), at(990), at(999), samples.back()};
}

// A software device can take a second for each MiB in flight.
std::chrono::seconds timeout_for(const StreamContext& context, size_t bytes_in_flight) {
    const std::chrono::seconds more(bytes_in_flight >> 20);
    return context.in_software ? std::min(software_pass_limit + more, max_engine_wait) : adapter_pass_limit;
}

class Stream {
public:
    Stream(const StreamContext& context, PatternBuffer& buffer, const Task& task, uint32_t index, Signals& signals,
           StreamProgress& progress)
        : context_(context),
          buffer_(buffer),
          task_(task),
          index_(index),
          signals_(signals),
          progress_(progress),
          slots_(task.step.latency ? 1 : slot_count),
          first_passes_(std::min<uint64_t>(slots_, task.passes)),
          requests_(context, task.step),
          timeout_(timeout_for(context, slots_ * requests_.pass_bytes())) {
        samples_.reserve(task.step.latency ? max_samples : 0);
    }

    StreamResult run() {
        try {
            task_.step.direction == Direction::in ? receive() : send();
            await([&] { return open(Posted::control) == 0 && open(Posted::data) == 0; });
            result_.outcome.status = Status::ok;
            result_.outcome.stage = Stage::verify;
        } catch (const Failure& failure) {
            failure.enter_into(result_.outcome, progress_.stage);
            signals_.winding_down = true;
        }
        if (const auto elapsed = result_.ended - result_.started; elapsed.count() > 0) {
            result_.outcome.pattern_share = std::chrono::duration<double>(pattern_time_) / elapsed;
        }
        if (!samples_.empty()) {
            result_.outcome.latency = percentiles(samples_);
        }
        return result_;
    }

private:
    uint64_t& done(Posted kind) { return done_[static_cast<size_t>(kind)]; }
    uint64_t& posted(Posted kind) { return posted_[static_cast<size_t>(kind)]; }
    uint64_t open(Posted kind) { return posted(kind) - done(kind); }
    [[nodiscard]] Pattern pattern_of(uint64_t pass) const { return Pattern::of(task_.seed, index_, pass); }
    [[nodiscard]] Extent extent_of(uint64_t pass) const {
        return {context_.slots_offset + pass % slots_ * context_.slots.slot_bytes, requests_.pass_bytes()};
    }

    [[noreturn]] static void fail_with(const ibv_wc& completion) {
        throw Failure(Status::failed,
                      fmt::format("completion status {} ({}), vendor code {:#x}", static_cast<int>(completion.status),
                                  ibv_wc_status_str(completion.status), completion.vendor_err),
                      0, completion.status);
    }

    // IBV_WC_WR_FLUSH_ERR only results from another error, whose completion may come later in the queue.
    [[noreturn]] void fail_with_root_cause(ibv_wc failed) {
        for (ibv_wc next{}; failed.status == IBV_WC_WR_FLUSH_ERR && ibv_poll_cq(context_.completions, 1, &next) == 1;) {
            failed = next.status == IBV_WC_SUCCESS ? failed : next;
        }
        flush_has_failed_ =
            failed.wr_id == static_cast<uint64_t>(Posted::flush) && failed.status != IBV_WC_WR_FLUSH_ERR;
        fail_with(failed);
    }

    bool poll() {
        const int count = ibv_poll_cq(context_.completions, static_cast<int>(polled_.size()), polled_.data());
        if (count < 0) {
            throw Failure(Status::failed, "ibv_poll_cq failed");
        }
        const auto completions = std::span(polled_).first(static_cast<size_t>(count));
        const ibv_wc* failed = nullptr;
        for (const auto& completion : completions) {
            if (completion.status == IBV_WC_SUCCESS) {
                ++done_[completion.wr_id % done_.size()];
            } else if (failed == nullptr || failed->status == IBV_WC_WR_FLUSH_ERR) {
                failed = &completion;
            }
        }
        if (failed != nullptr) {
            fail_with_root_cause(*failed);
        }
        if (task_.step.latency && samples_.size() < std::min<uint64_t>(done(Posted::data), max_samples)) {
            samples_.push_back(std::chrono::duration<float, std::micro>(Clock::now() - posted_at_).count());
        }
        return count > 0;
    }

    void rest(Clock::duration idle) const {
        if (task_.step.latency ? idle < 10 * spin_limit : idle < spin_limit && !context_.in_software) {
            if (context_.in_software || context_.shares_its_cpu) {
                std::this_thread::yield();
            }
        } else {
            std::this_thread::sleep_for(context_.in_software ? 2ms : 100us);
        }
    }

    template <class Condition>
    void await(Condition holds, std::chrono::seconds at_least = 0s) {
        const auto limit = std::max(at_least, timeout_);
        std::optional<Clock::time_point> idle_since;
        while (!holds()) {
            if (poll()) {
                idle_since.reset();
                continue;
            }
            const auto now = Clock::now();
            const auto idle = now - (idle_since ? *idle_since : idle_since.emplace(now));
            if (idle > limit || (idle > limit_once_abandoned && signals_.abandoned)) {
                throw Failure(Status::timeout, idle > limit ? fmt::format("no data arrived for {} s", limit.count())
                                                            : "the transfer stopped");
            }
            rest(idle);
        }
    }

    void post(ibv_qp* queue, ibv_send_wr& first, Posted kind) {
        ibv_send_wr* refused = nullptr;
        if (const int error = ibv_post_send(queue, &first, &refused)) {
            // An earlier request may have broken the connection, and its completion says more.
            poll();
            throw Failure(Status::failed, "ibv_post_send: " + errno_text(error));
        }
        ++posted(kind);
    }

    void post_pass(uint64_t pass) {
        if (task_.step.latency) {
            posted_at_ = Clock::now();
        }
        post(context_.data, requests_.pass(pass % slots_), Posted::data);
    }

    // `box` is ours, and names the same byte of the other end's control block.
    void send_control(const std::atomic<ControlMessage>& box, ControlMessage message) {
        await([&] { return open(Posted::control) < max_control_messages; });
        post(context_.control, requests_.control_message(box, message), Posted::control);
    }

    static ControlMessage take(std::atomic<ControlMessage>& box) {
        const ControlMessage message = box.load(std::memory_order_acquire);
        if (message != ControlMessage::none) {
            box.store(ControlMessage::none, std::memory_order_relaxed);
        }
        return message;
    }

    // Both ends send, so that both soon notice a dead link.
    void handshake() {
        progress_.stage = Stage::transfer;
        send_control(context_.control_block->handshake, ControlMessage::go);
        await([&] { return open(Posted::control) == 0; });
        result_.outcome.handshake_done = true;
        await([&] { return take(context_.control_block->handshake) != ControlMessage::none; }, handshake_timeout);
        result_.started = result_.ended = Clock::now();
    }

    template <class Work>
    void time_pattern_work(Work work) {
        const auto before = Clock::now();
        progress_.stage.store(Stage::copy, std::memory_order_relaxed);
        work();
        progress_.stage.store(Stage::transfer, std::memory_order_relaxed);
        result_.ended = Clock::now();
        pattern_time_ += result_.ended - before;
    }

    // The parent treats a stalled byte count as a hang, so count acknowledged bytes, not posted ones.
    void show_arrived(uint64_t passes) {
        progress_.bytes.store(passes * requests_.pass_bytes(), std::memory_order_relaxed);
    }

    // Except for the first credits, each control message answers one pass.
    ControlMessage await_credit(uint64_t pass) {
        auto& credit = context_.control_block->credits[pass % slots_];
        ControlMessage message = ControlMessage::none;
        while (message == ControlMessage::none) {
            await([&] {
                return (open(Posted::data) < slots_ && (message = take(credit)) != ControlMessage::none) ||
                       take(context_.control_block->arrived) != ControlMessage::none;
            });
            if (++messages_received_ > first_passes_) {
                show_arrived(messages_received_ - first_passes_);
            }
        }
        return message;
    }

    void send() {
        handshake();
        for (uint64_t pass = 0;; ++pass) {
            if (await_credit(pass) != ControlMessage::go) {
                return;
            }
            time_pattern_work([&] { buffer_.fill(extent_of(pass), pattern_of(pass)); });
            if (task_.step.operation == Operation::read) {
                send_control(context_.control_block->ready[pass % slots_], ControlMessage::go);
            } else {
                post_pass(pass);
            }
            result_.outcome.bytes += requests_.pass_bytes();
        }
    }

    void give_credit(uint64_t pass) {
        if (ibv_recv_wr* refused = nullptr; task_.step.operation != Operation::read) {
            if (const int error = ibv_post_recv(context_.data, &requests_.receives(pass % slots_), &refused)) {
                poll();
                throw Failure(Status::failed, "ibv_post_recv: " + errno_text(error));
            }
        }
        send_control(context_.control_block->credits[pass % slots_], ControlMessage::go);
    }

    bool has_arrived(uint64_t pass, uint64_t credits) {
        if (task_.step.operation != Operation::read) {
            return done(Posted::receive) >= (pass + 1) * requests_.receives_per_pass();
        }
        while (posted(Posted::data) < credits &&
               take(context_.control_block->ready[posted(Posted::data) % slots_]) != ControlMessage::none) {
            post_pass(posted(Posted::data));
        }
        return done(Posted::data) > pass;
    }

    // At first every bit is wrong. Later the slot holds an earlier pass, which has a different pattern.
    [[nodiscard]] Pattern pattern_before(uint64_t pass) const {
        return pass < slots_ ? pattern_of(pass).inverted() : pattern_of(pass - slots_);
    }

    bool is_untouched(uint64_t pass) { return !buffer_.check(extent_of(pass), pattern_before(pass)); }

    // A completion does not mean that the bytes have left the PCIe fabric. A READ cannot overtake them.
    void flush(uint64_t pass) {
        if (context_.flush == nullptr) {
            return;
        }
        post(context_.flush, requests_.flush(pass % slots_), Posted::flush);
        try {
            await([&] { return open(Posted::flush) == 0; });
        } catch (const Failure& failure) {
            const bool is_lost = flush_has_failed_ && is_untouched(pass);
            if (!flush_has_failed_ || (!is_lost && buffer_.check(extent_of(pass), pattern_of(pass)))) {
                throw;
            }
            result_.outcome.failed_access = is_lost ? FailedAccess::both : FailedAccess::reads;
            throw failure.preceded_by(is_lost ? "the bytes never arrived, and a READ of them failed too"
                                              : "the bytes arrived, but the READ that follows them failed");
        }
    }

    void verify(uint64_t pass) {
        const Extent extent = extent_of(pass);
        if (const auto mismatch = buffer_.check(extent, pattern_of(pass))) {
            result_.has_garbled_bytes = result_.has_garbled_bytes || !is_untouched(pass);
            add_mismatch(result_.mismatch, mismatch, extent.offset);
        }
    }

    void receive() {
        for (uint64_t pass = 0; pass < first_passes_; ++pass) {
            buffer_.fill(extent_of(pass), pattern_before(pass));
        }
        handshake();
        const auto end = result_.started + std::chrono::milliseconds(task_.milliseconds);
        uint64_t credits = 0;
        while (credits < first_passes_) {
            give_credit(credits++);
        }
        for (uint64_t pass = 0; pass < credits; ++pass) {
            await([&] { return has_arrived(pass, credits); });
            flush(pass);
            const Extent extent = extent_of(pass);
            time_pattern_work([&] { verify(pass); });
            show_arrived(pass + 1);
            result_.outcome.bytes += extent.length;
            result_.outcome.bytes_verified += extent.length;
            if (result_.mismatch) {
                signals_.winding_down = true;
            }
            if (credits == pass + slots_ && credits < task_.passes && result_.ended < end && !signals_.winding_down) {
                give_credit(credits++);
            } else if (pass + 1 < credits) {
                // On a slow link the sender would otherwise time out during the last passes.
                send_control(context_.control_block->arrived, ControlMessage::go);
            }
        }
        // Only now may the sender reuse its memory.
        send_control(context_.control_block->credits[credits % slots_], ControlMessage::stop);
    }

    const StreamContext& context_;
    PatternBuffer& buffer_;
    const Task& task_;
    uint32_t index_;
    Signals& signals_;
    StreamProgress& progress_;
    size_t slots_;
    uint64_t first_passes_;
    WorkRequests requests_;
    std::chrono::seconds timeout_;
    std::array<ibv_wc, 32> polled_{};
    std::array<uint64_t, posted_kinds> posted_{};
    std::array<uint64_t, posted_kinds> done_{};
    uint64_t messages_received_ = 0;
    bool flush_has_failed_ = false;
    Clock::time_point posted_at_;
    Clock::duration pattern_time_{};
    std::vector<float> samples_;
    StreamResult result_;
};

}  // namespace

StreamResult run_stream(const StreamContext& context, PatternBuffer& buffer, const Task& task, uint32_t index,
                        Signals& signals, StreamProgress& progress) {
    return Stream(context, buffer, task, index, signals, progress).run();
}

}  // namespace peermem
