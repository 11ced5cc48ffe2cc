#pragma once

// Once a second each rank sends rank 0 a UDP datagram, which rank 0 answers. PMIx cannot do this job: a fence does not
// say whom it waits for, and launchers differ in whether they fetch a value that has changed.

#include <sys/socket.h>

#include <mutex>
#include <string>
#include <thread>

#include "cluster/attendance.hpp"
#include "machine/net/ip_address.hpp"
#include "os/handle.hpp"

namespace peermem {

// Where rank 0 receives heartbeats.
struct HeartbeatAddress {
    // Only the job's ranks know this random number. Datagrams without it are dropped.
    uint64_t token = 0;
    uint16_t port = 0;
    std::vector<std::string> addresses{};
};

// Without a socket, or without a route to rank 0, no rank is watched. That is not an error.
class Heartbeats : Immovable {
public:
    // A rank's last datagram says whether the run is complete, or has ended early with a report from that rank.
    enum class Phase : uint32_t { running, finished, reporting };

    struct Status {
        // Rank 0 watches all other ranks, and they watch rank 0.
        Attendance attendance;
        bool another_rank_reports = false;
    };

    // For rank 0.
    explicit Heartbeats(uint32_t ranks);
    // For the other ranks.
    Heartbeats(uint32_t rank, HeartbeatAddress of_rank_0);
    ~Heartbeats();

    [[nodiscard]] const HeartbeatAddress& address() const { return address_; }
    // Includes every datagram that has arrived.
    [[nodiscard]] Status status();
    void begin_exchange(uint32_t number);
    void complete_exchange();
    // Only the first call counts.
    void announce(Phase phase);

private:
    struct Peer {
        sockaddr_storage address{};
        socklen_t length = 0;
    };

    void open_socket();
    [[nodiscard]] Peer peer_at(const IpAddress& address, uint16_t port) const;
    void run();
    void send(const Peer& peer, size_t route) const;
    void send_to_rank_0();
    void receive();

    uint32_t rank_;
    HeartbeatAddress address_;
    Fd socket_;
    int family_ = AF_INET6;
    // Shutting down the first ends the thread.
    std::pair<Fd, Fd> stop_;
    std::mutex lock_;
    // On rank 0, where each rank's heartbeats come from. On the others, the addresses of rank 0.
    std::vector<Peer> peers_;
    // The address at which rank 0 has answered the last heartbeat.
    std::optional<size_t> route_;
    Status status_;
    uint32_t exchanges_ = 0;
    Phase phase_ = Phase::running;
    std::thread thread_;
};

}  // namespace peermem
