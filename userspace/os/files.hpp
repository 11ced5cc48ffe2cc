#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "os/deadline.hpp"
#include "os/handle.hpp"

namespace peermem {

namespace fs = std::filesystem;

// Throws std::system_error, also if `path` is not a regular file or is larger than `limit`.
std::string read_file(const fs::path& path, size_t limit);
// For text in sysfs, procfs and configuration: nothing if it cannot be read, or is over 64 MiB.
std::optional<std::string> try_read(const fs::path& path);
// Like try_read(), but trims white space, and returns an empty string on failure.
std::string read_value(const fs::path& path);
// The rest of the first line that starts with `key`.
std::string read_field(const fs::path& path, std::string_view key);
std::string read_start(const fs::path& path, size_t length);

// These functions also work on pipes. Both throw std::system_error.
std::string read_all(int descriptor, size_t limit, const Deadline& deadline);
void write_all(int descriptor, std::string_view content, const std::string& name);

// Whether `root` is this machine, and not a copied tree.
inline bool is_live(const fs::path& root) {
    return root == "/";
}
// Resolves the symbolic links in `path`, which is under `root`, as if `root` were the root directory.
fs::path followed_within(const fs::path& root, const fs::path& path);

// Sorted, and empty if the directory cannot be read.
std::vector<std::string> list_directory(const fs::path& directory);
bool path_exists(const fs::path& path);

// Replaces the file atomically and durably. An existing file keeps its mode and, if permitted, its owner.
void replace_file(const fs::path& path, std::string_view content, fs::perms mode_if_new = fs::perms{0644});
// Removes the file durably, by syncing its directory.
void remove_file(const fs::path& path);

// A build that was sent to this machine runs as NAME.files/program under the dynamic loader; see remote/bundle.hpp.
inline constexpr const char* bundled_program_suffix = ".files/program";
// The file that starts this program again. For such a build, that is the script NAME.
fs::path own_executable();

// Waits for the next bytes of a file or a pipe. Zero at its end. Throws std::system_error.
size_t read_some(int descriptor, std::span<char> block, const Deadline& deadline);

// The lock is held until the descriptor is closed. Children inherit it, so a build that outlives a killed run still
// excludes other runs. Throws Error, naming `command`, at the deadline. Long waits are reported on standard error.
Fd take_lock(const fs::path& file, const std::string& command, const Deadline& deadline);
// Releases the lock for the children too. DKMS leaves a child behind that sleeps for several seconds.
void release_lock(const Fd& lock);

}  // namespace peermem
