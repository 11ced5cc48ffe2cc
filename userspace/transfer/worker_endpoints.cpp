#include "transfer/worker_endpoints.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "machine/host/device_events.hpp"
#include "machine/host/kernel_messages.hpp"
#include "os/child.hpp"
#include "os/ranges.hpp"
#include "os/regex.hpp"

namespace peermem {
namespace {

using namespace std::chrono_literals;

using Cause = WorkerLink::Loss::Cause;

// Only a hung driver call stays silent for this long.
constexpr auto stall_limit = max_engine_wait + 5s;

std::vector<uint32_t> first_numbers(size_t count) {
    std::vector<uint32_t> numbers(count);
    std::iota(numbers.begin(), numbers.end(), 0);
    return numbers;
}

AdapterEvent event_in(const std::string& message) {
    static const Regex iommu_fault(fmt::format("{}|{}|{}", kernel_message::intel_iommu_fault,
                                               kernel_message::amd_iommu_fault, kernel_message::arm_iommu_fault));
    for (const auto& event : device_events({{0, message}})) {
        if (event.kind == DeviceEventKind::adapter_fatal || event.kind == DeviceEventKind::adapter_recovered ||
            event.kind == DeviceEventKind::adapter_stalled) {
            return AdapterEvent::fatal;
        }
    }
    return iommu_fault.is_found_in(message) ? AdapterEvent::iommu_fault : AdapterEvent::none;
}

}  // namespace

void WorkerEndpoints::begin(const std::vector<uint32_t>& endpoints, Stage stage, const Request& request) {
    for (const uint32_t number : endpoints) {
        Endpoint& endpoint = endpoints_[number];
        endpoint.outcome = endpoint.lost ? unfinished(why_lost_) : Outcome{Status::unavailable, stage};
        endpoint.awaited = !endpoint.lost;
    }
    if (!is_waiting()) {
        return;
    }
    is_opening_ = std::holds_alternative<Open>(request);
    stall_.emplace(stall_limit);
    link_.send(request);
}

void WorkerEndpoints::begin_open(std::vector<EndpointSpec> specs) {
    endpoints_.assign(specs.size(), {});
    begin(first_numbers(endpoints_.size()), Stage::not_started, Open{std::move(specs)});
}

void WorkerEndpoints::begin_connect(std::vector<Connect::Entry> entries) {
    const auto endpoints = mapped(entries, &Connect::Entry::endpoint);
    begin(endpoints, Stage::route, Connect{std::move(entries)});
}

void WorkerEndpoints::begin_measure(std::vector<Task> tasks) {
    const auto endpoints = mapped(tasks, &Task::endpoint);
    begin(endpoints, Stage::transfer, Measure{std::move(tasks)});
}

void WorkerEndpoints::begin_close() {
    begin(first_numbers(endpoints_.size()), Stage::release, Close{});
}

void WorkerEndpoints::abandon(uint32_t endpoint) {
    if (endpoints_[endpoint].awaited) {
        link_.send(Abandon{endpoint});
    }
}

bool WorkerEndpoints::is_waiting() const {
    return std::ranges::any_of(endpoints_, &Endpoint::awaited);
}

bool WorkerEndpoints::accept(const Reply& reply) {
    const auto is_awaited = [&](uint32_t number) { return number < endpoints_.size() && endpoints_[number].awaited; };
    if (const auto* finished = std::get_if<Finished>(&reply); finished != nullptr && is_awaited(finished->endpoint)) {
        Endpoint& endpoint = endpoints_[finished->endpoint];
        endpoint = {finished->outcome, endpoint.info ? endpoint.info : finished->info};
        classify_kernel_messages(endpoint.outcome);
        // The engine's and the adapter's own limits go on running while we are suspended.
        if (stall_.value().saw_suspension() && endpoint.outcome.went_wrong() &&
            endpoint.outcome.stage == Stage::transfer) {
            endpoint.outcome = unfinished("this process was suspended during the transfer");
        }
        stall_.value().note_progress();
        return !is_opening_ || !endpoint.outcome.is_ok() || endpoint.info;
    }
    const auto* reached = std::get_if<Reached>(&reply);
    if (reached == nullptr || !is_awaited(reached->endpoint)) {
        return false;
    }
    Outcome& so_far = endpoints_[reached->endpoint].outcome;
    if (reached->bytes > so_far.bytes || (reached->bytes == 0 && reached->stage != so_far.stage)) {
        stall_.value().note_progress();
    }
    so_far.stage = reached->stage;
    so_far.bytes = reached->bytes;
    return true;
}

void WorkerEndpoints::lose(const WorkerLink::Loss& loss) {
    // Endpoints that had not started, or had already finished, did not cause the loss.
    const auto is_active = [](const Endpoint& endpoint) {
        return endpoint.awaited && endpoint.outcome.stage != Stage::not_started;
    };
    const bool any_active = std::ranges::any_of(endpoints_, is_active);
    for (auto& endpoint : endpoints_) {
        if (loss.cause != Cause::cut_short && (is_active(endpoint) || (endpoint.awaited && !any_active))) {
            endpoint.outcome.status = loss.cause == Cause::hung ? Status::timeout : Status::failed;
            endpoint.outcome.stage = std::max(endpoint.outcome.stage, Stage::allocate);
            endpoint.outcome.detail = loss.detail;
        } else if (endpoint.awaited) {
            endpoint.outcome = unfinished(loss.detail);
        }
        endpoint.awaited = false;
        endpoint.lost = true;
    }
    why_lost_ = loss.detail;
}

bool WorkerEndpoints::advance(const Deadline& deadline) {
    if (const bool stalled = stall_.value().expired(); stalled || deadline.expired() || DeferredInterrupt::pending()) {
        lose(stalled ? link_.give_up_as_hung() : link_.give_up_for_time());
        return true;
    }
    const auto answer = link_.take();
    if (const auto* loss = answer ? std::get_if<WorkerLink::Loss>(&*answer) : nullptr) {
        lose(*loss);
    } else if (answer && !accept(std::get<Reply>(*answer))) {
        lose(link_.give_up(Cause::failed, "the worker's reply is invalid"));
    }
    return answer.has_value();
}

void WorkerEndpoints::finish(std::span<WorkerEndpoints* const> sets, const Deadline& deadline,
                             const std::function<void()>& on_update) {
    for (std::vector<WorkerLink*> waiting;; waiting.clear()) {
        for (auto* set : sets) {
            if (set->is_waiting() && set->advance(deadline) && on_update) {
                on_update();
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

void classify_kernel_messages(Outcome& outcome) {
    const auto messages = std::exchange(outcome.kernel_messages, {});
    for (const auto& message : messages) {
        const AdapterEvent event = event_in(message);
        // Wrong bytes are reported whatever the adapter logged, but an IOMMU fault can be their cause.
        const bool applies = event == AdapterEvent::iommu_fault || outcome.stage != Stage::verify;
        const bool is_more_relevant =
            event > outcome.adapter_event || (event == outcome.adapter_event && outcome.kernel_messages.empty());
        if (event != AdapterEvent::none && applies && is_more_relevant) {
            outcome.adapter_event = event;
            outcome.kernel_messages = {message};
        }
    }
}

}  // namespace peermem
