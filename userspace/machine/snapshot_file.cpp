#include "machine/snapshot_file.hpp"

#include "machine/modules/names.hpp"
#include "machine/snapshot_fields.hpp"

namespace peermem {
namespace {

constexpr const char* format_name = "peermem-snapshot";
constexpr unsigned format_version = 1;

// Limits the number of devices, because several rules take quadratic time.
void check_sizes(const Snapshot& snapshot) {
    size_t ports = 0;
    for (const auto& device : snapshot.devices.rdma) {
        ports += std::max<size_t>(device.ports.size(), 1);
    }
    if (snapshot.gpus.items.size() > PciTree::max_gpus ||
        std::max({ports, snapshot.ports.items.size(), snapshot.history.size()}) > PciTree::max_adapters) {
        throw Malformed("it has more than the limit of " + std::to_string(PciTree::max_gpus) + " GPUs or " +
                        std::to_string(PciTree::max_adapters) + " ports");
    }
}

void check_mtus(const Snapshot& snapshot) {
    for (const auto& port : snapshot.ports.items) {
        if (port.mtu != 0 && !is_rdma_mtu(port.mtu)) {
            throw Malformed("a port has the MTU " + std::to_string(port.mtu) + ", which is no RDMA MTU");
        }
    }
}

}  // namespace

std::string snapshot_text(const Snapshot& snapshot) {
    const json::Value file{{"format", format_name},
                           {"format_version", format_version},
                           {"generator", "peermem-check " + std::string(version)},
                           {"machine", json::write(snapshot)}};
    return json::dump(file, 1);
}

Snapshot parse_snapshot(std::string_view text) {
    const json::Value file = json::parse(text);
    const json::Value* format = file.find("format");
    if (const auto* name = format != nullptr ? std::get_if<std::string>(&format->data()) : nullptr;
        name == nullptr || *name != format_name) {
        throw Malformed(file.find("verdict") != nullptr ? "it is a report, not a snapshot"
                                                        : "it is not a peermem-check snapshot");
    }
    if (const auto found = json::get<unsigned>(file, "format_version"); found != format_version) {
        throw Malformed(
            "it has format " + std::to_string(found) +
            (found > format_version ? ", which needs a newer peermem-check" : ", which no release has written"));
    }
    auto snapshot = json::get<Snapshot>(file, "machine");
    check_sizes(snapshot);
    check_mtus(snapshot);
    return snapshot;
}

}  // namespace peermem
