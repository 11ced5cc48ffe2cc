#include "link/network_tools.hpp"

#include <fcntl.h>
#include <net/if.h>

#include "machine/net/network.hpp"
#include "os/child.hpp"
#include "os/error.hpp"
#include "os/files.hpp"
#include "os/handle.hpp"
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

fs::path interface_directory(const std::string& interface) {
    return fs::path("/sys/class/net") / interface;
}

bool is_administratively_up(const std::string& interface) {
    return (parse_number<unsigned>(read_value(interface_directory(interface) / "flags"), 16).value_or(0) & IFF_UP) != 0;
}

bool has_address(const std::string& interface, const IpAddress& address) {
    const Network network = read_network("/");
    const auto* found = network.find(interface);
    return found != nullptr && std::ranges::count(found->addresses, address, &InterfaceAddress::address) > 0;
}

std::string sysctl_name(const std::string& interface, const std::string& setting) {
    return "net/ipv4/conf/" + interface + "/" + setting;
}

void set_sysctls(const std::string& interface, const std::map<std::string, std::string>& values) {
    for (const auto& [setting, value] : values) {
        const std::string path = "/proc/sys/" + sysctl_name(interface, setting);
        const Fd file(open(path.c_str(), O_WRONLY | O_CLOEXEC));
        if (!file) {
            throw_errno(path);
        }
        write_all(file.get(), value, path);
    }
}

}  // namespace peermem
