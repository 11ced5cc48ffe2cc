#include "protocol/worker_link.hpp"

#include <sys/prctl.h>

#include <csignal>

#include "os/child.hpp"
#include "os/error.hpp"
#include "os/files.hpp"
#include "os/resources.hpp"
#include "os/text.hpp"

namespace peermem {

using namespace std::chrono_literals;

namespace {

using Cause = WorkerLink::Loss::Cause;

// A working agent sends a message every second, even while a driver call hangs.
constexpr auto silence_limit = 15s;
// A request may take until the deadline. The worker counts as hung only if it has had this long by then.
constexpr auto answer_timeout = 30s;
// Before the greeting. Afterwards the limit on silence ends an agent that sends only noise.
constexpr size_t max_noise_bytes = size_t{64} << 10;

}  // namespace

WorkerLink::WorkerLink(std::vector<std::string> command, Kind kind) : command_(std::move(command)), kind_(kind) {}

std::vector<std::string> WorkerLink::installed_worker() {
    const fs::path directory = own_executable().parent_path();
    const fs::path beside = directory / "peermem-worker";
    return {path_exists(beside) ? beside : directory.parent_path() / "libexec/peermem/peermem-worker"};
}

std::string WorkerLink::name() const {
    return std::array{"the worker", "the agent", "the rank"}.at(static_cast<size_t>(kind_));
}

// If the worker is gone, take() says so.
void WorkerLink::send_line(const std::string& line) {
    if (!channel_ && !lost_) {
        const auto body = [this] {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            return exec_program(command_);
        };
        memory_kills_at_start_ = out_of_memory_kills();
        channel_ = std::make_unique<ChildChannel>(body, max_reply_bytes);
    }
    if (channel_) {
        channel_->send(line);
    }
}

void WorkerLink::send(const Request& request) {
    if (silence_) {
        silence_.emplace(silence_limit);
    }
    current_call_.clear();
    send_line(encode(request));
}

WorkerLink::Loss WorkerLink::give_up(Cause cause, std::string detail) {
    if (lost_) {
        return *lost_;
    }
    if (kind_ == Kind::rank) {
        kill();
        return lost_.emplace(Loss{cause, std::move(detail)});
    }
    detail += channel_ ? channel_->last_error_line() : "";
    stop(Deadline(0s));
    if (kind_ == Kind::agent) {
        lost_ = {cause, detail};
    }
    return {cause, std::move(detail)};
}

WorkerLink::Loss WorkerLink::give_up_as_hung() {
    if (kind_ == Kind::worker && is_stopped()) {
        return give_up(Cause::cut_short, "the worker has been stopped by a signal");
    }
    return give_up(Cause::hung, current_call_.empty() ? name() + " did not respond, and was not inside a driver call"
                                                      : current_call_ + " did not return");
}

WorkerLink::Loss WorkerLink::give_up_for_time() {
    return give_up(Cause::cut_short, (DeferredInterrupt::pending() ? "it was interrupted" : "the time ran out") +
                                         (current_call_.empty() ? "" : " in " + current_call_));
}

WorkerLink::Loss WorkerLink::give_up_as_ended() {
    if (channel_->has_overflowed()) {
        return give_up(Cause::failed, name() + "'s reply is invalid: it is too long");
    }
    const auto exit_status = channel_->exit_status();
    if (!exit_status || kind_ == Kind::agent) {
        const std::string who = kind_ == Kind::agent ? command_[0] : name();
        return give_up(Cause::failed, who + " " + (exit_status ? exit_status->describe() : "closed its channel"));
    }
    if (exit_status->exit_code == out_of_resources_status) {
        return give_up(Cause::cut_short, name() + " ran out of memory or threads");
    }
    // An oops in a driver ends a process with the same signal.
    if (exit_status->signal == SIGKILL && out_of_memory_kills() > memory_kills_at_start_) {
        return give_up(Cause::cut_short, "the kernel killed " + name() + " for lack of memory");
    }
    const auto& interrupts = DeferredInterrupt::signals;
    return give_up(contains(interrupts, exit_status->signal) ? Cause::cut_short : Cause::failed,
                   name() + " " + exit_status->describe());
}

std::optional<WorkerLink::Answer> WorkerLink::accept(const std::string& line) {
    // A login's scripts print too, and so do the jobs that they leave in the background.
    if (kind_ == Kind::agent && !find_envelope(line) && (silence_ || (noise_ += line.size() + 1) <= max_noise_bytes)) {
        return std::nullopt;
    }
    Reply reply;
    try {
        reply = decode<Reply>(line);
    } catch (const Malformed& error) {
        return give_up(Cause::failed, name() + "'s reply is invalid: " + error.what());
    }
    if (std::holds_alternative<Hello>(reply)) {
        return std::nullopt;
    }
    if (kind_ == Kind::agent) {
        silence_.emplace(silence_limit);
    }
    if (const auto* alive = std::get_if<Alive>(&reply)) {
        current_call_ = alive->call;
        return std::nullopt;
    }
    current_call_ = kind_ == Kind::rank ? "" : current_call_;
    return reply;
}

std::optional<WorkerLink::Answer> WorkerLink::take() {
    if (!channel_) {
        return give_up(Cause::failed, name() + " is not running");
    }
    // At most one read, so that a flood of lines cannot keep the caller from its deadline.
    for (auto line = channel_->take_line(); line; line = channel_->has_line() ? channel_->take_line() : std::nullopt) {
        if (auto answer = accept(*line)) {
            return answer;
        }
    }
    if (channel_->has_ended()) {
        return give_up_as_ended();
    }
    if (silence_ && silence_->expired()) {
        return give_up(Cause::hung, name() + " has not responded for " + std::to_string(silence_limit.count()) + " s");
    }
    return std::nullopt;
}

void WorkerLink::await_any(std::span<WorkerLink* const> links, const Deadline& deadline) {
    std::vector<LineChannel*> channels;
    for (const auto* link : links) {
        if (!link->channel_) {
            return;
        }
        channels.push_back(link->channel_.get());
    }
    LineChannel::await_any(channels, deadline);
}

WorkerLink::Answer WorkerLink::receive(const Deadline& deadline) {
    Watchdog waited(answer_timeout);
    while (true) {
        const bool waited_long_enough = waited.expired();
        if (deadline.expired() || DeferredInterrupt::pending()) {
            return waited_long_enough && deadline.expired() ? give_up_as_hung() : give_up_for_time();
        }
        if (auto answer = take()) {
            return *std::move(answer);
        }
        await_any(std::array{this}, deadline);
    }
}

std::optional<Greeting> WorkerLink::await_greeting(const Deadline& deadline) {
    send_line(encode(Hello{}));
    auto answer = receive(deadline);
    if (auto* greeting = std::get_if<Greeting>(std::get_if<Reply>(&answer))) {
        return std::move(*greeting);
    }
    give_up(Cause::failed, name() + " did not send its greeting");
    return std::nullopt;
}

bool WorkerLink::restart(const Deadline& deadline) {
    if (!lost_ || lost_->cause != Cause::failed) {
        return false;
    }
    const auto first_loss = std::exchange(lost_, std::nullopt);
    silence_.reset();
    noise_ = 0;
    if (!await_greeting(deadline.at_most(greeting_limit))) {
        lost_ = first_loss;
    }
    return !lost_;
}

template <class Item>
Probe<Item> WorkerLink::probe(const Request& request, const Deadline& deadline) {
    send(request);
    auto answer = receive(deadline);
    if (auto* probe = std::get_if<Probe<Item>>(std::get_if<Reply>(&answer))) {
        return std::move(*probe);
    }
    const auto* lost = std::get_if<Loss>(&answer);
    const Loss loss = lost != nullptr ? *lost : give_up(Cause::failed, "the worker replied to a different request");
    if (loss.cause == Cause::cut_short) {
        throw Error(ExitCode::unproven, "the devices could not be listed, because " + loss.detail,
                    "run it again; if it ran out of time, with a longer --timeout");
    }
    if (loss.cause == Cause::hung) {
        return {ProbeState::timed_out, loss.detail, {}};
    }
    // The dynamic loader's error, since the packages only recommend that library.
    return {contains(loss.detail, "libibverbs.so") ? ProbeState::library_missing : ProbeState::failed, loss.detail, {}};
}

Probe<Port> WorkerLink::enumerate_ports(const Deadline& deadline) {
    return probe<Port>(AskPorts{}, deadline);
}

Probe<Gpu> WorkerLink::enumerate_gpus(bool count_users, const Deadline& deadline) {
    return probe<Gpu>(AskGpus{count_users}, deadline);
}

Counters WorkerLink::read_counters(const DeviceRef& port, const Deadline& deadline) {
    if (deadline.expired()) {
        return {};
    }
    send(AskCounters{port});
    auto answer = receive(deadline);
    if (auto* counters = std::get_if<Counters>(std::get_if<Reply>(&answer))) {
        return std::move(*counters);
    }
    give_up(Cause::failed, name() + " replied to a different request");
    return {};
}

std::string WorkerLink::remember(const ProofUpdate& update, const Deadline& deadline) {
    send(Remember{update});
    auto answer = receive(deadline);
    if (auto* remembered = std::get_if<Remembered>(std::get_if<Reply>(&answer))) {
        return std::move(remembered->problem);
    }
    return give_up(Cause::failed, name() + " replied to a different request").detail;
}

void WorkerLink::kill() const {
    if (channel_) {
        channel_->child.kill();
    }
}

void WorkerLink::stop(const Deadline& deadline) {
    if (channel_) {
        channel_->end_output();
        channel_->child.wait(deadline);
    }
    channel_.reset();
}

}  // namespace peermem
