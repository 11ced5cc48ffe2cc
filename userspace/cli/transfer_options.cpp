#include "cli/transfer_options.hpp"

#include "cluster/schedule.hpp"

namespace peermem {
namespace {

using namespace std::chrono_literals;

void complete_timeout(Arguments& arguments) {
    const TransferChoice& choice = arguments.transfer.choice;
    const MeasureOptions& measure = arguments.measure;
    const bool is_cluster = arguments.command == Command::cluster;
    const auto needed = std::chrono::ceil<std::chrono::seconds>(
        is_cluster ? time_needed(measure, 1) * static_cast<long>(max_rounds)
                   : time_needed(measure, choice.paths.size() * choice.allocations.size()));
    const std::chrono::milliseconds nccl_duration(arguments.nccl.collectives.milliseconds);
    const bool is_nccl = arguments.command == Command::nccl;
    if (arguments.timeout == 0s && arguments.command == Command::fix) {
        arguments.timeout = 1800s;
    } else if (arguments.timeout == 0s) {
        arguments.timeout = (is_cluster ? 600s : 180s) + (measure.duration ? needed + needed / 20 : 3 * needed);
        // Time for the reruns too.
        arguments.timeout +=
            is_nccl || arguments.runs_nccl ? 900s + std::chrono::ceil<std::chrono::seconds>(nccl_duration) : 0s;
    } else if (arguments.timeout <= (is_nccl ? nccl_duration : measure.duration.value_or(0s))) {
        throw Error(ExitCode::usage, "--timeout must be longer than --duration",
                    "leave it out, and it is derived from the duration");
    }
}

void complete_remote_shell(Arguments& arguments) {
    TransferOptions& options = arguments.transfer;
    RemoteShell& remote = options.remote;
    remote.pushes = remote.pushes || !remote.tarball.empty();
    remote.runs_nccl = arguments.command == Command::nccl;
    if (!remote.host.empty()) {
        // This refuses what a remote shell would misread, before any work is done.
        agent_command_line(remote, arguments.timeout);
    } else if (remote.pushes || !remote.shell.empty() || remote.agent != RemoteShell().agent ||
               !options.remote_gpus.empty() || !options.remote_nics.empty()) {
        throw Error(ExitCode::usage, "--rsh, --agent, --push, --far-gpu and --far-nic need a host",
                    "write: peermem-check " + std::string(name_of(arguments.command)) + " HOST");
    }
}

}  // namespace

void complete_transfer_options(Arguments& arguments) {
    TransferChoice& choice = arguments.transfer.choice;
    MeasureOptions& measure = arguments.measure;
    if (!arguments.paths.empty()) {
        choice.paths = arguments.paths;
        for (const Path path : arguments.check.required) {
            add_once(choice.paths, path);
        }
        arguments.check.required = choice.paths;
    }
    if (!arguments.sizes.empty()) {
        measure.sizes = arguments.sizes;
    } else if (measure.latency) {
        measure.sizes = {sizeof(uint64_t)};
    }
    choice.measure = measure;
    if (arguments.command == Command::cluster && std::max({arguments.paths.size(), choice.allocations.size(),
                                                           measure.operations.size(), measure.sizes.size()}) > 1) {
        throw Error(ExitCode::usage, "cluster takes only one path, allocation, operation and size",
                    "run it once for each");
    }
    complete_timeout(arguments);
    complete_remote_shell(arguments);
    arguments.nccl.redacts = arguments.redact && arguments.format == Format::markdown;
}

}  // namespace peermem
