#include "cluster/heartbeats.hpp"

#include <netinet/in.h>
#include <poll.h>

#include <array>
#include <cstring>

#include "machine/net/network.hpp"
#include "os/child.hpp"
#include "os/deadline.hpp"
#include "protocol/pattern.hpp"

namespace peermem {
namespace {

constexpr std::chrono::seconds heartbeat_interval{1};

// Every supported processor is little-endian.
struct Heartbeat {
    uint64_t token;
    uint32_t rank;
    uint32_t exchanges;
    // The index of rank 0's address to which this was sent. The answer repeats it.
    uint32_t route;
    Heartbeats::Phase phase;
};

std::vector<std::string> addresses_for_other_nodes() {
    constexpr size_t max_addresses = 32;
    std::vector<std::string> addresses;
    for (const auto& interface : read_network("/").interfaces) {
        for (const auto& [address, prefix] : interface.addresses) {
            if (interface.running && !stays_on_this_machine(interface.name) && !address.is_link_local() &&
                addresses.size() < max_addresses) {
                addresses.push_back(address.text());
            }
        }
    }
    return addresses;
}

}  // namespace

Heartbeats::Heartbeats(uint32_t ranks) : rank_(0), stop_(socket_pair()), peers_(ranks), status_{Attendance(ranks)} {
    open_socket();
    // An address of zeros stands for every interface, and any free port.
    Peer local;
    local.address.ss_family = static_cast<sa_family_t>(family_);
    local.length = family_ == AF_INET6 ? sizeof(sockaddr_in6) : sizeof(sockaddr_in);
    auto* name = reinterpret_cast<sockaddr*>(&local.address);
    if (bind(socket_.get(), name, local.length) == 0 && getsockname(socket_.get(), name, &local.length) == 0) {
        // Both families have the port at the same place.
        sockaddr_in bound{};
        std::memcpy(&bound, &local.address, sizeof(bound));
        address_ = {static_cast<uint64_t>(fresh_seed()), ntohs(bound.sin_port), addresses_for_other_nodes()};
    }
    thread_ = std::thread(&Heartbeats::run, this);
}

Heartbeats::Heartbeats(uint32_t rank, HeartbeatAddress of_rank_0)
    : rank_(rank), address_(std::move(of_rank_0)), stop_(socket_pair()), status_{Attendance(1)} {
    open_socket();
    for (const auto& text : address_.addresses) {
        if (const auto address = IpAddress::parse(text); address && (family_ == AF_INET6 || address->is_ipv4())) {
            peers_.push_back(peer_at(*address, address_.port));
        }
    }
    send_to_rank_0();
    thread_ = std::thread(&Heartbeats::run, this);
}

Heartbeats::~Heartbeats() {
    // A child process may have inherited the descriptor, so closing it would not be enough.
    shutdown(stop_.first.get(), SHUT_RDWR);
    thread_.join();
}

void Heartbeats::open_socket() {
    constexpr int type = SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK;
    constexpr int only_ipv6 = 0;
    socket_ = Fd(socket(AF_INET6, type, 0));
    if (setsockopt(socket_.get(), IPPROTO_IPV6, IPV6_V6ONLY, &only_ipv6, sizeof(only_ipv6)) != 0) {
        family_ = AF_INET;
        socket_ = Fd(socket(AF_INET, type, 0));
    }
}

Heartbeats::Peer Heartbeats::peer_at(const IpAddress& address, uint16_t port) const {
    const auto peer_from = [](const auto& name) {
        Peer peer{.length = sizeof(name)};
        std::memcpy(&peer.address, &name, sizeof(name));
        return peer;
    };
    if (family_ == AF_INET6) {
        sockaddr_in6 name{};
        name.sin6_family = AF_INET6;
        name.sin6_port = htons(port);
        std::memcpy(&name.sin6_addr, address.bytes.data(), sizeof(name.sin6_addr));
        return peer_from(name);
    }
    sockaddr_in name{};
    name.sin_family = AF_INET;
    name.sin_port = htons(port);
    std::memcpy(&name.sin_addr, &address.bytes[IpAddress::bits_before_ipv4 / 8], sizeof(name.sin_addr));
    return peer_from(name);
}

void Heartbeats::run() {
    std::array<pollfd, 2> events{{{stop_.second.get(), POLLIN, 0}, {socket_.get(), POLLIN, 0}}};
    Deadline next_beat(heartbeat_interval);
    Deadline suspected_suspension(3 * heartbeat_interval);
    while (events[0].revents == 0) {
        const auto wait = std::chrono::ceil<std::chrono::milliseconds>(next_beat.remaining());
        poll(events.data(), events.size(), static_cast<int>(wait.count()));
        const std::lock_guard held(lock_);
        receive();
        if (!next_beat.expired()) {
            continue;
        }
        if (suspected_suspension.expired()) {
            status_.attendance.note_own_suspension();
        }
        status_.attendance.note_own_beat();
        if (rank_ != 0) {
            send_to_rank_0();
        }
        next_beat = Deadline(heartbeat_interval);
        suspected_suspension = Deadline(3 * heartbeat_interval);
    }
}

// A datagram that cannot be sent is like one that was lost.
void Heartbeats::send(const Peer& peer, size_t route) const {
    const Heartbeat beat{address_.token, rank_, exchanges_, static_cast<uint32_t>(route), phase_};
    sendto(socket_.get(), &beat, sizeof(beat), 0, reinterpret_cast<const sockaddr*>(&peer.address), peer.length);
}

// Tries every address unless the last heartbeat was answered, because the link that it used may be the faulty one.
void Heartbeats::send_to_rank_0() {
    const auto answered = std::exchange(route_, std::nullopt);
    for (size_t route = 0; route < peers_.size(); ++route) {
        if (answered.value_or(route) == route) {
            send(peers_[route], route);
        }
    }
}

void Heartbeats::receive() {
    // The limit keeps a flood of datagrams from holding the lock forever.
    constexpr size_t max_datagrams = 4096;
    for (size_t i = 0; i < max_datagrams; ++i) {
        Heartbeat beat{};
        Peer sender{.length = sizeof(sockaddr_storage)};
        const ssize_t size = recvfrom(socket_.get(), &beat, sizeof(beat), MSG_TRUNC,
                                      reinterpret_cast<sockaddr*>(&sender.address), &sender.length);
        if (size < 0) {
            return;
        }
        const bool is_expected =
            rank_ == 0 ? beat.rank != 0 && beat.rank < peers_.size() : beat.rank == 0 && beat.route < peers_.size();
        if (size != sizeof(beat) || beat.token != address_.token || !is_expected) {
            continue;
        }
        if (beat.phase == Phase::running) {
            status_.attendance.note_heartbeat(beat.rank, beat.exchanges);
        } else {
            status_.attendance.note_finished(beat.rank);
            status_.another_rank_reports = status_.another_rank_reports || beat.phase == Phase::reporting;
        }
        if (rank_ == 0) {
            peers_[beat.rank] = sender;
            send(sender, beat.route);
        } else if (!route_) {
            route_ = beat.route;
        }
    }
}

Heartbeats::Status Heartbeats::status() {
    const std::lock_guard held(lock_);
    receive();
    return status_;
}

void Heartbeats::begin_exchange(uint32_t number) {
    const std::lock_guard held(lock_);
    exchanges_ = number;
}

void Heartbeats::complete_exchange() {
    const std::lock_guard held(lock_);
    status_.attendance.note_completed_exchange();
}

void Heartbeats::announce(Phase phase) {
    // The process is about to exit, so no later heartbeat would make up for a lost one.
    constexpr int copies = 3;
    const std::lock_guard held(lock_);
    if (phase_ != Phase::running) {
        return;
    }
    phase_ = phase;
    for (int copy = 0; copy < copies; ++copy) {
        for (const auto& peer : peers_) {
            if (peer.length != 0) {
                send(peer, 0);
            }
        }
    }
}

}  // namespace peermem
