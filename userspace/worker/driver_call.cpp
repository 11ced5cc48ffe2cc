#include "worker/driver_call.hpp"

#include <cerrno>
#include <mutex>

namespace peermem {
namespace {

struct Calls {
    std::mutex lock;
    std::list<const char*> names;
};

// Never destroyed, since the channel's thread asks until the process ends.
Calls& calls() {
    static auto* const all = new Calls();
    return *all;
}

}  // namespace

DriverCall::DriverCall(const char* name) {
    const std::lock_guard held(calls().lock);
    entry_ = calls().names.insert(calls().names.end(), name);
}

DriverCall::~DriverCall() {
    const int error = errno;
    const std::lock_guard held(calls().lock);
    calls().names.erase(entry_);
    errno = error;
}

std::string DriverCall::oldest() {
    const std::lock_guard held(calls().lock);
    return calls().names.empty() ? "" : calls().names.front();
}

}  // namespace peermem
