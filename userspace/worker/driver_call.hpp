#pragma once

#include <list>
#include <string>

#include "os/handle.hpp"

namespace peermem {

// Marks its thread as inside a driver call while it exists, so that a worker that hangs can name the call.
class DriverCall : Immovable {
public:
    explicit DriverCall(const char* name);
    ~DriverCall();

    // The longest-running call of any thread. Empty if there is none.
    static std::string oldest();

private:
    std::list<const char*>::iterator entry_;
};

// Makes a call under its name, and leaves errno as the call has set it.
#define PEERMEM_DRIVER_CALL(function, ...) (DriverCall(#function), function(__VA_ARGS__))

}  // namespace peermem
