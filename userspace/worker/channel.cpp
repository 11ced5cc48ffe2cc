#include "worker/channel.hpp"

#include <cstdio>
#include <thread>

#include "os/error.hpp"
#include "worker/driver_call.hpp"

namespace peermem {

using namespace std::chrono_literals;

void die(const std::string& reason, int status) {
    fprintf(stderr, "peermem-worker: %s\n", reason.c_str());
    _exit(status);
}

Channel& Channel::open() {
    static auto* const channel = new Channel();
    return *channel;
}

Channel::Channel() : lines_(LineChannel::on_standard_streams(max_request_bytes)) {
    // Libraries print to standard output too, which must not reach the channel.
    dup2(STDERR_FILENO, STDOUT_FILENO);
    std::thread([this] { listen(); }).detach();
}

void Channel::send(const Reply& reply) {
    const std::string line = encode(reply);
    const std::lock_guard one_at_a_time(output_lock_);
    if (!lines_.send(line)) {
        die("the channel has closed");
    }
}

std::optional<Request> Channel::next() {
    std::unique_lock held(lock_);
    is_busy_ = false;
    changed_.wait(held, [&] { return ended_ || !requests_.empty(); });
    if (requests_.empty()) {
        return std::nullopt;
    }
    is_busy_ = true;
    Request request = std::move(requests_.front());
    requests_.pop_front();
    return request;
}

void Channel::accept(std::string_view line) {
    constexpr size_t max_waiting = 16;
    Request request;
    try {
        request = decode<Request>(line);
    } catch (const Malformed& error) {
        die(std::string("a request is invalid: ") + error.what());
    }
    const std::lock_guard held(lock_);
    if (requests_.size() >= max_waiting) {
        die("too many requests are waiting");
    }
    if (const auto* abandon = std::get_if<Abandon>(&request)) {
        signals_[abandon->endpoint].abandoned = signals_[abandon->endpoint].winding_down = true;
        return;
    }
    // The signals are reset when a request arrives, not when it starts, so that an Abandon right behind it is not lost.
    const bool starts_work = std::holds_alternative<Measure>(request) || std::holds_alternative<StartRanks>(request);
    for (size_t endpoint = 0; starts_work && endpoint < signals_.size(); ++endpoint) {
        signals_[endpoint].abandoned = signals_[endpoint].winding_down = false;
    }
    requests_.push_back(std::move(request));
    changed_.notify_one();
}

void Channel::listen() {
    for (Deadline beat(1s); !lines_.has_ended();) {
        if (const auto line = lines_.read_line(beat)) {
            accept(*line);
        }
        if (lines_.has_overflowed()) {
            die("a request is longer than the limit of 1 MiB");
        }
        if (beat.expired()) {
            beat = Deadline(1s);
            if (is_busy_) {
                send(Alive{DriverCall::oldest()});
            }
        }
    }
    {
        const std::lock_guard held(lock_);
        ended_ = true;
        changed_.notify_one();
    }
    // The kernel frees whatever is left.
    std::this_thread::sleep_for(1s);
    _exit(0);
}

}  // namespace peermem
