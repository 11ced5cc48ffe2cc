#include "cli/arguments.hpp"

#include <fmt/core.h>

#include <CLI/CLI.hpp>

#include "cli/transfer_flags.hpp"
#include "machine/modules/names.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

constexpr unsigned max_timeout = 30 * 86400;

Error wrong_usage(const std::string& cause, const std::string& next_step = "see peermem-check --help") {
    return {ExitCode::usage, cause, next_step};
}

template <NamedEnum E>
CLI::Validator one_of() {
    const auto names = names_of(E{});
    return CLI::IsMember(std::vector<std::string>(names.begin(), names.end()));
}

void read_expectation(const std::string& entry, CheckOptions& options) {
    const size_t equals = std::min(entry.find('='), entry.size());
    const auto count = parse_number<unsigned>(entry.substr(std::min(equals + 1, entry.size())));
    const std::string what = entry.substr(0, equals);
    if (!count || (what != "gpus" && what != "nics")) {
        throw wrong_usage("--expect cannot take '" + entry + "'", "write it as --expect gpus=8,nics=8");
    }
    (what == "gpus" ? options.expected_gpus : options.expected_nics) = *count;
}

Ignored read_ignored(const std::string& entry) {
    const size_t colon = std::min(entry.find(':'), entry.size());
    const auto id = from_name<Id>(entry.substr(0, colon));
    if (!id) {
        throw wrong_usage("no finding has the id '" + entry.substr(0, colon) + "'", "give one that a report shows");
    }
    const std::string subject = entry.substr(std::min(colon + 1, entry.size()));
    const auto address = PciAddress::parse(subject);
    return {*id, address ? address->text() : subject};
}

// CLI11 would list beside each option all those that it excludes.
class PlainHelp : public CLI::Formatter {
public:
    std::string make_option_opts(const CLI::Option* option) const override {
        const std::string kind = option->get_type_name();
        return option->get_items_expected_max() == 0 ? "" : " " + kind.substr(0, kind.find(":{"));
    }
};

class Parser {
public:
    explicit Parser(Arguments& arguments) : arguments_(arguments) {
        app_.formatter(std::make_shared<PlainHelp>());
        app_.set_version_flag("--version", "peermem-check " + std::string(version));
        app_.footer("Exit status: 0 proved, 1 faulty, 2 wrong usage, 3 unproven. See peermem-check(8).");
        app_.require_subcommand(0, 1);
        app_.fallthrough();
        declare_output();
        declare_check();
        declare_fleet();
        declare_commands();
        declare_transfers();
    }

    bool parse(int argc, char** argv) {
        // All that follows belongs to the program, whatever it looks like.
        if (argc > 3 && argv[1] == name_of(run) && argv[2] == std::string_view("--")) {
            arguments_.command = run;
            arguments_.operands.assign(argv + 3, argv + argc);
            return true;
        }
        try {
            app_.parse(argc, argv);
        } catch (const CLI::Success& help) {
            app_.exit(help);
            return false;
        } catch (const CLI::ParseError& error) {
            settle_command();
            const auto unknown = app_.remaining();
            const bool is_command = app_.get_subcommands().empty() && !unknown.empty() && !unknown[0].starts_with('-');
            throw wrong_usage(is_command ? "there is no command '" + unknown[0] + "'" : error.what());
        }
        settle_command();
        refuse_what_would_be_ignored();
        for (const auto& [option, commands] : restricted_) {
            if (option->count() > 0 && std::count(commands.begin(), commands.end(), arguments_.command) == 0) {
                throw wrong_usage(option->get_name() + " does not go with " + std::string(name_of(arguments_.command)));
            }
        }
        settle_values();
        return true;
    }

private:
    using enum Command;

    CLI::Option* only_for(std::vector<Command> commands, CLI::Option* option) {
        restricted_.emplace_back(option, std::move(commands));
        return option;
    }

