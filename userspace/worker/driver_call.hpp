#pragma once

#include <list>
#include <string>

namespace peermem {

// While one exists, its thread is inside that call. So a worker that hangs can still say where.
class DriverCall {
public:
    explicit DriverCall(const char* name);
    DriverCall(const DriverCall&) = delete;
    DriverCall& operator=(const DriverCall&) = delete;
    ~DriverCall();

    // Of all threads. Empty if there is none.
    static std::string oldest();

private:
    std::list<const char*>::iterator entry_;
};

// Makes a call under its name, and leaves errno as the call has set it.
#define PEERMEM_DRIVER_CALL(function, ...) (DriverCall(#function), function(__VA_ARGS__))

}  // namespace peermem
