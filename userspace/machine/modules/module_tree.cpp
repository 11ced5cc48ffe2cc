#include "machine/modules/module_tree.hpp"

#include <fmt/core.h>
#include <sys/utsname.h>

#include "machine/modules/module_index.hpp"
#include "machine/modules/names.hpp"
#include "machine/snapshot_fields.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

constexpr int sync_record_version = 1;

std::optional<ModuleFile> read_if_found(const std::optional<fs::path>& path) {
    return path ? std::optional(read_module(*path)) : std::nullopt;
}

std::optional<ModuleFile> built_in_provider(const fs::path& symvers_path) {
    const std::string symvers = try_read(symvers_path).value_or("");
    if (!contains(symvers, fmt::format("{}\tvmlinux\t", symbol::register_client))) {
        return std::nullopt;
    }
    ModuleFile provider;
    provider.name = provider.path = built_in;
    for (const auto line : split(symvers, '\n')) {
        const auto fields = split(line, '\t');
        const auto crc = fields.size() >= 4 ? parse_number<uint32_t>(fields[0], 16) : std::nullopt;
        if (crc && fields[2] == built_in) {
            provider.exports[std::string(fields[1])] = {Crc(*crc), fields[3].ends_with("_GPL")};
        }
    }
    return provider;
}

// Another version's header may describe other structs, and no CRC would catch that.
std::optional<std::string> header_of(const fs::path& root, const std::string& driver_version) {
    for (const auto& header : gpu_headers(root)) {
        const std::string tree = *header.lexically_relative(root / "usr/src").begin();
        if (!driver_version.empty() && tree.ends_with("-" + driver_version)) {
            return header;
        }
    }
    return std::nullopt;
}

}  // namespace

fs::path sync_records_directory(const fs::path& root) {
    return root / "var/lib/peermem/kernels";
}

std::optional<SyncRecord> read_sync_record(const fs::path& root, const std::string& kernel) {
    try {
        const json::Value file = json::parse(try_read(sync_records_directory(root) / kernel).value_or(""));
        SyncRecord record;
        json::read(file, record);
        return json::get<int>(file, "version") == sync_record_version ? std::optional(record) : std::nullopt;
    } catch (const Malformed&) {
        return std::nullopt;
    }
}

std::string sync_record_text(const SyncRecord& record) {
    json::Value file = json::write(record);
    file["version"] = sync_record_version;
    return json::dump(file, 2);
}

ModuleTree read_module_tree(const fs::path& root, const std::string& kernel) {
    const ModuleIndex index = read_module_index(root, kernel);
    ModuleTree tree;
    tree.kernel = kernel;
    if (utsname system{}; is_live(root) && uname(&system) == 0) {
        tree.architecture = system.machine;
    }
    tree.has_headers = path_exists(kernel_symvers(root, kernel));
    tree.has_our_source = path_exists(our_source_directory(root) / "dkms.conf");
    tree.rdma_provider =
        index.rdma_provider ? read_if_found(index.rdma_provider) : built_in_provider(kernel_symvers(root, kernel));
    tree.gpu_provider = read_if_found(index.gpu_provider);
    if (tree.gpu_provider) {
        tree.gpu_header = header_of(root, tree.gpu_provider->version);
    }
    if (tree.rdma_provider) {
        tree.mlx5 = read_if_found(index.mlx5);
    }
    tree.ours = read_if_found(index.ours);
    tree.other_clients = mapped(index.other_clients, read_module);
    tree.is_ofed_installed = is_ofed_installed(root);
    tree.has_ofed_modules = index.has_ofed;
    tree.last_sync = read_sync_record(root, kernel);
    return tree;
}

}  // namespace peermem
