#pragma once

#include <memory>

#include "os/child.hpp"

namespace peermem {

// A program that we exchange lines with. It outlives this process, and sees the end of its input then, so that it
// can put back what it has changed.
class Conversation {
public:
    explicit Conversation(const std::vector<std::string>& command);
    Conversation(const Conversation&) = delete;
    Conversation& operator=(const Conversation&) = delete;
    ~Conversation();

    // False if the program has ended, or has not taken all of it by the deadline.
    bool write(std::string_view bytes, const Deadline& deadline);
    // Nothing at the deadline, and once the program has ended or has sent more than 1 MiB without a line end.
    std::optional<std::string> read_line(const Deadline& deadline);
    [[nodiscard]] bool has_ended() const { return has_ended_; }
    [[nodiscard]] std::string standard_error() const { return child_->output(); }
    // For when it has not answered: how it ended, and its last words.
    std::string describe_silence();
    // What it still says can be read.
    void end_input() const;

private:
    std::string program_;
    Fd channel_;
    std::unique_ptr<Child> child_;
    std::string unread_;
    bool has_ended_ = false;
};

}  // namespace peermem
