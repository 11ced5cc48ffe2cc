#include "worker/nccl/library.hpp"

#include <fmt/core.h>

namespace peermem::nccl {
namespace {

Library opened(const std::string& file) {
    const DriverCall call("dlopen");
    Library library(file.c_str());
    if (!library.problem().empty()) {
        throw RankFailure(RankFault::no_library, library.problem());
    }
    return library;
}

}  // namespace

std::string result_text(Result result) {
    constexpr std::array texts{"success",
                               "unhandled cuda error (ncclUnhandledCudaError)",
                               "unhandled system error (ncclSystemError)",
                               "internal error (ncclInternalError)",
                               "invalid argument (ncclInvalidArgument)",
                               "invalid usage (ncclInvalidUsage)",
                               "remote process exited or there was a network error (ncclRemoteError)",
                               "NCCL operation in progress (ncclInProgress)",
                               "timeout (ncclTimeout)"};
    const auto index = static_cast<size_t>(result);
    return index < texts.size() ? texts.at(index) : fmt::format("result {}", static_cast<int>(result));
}

Api::Api(const std::string& file) : library(opened(file)) {}

std::string Api::path() const {
    Dl_info where{};
    return dladdr(get_version.address(), &where) != 0 ? fs::absolute(where.dli_fname).string() : "";
}

std::string Api::version() const {
    int code = 0;
    get_version(&code);
    // Before 2.9 the minor version had one digit.
    const int major_unit = code < 10000 ? 1000 : 10000;
    return fmt::format("{}.{}.{}", code / major_unit, code % major_unit / 100, code % 100);
}

}  // namespace peermem::nccl
