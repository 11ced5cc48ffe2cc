#pragma once

#include <infiniband/verbs.h>

#include "protocol/endpoint.hpp"

namespace peermem {

// A port's addresses. Each P_Key costs a firmware command, and most of that table is empty.
class PortTables {
public:
    PortTables(ibv_context* context, uint8_t port, const ibv_port_attr& attributes);

    // Reads on until the wanted key has been found, or else a full membership. Another machine may not share that one,
    // so unless it is a loopback this goes on until the used slots seem to have ended.
    void read_pkeys(ibv_context* context, const Preferences& preferences);

    // Only those that this process can connect with.
    [[nodiscard]] const std::vector<Gid>& gids() const { return gids_; }
    [[nodiscard]] bool has_foreign_gids() const { return has_foreign_gids_; }
    [[nodiscard]] const std::vector<uint16_t>& pkeys() const { return pkeys_; }

private:
    uint8_t port_;
    size_t pkey_slots_;
    std::vector<Gid> gids_;
    bool has_foreign_gids_ = false;
    std::vector<uint16_t> pkeys_;
};

}  // namespace peermem
