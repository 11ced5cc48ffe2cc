#pragma once

#include <array>
#include <csignal>

namespace peermem {

// While one exists, SIGINT and similar signals only set a flag. Its destructor then delivers the signal,
// so that what was changed can be put back first.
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
