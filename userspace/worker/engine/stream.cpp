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
using Note = Mailbox::Note;

// The adapter gives up by itself after 8 tries of 0.5 s, and then says why. Wait longer than that.
constexpr auto pass_limit = 10s;
// The other end may still be busy with another lane's failure.
constexpr auto meeting_limit = 30s;
static_assert(meeting_limit <= longest_engine_wait);
constexpr auto limit_once_abandoned = 500ms;
// Hardware finishes a pass long before this.
constexpr auto spin_limit = 2ms;
constexpr size_t most_samples = size_t{1} << 20;

Latency percentiles(std::vector<float>& samples) {
    std::sort(samples.begin(), samples.end());
    const auto at = [&](size_t thousandths) { return samples[(samples.size() * thousandths + 999) / 1000 - 1]; };
    return {at(500), at(990), at(999), samples.back()};
}

// A software device can take a second for each MiB in flight.
std::chrono::seconds patience_for(const Wiring& wiring, size_t bytes_in_flight) {
    const std::chrono::seconds more(wiring.in_software ? bytes_in_flight >> 20 : 0);
    return std::min(pass_limit + more, longest_engine_wait);
}

class Stream {
public:
    Stream(const Wiring& wiring, Painter& painter, const Task& task, uint32_t index, Signals& signals, Gauges& gauges)
        : wiring_(wiring),
          painter_(painter),
          task_(task),
          index_(index),
          signals_(signals),
          gauges_(gauges),
          slots_(task.step.latency ? 1 : slot_count),
          first_passes_(std::min<uint64_t>(slots_, task.passes)),
          chains_(wiring, task.step),
          patience_(patience_for(wiring, slots_ * chains_.pass_bytes())) {
        samples_.reserve(task.step.latency ? most_samples : 0);
    }

    Tally run() {
        try {
            task_.step.direction == Direction::in ? receive() : send();
            await([&] { return open(Posted::note) == 0 && open(Posted::data) == 0; });
            tally_.outcome.status = Status::ok;
            tally_.outcome.stage = Stage::verify;
        } catch (const Failure& failure) {
            failure.enter_into(tally_.outcome, gauges_.stage);
            signals_.winding_down = true;
        }
        if (const auto elapsed = tally_.ended - tally_.started; elapsed.count() > 0) {
            tally_.outcome.pattern_share = std::chrono::duration<double>(painting_) / elapsed;
        }
        if (!samples_.empty()) {
            tally_.outcome.latency = percentiles(samples_);
        }
        return tally_;
    }

private:
    uint64_t& done(Posted kind) { return done_[static_cast<size_t>(kind)]; }
    uint64_t& posted(Posted kind) { return posted_[static_cast<size_t>(kind)]; }
    uint64_t open(Posted kind) { return posted(kind) - done(kind); }
    [[nodiscard]] Pattern pattern_of(uint64_t pass) const { return Pattern::of(task_.seed, index_, pass); }
    [[nodiscard]] Extent extent_of(uint64_t pass) const {
        return {wiring_.slots_offset + pass % slots_ * wiring_.slots.slot_bytes, chains_.pass_bytes()};
    }

    [[noreturn]] static void fail_with(const ibv_wc& completion) {
        throw Failure(Status::failed,
                      fmt::format("completion status {} ({}), vendor code {:#x}", static_cast<int>(completion.status),
                                  ibv_wc_status_str(completion.status), completion.vendor_err),
                      0, completion.status);
    }

    // A flush only follows from another error, which may stand behind it in the queue.
    [[noreturn]] void fail_at_the_root(ibv_wc failed) const {
        for (ibv_wc next{}; failed.status == IBV_WC_WR_FLUSH_ERR && ibv_poll_cq(wiring_.completions, 1, &next) == 1;) {
            failed = next.status == IBV_WC_SUCCESS ? failed : next;
        }
        fail_with(failed);
    }

