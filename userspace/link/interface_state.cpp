#include "link/interface_state.hpp"

#include <fcntl.h>
#include <net/if.h>

#include "machine/net/network.hpp"
#include "os/error.hpp"
#include "os/handle.hpp"
#include "os/text.hpp"

namespace peermem {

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
