#include "machine/pci/pci_sysfs.hpp"

#include <fcntl.h>

#include <map>
#include <set>

#include "machine/pci/config_space.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

constexpr const char* devices_directory = "sys/bus/pci/devices";

uint32_t read_hex(const fs::path& path) {
    return parse_number<uint32_t>(read_value(path), 16).value_or(0);
}

PciFunction read_identity(const fs::path& directory, const PciAddress& address) {
    PciFunction function;
    function.address = address;
    function.vendor = static_cast<uint16_t>(read_hex(directory / "vendor"));
    function.device = static_cast<uint16_t>(read_hex(directory / "device"));
    function.class_code = static_cast<uint16_t>(read_hex(directory / "class") >> 8);
    std::error_code none;
    function.driver = fs::read_symlink(directory / "driver", none).filename();
    return function;
}

Link read_link(const fs::path& directory, const std::string& which) {
    return {Link::generation_of(read_value(directory / (which + "_link_speed"))),
            parse_number<uint8_t>(read_value(directory / (which + "_link_width"))).value_or(0)};
}

// Each line of `resource` is one BAR: its first address, its last, and flags.
uint64_t read_bar1(const fs::path& directory) {
    constexpr uint64_t is_memory = 0x200;
    const std::string text = read_value(directory / "resource");
    const auto lines = split(text, '\n');
    for (size_t index = 1; index <= 2 && index < lines.size(); ++index) {
        const auto fields = split(lines[index], ' ');
        const auto number = [&](size_t at) { return parse_number<uint64_t>(fields[at], 16).value_or(0); };
        if (fields.size() == 3 && (number(2) & is_memory) != 0 && number(1) > number(0)) {
            return number(1) - number(0) + 1;
        }
    }
    return 0;
}

// Each file has a line for each kind of error, and one for the total.
std::optional<PcieErrors> read_errors(const fs::path& directory) {
    const auto count = [&](const char* file, const char* key) {
        return parse_number<uint64_t>(read_field(directory / file, key));
    };
    const auto total_without = [&](const char* file, const char* total_key, const char* harmless_key) {
        const uint64_t total = count(file, total_key).value_or(0);
        return total == 0 ? 0 : total - std::min(total, count(file, harmless_key).value_or(0));
    };
    const auto fatal = count("aer_dev_fatal", "TOTAL_ERR_FATAL ");
    if (!fatal && !path_exists(directory / "aer_dev_correctable")) {
        return std::nullopt;
    }
    return PcieErrors{.correctable = total_without("aer_dev_correctable", "TOTAL_ERR_COR ", "NonFatalErr "),
                      .nonfatal = total_without("aer_dev_nonfatal", "TOTAL_ERR_NONFATAL ", "UnsupReq "),
                      .fatal = fatal.value_or(0)};
}

void read_details(const fs::path& directory, PciFunction& function) {
    std::error_code ignored;
    function.parent = PciAddress::parse(fs::canonical(directory, ignored).parent_path().filename().string());
    function.numa_node = parse_number<uint16_t>(read_value(directory / "numa_node"));
    function.iommu_domain = read_value(directory / "iommu_group/type");
    function.errors = read_errors(directory);

    // Prefer the kernel's ids: the kernel corrects wrong ones, and knows those of a virtual function.
    const PciFunction listed = function;
    if (fs::is_regular_file(directory / "config", ignored)) {
        const Fd config(open((directory / "config").c_str(), O_RDONLY | O_CLOEXEC));
        decode_config(config_reader(config), function);
    }
    if (listed.vendor != 0) {
        function.vendor = listed.vendor;
        function.device = listed.device;
        function.class_code = listed.class_code;
    }
    if (function.vendor == pci_id::broadcom_lsi) {
        function.subsystem = read_hex(directory / "subsystem_vendor") << 16 | read_hex(directory / "subsystem_device");
    }
    // Without root, configuration space ends before the link's registers.
    if (function.kind == PortKind::unknown && function.responds) {
        function.link_capable = read_link(directory, "max");
        function.link_now = read_link(directory, "current");
    }
    if (const uint64_t bytes = function.is_gpu() ? read_bar1(directory) : 0; bytes > 0) {
        function.bar1_bytes = bytes;
    }
}

}  // namespace

fs::path pci_directory(const fs::path& root, const PciAddress& address) {
    return root / devices_directory / address.text();
}

std::optional<PciAddress> pci_function_above(const fs::path& device) {
    std::error_code ignored;
    std::optional<PciAddress> nearest;
    for (const auto& part : fs::canonical(device, ignored)) {
        if (const auto address = PciAddress::parse(part.string())) {
            nearest = address;
        }
    }
    return nearest;
}

std::vector<PciFunction> list_pci_functions(const fs::path& root) {
    std::vector<PciFunction> functions;
    for (const auto& name : list_directory(root / devices_directory)) {
        if (const auto address = PciAddress::parse(name)) {
            functions.push_back(read_identity(root / devices_directory / name, *address));
        }
    }
    return functions;
}

PciTree read_pci_tree(const fs::path& root, const std::vector<PciAddress>& also) {
    std::map<PciAddress, PciFunction> listed;
    std::vector<PciAddress> wanted = also;
    std::vector<PciFunction> functions;
    for (auto& function : list_pci_functions(root)) {
        if (function.is_given_to_vfio()) {
            // The function belongs to a guest, so do not read its registers.
            functions.push_back(std::move(function));
            continue;
        }
        if (function.is_gpu() || function.is_adapter() || function.is_data_direct()) {
            wanted.push_back(function.address);
        }
        listed.emplace(function.address, std::move(function));
    }

    std::set<PciAddress> done;
    while (!wanted.empty()) {
        const PciAddress address = wanted.back();
        wanted.pop_back();
        if (!done.insert(address).second) {
            continue;
        }
        // A copied tree may lack a bridge that its paths name.
        PciFunction& function = functions.emplace_back(listed[address]);
        function.address = address;
        read_details(pci_directory(root, address), function);
        if (function.parent) {
            wanted.push_back(*function.parent);
        }
    }
    return PciTree(std::move(functions));
}

}  // namespace peermem
