#include "machine/host/system.hpp"

#include "os/text.hpp"

namespace peermem {
namespace {

Distribution read_distribution(const fs::path& root) {
    const fs::path file = followed_within(root, root / "etc/os-release");
    const std::string names = read_field(file, "ID=") + " " + read_field(file, "ID_LIKE=");
    if (contains(names, "ubuntu")) {
        return Distribution::ubuntu;
    }
    if (contains(names, "debian")) {
        return Distribution::debian;
    }
    if (contains_any(names, {"rhel", "fedora", "centos"})) {
        return Distribution::rhel;
    }
    return trim(names).empty() ? Distribution::unknown : Distribution::other;
}

Container read_container(const fs::path& root, const Environment& environment) {
    if (path_exists(root / ".singularity.d")) {
        return Container::apptainer;
    }
    // An ssh login into a pod does not inherit the variable.
    if (environment.contains("KUBERNETES_SERVICE_HOST") || path_exists(root / "run/secrets/kubernetes.io")) {
        return Container::pod;
    }
    constexpr std::array files{".dockerenv", "run/.containerenv", "run/systemd/container"};
    const bool is_container = std::ranges::any_of(files, [&](const char* name) { return path_exists(root / name); }) ||
                              environment.contains("container") || environment.contains("ENROOT_PID");
    return is_container ? Container::docker : Container::none;
}

}  // namespace

Distribution distribution_of_kernel(std::string_view release) {
    const auto ends_with_any = [&](std::initializer_list<std::string_view> ends) {
        return std::ranges::any_of(ends, [&](std::string_view end) { return release.ends_with(end); });
    };
    if (contains_any(release, {".el8", ".el9", ".el1", ".fc4", ".amzn2023"})) {
        return Distribution::rhel;
    }
    if (ends_with_any({"-generic", "-nvidia", "-64k", "-aws", "-azure", "-gcp", "-gke", "-oracle", "-lowlatency"})) {
        return Distribution::ubuntu;
    }
    return ends_with_any({"-amd64", "-arm64"}) ? Distribution::debian : Distribution::unknown;
}

SystemKind read_system_kind(const fs::path& root, const Environment& environment) {
    SystemKind system{.image = read_distribution(root), .container = read_container(root, environment)};
    system.host = system.container == Container::none
                      ? system.image
                      : distribution_of_kernel(read_value(root / "proc/sys/kernel/osrelease"));
    system.has_smmu = contains(join(list_directory(root / "sys/class/iommu"), " "), "smmu");
    system.has_gpu_operator = path_exists(root / gpu_operator_mark);
    system.has_network_operator = path_exists(root / network_operator_mark);
    return system;
}

}  // namespace peermem
