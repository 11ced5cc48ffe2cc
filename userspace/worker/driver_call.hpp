#pragma once

#include <cerrno>
#include <list>
#include <mutex>
#include <string>

#include "os/handle.hpp"

namespace peermem {

// Marks its thread as inside a driver call while it exists, so that a worker that hangs can name the call.
class DriverCall : Immovable {
public:
    explicit DriverCall(const char* name) {
        const std::lock_guard held(calls().lock);
        entry_ = calls().names.insert(calls().names.end(), name);
    }
    ~DriverCall() {
        const int error = errno;
        const std::lock_guard held(calls().lock);
        calls().names.erase(entry_);
        errno = error;
    }

    // The longest-running call of any thread. Empty if there is none.
    static std::string oldest() {
        const std::lock_guard held(calls().lock);
        return calls().names.empty() ? "" : calls().names.front();
    }

private:
    struct Calls {
        std::mutex lock;
        std::list<const char*> names;
    };

    // Never destroyed, since the channel's thread asks until the process ends.
    static Calls& calls() {
        static auto* const all = new Calls();
        return *all;
    }

    std::list<const char*>::iterator entry_;
};

// Makes a call under its name, and leaves errno as the call has set it.
#define PEERMEM_DRIVER_CALL(function, ...) (DriverCall(#function), function(__VA_ARGS__))

}  // namespace peermem
