#include "link/guard.hpp"

#include <fcntl.h>

#include "link/network_tools.hpp"
#include "os/files.hpp"
#include "remote/push.hpp"

namespace peermem {
namespace {

// /run is usually mounted noexec.
constexpr const char* guard_directory = "/var/lib/peermem/guard";

// A pushed build is removed while its guard still runs. In /tmp, anyone could then put another program in its place.
bool is_temporary(fs::path path) {
    const bool is_pushed = path.parent_path().filename().string().starts_with(pushed_directory_prefix);
    while (!is_pushed && path.has_relative_path()) {
        path = path.parent_path();
        if ((fs::status(path).permissions() & fs::perms::others_write) != fs::perms::none) {
            return true;
        }
    }
    return is_pushed;
}

fs::path copy_for_root(const Fd& directory, const std::string& program) {
    const fs::path from = "/proc/self/fd/" + std::to_string(directory.get());
    const fs::path to = guard_directory;
    fs::remove_all(to);
    fs::create_directory(to);
    fs::permissions(to, fs::perms::owner_all);
    fs::copy(from / program, to / program);
    // The libraries of a build that was sent, and those of a portable build.
    for (const std::string& name : {program + ".files", std::string("bundled")}) {
        if (path_exists(from / name)) {
            fs::copy(from / name, to / name, fs::copy_options::recursive | fs::copy_options::copy_symlinks);
        }
    }
    return to / program;
}

}  // namespace

LinkGuard::LinkGuard() : own_directory_(open(own_executable().parent_path().c_str(), O_PATH | O_CLOEXEC)) {}

void LinkGuard::start(std::chrono::seconds lifetime) {
    if (is_started_ || !path_exists("/run/systemd/system")) {
        return;
    }
    const fs::path self = own_executable();
    try {
        run_network_tool({"systemd-run", "--quiet", "--collect", "--service-type=exec",
                          "--property=Restart=on-abnormal", "--description=Guard of peermem-check fix HOST",
                          is_temporary(self) ? copy_for_root(own_directory_, self.filename()) : self, "agent",
                          "--link-guard", "--timeout", std::to_string(lifetime.count())});
    } catch (const std::exception&) {
        remove_copy();
        throw;
    }
    is_started_ = true;
}

void LinkGuard::remove_copy() {
    std::error_code ignored;
    fs::remove_all(guard_directory, ignored);
}

}  // namespace peermem
