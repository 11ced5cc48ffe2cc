#include "os/files.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <deque>
#include <thread>

#include "os/error.hpp"
#include "os/handle.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

Fd open_regular(const fs::path& path, struct stat& status) {
    // Opening a device can have side effects, and opening a FIFO without O_NONBLOCK waits for a writer.
    if (stat(path.c_str(), &status) != 0) {
        throw_errno(path);
    }
    if (!S_ISREG(status.st_mode)) {
        throw std::system_error(EINVAL, std::generic_category(), path.string() + " is not a regular file");
    }
    Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    if (!file) {
        throw_errno(path);
    }
    return file;
}

// False at the end of the file.
bool read_block(int descriptor, std::string& content) {
    std::array<char, size_t{64} << 10> block;
    const ssize_t count = TEMP_FAILURE_RETRY(read(descriptor, block.data(), block.size()));
    if (count < 0) {
        throw_errno("reading");
    }
    content.append(block.data(), static_cast<size_t>(count));
    return count > 0;
}

void refuse_over(size_t limit, size_t size) {
    if (size > limit) {
        throw std::system_error(EFBIG, std::generic_category(), "the limit is " + size_text(limit));
    }
}

// A rename or a removal is only on disk once its directory is. Not every file system can sync a directory.
void sync_directory(const fs::path& directory) {
    const Fd handle(open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (handle && fsync(handle.get()) != 0 && errno != EINVAL) {
        throw_errno(directory);
    }
}

void create_directories_durably(const fs::path& directory) {
    if (!path_exists(directory)) {
        create_directories_durably(directory.parent_path());
        fs::create_directory(directory);
        sync_directory(directory.parent_path());
    }
}

}  // namespace

std::string read_file(const fs::path& path, size_t limit) {
    struct stat status {};
    const Fd file = open_regular(path, status);
    refuse_over(limit, static_cast<size_t>(status.st_size));
    // Files in procfs report no size, so the limit is tested while reading too.
    std::string content;
    content.reserve(static_cast<size_t>(status.st_size));
    while (read_block(file.get(), content)) {
        refuse_over(limit, content.size());
    }
    return content;
}

std::string read_all(int descriptor, size_t limit, const Deadline& deadline) {
    std::string content;
    std::array<char, size_t{64} << 10> block;
    while (const size_t count = read_some(descriptor, block, deadline)) {
        refuse_over(limit, content.append(block.data(), count).size());
    }
    return content;
}

void write_all(int descriptor, std::string_view content, const std::string& name) {
    while (!content.empty()) {
        const ssize_t count = TEMP_FAILURE_RETRY(write(descriptor, content.data(), content.size()));
        if (count < 0) {
            throw_errno("writing " + name);
        }
        content.remove_prefix(static_cast<size_t>(count));
    }
}

std::optional<std::string> try_read(const fs::path& path) {
    try {
        return read_file(path, size_t{64} << 20);
    } catch (const std::system_error&) {
        return std::nullopt;
    }
}

std::string read_value(const fs::path& path) {
    return std::string(trim(try_read(path).value_or("")));
}

std::string read_field(const fs::path& path, std::string_view key) {
    const std::string text = read_value(path);
    for (const auto line : split(text, '\n')) {
        if (line.starts_with(key)) {
            return std::string(trim(line.substr(key.size())));
        }
    }
    return {};
}

std::string read_start(const fs::path& path, size_t length) {
    std::string content;
    try {
        struct stat status {};
        const Fd file = open_regular(path, status);
        while (content.size() < length && read_block(file.get(), content)) {
        }
    } catch (const std::system_error&) {
        return {};
    }
    return content.substr(0, length);
}

fs::path followed_within(const fs::path& root, const fs::path& path) {
    if (is_live(root)) {
        return path;
    }
    constexpr int max_links = 40;
    const fs::path inside = fs::absolute(path).lexically_relative(fs::absolute(root));
    std::deque<fs::path> pending(inside.begin(), inside.end());
    fs::path resolved;
    for (int links = 0; !pending.empty();) {
        const fs::path name = std::move(pending.front());
        pending.pop_front();
        std::error_code no_link;
        if (name == "/" || name == "..") {
            resolved = name == "/" ? "" : resolved.parent_path();
        } else if (const fs::path target = fs::read_symlink(root / resolved / name, no_link); no_link) {
            resolved = name.empty() || name == "." ? resolved : resolved / name;
        } else if (++links > max_links) {
            return {};
        } else {
            pending.insert(pending.begin(), target.begin(), target.end());
        }
    }
    return fs::absolute(root) / resolved;
}