    CLI::Option* add_list(const char* name, std::vector<std::string>& values, const char* kind, const char* help,
                          CLI::App* command = nullptr) {
        CLI::App& owner = command != nullptr ? *command : app_;
        return owner.add_option(name, values, help)->type_name(kind)->delimiter(',')->allow_extra_args(false);
    }

    void declare_output() {
        auto* json = app_.add_flag("--json", json_, "Print one JSON object");
        app_.add_option("--format", format_, "text, json, markdown or prometheus")
            ->type_name("FORM")
            ->check(one_of<Format>().description(""))
            ->excludes(json);
        app_.add_option("-o,--output", arguments_.output, "Replace this file with the report, in one step")
            ->type_name("FILE");
        app_.add_flag("--no-redact", no_redact_, "Keep names and addresses in a snapshot or in Markdown");
        app_.add_option("--timeout", timeout_,
                        "Limit for the whole run (default 120, and more for the commands that need it)")
            ->type_name("SECONDS")
            ->check(CLI::Range(1U, max_timeout).description(""));
    }

    void declare_check() {
        app_.option_defaults()->group("Options of the check");
        CheckOptions& options = arguments_.check;
        auto* passive = app_.add_flag("--passive", options.passive, "Load nothing, open no CUDA context, move no data");
        only_for({check}, passive);
        only_for({check}, app_.add_flag("--no-load", no_load_, "Do not load the module"));
        auto* require = only_for({check, transfer, cluster},
                                 add_list("--require", required_, "PATH",
                                          "It must be proved: gpudirect, peer-memory, dma-buf, pinned-host or host"))
                            ->check(CLI::IsMember({"gpudirect", "peer-memory", "dma-buf", "pinned-host", "host"}))
                            ->excludes(passive);
        only_for(
            {check, topo, transfer, cluster},
            add_list("--gpu", options.gpus, "GPU", "Only this GPU, even if it is busy: an ordinal or a PCI address"));
        only_for({check, topo, transfer, cluster}, add_list("--nic", options.nics, "NAME", "Only this RDMA device"));
        auto* from = only_for({check, topo, snapshot}, app_.add_option("--from", file_, "Judge a snapshot"))
                         ->type_name("FILE")
                         ->excludes(require);
        only_for({check, topo, snapshot, symbols},
                 app_.add_option("--root", root_, "Judge a copied /sys, /proc and /lib/modules"))
            ->type_name("DIR")
            ->check(CLI::Validator(CLI::ExistingDirectory).description(""))
            ->excludes(require)
            ->excludes(from);
    }

    void declare_fleet() {
        app_.option_defaults()->group("Options for fleets");
        only_for({check, topo, transfer, cluster},
                 add_list("--expect", expected_, "gpus=N,nics=N", "Make fewer an error"));
        // No commas here, since a subject can have them.
        only_for({check, topo, explain, transfer, cluster},
                 app_.add_option("--ignore", ignored_, "Leave this finding out"))
            ->type_name("ID[:SUBJECT]")
            ->allow_extra_args(false);
        only_for({check, topo, explain, transfer, cluster},
                 app_.add_option("--fail-on", fail_on_, "error, or warning to make those faults too"))
            ->type_name("SEVERITY")
            ->check(CLI::IsMember({"error", "warning"}));
        app_.option_defaults()->group("Options");
    }

    CLI::App* add(Command command, const char* help) {
        return app_.add_subcommand(std::string(name_of(command)), help)
            ->footer("For the options that commands share, and the exit status, see peermem-check --help.");
    }

