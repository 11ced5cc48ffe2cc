#pragma once

// The communication libraries that the dynamic loader would find. Python packages and containers may bundle others.

#include "os/files.hpp"

namespace peermem {

struct JobLibraries {
    // As in 2.21.5, from the file names.
    std::vector<std::string> nccl_versions;
    // Describes the first UCX that is found. Absent if there is none.
    std::optional<bool> ucx_has_cuda;
    bool has_gdrcopy = false;
};

JobLibraries find_job_libraries(const fs::path& root, const std::string& ld_library_path);
// Resolves a path from an environment variable relative to `root`.
fs::path path_under(const fs::path& root, std::string_view path);

}  // namespace peermem
