// The worker: makes every CUDA and verbs call, so that a wedged driver cannot hang the tool.

#include <fcntl.h>

#include <cstdio>

#include "os/error.hpp"
#include "transfer/worker/adapter.hpp"
#include "transfer/worker/gpu_survey.hpp"
#include "transfer/worker/proof.hpp"

namespace peermem {
namespace {

std::optional<std::string> read_line() {
    std::string line;
    for (int letter = getchar(); letter != EOF; letter = getchar()) {
        if (letter == '\n' || line.size() > longest_message) {
            return line;
        }
        line += static_cast<char>(letter);
    }
    return std::nullopt;
}

int serve() {
    // Libraries print to standard output too, which must not reach the channel.
    const Fd channel(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0));
    dup2(STDERR_FILENO, STDOUT_FILENO);
    const auto say = [&](const Reply& reply) {
        if (dprintf(channel.get(), "%s", encode(reply).c_str()) < 0) {
            throw_errno("writing to peermem-check");
        }
    };

    while (const auto line = read_line()) {
        const auto request = decode_request(*line);
        if (!request) {
            throw std::runtime_error("unreadable request; only peermem-check of the same version may start this");
        }
        if (const auto* job = std::get_if<Job>(&*request)) {
            prove(*job, say);
        } else if (const auto* ask = std::get_if<AskGpus>(&*request)) {
            say(survey_gpus(ask->count_users));
        } else {
            say(survey_ports());
        }
    }
    return 0;
}

}  // namespace
}  // namespace peermem

int main() {
    try {
        return peermem::serve();
    } catch (const std::exception& error) {
        fprintf(stderr, "peermem-worker: %s\n", error.what());
        return 2;
    }
}
