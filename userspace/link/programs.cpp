#include "link/programs.hpp"

#include "os/child.hpp"
#include "os/error.hpp"
#include "os/files.hpp"
#include "os/text.hpp"

namespace peermem {

std::string run_network_tool(const std::vector<std::string>& command) {
    constexpr size_t max_output_bytes = size_t{16} << 20;
    Child child([&] {
        use_system_environment();
        return exec_program(command);
    });
    const auto exit_status = child.wait(Deadline(std::chrono::minutes(1)));
    std::string output = child.output(max_output_bytes);
    if (exit_status && exit_status->succeeded()) {
        return output;
    }
    const auto lines = split(output, '\n');
    const auto error = std::ranges::find_if(lines, [](std::string_view it) {
        return contains_any(it, {"Error", "error"});
    });
    throw Error(ExitCode::faulty,
                join(command, " ") + " " + (exit_status ? exit_status->describe() : "did not finish in time") +
                    (lines.empty() ? "" : ": " + std::string(trim(error != lines.end() ? *error : lines.back()))),
                "fix that, then run the command again");
}

bool has_network_tool(const std::string& name) {
    return std::ranges::any_of(split(system_path, ':'),
                               [&](std::string_view directory) { return path_exists(fs::path(directory) / name); });
}

}  // namespace peermem
