#include "os/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "os/error.hpp"
#include "os/handle.hpp"
#include "os/text.hpp"

namespace peermem {

std::string read_file(const fs::path& path, size_t limit) {
    // Without O_NONBLOCK, opening a FIFO would wait for a writer.
    const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    struct stat status {};
    if (!file || fstat(file.get(), &status) != 0) {
        throw_errno(path);
    }
    if (!S_ISREG(status.st_mode)) {
        throw std::system_error(EINVAL, std::generic_category(), path.string() + " is no regular file");
    }

    // Files in procfs report no size, so the limit is tested while reading too.
    const auto reported = static_cast<size_t>(status.st_size);
    std::string content;
    std::array<char, size_t{64} << 10> block;
    while (reported <= limit && content.size() <= limit) {
        const ssize_t count = TEMP_FAILURE_RETRY(read(file.get(), block.data(), block.size()));
        if (count < 0) {
            throw_errno(path);
        }
        if (count == 0) {
            return content;
        }
        content.append(block.data(), static_cast<size_t>(count));
    }
    throw std::system_error(EFBIG, std::generic_category(), "the limit is " + std::to_string(limit >> 20) + " MiB");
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

std::vector<std::string> list_folder(const fs::path& folder) {
    std::vector<std::string> names;
    std::error_code error;
    for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
        names.push_back(entry->path().filename());
    }
    std::sort(names.begin(), names.end());
    return names;
}

bool present(const fs::path& path) {
    std::error_code ignored;
    return fs::exists(path, ignored);
}

void replace_file(const fs::path& path, std::string_view content) {
    fs::create_directories(path.parent_path());
    const fs::path draft = path.string() + ".new";
    const Fd file(open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0644));
    if (!file) {
        throw_errno(draft);
    }
    while (!content.empty()) {
        const ssize_t count = TEMP_FAILURE_RETRY(write(file.get(), content.data(), content.size()));
        if (count < 0) {
            throw_errno(draft);
        }
        content.remove_prefix(static_cast<size_t>(count));
    }
    if (fsync(file.get()) != 0) {
        throw_errno(draft);
    }
    fs::rename(draft, path);
}

fs::path own_executable() {
    return fs::read_symlink("/proc/self/exe");
}

}  // namespace peermem
