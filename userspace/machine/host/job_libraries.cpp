#include "machine/host/job_libraries.hpp"

#include <algorithm>

#include "os/text.hpp"

namespace peermem {
namespace {

std::vector<fs::path> library_directories(const fs::path& root, const std::string& ld_library_path) {
    std::string list = ld_library_path;
    for (const auto& name : list_directory(root / "etc/ld.so.conf.d")) {
        const std::string text = name.ends_with(".conf") ? read_value(root / "etc/ld.so.conf.d" / name) : "";
        for (const auto line : split(text, '\n')) {
            list.append(":").append(line.starts_with('/') ? trim(line.substr(0, line.find('#'))) : "");
        }
    }
    list +=
        ":/usr/local/lib:/usr/local/cuda/lib64:/usr/lib64:/usr/lib/x86_64-linux-gnu:/usr/lib/aarch64-linux-gnu:/usr/"
        "lib";
    std::vector<fs::path> directories;
    for (const auto directory : split(list, ':')) {
        add_once(directories, path_under(root, directory));
    }
    return directories;
}

bool has_file_with_prefix(const std::vector<std::string>& names, std::string_view start) {
    return std::ranges::any_of(names, [&](const std::string& name) { return name.starts_with(start); });
}

}  // namespace

fs::path path_under(const fs::path& root, std::string_view path) {
    return path.starts_with('/') ? root / fs::path(path).relative_path() : fs::path(is_live(root) ? path : "");
}

JobLibraries find_job_libraries(const fs::path& root, const std::string& ld_library_path) {
    constexpr std::string_view nccl = "libnccl.so.";
    JobLibraries found;
    for (const auto& directory : library_directories(root, ld_library_path)) {
        const auto names = list_directory(directory);
        for (const auto& name : names) {
            if (name.starts_with(nccl) && parse_version(name.substr(nccl.size())).size() == 3) {
                add_once(found.nccl_versions, name.substr(nccl.size()));
            }
        }
        // UCX loads its modules from a directory beside its own libraries.
        if (!found.ucx_has_cuda.has_value() && has_file_with_prefix(names, "libuct.so.")) {
            found.ucx_has_cuda = has_file_with_prefix(list_directory(directory / "ucx"), "libuct_cuda.so");
        }
        found.has_gdrcopy = found.has_gdrcopy || has_file_with_prefix(names, "libgdrapi.so.2");
    }
    std::ranges::sort(found.nccl_versions);
    return found;
}

}  // namespace peermem
