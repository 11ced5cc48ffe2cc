#pragma once

#include <sys/types.h>

#include <array>
#include <csignal>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "os/deadline.hpp"
#include "os/handle.hpp"

namespace peermem {

// While an instance exists, SIGINT and similar signals only set a flag, so that changes can be rolled back first. The
// destructor then delivers the signal.
class DeferredInterrupt : Immovable {
public:
    DeferredInterrupt();
    ~DeferredInterrupt();

    static constexpr std::array signals{SIGINT, SIGQUIT, SIGTERM, SIGHUP};

    static bool pending();

private:
    std::array<struct sigaction, signals.size()> previous_{};
};

struct ExitStatus {
    int exit_code = 0;
    int signal = 0;

    [[nodiscard]] bool succeeded() const { return exit_code == 0 && signal == 0; }
    [[nodiscard]] std::string describe() const;
};

// A process group of its own that holds none of our standard streams. One that is stuck in the
// kernel can therefore be abandoned without keeping us, or a pipe behind us, waiting.
class Child : Immovable {
public:
    // Only a child in our own group can read the terminal.
    enum class Group { its_own, ours };

    // Runs `body` in a fork. `channel`, if given, becomes its standard input and output.
    explicit Child(const std::function<int()>& body, const Fd* channel = nullptr, Group group = Group::its_own);
    ~Child();

    std::optional<ExitStatus> wait(const Deadline& deadline);
    // Until the watchdog expires, or the deadline if there is one.
    std::optional<ExitStatus> wait(Watchdog& watchdog, const std::optional<Deadline>& deadline = std::nullopt);
    void kill(int signal = SIGKILL) const;
    [[nodiscard]] bool is_stopped() const;
    // The file with the highest descriptor, which for a process that reads one after another is the current one.
    [[nodiscard]] std::string last_open_file() const;
    // The end of the child's output.
    [[nodiscard]] std::string output(size_t limit = size_t{16} << 10) const;

private:
    Fd output_;
    Group group_;
    pid_t pid_ = -1;
    std::optional<ExitStatus> exit_status_;
};

// Both ends of a channel for a Child.
std::pair<Fd, Fd> socket_pair();

inline constexpr const char* system_path = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
// For a Child's body: nothing but that PATH and the C locale.
void use_system_environment();

// For a Child's body. Searches PATH, and returns only if the program cannot be started.
int exec_program(const std::vector<std::string>& arguments);

}  // namespace peermem
