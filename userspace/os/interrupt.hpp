#pragma once

#include <array>
#include <csignal>

namespace peermem {

// While an instance exists, SIGINT and similar signals only set a flag, so that changes can be rolled back first. The
// destructor then delivers the signal.
class DeferredInterrupt {
public:
    DeferredInterrupt();
    DeferredInterrupt(const DeferredInterrupt&) = delete;
    DeferredInterrupt& operator=(const DeferredInterrupt&) = delete;
    ~DeferredInterrupt();

    static constexpr std::array signals{SIGINT, SIGQUIT, SIGTERM, SIGHUP};

    static bool pending();

private:
    std::array<struct sigaction, signals.size()> previous_{};
};

}  // namespace peermem
