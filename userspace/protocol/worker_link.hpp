#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "os/line_channel.hpp"
#include "protocol/messages.hpp"

namespace peermem {

// The tool's end of a worker. Every call returns by its deadline, whatever the worker does. One on
// this machine that hangs or dies is given up, and the next request starts another.
class WorkerLink {
public:
    struct Loss {
        // `cut_short` is for causes that say nothing about the machine: --timeout, a signal, a lack of memory.
        enum class Cause { failed, hung, cut_short };

        Cause cause = Cause::failed;
        std::string detail;
    };
    using Answer = std::variant<Reply, Loss>;

    // An agent is a worker on another machine, which sends a greeting first. A rank is
    // a worker's own child, which runs NCCL.
    enum class Kind { worker, agent, rank };

    explicit WorkerLink(std::vector<std::string> command, Kind kind = Kind::worker);
    static std::vector<std::string> installed_worker();

    std::optional<Greeting> await_greeting(const Deadline& deadline);
    // For an agent that has ended. False if it was given up for another reason, or does not greet again.
    bool restart(const Deadline& deadline);
    // Both throw Error if they are cut short.
    Probe<Port> enumerate_ports(const Deadline& deadline);
    Probe<Gpu> enumerate_gpus(bool count_users, const Deadline& deadline);
    // Empty if they cannot be had.
    Counters read_counters(const DeviceRef& port, const Deadline& deadline);
    // Why the agent could not store it, or empty.
    std::string remember(const ProofUpdate& update, const Deadline& deadline);

    void send(const Request& request);
    // Never waits. Nothing if no whole reply has come; a Loss if the worker is gone, or an agent has fallen silent.
    std::optional<Answer> take();
    // Returns when one of them has something to take, or after a moment.
    static void await_any(std::span<WorkerLink* const> links, const Deadline& deadline);
    Loss give_up(Loss::Cause cause, std::string detail);
    // These two name the driver call that the worker was in.
    Loss give_up_as_hung();
    Loss give_up_for_time();
    // Lets the worker exit, so that it no longer holds the module.
    void stop(const Deadline& deadline);

    void kill() const;

    // The end of the process's standard error. A rank's stays available after the rank has been given up.
    [[nodiscard]] std::string output(size_t limit) const { return channel_ ? channel_->child.output(limit) : ""; }
    [[nodiscard]] const std::string& current_call() const { return current_call_; }
    [[nodiscard]] bool is_stopped() const { return channel_ && channel_->child.is_stopped(); }
    // Why an agent or a rank was given up.
    [[nodiscard]] const std::optional<Loss>& lost() const { return lost_; }
    // The process was given up because of its own fault.
    [[nodiscard]] bool has_failed() const { return lost_ && lost_->cause != Loss::Cause::cut_short; }

private:
    void send_line(const std::string& line);
    std::optional<Answer> accept(const std::string& line);
    Loss give_up_as_ended();
    Answer receive(const Deadline& deadline);
    template <class Item>
    Probe<Item> probe(const Request& request, const Deadline& deadline);
    [[nodiscard]] std::string name() const;

    std::vector<std::string> command_;
    Kind kind_;
    std::unique_ptr<ChildChannel> channel_;
    // Only for an agent that has greeted. Silence from a worker here would mean no more than a slow machine.
    std::optional<Watchdog> silence_;
    std::string current_call_;
    uint64_t memory_kills_at_start_ = 0;
    size_t noise_ = 0;
    std::optional<Loss> lost_;
};

}  // namespace peermem
