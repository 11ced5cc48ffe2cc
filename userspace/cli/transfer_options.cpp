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
    if (arguments.timeout == 0s) {
        arguments.timeout = (is_cluster ? 600s : 180s) + (measure.duration ? needed + needed / 20 : 3 * needed);
    } else if (measure.duration && arguments.timeout <= *measure.duration) {
        throw Error(ExitCode::usage, "--timeout must be longer than --duration",
                    "leave it out, and it is derived from the duration");
    }
}

void complete_remote_command(Arguments& arguments) {
    TransferOptions& options = arguments.transfer;
    const RemoteShell& remote = arguments.remote;
    options.host = remote.host;
    if (!options.host.empty()) {
        options.command = agent_command_line(remote, arguments.timeout + 30s);
    } else if (!remote.shell.empty() || remote.agent != RemoteShell().agent || !options.remote_gpus.empty() ||
               !options.remote_nics.empty()) {
        throw Error(ExitCode::usage, "--rsh, --agent, --far-gpu and --far-nic need a host",
                    "write: peermem-check transfer HOST");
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
    complete_remote_command(arguments);
}

}  // namespace peermem