    void declare_commands() {
        auto* command = add(symbols, "Show who exports each needed symbol, and whether the modules agree");
        command
            ->add_option_function<std::string>(
                "--kernel", [this](const auto& name) { arguments_.symbols.kernel = name; },
                "Another installed kernel than the running one")
            ->type_name("KVER");
        command
            ->add_option_function<std::string>(
                "--write-build-inputs", [this](const auto& name) { arguments_.symbols.build_inputs = name; },
                "Write what the module's build needs")
            ->type_name("DIR");

        command = add(sync, "Build, rebuild or remove the module for every installed kernel");
        auto* dry_run = command->add_flag("--dry-run", arguments_.dry_run, "Only show what would be done");
        command
            ->add_flag("--hook", arguments_.hook, "For package hooks: brief, no retry of a failed build, always exit 0")
            ->excludes(dry_run);

        command = add(load, "Load the module, or say why the kernel refuses");
        command->add_flag("--hook", arguments_.hook, "For boot and modprobe: brief, and not ours after a failed proof");
        command->add_option("parameter", arguments_.operands, "Module parameters")->type_name("NAME=VALUE");
        add(unload, "Unload our module");
        add(topo, "Draw the PCIe tree of GPUs and adapters, with links, ACS and the rate to expect");

        command = add(fix, "Show the safe remedies, ask, apply them, and check again");
        command->add_flag("--dry-run", arguments_.fix.dry_run, "Only show what would be done");
        command->add_flag("-y,--yes", arguments_.fix.yes, "Do not ask");
        auto* acs = command->add_flag("--acs", arguments_.fix.acs, "Also clear ACS redirects, which weakens isolation");
        command->add_flag("--undo", arguments_.fix.undo, "Put back what fix has changed")->excludes(acs);

        add(run, "Run a program with the dma-buf bridge, for kernels with no peer-memory API")
            ->add_option("program", arguments_.operands, "With its arguments, as in: run -- PROGRAM ARGUMENT...")
            ->type_name("PROGRAM")
            ->required();
        add(snapshot, "Print the machine as one redacted JSON file");
        add(explain, "Name the cause from logs, or from the text of lspci -vvv")
            ->add_option("file", arguments_.operands, "A file, or - for standard input")
            ->type_name("FILE")
            ->required();
    }

    void declare_measurement(CLI::App* command) {
        const auto add_value = [&](const char* name, std::string& value, const char* kind, const char* help) {
            command->add_option(name, value, help)->type_name(kind);
        };
        add_list("--path", flags_.paths, "PATH", "peer-memory, dma-buf, pinned-host or host; it must then be proved",
                 command);
        add_list("--alloc", flags_.allocations, "KIND", "plain (cuMemAlloc, the default) or vmm (cuMemCreate)",
                 command);
        add_list("--op", flags_.operations, "OP", "write (the default), read or send", command);
        add_list("--size", flags_.sizes, "BYTES", "Of a message (default 64K); or a range such as 2:8M; or sweep",
                 command);
        add_value("--duration", flags_.duration, "TIME",
                  "Seconds, 10m or 2h, for all measurements together; in a cluster, for each round");
        add_value("--queues", flags_.queues, "N", "Queue pairs and threads for each rail");
        add_value("--gid-index", flags_.gid_index, "N", "This slot of both GID tables");
        add_value("--mtu", flags_.mtu, "BYTES", "At most this RDMA MTU");
        add_value("--pkey", flags_.pkey, "KEY", "This InfiniBand partition");
        add_value("--sl", flags_.service_level, "N", "The service level (default NCCL_IB_SL, or 0)");
        add_value("--tc", flags_.traffic_class, "N", "The traffic class (default NCCL_IB_TC, or 0)");
    }

    void declare_transfers() {
        auto* command = add(transfer, "Measure and verify every path, in loopback or with a second machine");
        command->add_option("host", flags_.remote.host, "The other machine")->type_name("HOST");
        declare_measurement(command);
        add_list("--direction", flags_.directions, "WAY", "Only out or only in", command);
        command->add_flag("--latency", flags_.latency, "One message at a time, with percentiles (default size 8)");
        command->add_option("--rsh", flags_.remote.shell, "What reaches HOST in place of ssh; {} stands for HOST")
            ->type_name("COMMAND");
        command->add_option("--agent", flags_.remote.agent, "Where peermem-check is on HOST")->type_name("PATH");
        add_list("--far-gpu", arguments_.transfer.remote_gpus, "GPU", "Only this GPU of HOST, even if it is busy",
                 command);
        add_list("--far-nic", arguments_.transfer.remote_nics, "NAME", "Only this RDMA device of HOST", command);

        declare_measurement(add(cluster, "Under mpirun or srun: test every node and rail, and locate what is bad"));
        add(agent, "The far end of transfer, which starts it");
    }

