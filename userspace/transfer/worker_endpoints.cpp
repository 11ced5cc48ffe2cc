#include "transfer/worker_endpoints.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

#include "os/interrupt.hpp"

namespace peermem {
namespace {

using namespace std::chrono_literals;

using Cause = WorkerLink::Loss::Cause;

// Only a driver call that hangs gets this far.
constexpr auto stall_limit = longest_engine_wait + 5s;

template <class Entry>
std::vector<uint32_t> ends_of(const std::vector<Entry>& entries) {
    std::vector<uint32_t> ends;
    ends.reserve(entries.size());
    for (const auto& entry : entries) {
        ends.push_back(entry.end);
    }
    return ends;
}

std::vector<uint32_t> first_numbers(size_t count) {
    std::vector<uint32_t> numbers(count);
    std::iota(numbers.begin(), numbers.end(), 0);
    return numbers;
}

}  // namespace

void EndSet::begin(const std::vector<uint32_t>& ends, Stage stage, const Request& request) {
    for (const uint32_t number : ends) {
        End& end = ends_[number];
        end.outcome = end.lost ? unfinished(why_lost_) : Outcome{Status::unavailable, stage};
        end.awaited = !end.lost;
    }
    if (!is_waiting()) {
        return;
    }
    is_opening_ = std::holds_alternative<Open>(request);
    stall_.emplace(stall_limit);
    link_.send(request);
}

void EndSet::begin_open(std::vector<EndSpec> specs) {
    ends_.assign(specs.size(), {});
    begin(first_numbers(ends_.size()), Stage::not_started, Open{std::move(specs)});
}

void EndSet::begin_connect(std::vector<Connect::Entry> entries) {
    const auto ends = ends_of(entries);
    begin(ends, Stage::route, Connect{std::move(entries)});
}

void EndSet::begin_measure(std::vector<Task> tasks) {
    const auto ends = ends_of(tasks);
    begin(ends, Stage::transfer, Measure{std::move(tasks)});
}

void EndSet::begin_close() {
    begin(first_numbers(ends_.size()), Stage::release, Close{});
}

void EndSet::abandon(uint32_t end) {
    if (ends_[end].awaited) {
        link_.send(Abandon{end});
    }
}

bool EndSet::is_waiting() const {
    return std::any_of(ends_.begin(), ends_.end(), std::mem_fn(&End::awaited));
}

bool EndSet::accept(const Reply& reply) {
    const auto is_awaited = [&](uint32_t number) { return number < ends_.size() && ends_[number].awaited; };
    if (const auto* finished = std::get_if<Finished>(&reply); finished != nullptr && is_awaited(finished->end)) {
        End& end = ends_[finished->end];
        end = {finished->outcome, end.card ? end.card : finished->card};
        // The engine's and the adapter's own limits go on running while we are suspended.
        if (stall_.value().saw_suspension() && end.outcome.went_wrong() && end.outcome.stage == Stage::transfer) {
            end.outcome = unfinished("this process was suspended during the transfer");
        }
        stall_.value().note_progress();
        return !is_opening_ || !end.outcome.is_ok() || end.card;
    }
    const auto* reached = std::get_if<Reached>(&reply);
    if (reached == nullptr || !is_awaited(reached->end)) {
        return false;
    }
    Outcome& so_far = ends_[reached->end].outcome;
    if (reached->bytes > so_far.bytes || (reached->bytes == 0 && reached->stage != so_far.stage)) {
        stall_.value().note_progress();
    }
    so_far.stage = reached->stage;
    so_far.bytes = reached->bytes;
    return true;
}

void EndSet::lose(const WorkerLink::Loss& loss) {
    // Ends that were only waiting for their turn, or had finished, are not to blame.
    const auto is_at_work = [](const End& end) { return end.awaited && end.outcome.stage != Stage::not_started; };
    const bool any_at_work = std::any_of(ends_.begin(), ends_.end(), is_at_work);
    for (auto& end : ends_) {
        if (loss.cause != Cause::cut_short && (is_at_work(end) || (end.awaited && !any_at_work))) {
            end.outcome.status = loss.cause == Cause::hung ? Status::timeout : Status::failed;
            end.outcome.stage = std::max(end.outcome.stage, Stage::allocate);
            end.outcome.detail = loss.detail;
        } else if (end.awaited) {
            end.outcome = unfinished(loss.detail);
        }
        end.awaited = false;
        end.lost = true;
    }
    why_lost_ = loss.detail;
}

bool EndSet::advance(const Deadline& deadline) {
    if (const bool stalled = stall_.value().expired(); stalled || deadline.expired() || DeferredInterrupt::pending()) {
        lose(stalled ? link_.give_up_as_hung() : link_.give_up_for_time());
        return true;
    }
    const auto answer = link_.take();
    if (const auto* loss = answer ? std::get_if<WorkerLink::Loss>(&*answer) : nullptr) {
        lose(*loss);
    } else if (answer && !accept(std::get<Reply>(*answer))) {
        lose(link_.give_up(Cause::failed, "the worker's answer makes no sense"));
    }
    return answer.has_value();
}

void EndSet::finish(std::span<EndSet* const> sets, const Deadline& deadline, const std::function<void()>& on_news) {
    for (std::vector<WorkerLink*> waiting;; waiting.clear()) {
        for (auto* set : sets) {
            if (set->is_waiting() && set->advance(deadline) && on_news) {
                on_news();
            }
            if (set->is_waiting()) {
                waiting.push_back(&set->link_);
            }
        }
        if (waiting.empty()) {
            return;
        }
        WorkerLink::await_any(waiting, deadline);
    }
}

}  // namespace peermem
