#include "worker/nccl/library.hpp"

#include <fmt/core.h>

namespace peermem::nccl {
namespace {

constexpr const char* soname = "libnccl.so.2";

Library opened(const std::string& file) {
    const DriverCall call("dlopen");
    Library library(file.c_str());
    if (!library.problem().empty()) {
        throw RankFailure(RankFault::no_library, library.problem());
    }
    return library;
}

// The prefix is that of a Python environment, of NCCL's own build, or the library's directory.
std::optional<fs::path> library_under(const fs::path& prefix) {
    std::vector<fs::path> directories;
    for (const auto& name : list_directory(prefix / "lib")) {
        if (name.starts_with("python3")) {
            directories.push_back(prefix / "lib" / name / "site-packages/nvidia/nccl/lib");
        }
    }
    directories.insert(directories.end(), {prefix / "lib", prefix});
    const auto found = std::ranges::find_if(directories, [](const fs::path& it) { return path_exists(it / soname); });
    return found == directories.end() ? std::nullopt : std::optional(*found / soname);
}

}  // namespace

std::string result_text(Result result) {
    constexpr std::array texts{"success",
                               "unhandled cuda error (ncclUnhandledCudaError)",
                               "unhandled system error (ncclSystemError)",
                               "internal error (ncclInternalError)",
                               "invalid argument (ncclInvalidArgument)",
                               "invalid usage (ncclInvalidUsage)",
                               "remote process exited or there was a network error (ncclRemoteError)"};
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

std::string find_library(const StartRanks& request) {
    if (request.requires_library || (!request.library.empty() && path_exists(request.library))) {
        return library_under(request.library).value_or(request.library);
    }
    // PyTorch's wheels find their own copy before the loader's.
    for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
        if (const char* prefix = getenv(variable); prefix != nullptr && *prefix != '\0') {
            if (const auto file = library_under(prefix)) {
                return *file;
            }
        }
    }
    return soname;
}

}  // namespace peermem::nccl
