#include "os/conversation.hpp"

#include <poll.h>
#include <sys/socket.h>

#include "os/error.hpp"
#include "os/text.hpp"

namespace peermem {

using namespace std::chrono_literals;

namespace {

constexpr size_t max_message_line_bytes = size_t{1} << 20;

bool becomes_ready(const Fd& socket, short event, const Deadline& deadline) {
    do {
        pollfd waiting{socket.get(), event, 0};
        const auto slice = std::chrono::ceil<std::chrono::milliseconds>(deadline.at_most(1s).remaining());
        if (poll(&waiting, 1, static_cast<int>(slice.count())) > 0) {
            return true;
        }
    } while (!deadline.expired());
    return false;
}

}  // namespace

Conversation::Conversation(const std::vector<std::string>& command) : program_(command.at(0)) {
    auto [own_end, other_end] = socket_pair();
    channel_ = std::move(own_end);
    child_ = std::make_unique<Child>([&] { return exec_program(command); }, &other_end);
}

Conversation::~Conversation() {
    end_input();
    child_->wait(Deadline(5s));
}

bool Conversation::write(std::string_view bytes, const Deadline& deadline) {
    while (!bytes.empty() && !has_ended_ && becomes_ready(channel_, POLLOUT, deadline)) {
        const ssize_t count = send(channel_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
        if (count < 0 && errno != EAGAIN && errno != EINTR) {
            break;
        }
        bytes.remove_prefix(static_cast<size_t>(std::max<ssize_t>(count, 0)));
    }
    return bytes.empty();
}

std::optional<std::string> Conversation::read_line(const Deadline& deadline) {
    while (!contains(unread_, "\n")) {
        if (has_ended_ || !becomes_ready(channel_, POLLIN, deadline)) {
            return std::nullopt;
        }
        std::array<char, size_t{16} << 10> block{};
        const ssize_t count = TEMP_FAILURE_RETRY(recv(channel_.get(), block.data(), block.size(), 0));
        unread_.append(block.data(), static_cast<size_t>(std::max<ssize_t>(count, 0)));
        has_ended_ = count <= 0 || unread_.size() > max_message_line_bytes;
    }
    std::string line = unread_.substr(0, unread_.find('\n'));
    unread_.erase(0, line.size() + 1);
    return line;
}

std::string Conversation::describe_silence() {
    const auto exit_status = child_->wait(Deadline(has_ended_ ? 2s : 0s));
    const std::string output = child_->output();
    const auto lines = split(output, '\n');
    return program_ + " " + (exit_status ? exit_status->describe() : "did not answer in time") +
           (lines.empty() ? "" : ": " + std::string(trim(lines.back())));
}

void Conversation::end_input() const {
    shutdown(channel_.get(), SHUT_WR);
}

}  // namespace peermem
