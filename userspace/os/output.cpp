#include "os/output.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include <thread>

#include "os/error.hpp"
#include "os/handle.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

using namespace std::chrono_literals;

constexpr auto retry_pause = 50ms;

bool is_same_file(const struct stat& one, const struct stat& other) {
    return one.st_dev == other.st_dev && one.st_ino == other.st_ino;
}

// Finds an inherited descriptor that is open for writing. The descriptors that we open are all close-on-exec.
std::optional<int> inherited_descriptor_of(const struct stat& file) {
    for (const auto& name : list_directory("/proc/self/fd")) {
        const int number = parse_number<int>(name).value_or(-1);
        struct stat status {};
        if (fstat(number, &status) == 0 && is_same_file(status, file) && fcntl(number, F_GETFD) == 0 &&
            (fcntl(number, F_GETFL) & O_ACCMODE) != O_RDONLY) {
            return number;
        }
    }
    return std::nullopt;
}

[[noreturn]] void throw_no_reader(const std::string& name) {
    throw std::system_error(ETIME, std::generic_category(), "nothing read " + name + " before the deadline");
}

// A FIFO cannot be opened until it has a reader.
Fd open_for_writing(const std::string& name, const Deadline& deadline) {
    while (true) {
        if (Fd file(open(name.c_str(), O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)); file) {
            return file;
        }
        if (errno != ENXIO || !fs::is_fifo(name)) {
            throw_errno(name);
        }
        if (deadline.expired()) {
            throw_no_reader(name);
        }
        std::this_thread::sleep_for(retry_pause);
    }
}

void write_until(const Fd& file, std::string_view text, const std::string& name, const Deadline& deadline) {
    while (!text.empty()) {
        if (const ssize_t count = write(file.get(), text.data(), text.size()); count >= 0) {
            text.remove_prefix(static_cast<size_t>(count));
        } else if (errno != EAGAIN && errno != EINTR) {
            throw_errno("writing " + name);
        } else if (deadline.expired()) {
            throw_no_reader(name);
        } else {
            pollfd room{file.get(), POLLOUT, 0};
            poll(&room, 1, static_cast<int>(retry_pause.count()));
        }
    }
}

}  // namespace

void write_output(const std::string& name, std::string_view text, const Deadline& deadline) {
    std::error_code absent;
    const auto type = fs::symlink_status(name, absent).type();
    struct stat target {};
    if (is_standard_output(name)) {
        write_all(STDOUT_FILENO, text, "the report");
    } else if (type == fs::file_type::regular || type == fs::file_type::not_found) {
        require_directory_for(name);
        replace_file(name, text);
    } else if (const auto given = stat(name.c_str(), &target) == 0 ? inherited_descriptor_of(target) : std::nullopt) {
        write_all(*given, text, name);
    } else if (const Fd file = open_for_writing(name, deadline); S_ISREG(target.st_mode)) {
        // The open() above lets the kernel refuse a symbolic link that we must not follow.
        replace_file(fs::canonical(name), text);
    } else {
        write_until(file, text, name, deadline);
    }
}

bool would_replace(const std::string& output, const std::string& input) {
    struct stat written {};
    struct stat read {};
    return !is_standard_output(output) && stat(output.c_str(), &written) == 0 && S_ISREG(written.st_mode) &&
           (input == "-" ? fstat(STDIN_FILENO, &read) : stat(input.c_str(), &read)) == 0 && is_same_file(written, read);
}

void reserve_standard_streams() {
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
        // open() returns the lowest free descriptor. It is read-only, so that writing to a closed output still fails.
        if (fcntl(stream, F_GETFD) < 0 && open("/dev/null", O_RDONLY) < 0) {
            throw_errno("/dev/null");
        }
    }
}

bool is_standard_output(const std::string& name) {
    return name.empty() || name == "-";
}

void require_directory_for(const std::string& name) {
    const fs::path directory = fs::path(name).parent_path();
    if (std::error_code problem;
        !directory.empty() && fs::status(directory, problem).type() == fs::file_type::not_found) {
        throw Error(ExitCode::usage, "cannot write " + name + ", because its directory does not exist",
                    "create it first: mkdir -p -- " + shell_word(directory.string()));
    }
}

}  // namespace peermem
