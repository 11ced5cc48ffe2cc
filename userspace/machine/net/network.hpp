#pragma once

#include "machine/net/ip_address.hpp"
#include "os/files.hpp"

namespace peermem {

struct Interface {
    std::string name;
    bool running = false;
    // Zero if unknown.
    uint32_t mtu = 0;
    // It answers ARP only for its own addresses, as two interfaces in one subnet must.
    bool guards_arp = false;
    std::vector<InterfaceAddress> addresses{};
};

struct Network {
    // False for a copied tree without /proc/net.
    bool addresses_known = false;
    std::vector<Interface> interfaces;

    [[nodiscard]] const Interface* find(const std::string& name) const;
};

Network read_network(const fs::path& root);

// Loopback, and the bridges of containers and virtual machines. NCCL starts on one only if there is nothing else.
bool stays_on_this_machine(const std::string& interface);

}  // namespace peermem
