#pragma once

#include <cstdlib>

#include "os/files.hpp"

// A temporary directory that a test fills with a small file tree.
class Scratch {
public:
    Scratch() {
        std::string pattern = peermem::fs::temp_directory_path() / "peermem-XXXXXX";
        path_ = mkdtemp(pattern.data());
    }
    Scratch(const Scratch&) = delete;
    Scratch& operator=(const Scratch&) = delete;
    ~Scratch() { peermem::fs::remove_all(path_); }

    [[nodiscard]] const peermem::fs::path& path() const { return path_; }

    peermem::fs::path write(const std::string& name, std::string_view content) {
        peermem::replace_file(path_ / name, content);
        return path_ / name;
    }

    void link(const std::string& name, const std::string& target) {
        peermem::fs::create_directories((path_ / name).parent_path());
        peermem::fs::create_directories(path_ / target);
        peermem::fs::create_symlink(path_ / target, path_ / name);
    }

private:
    peermem::fs::path path_;
};
