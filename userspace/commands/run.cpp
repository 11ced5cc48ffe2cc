#include <unistd.h>

#include <cstdlib>

#include "commands/commands.hpp"
#include "os/text.hpp"

namespace peermem {

int run_command(const std::vector<std::string>& program) {
    constexpr const char* name = "libpeermem-bridge.so";
    const fs::path directory = own_executable().parent_path();
    const std::string bridge =
        path_exists(directory / name) ? directory / name : directory.parent_path() / "lib/peermem" / name;
    if (!path_exists(bridge)) {
        throw Error(ExitCode::unproven, bridge + " is missing", "reinstall peermem-check");
    }
    // The loader splits LD_PRELOAD at spaces and colons, and has no quoting.
    if (contains_any(bridge, {" ", ":"})) {
        throw Error(ExitCode::unproven, bridge + " cannot be preloaded",
                    "move it to a path without a space or a colon");
    }
    // Append the bridge, so that a preloaded sanitizer or tracer still comes first.
    const char* others = getenv("LD_PRELOAD");
    setenv("LD_PRELOAD", (others != nullptr && *others != '\0' ? others + (":" + bridge) : bridge).c_str(), 1);
    return exec_program(program);
}

}  // namespace peermem