    // All that a complaint about the rest needs: its format, and the inputs that it must not replace.
    void settle_command() {
        arguments_.format = app_.count("--json") > 0 ? Format::json : from_name<Format>(format_).value_or(Format::text);
        for (const auto* command : app_.get_subcommands()) {
            arguments_.command = from_name<Command>(command->get_name()).value();
        }
        if (app_.count("--from") > 0) {
            arguments_.source.file = app_.get_option("--from")->results().back();
        }
    }

    void refuse_what_would_be_ignored() {
        const Command command = arguments_.command;
        const std::string name = std::string(name_of(command)) + (arguments_.hook ? " --hook" : "");
        const bool has_report = command != run && command != agent && !arguments_.hook;
        for (const char* option : {"--json", "--format", "--output", "--no-redact"}) {
            if (!has_report && app_.count(option) > 0) {
                arguments_.format = Format::text;
                throw wrong_usage(fmt::format("{} does not go with {}, which prints no report", option, name));
            }
        }
        if (command == run && app_.count("--timeout") > 0) {
            throw wrong_usage("--timeout does not go with run", "put timeout(1) before the program");
        }
        if (command == snapshot && (arguments_.format == Format::markdown || arguments_.format == Format::prometheus)) {
            arguments_.format = Format::text;
            throw wrong_usage("a snapshot is always JSON", "for a report in that format, leave out the word snapshot");
        }
    }

    void settle_values() {
        CheckOptions& options = arguments_.check;
        arguments_.redact = !no_redact_;
        options.load = !no_load_;
        options.policy.warnings_fail = fail_on_ == "warning";
        if (app_.count("--root") > 0) {
            arguments_.source.root = arguments_.symbols.root = root_;
        }
        for (const auto& name : required_) {
            if (const auto path = from_name<Path>(name)) {
                options.required.push_back(*path);
            } else {
                options.requires_gpudirect = true;
            }
        }
        arguments_.timeout = std::chrono::seconds(timeout_);
        if (arguments_.command == transfer || arguments_.command == cluster) {
            settle_transfer(flags_, arguments_);
        } else if (timeout_ == 0) {
            arguments_.timeout =
                std::chrono::seconds(arguments_.command == sync || arguments_.command == fix ? 1800 : 120);
        }
        for (const auto& entry : expected_) {
            read_expectation(entry, options);
        }
        for (const auto& entry : ignored_) {
            // Before a subject begins, a comma parts ids.
            for (const auto one : contains(entry, ":") ? std::vector<std::string_view>{entry} : split(entry, ',')) {
                options.policy.ignored.push_back(read_ignored(std::string(one)));
            }
        }
    }

    Arguments& arguments_;
    CLI::App app_{"Proves with a verified transfer that GPUDirect RDMA works, or names the cause.", "peermem-check"};
    std::vector<std::pair<const CLI::Option*, std::vector<Command>>> restricted_;
    TransferFlags flags_;
    unsigned timeout_ = 0;
    bool json_ = false;
    bool no_redact_ = false;
    bool no_load_ = false;
    std::string format_;
    std::string file_;
    std::string root_;
    std::string fail_on_;
    std::vector<std::string> required_;
    std::vector<std::string> expected_;
    std::vector<std::string> ignored_;
};

}  // namespace

bool parse_arguments(int argc, char** argv, Arguments& arguments) {
    return Parser(arguments).parse(argc, argv);
}

}  // namespace peermem
