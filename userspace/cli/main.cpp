#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "cli/arguments.hpp"
#include "os/output.hpp"
#include "os/printable.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

bool redacts(const Arguments& arguments) {
    return arguments.redact && arguments.format == Format::markdown;
}

std::optional<CommandResult> dispatch(const Arguments& arguments, const Deadline& deadline) {
    switch (arguments.command) {
    case Command::symbols:
        return symbols_command(arguments.symbols);
    case Command::sync:
        return sync_command(arguments.dry_run, deadline);
    case Command::load:
        return load_command({false, join(arguments.operands, " ")}, deadline);
    case Command::unload:
        return unload_command(deadline);
    case Command::topo:
        return topo_command(arguments.source, arguments.check, redacts(arguments), deadline);
    case Command::transfer:
        return transfer_command(arguments.transfer, arguments.check, deadline);
    case Command::cluster:
        return cluster_command(arguments.transfer, arguments.runs_nccl ? &arguments.nccl : nullptr, arguments.check,
                               deadline);
    case Command::nccl:
        return nccl_command(arguments.nccl, arguments.transfer, arguments.check, deadline);
    case Command::fix:
        return arguments.transfer.remote.host.empty() ? fix_command(arguments.fix, deadline)
                                                      : fix_link_command(arguments.fix, arguments.transfer, deadline);
    case Command::explain:
        return explain_command(arguments.operands, arguments.check, redacts(arguments), deadline);
    default:
        if (arguments.check.whole_node) {
            return node_command(arguments.check, deadline);
        }
        if (arguments.snapshots.size() > 1) {
            return fleet_command(arguments.snapshots, arguments.check, redacts(arguments), deadline);
        }
        return arguments.source.is_offline() ? diagnose_offline(observe(arguments.source, deadline), arguments.check)
                                             : check_command(arguments.check, deadline);
    }
}

// See no-color.org.
bool wants_colour(const Arguments& arguments) {
    const auto variable = [](const char* name) {
        return std::string_view(getenv(name) != nullptr ? getenv(name) : "");
    };
    return (arguments.output.empty() || arguments.output == "-") && isatty(STDOUT_FILENO) != 0 &&
           variable("NO_COLOR").empty() && variable("TERM") != "dumb";
}

std::string render(const Report& report, const Arguments& arguments) {
    switch (arguments.format) {
    case Format::json:
        return to_json(report);
    case Format::markdown:
        return arguments.redact ? to_redacted_markdown(report) : to_markdown(report);
    case Format::prometheus:
        return to_prometheus(report);
    case Format::line:
        return to_line(report);
    default:
        return to_text(report, {{}, wants_colour(arguments) ? Colour::on : Colour::off});
    }
}

// Only for the formats that programs read, since those must not be left with the last run's report.
std::optional<std::string> render(const Error& error, Format format) {
    switch (format) {
    case Format::json:
        return to_json(error);
    case Format::prometheus:
        return to_prometheus(error);
    case Format::line:
        return to_line(error);
    default:
        return std::nullopt;
    }
}

// Even a run that has used up its time leaves a reader a moment.
void deliver(const std::string& text, const Arguments& arguments, const Deadline& deadline) {
    write_output(arguments.output, text,
                 Deadline(std::max<Deadline::Clock::duration>(deadline.remaining(), std::chrono::seconds(1))));
}

bool output_is_an_input(const Arguments& arguments) {
    return std::ranges::any_of(arguments.inputs,
                               [&](const auto& input) { return would_replace(arguments.output, input); });
}

ExitCode run(const Arguments& arguments) {
    const Deadline deadline(arguments.timeout);
    if (arguments.command == Command::agent) {
        if (arguments.agent_role == AgentRole::transfer) {
            return agent_command(arguments.runs_nccl, deadline);
        }
        return arguments.agent_role == AgentRole::link ? link_agent_command(deadline) : link_guard_command(deadline);
    }
    if (arguments.hook && arguments.command == Command::load) {
        return load_from_hook(join(arguments.operands, " "), deadline);
    }
    if (arguments.hook) {
        sync_from_hook(deadline);
        return ExitCode::success;
    }
    // A snapshot may replace the one that it was made from: that redacts it in place.
    if (arguments.command == Command::snapshot) {
        deliver(snapshot_command(arguments.source, arguments.redact, deadline), arguments, deadline);
        return ExitCode::success;
    }
    if (output_is_an_input(arguments)) {
        throw Error(ExitCode::usage, "the report would replace " + arguments.output + ", which is its input",
                    "give -o another file");
    }
    const auto result = dispatch(arguments, deadline);
    if (!result) {
        return ExitCode::success;
    }
    deliver(render(make_report(*result), arguments), arguments, deadline);
    return result->diagnosis.exit_code;
}

int report_error(const Error& error, const Arguments& arguments) {
    fprintf(stderr, "peermem-check: %s; %s\n", printable(error.what()).c_str(), printable(error.next_step()).c_str());
    try {
        if (const auto text = render(error, arguments.format); text && !output_is_an_input(arguments)) {
            deliver(*text, arguments, Deadline(std::chrono::seconds(0)));
        }
    } catch (const std::system_error&) {
        return static_cast<int>(error.code());
    }
    return static_cast<int>(error.code());
}

}  // namespace
}  // namespace peermem

int main(int argc, char** argv) {
    using namespace peermem;
    Arguments arguments;
    try {
        reserve_standard_streams();
        if (!parse_arguments(argc, argv, arguments)) {
            return 0;
        }
        return arguments.command == Command::run ? run_command(arguments.operands) : static_cast<int>(run(arguments));
    } catch (const Error& error) {
        return report_error(error, arguments);
    } catch (const std::bad_alloc&) {
        return report_error({ExitCode::unproven, "out of memory", "free some memory, then run the command again"},
                            arguments);
    } catch (const std::exception& error) {
        return report_error({ExitCode::unproven, error.what(), "fix that, then run the command again"}, arguments);
    }
}
