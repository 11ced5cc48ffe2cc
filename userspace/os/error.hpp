#pragma once

#include <stdexcept>
#include <string>
#include <system_error>
#include <utility>

namespace peermem {

enum class ExitCode { success = 0, faulty = 1, usage = 2, unproven = 3 };

// Ends the run with one message: the cause, and what to do next.
class Error : public std::runtime_error {
public:
    Error(ExitCode code, const std::string& cause, std::string next_step)
        : std::runtime_error(cause), code_(code), next_step_(std::move(next_step)) {}

    [[nodiscard]] ExitCode code() const { return code_; }
    [[nodiscard]] const std::string& next_step() const { return next_step_; }

private:
    ExitCode code_;
    std::string next_step_;
};

// A timeout does not show that the machine is faulty. `when` completes the phrase "the time ran out ".
inline Error out_of_time(const std::string& when) {
    return {ExitCode::unproven, "the time ran out " + when, "run it again with a longer --timeout"};
}

// Invalid content. The message completes the phrase "FILE cannot be used: ".
class Malformed : public std::runtime_error {
    using std::runtime_error::runtime_error;
};

inline std::string errno_text(int number) {
    return std::generic_category().message(number);
}

[[noreturn]] inline void throw_errno(const std::string& what) {
    throw std::system_error(errno, std::generic_category(), what);
}

}  // namespace peermem