    bool poll() {
        const int count = ibv_poll_cq(wiring_.completions, static_cast<int>(polled_.size()), polled_.data());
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
            fail_at_the_root(*failed);
        }
        if (task_.step.latency && samples_.size() < std::min<uint64_t>(done(Posted::data), most_samples)) {
            samples_.push_back(std::chrono::duration<float, std::micro>(Clock::now() - posted_at_).count());
        }
        return count > 0;
    }

    void rest(Clock::duration idle) const {
        if (task_.step.latency ? idle < 10 * spin_limit : idle < spin_limit && !wiring_.in_software) {
            if (wiring_.in_software) {
                std::this_thread::yield();
            }
        } else {
            std::this_thread::sleep_for(wiring_.in_software ? 2ms : 100us);
        }
    }

    template <class Condition>
    void await(Condition holds, std::chrono::seconds at_least = 0s) {
        const auto limit = std::max(at_least, patience_);
        std::optional<Clock::time_point> idle_since;
        while (!holds()) {
            if (poll()) {
                idle_since.reset();
                continue;
            }
            const auto now = Clock::now();
            const auto idle = now - (idle_since ? *idle_since : idle_since.emplace(now));
            if (idle > limit || (idle > limit_once_abandoned && signals_.abandoned)) {
                throw Failure(Status::timeout, idle > limit ? fmt::format("nothing arrived for {} s", limit.count())
                                                            : "the other end gave up");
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
        post(wiring_.data, chains_.pass(pass % slots_), Posted::data);
    }

    // `box` is ours, and names the same byte of the other end's mailbox.
    void tell(const std::atomic<Note>& box, Note note) {
        await([&] { return open(Posted::note) < most_notes_in_flight; });
        post(wiring_.notes, chains_.note(box, note), Posted::note);
    }

    static Note take(std::atomic<Note>& box) {
        const Note note = box.load(std::memory_order_acquire);
        if (note != Note::none) {
            box.store(Note::none, std::memory_order_relaxed);
        }
        return note;
    }

    // Both ends speak, so that both learn soon of a link that is dead.
    void meet() {
        gauges_.stage = Stage::transfer;
        tell(wiring_.mailbox->present, Note::go);
        await([&] { return open(Posted::note) == 0; });
        tally_.outcome.greeted = true;
        await([&] { return take(wiring_.mailbox->present) != Note::none; }, meeting_limit);
        tally_.started = tally_.ended = Clock::now();
    }

    template <class Work>
    void paint(Work work) {
        const auto before = Clock::now();
        gauges_.stage.store(Stage::copy, std::memory_order_relaxed);
        work();
        gauges_.stage.store(Stage::transfer, std::memory_order_relaxed);
        tally_.ended = Clock::now();
        painting_ += tally_.ended - before;
    }

    // The watcher takes a count that stands still for a hang, so it follows arrivals, not departures.
    void show_arrived(uint64_t passes) {
        gauges_.bytes.store(passes * chains_.pass_bytes(), std::memory_order_relaxed);
    }

    // But for the first grants, each note answers one pass.
    Note await_grant(uint64_t pass) {
        auto& grant = wiring_.mailbox->granted[pass % slots_];
        Note note = Note::none;
        while (note == Note::none) {
            await([&] {
                return (open(Posted::data) < slots_ && (note = take(grant)) != Note::none) ||
                       take(wiring_.mailbox->arrived) != Note::none;
            });
            if (++notes_heard_ > first_passes_) {
                show_arrived(notes_heard_ - first_passes_);
            }
        }
        return note;
    }

    void send() {
        meet();
        for (uint64_t pass = 0;; ++pass) {
            if (await_grant(pass) != Note::go) {
                return;
            }
            paint([&] { painter_.fill(extent_of(pass), pattern_of(pass)); });
            if (task_.step.operation == Operation::read) {
                tell(wiring_.mailbox->ready[pass % slots_], Note::go);
            } else {
                post_pass(pass);
            }
            tally_.outcome.bytes += chains_.pass_bytes();
        }
    }

    void grant(uint64_t pass) {
        if (ibv_recv_wr* refused = nullptr; task_.step.operation != Operation::read) {
            if (const int error = ibv_post_recv(wiring_.data, &chains_.receives(pass % slots_), &refused)) {
                poll();
                throw Failure(Status::failed, "ibv_post_recv: " + errno_text(error));
            }
        }
        tell(wiring_.mailbox->granted[pass % slots_], Note::go);
    }

    bool has_arrived(uint64_t pass, uint64_t granted) {
        if (task_.step.operation != Operation::read) {
            return done(Posted::receive) >= (pass + 1) * chains_.receives_per_pass();
        }
        while (posted(Posted::data) < granted &&
               take(wiring_.mailbox->ready[posted(Posted::data) % slots_]) != Note::none) {
            post_pass(posted(Posted::data));
        }
        return done(Posted::data) > pass;
    }

    // A completion does not mean that the bytes have left the PCIe fabric. A READ cannot overtake them.
    void flush(uint64_t pass) {
        if (wiring_.flush != nullptr) {
            post(wiring_.flush, chains_.flush(pass % slots_), Posted::flush);
            await([&] { return open(Posted::flush) == 0; });
        }
    }

    void receive() {
        // Beforehand every bit is wrong. Later the pass before stands there, which has another pattern.
        for (uint64_t pass = 0; pass < first_passes_; ++pass) {
            painter_.fill(extent_of(pass), pattern_of(pass).inverted());
        }
        meet();
        const auto end = tally_.started + std::chrono::milliseconds(task_.milliseconds);
        uint64_t granted = 0;
        while (granted < first_passes_) {
            grant(granted++);
        }
        for (uint64_t pass = 0; pass < granted; ++pass) {
            await([&] { return has_arrived(pass, granted); });
            flush(pass);
            const Extent extent = extent_of(pass);
            paint([&] { add_mismatch(tally_.mismatch, painter_.check(extent, pattern_of(pass)), extent.offset); });
            show_arrived(pass + 1);
            tally_.outcome.bytes += extent.length;
            tally_.outcome.bytes_verified += extent.length;
            if (tally_.mismatch) {
                signals_.winding_down = true;
            }
            if (granted == pass + slots_ && granted < task_.passes && tally_.ended < end && !signals_.winding_down) {
                grant(granted++);
            } else if (pass + 1 < granted) {
                // On a slow link the sender would otherwise take the last passes for silence.
                tell(wiring_.mailbox->arrived, Note::go);
            }
        }
        // Only now may the sender reuse its memory.
        tell(wiring_.mailbox->granted[granted % slots_], Note::stop);
    }

    const Wiring& wiring_;
    Painter& painter_;
    const Task& task_;
    uint32_t index_;
    Signals& signals_;
    Gauges& gauges_;
    size_t slots_;
    uint64_t first_passes_;
    Chains chains_;
    std::chrono::seconds patience_;
    std::array<ibv_wc, 32> polled_{};
    std::array<uint64_t, posted_kinds> posted_{};
    std::array<uint64_t, posted_kinds> done_{};
    uint64_t notes_heard_ = 0;
    Clock::time_point posted_at_;
    Clock::duration painting_{};
    std::vector<float> samples_;
    Tally tally_;
};

}  // namespace

Tally run_stream(const Wiring& wiring, Painter& painter, const Task& task, uint32_t index, Signals& signals,
                 Gauges& gauges) {
    return Stream(wiring, painter, task, index, signals, gauges).run();
}

}  // namespace peermem
