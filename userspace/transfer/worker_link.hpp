#pragma once

#include <memory>
#include <string>
#include <vector>

#include "os/child.hpp"
#include "transfer/protocol.hpp"

namespace peermem {

// The tool's end of the worker. Every call returns by its deadline, whatever the worker does;
// one that hangs or dies is given up, and the next call starts another.
class WorkerLink {
public:
    explicit WorkerLink(std::vector<std::string> command);
    static std::vector<std::string> installed_worker();

    Survey<Port> survey_ports(const Deadline& deadline);
    Survey<Gpu> survey_gpus(bool count_users, const Deadline& deadline);
    // Never empty. Only the last result can be other than ok.
    std::vector<TransferResult> run(const Job& job, const Deadline& deadline);
    // Lets the worker exit, so that it no longer holds the module.
    void stop(const Deadline& deadline);

private:
    struct Loss {
        bool timed_out;
        std::string detail;
    };

    void send(const Request& request);
    std::variant<Reply, Loss> receive(const Deadline& deadline);
    Loss give_up(bool timed_out, std::string detail);
    template <class Item>
    Survey<Item> survey(const Request& request, const Deadline& deadline);

    std::vector<std::string> command_;
    std::unique_ptr<Child> child_;
    Fd channel_;
    std::string unread_;
};

}  // namespace peermem
