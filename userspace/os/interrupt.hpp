#pragma once

#include <array>
#include <csignal>

#include "os/handle.hpp"

namespace peermem {

// While an instance exists, SIGINT and similar signals only set a flag, so that changes can be rolled back first. The
// destructor then delivers the signal.
class DeferredInterrupt : Immovable {
public:
    DeferredInterrupt();
    ~DeferredInterrupt();

    static constexpr std::array signals{SIGINT, SIGQUIT, SIGTERM, SIGHUP};

    static bool pending();

private:
    std::array<struct sigaction, signals.size()> previous_{};
};

}  // namespace peermem
