#include "machine/host/platform.hpp"

#include <algorithm>
#include <functional>

#include "machine/pci/pci_sysfs.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

std::string dmi(const fs::path& root, const char* name) {
    return read_value(root / "sys/class/dmi/id" / name);
}

bool is_virtual(const fs::path& root) {
    // One processor's entry is enough, and the kernel is slow to list hundreds.
    const std::string processor = read_start(root / "proc/cpuinfo", size_t{8} << 10);
    if (contains_any(processor, {" hypervisor ", " hypervisor\n"}) || path_exists(root / "sys/hypervisor/type")) {
        return true;
    }
    // Arm has no such flag.
    const std::string product = dmi(root, "product_name");
    const std::string names =
        dmi(root, "sys_vendor") + " " + product + " " + read_value(root / "sys/firmware/devicetree/base/compatible");
    return !contains(processor, "\nflags") && !contains(product, ".metal") &&
           contains_any(names, {"QEMU", "KVM", "VMware", "Virtual Machine", "Amazon EC2", "Google Compute Engine",
                                "OpenStack", "Cloud Hypervisor", "KubeVirt", "Xen", "dummy-virt"});
}

}  // namespace

std::optional<std::string> gb10_among(const std::vector<PciFunction>& functions) {
    const auto gpu = std::ranges::find_if(functions, &PciFunction::is_gpu);
    const bool alone =
        std::all_of(gpu, functions.end(), [](const auto& other) { return other.is_gpu() == other.is_gb10(); });
    return gpu != functions.end() && alone ? std::optional(gpu->address.text()) : std::nullopt;
}

std::optional<std::string> find_gb10(const fs::path& root) {
    const auto functions = list_pci_functions(root);
    if (std::ranges::any_of(functions, &PciFunction::is_gpu)) {
        return gb10_among(functions);
    }
    // Product names differ between manufacturers, so they are the last resort.
    const std::string product = dmi(root, "product_name");
    const bool is_gb10 = read_value(root / "sys/devices/soc0/soc_id") == "jep106:0426:8901" || product == "GX10" ||
                         contains_any(product, {"DGX_Spark", "GB10"});
    return is_gb10 ? std::optional<std::string>("GB10") : std::nullopt;
}

Platform read_platform(const fs::path& root, const Environment& environment) {
    return {find_gb10(root), is_virtual(root), read_system_kind(root, environment), dmi(root, "product_name"),
            read_value(root / "proc/sys/kernel/hostname")};
}

}  // namespace peermem
