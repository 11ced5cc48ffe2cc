#pragma once

// What an NCCL job would be told if it were started in place of this process.

#include <map>

#include "os/files.hpp"

namespace peermem {

using Environment = std::map<std::string, std::string>;

// This process's own, or that of a copied /proc/self.
Environment read_environment(const fs::path& root);

struct Variable {
    std::string value;
    // "the environment", or a file.
    std::string origin;
};

struct JobSettings {
    // Only the variables that a rule reads, so that a snapshot carries no others.
    std::map<std::string, Variable> variables;
    // Variables on lines of an nccl.conf that NCCL ignores, each with its file.
    std::map<std::string, std::string> ignored;
    // As in 2.21.5, from the file names in the loader's directories.
    std::vector<std::string> nccl_versions;

    [[nodiscard]] const Variable* find(const std::string& name) const;
    // Empty if it is not set.
    [[nodiscard]] std::string value(const std::string& name) const;
    // As in "NCCL_IB_HCA=mlx5_0, from /etc/nccl.conf".
    [[nodiscard]] std::string describe(const std::string& name) const;
};

JobSettings read_job_settings(const fs::path& root, Environment environment);

}  // namespace peermem
