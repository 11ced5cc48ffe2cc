#include "install/fingerprint.hpp"

#include <fmt/core.h>
#include <lzma.h>
#include <sys/stat.h>

#include <algorithm>

#include "machine/host/system.hpp"
#include "machine/modules/module_file.hpp"
#include "machine/modules/module_index.hpp"

namespace peermem {
namespace {

// A checksum is enough: only root can write these files, so nobody forges a collision.
class Checksum {
public:
    void add(std::string_view bytes) {
        state_ = lzma_crc64(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size(), state_);
    }
    [[nodiscard]] std::string text() const { return fmt::format("{:016x}", state_); }

private:
    uint64_t state_ = 0;
};

void add_files_under(const fs::path& directory, std::vector<fs::path>& files) {
    const auto first = static_cast<ptrdiff_t>(files.size());
    std::error_code error;
    for (fs::recursive_directory_iterator entry(directory, error), end; !error && entry != end;
         entry.increment(error)) {
        if (entry->is_regular_file()) {
            files.push_back(entry->path());
        }
    }
    std::sort(files.begin() + first, files.end());
}

std::vector<fs::path> build_inputs(const std::string& kernel, const ModuleIndex& index) {
    std::vector<fs::path> files = gpu_headers("/");
    files.insert(files.end(),
                 {index.rdma_provider.value_or(""), index.gpu_provider.value_or(""), kernel_symvers("/", kernel)});
    add_files_under(our_source_directory("/"), files);
    return files;
}

}  // namespace

std::string stamp_of(const std::string& kernel) {
    const ModuleIndex index = read_module_index("/", kernel);
    auto files = build_inputs(kernel, index);
    files.push_back(index.ours.value_or(""));
    // A build that failed for lack of a tool is tried again once the tool is installed.
    for (const auto& name : list_directory("/usr/bin")) {
        if (name.starts_with("gcc") || name.starts_with("clang") || name == "make") {
            files.push_back("/usr/bin/" + name);
        }
    }
    files.emplace_back("/usr/sbin/dkms");
    // No module is built while an operator runs a driver.
    files.insert(files.end(), {fs::path("/") / gpu_operator_mark, fs::path("/") / network_operator_mark});

    Checksum sum;
    for (const auto& file : files) {
        if (struct stat status{}; stat(file.c_str(), &status) == 0) {
            sum.add(fmt::format("{} {} {} {}.{}\n", file.string(), status.st_ino, status.st_size, status.st_ctim.tv_sec,
                                status.st_ctim.tv_nsec));
        }
    }
    return sum.text();
}

std::string fingerprint_of(const std::string& kernel) {
    Checksum sum;
    for (const auto& file : build_inputs(kernel, read_module_index("/", kernel))) {
        if (path_exists(file)) {
            sum.add(file.string());
            sum.add(read_file(file, max_module_bytes));
        }
    }
    return sum.text();
}

}  // namespace peermem
