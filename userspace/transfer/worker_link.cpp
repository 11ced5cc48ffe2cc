#include "transfer/worker_link.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include <csignal>

#include "os/error.hpp"
#include "os/files.hpp"
#include "os/interrupt.hpp"
#include "os/text.hpp"

namespace peermem {

using namespace std::chrono_literals;

WorkerLink::WorkerLink(std::vector<std::string> command) : command_(std::move(command)) {}

std::vector<std::string> WorkerLink::installed_worker() {
    const fs::path folder = own_executable().parent_path();
    const fs::path beside = folder / "peermem-worker";
    return {present(beside) ? beside : folder.parent_path() / "libexec/peermem/peermem-worker"};
}

void WorkerLink::send(const Request& request) {
    if (!child_) {
        std::array<int, 2> ends{};
        if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
            throw_errno("socketpair");
        }
        channel_ = Fd(ends[0]);
        const Fd far_end(ends[1]);
        const auto start = [this] {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            return exec_program(command_);
        };
        child_ = std::make_unique<Child>(start, &far_end);
    }
    // A request is far smaller than the socket's buffer. If the worker is gone, receive() says so.
    const std::string line = encode(request);
    ::send(channel_.get(), line.data(), line.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
}

WorkerLink::Loss WorkerLink::give_up(bool timed_out, std::string detail) {
    const std::string output = child_->output();
    if (const auto lines = split(output, '\n'); !lines.empty()) {
        detail += ": " + std::string(lines.back());
    }
    child_.reset();
    channel_ = Fd();
    unread_.clear();
    return {timed_out, std::move(detail)};
}

std::variant<Reply, WorkerLink::Loss> WorkerLink::receive(const Deadline& deadline) {
    size_t end = 0;
    while ((end = unread_.find('\n')) == std::string::npos && unread_.size() <= longest_message) {
        if (deadline.expired() || DeferredInterrupt::pending()) {
            return give_up(true, "the worker did not answer before the deadline");
        }
        pollfd waiting{channel_.get(), POLLIN, 0};
        const auto slice = std::chrono::ceil<std::chrono::milliseconds>(deadline.at_most(100ms).remaining());
        if (poll(&waiting, 1, static_cast<int>(slice.count())) <= 0) {
            continue;
        }
        std::array<char, 4096> block{};
        const ssize_t count = read(channel_.get(), block.data(), block.size());
        if (count <= 0) {
            const auto ending = child_->wait(deadline.at_most(2s));
            return give_up(false, "the worker " + (ending ? ending->describe() : "closed its channel"));
        }
        unread_.append(block.data(), static_cast<size_t>(count));
    }
    if (auto reply = decode_reply(std::string_view(unread_).substr(0, end)); reply && end != std::string::npos) {
        unread_.erase(0, end + 1);
        return *std::move(reply);
    }
    return give_up(false, "the worker's answer makes no sense; it may be of another version");
}

template <class Item>
Survey<Item> WorkerLink::survey(const Request& request, const Deadline& deadline) {
    send(request);
    auto answer = receive(deadline);
    if (auto* survey = std::get_if<Survey<Item>>(std::get_if<Reply>(&answer))) {
        return std::move(*survey);
    }
    const auto* lost = std::get_if<Loss>(&answer);
    const Loss loss = lost != nullptr ? *lost : give_up(false, "the worker answered another question");
    if (loss.timed_out) {
        return {SurveyState::timed_out, loss.detail, {}};
    }
    // The dynamic loader's complaint, since the packages only recommend that library.
    return {
        contains(loss.detail, "libibverbs.so") ? SurveyState::library_missing : SurveyState::failed, loss.detail, {}};
}

Survey<Port> WorkerLink::survey_ports(const Deadline& deadline) {
    return survey<Port>(AskPorts{}, deadline);
}

Survey<Gpu> WorkerLink::survey_gpus(bool count_users, const Deadline& deadline) {
    return survey<Gpu>(AskGpus{count_users}, deadline);
}

std::vector<TransferResult> WorkerLink::run(const Job& job, const Deadline& deadline) {
    TransferResult pending;
    pending.job = job;
    if (deadline.expired() || DeferredInterrupt::pending()) {
        pending.detail = "the time ran out before its turn";
        return {pending};
    }

    send(job);
    std::vector<TransferResult> results;
    while (true) {
        auto answer = receive(deadline);
        const auto* reply = std::get_if<Reply>(&answer);
        if (const auto* update = std::get_if<Pending>(reply)) {
            pending = update->result;
            continue;
        }
        if (const auto* result = std::get_if<TransferResult>(reply);
            result != nullptr && results.size() < transfers_per_job) {
            results.push_back(*result);
            continue;
        }
        const bool has_failed = !results.empty() && results.back().status != Status::ok;
        if (std::get_if<JobDone>(reply) != nullptr && (has_failed || results.size() == transfers_per_job)) {
            return results;
        }
        const Loss loss = reply != nullptr ? give_up(false, "the worker broke off the job") : std::get<Loss>(answer);
        // Hanging in the clean-up after a failure is the lesser news.
        if (!has_failed) {
            pending.status = loss.timed_out ? Status::timeout : Status::failed;
            pending.detail = loss.detail;
            results.push_back(pending);
        }
        return results;
    }
}

void WorkerLink::stop(const Deadline& deadline) {
    channel_ = Fd();
    if (child_) {
        child_->wait(deadline);
    }
    child_.reset();
    unread_.clear();
}

}  // namespace peermem