std::vector<std::string> list_directory(const fs::path& directory) {
    std::vector<std::string> names;
    std::error_code error;
    for (fs::directory_iterator entry(directory, error), end; !error && entry != end; entry.increment(error)) {
        names.push_back(entry->path().filename());
    }
    std::ranges::sort(names);
    return names;
}

bool path_exists(const fs::path& path) {
    std::error_code ignored;
    return fs::exists(path, ignored);
}

void replace_file(const fs::path& path, std::string_view content, fs::perms mode_if_new) {
    const fs::path directory = fs::absolute(path).parent_path();
    create_directories_durably(directory);
    // A random name avoids collisions with existing files and with concurrent writers.
    uint64_t random = 0;
    if (getentropy(&random, sizeof(random)) != 0) {
        throw_errno("getentropy");
    }
    const fs::path draft = directory / (".peermem-" + std::to_string(random));
    struct stat before {};
    const bool exists = stat(path.c_str(), &before) == 0;
    const Fd file(
        open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, exists ? 0600 : static_cast<mode_t>(mode_if_new)));
    if (!file) {
        throw_errno(path);
    }
    try {
        if (exists) {
            // If the group cannot be preserved, do not give its permissions to our group.
            const bool same_group = fchown(file.get(), before.st_uid, before.st_gid) == 0 ||
                                    fchown(file.get(), geteuid(), before.st_gid) == 0;
            fchmod(file.get(), before.st_mode & (same_group ? 0777U : 0707U | (before.st_mode & 07U) << 3));
        }
        write_all(file.get(), content, path);
        if (fsync(file.get()) != 0 || rename(draft.c_str(), path.c_str()) != 0) {
            throw_errno(path);
        }
    } catch (const std::system_error&) {
        unlink(draft.c_str());
        throw;
    }
    sync_directory(directory);
}

void remove_file(const fs::path& path) {
    if (fs::remove(path)) {
        sync_directory(fs::absolute(path).parent_path());
    }
}

fs::path own_executable() {
    const bool is_bundled = std::string_view(program_invocation_name).ends_with(bundled_program_suffix);
    return is_bundled ? fs::path(program_invocation_name).parent_path().replace_extension()
                      : fs::read_symlink("/proc/self/exe");
}

using namespace std::chrono_literals;

size_t read_some(int descriptor, std::span<char> block, const Deadline& deadline) {
    do {
        pollfd waiting{descriptor, POLLIN, 0};
        const auto slice = std::chrono::ceil<std::chrono::milliseconds>(deadline.at_most(1s).remaining());
        if (poll(&waiting, 1, static_cast<int>(slice.count())) > 0) {
            const ssize_t count = TEMP_FAILURE_RETRY(read(descriptor, block.data(), block.size()));
            if (count < 0) {
                throw_errno("reading");
            }
            return static_cast<size_t>(count);
        }
    } while (!deadline.expired());
    throw std::system_error(ETIME, std::generic_category(), "it did not end before the deadline");
}

Fd take_lock(const fs::path& file, const std::string& command, const Deadline& deadline) {
    fs::create_directories(file.parent_path());
    // Not readable by others, who could otherwise hold it and stall apt.
    Fd lock(open(file.c_str(), O_RDWR | O_CREAT, 0600));
    if (!lock) {
        throw_errno(file);
    }
    std::optional<Deadline> quiet(std::in_place, std::chrono::milliseconds(500));
    while (flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK) {
            throw_errno("flock");
        }
        if (deadline.expired()) {
            throw Error(ExitCode::unproven, "another " + command + " is still running",
                        "wait for it, then run this again");
        }
        if (quiet && quiet->expired()) {
            fprintf(stderr, "peermem: waiting for another %s to finish\n", command.c_str());
            quiet.reset();
        }
        std::this_thread::sleep_for(std::chrono::milliseconds(50));
    }
    return lock;
}

void release_lock(const Fd& lock) {
    if (lock && flock(lock.get(), LOCK_UN) != 0) {
        throw_errno("flock");
    }
}

}  // namespace peermem
