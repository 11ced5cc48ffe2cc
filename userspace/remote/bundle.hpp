#pragma once

// The running build, packed for a machine that may lack its shared libraries. Each program becomes:
//
//   NAME                a script that starts the program through the dynamic loader below
//   NAME.files/program  the executable
//   NAME.files/NAME     a link to that machine's loader, or ours if we bring our glibc; ps shows this name
//   NAME.files/lib*     the libraries that the machine lacks, or has in too old a version
//
// All else stays that machine's own, so that libibverbs, its providers, libcuda and NCCL fit its drivers.

#include <map>

#include "os/files.hpp"

namespace peermem {

// With this argument the script lists how the loader resolves the program's libraries, as ldd does.
inline constexpr const char* list_libraries_argument = "--list-libraries";

// The tarballs are compressed with gzip, and have one top directory. Everything here throws Error.
class ProgramBundle {
public:
    // A job's LD_LIBRARY_PATH chooses the worker's libraries. The tool must also start under sudo, which drops it.
    enum class LibraryPath { ignored, searched };

    ProgramBundle(fs::path program, std::string name, LibraryPath library_path, const Deadline& deadline);

    [[nodiscard]] const std::string& name() const { return name_; }
    // The program without any library.
    [[nodiscard]] std::string first_tarball() const;
    // The libraries that the other machine's listing shows to be needed. Empty if no more can help. Each is given once.
    std::string next_tarball(std::string_view listing);

private:
    fs::path program_;
    std::string name_;
    LibraryPath library_path_;
    fs::path loader_;
    // By their names.
    std::map<std::string, fs::path> unsent_libraries_;
};

}  // namespace peermem
