#include "cli/command_line.hpp"

#include <bit>

#include "cli/examples.hpp"
#include "cli/option_values.hpp"
#include "os/layout.hpp"
#include "os/version.hpp"

namespace peermem {
namespace {

using Words = std::vector<std::string>;
using enum Command;

constexpr size_t help_column = 26;

// --help shows the first sentence of an option's description, and the manual page all of it.
class ShortHelp : public CLI::Formatter {
public:
    ShortHelp() { column_width(help_column); }

    std::string make_option(const CLI::Option* option, bool is_positional) const override {
        const std::string name =
            is_positional ? value_name_of(*option) : option->get_name(false, true) + " " + value_name_of(*option);
        const Words choices = choices_of(*option);
        return entry(name, first_sentence(option->get_description()) +
                               (choices.empty() ? "" : " One of: " + join(choices, ", ") + "."));
    }

    std::string make_subcommand(const CLI::App* command) const override {
        return entry(command->get_name(), first_sentence(command->get_description()));
    }

    std::string make_description(const CLI::App* command) const override {
        return wrapped("", command->get_description()) + "\n";
    }

private:
    static std::string entry(const std::string& name, const std::string& description) {
        std::string lead = "  " + name + "  ";
        lead.resize(std::max(lead.size(), help_column), ' ');
        return wrapped(lead, description);
    }
};

template <NamedEnum E>
Words names_in() {
    const auto names = names_of(E{});
    return {names.begin(), names.end()};
}

// It can be repeated, or given a list with commas.
CLI::Option* as_list(CLI::Option* option) {
    return option->delimiter(',')->allow_extra_args(false);
}

// An empty value counts as not given, as it comes from an unset shell variable.
template <class Read>
CLI::Option* add_value(CLI::App& app, const char* name, const char* value_name, const char* help, Read read) {
    const auto read_if_given = [read](const std::string& text) {
        if (!text.empty()) {
            read(text);
        }
    };
    return app.add_option_function<std::string>(name, read_if_given, help)->type_name(value_name);
}

template <class Read>
CLI::Option* add_values(CLI::App& app, const char* name, const char* value_name, const char* help, Read read) {
    const auto read_each = [read](const Words& values) { std::ranges::for_each(values, read); };
    return app.add_option_function<Words>(name, read_each, help)->type_name(value_name)->allow_extra_args(false);
}

template <NamedEnum E>
void add_choices(CLI::App& app, const char* name, const char* value_name, const char* help, std::vector<E>& target) {
    const auto replace_defaults = [&target](const Words& values) {
        target.clear();
        for (const auto& value : values) {
            add_once(target, from_name<E>(value).value());
        }
    };
    as_list(app.add_option_function<Words>(name, replace_defaults, help))
        ->type_name(value_name)
        ->check(CLI::IsMember(names_in<E>()));
}

template <class Number, class Target>
void add_number(CLI::App& app, const char* name, const char* value_name, const char* help, Target& target,
                Number min_value, Number max_value) {
    add_value(app, name, value_name, help, [=, &target](const std::string& text) {
        target = read_number<Number>(name, text, min_value, max_value);
    });
}

// Each function here declares a group of options, for each command that has them.
class Declarations {
public:
    explicit Declarations(Arguments& arguments) : arguments_(arguments) {}

    void time_limit(CLI::App& app) {
        constexpr unsigned max_seconds = 30 * 86400;
        app.add_option_function<unsigned>(
               "--timeout",
               [&timeout = arguments_.timeout](unsigned seconds) { timeout = std::chrono::seconds(seconds); },
               "Limit the time of the whole run. The default is 120 seconds, 1800 for sync and fix, and for transfer, "
               "nccl and cluster it depends on what is measured. The limit holds even if a driver call hangs; only "
               "loading "
               "and unloading a module may each take 30 seconds longer.")
            ->type_name("SECONDS")
            ->check(CLI::Range(1U, max_seconds).description(""));
    }

    void output(CLI::App& app, const Words& formats = names_in<Format>()) {
        auto* json = app.add_flag_callback(
            "--json", [&format = arguments_.format] { format = Format::json; }, "Print one JSON object.");
        add_value(app, "--format", "FORMAT", "Choose the format of the report.",
                  [&format = arguments_.format](const std::string& name) { format = from_name<Format>(name).value(); })
            ->check(CLI::IsMember(formats))
            ->excludes(json);
        app.add_option("-o,--output", arguments_.output,
                       "Write the report to this file. It is replaced atomically, keeps its mode and owner, and may "
                       "not be one of the inputs.")
            ->type_name("FILE");
        app.add_flag_callback(
            "--no-redact", [&redact = arguments_.redact] { redact = false; },
            "Keep host names, addresses and paths in a snapshot or in Markdown.");
        time_limit(app);
    }

    void devices(CLI::App& app) {
        CheckOptions& options = arguments_.check;
        as_list(app.add_option("--gpu", options.gpus,
                               "Use only this GPU, even if it is busy. Give a CUDA ordinal or a PCI address."))
            ->type_name("GPU");
        as_list(app.add_option("--nic", options.nics, "Use only this RDMA device."))->type_name("NIC");
        as_list(add_values(app, "--expect", "WHAT",
                           "Fail unless the machine has all of gpus=N,nics=N,rate=GBPS,ibgda,gdrcopy that you give. "
                           "The rate is that of each rail's port.",
                           [&options](const std::string& text) { read_expectation(text, options); }));
    }

    void policy(CLI::App& app) {
        Policy& target = arguments_.check.policy;
        add_values(app, "--ignore", "ID[:SUBJECT]", "Leave this finding out of the verdict.",
                   [&target](const std::string& text) {
                       std::ranges::move(read_finding_patterns(text), std::back_inserter(target.ignored));
                   });
        add_values(app, "--escalate", "ID[:SUBJECT]", "Make this warning an error.",
                   [&target](const std::string& text) {
                       std::ranges::move(read_finding_patterns(text), std::back_inserter(target.escalated));
                   });
        add_value(app, "--fail-on", "SEVERITY", "Fail on findings of this severity or higher. The default is error.",
                  [&target](const std::string& name) { target.warnings_fail = name == "warning"; })
            ->check(CLI::IsMember(Words{"error", "warning"}));
    }

    CLI::Option* requirement(CLI::App& app) {
        Words choices = names_in<Path>();
        choices.insert(choices.begin(), "gpudirect");
        const auto require = [&options = arguments_.check](const std::string& name) {
            if (const auto path = from_name<Path>(name)) {
                options.required.push_back(*path);
            } else {
                options.requires_gpudirect = true;
            }
        };
        return as_list(add_values(app, "--require", "PATH",
                                  "Fail unless this path is proved. gpudirect accepts peer-memory or dma-buf.",
                                  require))
            ->check(CLI::IsMember(choices));
    }

    CLI::Option* copied_root(CLI::App& app) {
        return add_value(app, "--root", "DIR", "Examine copies of /sys, /proc and /lib/modules in this directory.",
                         [&all = arguments_](const std::string& path) { all.source.root = all.symbols.root = path; })
            ->check(CLI::Validator(CLI::ExistingDirectory).description(""));
    }

    void offline_sources(CLI::App& app) {
        app.add_option_function<std::string>(
               "--from", [&source = arguments_.source](const std::string& file) { source.file = file; },
               "Examine a snapshot instead of this machine.")
            ->type_name("FILE")
            ->excludes(copied_root(app));
    }

    void offline_sources_to_compare(CLI::App& app) {
        const auto read = [&all = arguments_](const Words& files) {
            all.source.file = files.at(0);
            all.snapshots = files;
        };
        app.add_option_function<Words>("--from", read,
                                       "Examine a snapshot instead of this machine, or compare several. Like --root, "
                                       "it can prove nothing, so the check exits with 1 or 3.")
            ->type_name("FILE")
            ->excludes(copied_root(app));
    }

    void check_options(CLI::App& app) {
        auto* passive = app.add_flag("--passive", arguments_.check.passive,
                                     "Load no module, open no CUDA context and transfer no data. This is the health "
                                     "check for a busy node, and it exits with 0 unless there is an error.");
        app.add_flag_callback(
            "--no-load", [&load = arguments_.check.load] { load = false; }, "Do not load a module.");
        offline_sources_to_compare(app);
        auto* node =
            app.add_flag("--node", arguments_.check.whole_node,
                         "Like --passive, but for every device of the node, by sysfs alone. It opens none of them, "
                         "so it serves in a pod that has no GPU and no adapter of its own.")
                ->excludes("--from")
                ->excludes("--root");
        requirement(app)->excludes(passive)->excludes(node)->excludes("--from")->excludes("--root");
        devices(app);
        policy(app);
        output(app);
    }

    void measurement(CLI::App& app, bool takes_lists) {
        MeasureOptions& measure = arguments_.measure;
        Preferences& overrides = arguments_.transfer.overrides;
        add_choices(app, "--path", "PATH", "Test only this path, and fail unless it is proved.", arguments_.paths);
        add_choices(app, "--alloc", "KIND",
                    "Allocate GPU memory with cuMemAlloc (plain, the default) or cuMemCreate (vmm).",
                    arguments_.transfer.choice.allocations);
        add_choices(app, "--op", "OP", "Use this RDMA operation; the default is write.", measure.operations);
        as_list(add_values(app, "--size", "BYTES",
                           takes_lists ? "Set the message size (default 64K), a range such as 4K:1M, or sweep. A range "
                                         "takes each doubling, sweep is 2:8M, and the limit is 64M."
                                       : "Set the message size (default 64K). The limit is 64M.",
                           [&sizes = arguments_.sizes](const std::string& text) {
                               std::ranges::for_each(read_sizes(text), [&](uint32_t size) { add_once(sizes, size); });
                           }));
        add_value(app, "--duration", "TIME",
                  takes_lists ? "Measure for this long in total, in seconds or as in 10m or 2h."
                              : "Measure for this long in each round, in seconds or as in 10m or 2h.",
                  [&measure](const std::string& text) { measure.duration = read_duration(text); });
        add_number<uint32_t>(app, "--queues", "N", "Use this many queue pairs and threads for each rail.",
                             measure.streams, 1, max_streams);
        add_number<uint8_t>(app, "--gid-index", "N", "Use this entry of the GID table at both ends.",
                            overrides.gid_index, 0, UINT8_MAX);
        add_value(app, "--mtu", "BYTES", "Use at most this RDMA MTU.", [&overrides](const std::string& text) {
            overrides.mtu = read_number<uint16_t>("--mtu", text, 256, 4096);
            if (!std::has_single_bit(*overrides.mtu)) {
                throw invalid_value("--mtu", text, "give 256, 512, 1024, 2048 or 4096");
            }
        });
        add_number<uint16_t>(app, "--pkey", "KEY", "Use this InfiniBand partition key.", overrides.pkey, 1, UINT16_MAX);
        add_number<uint8_t>(app, "--sl", "N", "Use this service level; the default is NCCL_IB_SL, or 0.",
                            overrides.service_level, 0, 15);
        add_number<uint8_t>(app, "--tc", "N", "Use this traffic class; the default is NCCL_IB_TC, or 0.",
                            overrides.traffic_class, 0, UINT8_MAX);
        requirement(app);
        devices(app);
        policy(app);
        output(app);
    }

    CLI::Option* remote_machine(CLI::App& app) {
        RemoteShell& remote = arguments_.transfer.remote;
        auto* host = app.add_option("HOST", remote.host, "The remote machine, reached with ssh.")->type_name("HOST");
        app.add_option("--rsh", remote.shell,
                       "Reach HOST with this command instead of ssh. HOST replaces {}, or else goes before a final --, "
                       "or last.")
            ->type_name("COMMAND");
        auto* agent =
            app.add_option("--agent", remote.agent, "Run peermem-check from this path on HOST.")->type_name("PROGRAM");
        app.add_flag("--push", remote.pushes,
                     "Send this portable build to HOST, and remove it afterwards. It goes to a private directory "
                     "under /tmp.")
            ->excludes(agent);
        app.add_option("--push-tarball", remote.tarball, "Send this tarball of a portable build instead.")
            ->type_name("FILE")
            ->excludes(agent);
        return host;
    }

    void remote_devices(CLI::App& app) {
        as_list(app.add_option("--far-gpu", arguments_.transfer.remote_gpus,
                               "Use only this GPU of HOST, even if it is busy."))
            ->type_name("NAME");
        as_list(app.add_option("--far-nic", arguments_.transfer.remote_nics, "Use only this RDMA device of HOST."))
            ->type_name("NAME");
    }

    void transfer_options(CLI::App& app) {
        add_choices(app, "--direction", "WAY", "Measure only this direction.", arguments_.measure.directions);
        app.add_flag("--latency", arguments_.measure.latency,
                     "Measure latency, one message at a time. The default size is then 8 bytes.");
        remote_machine(app);
        remote_devices(app);
        measurement(app, true);
    }

    std::vector<CLI::Option*> collectives(CLI::App& app, const char* size_option) {
        constexpr uint32_t max_stall_seconds = 3600;
        NcclOptions& nccl = arguments_.nccl;
        add_number<uint32_t>(app, "--stall", "SECONDS",
                             "Take this long without progress for a hang. The default is 45, and NCCL's set-up gets "
                             "twice as long.",
                             nccl.collectives.stall_seconds, 1, max_stall_seconds);
        return {
            app.get_option("--stall"),
            add_value(app, "--library", "PATH",
                      "Open this libnccl.so.2. It can also be its directory, or a Python environment. Without it, "
                      "the active Python environment is searched, and then the loader's path.",
                      [&nccl](const std::string& path) { nccl.library = fs::absolute(path); }),
            add_values(app, "-x,--env", "NAME=VALUE", "Set this variable for the ranks on every machine.",
                       [&nccl](const std::string& text) { read_variable(text, nccl.environment); }),
            add_value(app, size_option, "BYTES",
                      "Set the largest size of a collective (default 1G). Each rank needs twice as much GPU memory.",
                      [&nccl, size_option](const std::string& text) {
                          nccl.collectives.bytes = read_collective_size(size_option, text);
                      }),
            app.add_option("--log", nccl.log_file, "Save NCCL's own log in this file.")->type_name("FILE")};
    }

    void nccl_options(CLI::App& app) {
        collectives(app, "--size");
        add_value(app, "--duration", "TIME", "Repeat the collectives for this long in total. The default is 3 seconds.",
                  [&options = arguments_.nccl.collectives](const std::string& text) {
                      options.milliseconds = static_cast<uint32_t>(read_duration(text).count());
                  });
        remote_machine(app);
        remote_devices(app);
        devices(app);
        policy(app);
        output(app);
    }

    void cluster_options(CLI::App& app) {
        auto* nccl = app.add_flag("--nccl", arguments_.runs_nccl,
                                  "Afterwards run NCCL's collectives on all nodes together, as the command nccl does.");
        for (auto* option : collectives(app, "--nccl-size")) {
            option->needs(nccl);
        }
        measurement(app, false);
    }

    void agent_options(CLI::App& app) {
        AgentRole& role = arguments_.agent_role;
        app.add_flag("--nccl", arguments_.runs_nccl,
                     "Also start NCCL's ranks, with the library that the caller names.");
        app.add_flag_callback(
            "--link", [&role] { role = AgentRole::link; }, "Serve as one end of fix HOST, as root.");
        app.add_flag_callback(
            "--link-guard", [&role] { role = AgentRole::link_guard; },
            "Take back an unconfirmed link once that end has gone.");
        time_limit(app);
    }

    void symbols_options(CLI::App& app) {
        SymbolsOptions& options = arguments_.symbols;
        app.add_option_function<std::string>(
               "--kernel", [&options](const std::string& name) { options.kernel = name; },
               "Examine this installed kernel instead of the running one.")
            ->type_name("KVER");
        app.add_option_function<std::string>(
               "--write-build-inputs", [&options](const std::string& path) { options.build_inputs = path; },
               "Write the files that the module's Makefile needs to this directory.")
            ->type_name("DIR");
        copied_root(app);
        output(app);
    }

    // A hook prints no report.
    CLI::Option* hook(CLI::App& app, const char* help) {
        auto* flag = app.add_flag("--hook", arguments_.hook, help);
        output(app);
        return flag->excludes("--json")->excludes("--format")->excludes("--output")->excludes("--no-redact");
    }

    void sync_options(CLI::App& app) {
        auto* dry_run = app.add_flag("--dry-run", arguments_.dry_run, "Only show what would be done.");
        hook(app,
             "Run as a package hook. It prints only changes, does not repeat a failed build, honours "
             "/etc/dkms/no-autoinstall, and always exits with 0.")
            ->excludes(dry_run);
    }

    void load_options(CLI::App& app) {
        operands(app, "PARAMETER", "A module parameter, as NAME=VALUE.");
        hook(app,
             "Run from the boot unit or the modprobe rule. It prints only a failure, and loads neither our module "
             "after a failed test nor one that the administrator has forbidden.");
    }

    void fix_options(CLI::App& app) {
        FixOptions& options = arguments_.fix;
        app.add_flag("--dry-run", options.dry_run, "Only show what would be done.");
        app.add_flag("-y,--yes", options.yes, "Do not ask for confirmation.");
        auto* acs = app.add_flag("--acs", options.acs,
                                 "Also turn off ACS redirection between GPUs and adapters, until the next boot. This "
                                 "weakens isolation. It is refused in a virtual machine or a container, with VFIO or "
                                 "Data Direct, and while a GPU is in use.");
        app.add_flag("--undo", options.undo,
                     "Revert every change that fix has made. With HOST, revert the link to it on both machines.")
            ->excludes(acs);
        remote_machine(app)->excludes(acs);
        output(app);
    }

    CLI::Option* operands(CLI::App& app, const char* name, const char* help) {
        return app.add_option(name, arguments_.operands, help)->type_name(name);
    }

private:
    Arguments& arguments_;
};

std::string footer_of(Command command) {
    std::string text;
    for (const auto& example : examples()) {
        if (example.command == command) {
            text += std::string("  # ") + example.purpose + "\n  " + example.line + "\n";
        }
    }
    return (text.empty() ? "" : "Examples:\n" + text + "\n") +
           (command == check ? "Exit status: 0 passed, 1 failed, 2 wrong usage or unreadable input, 3 not proved.\n"
                               "For a command's options, run: peermem-check help COMMAND"
                             : "For more, see: man peermem-check");
}

}  // namespace

std::string value_name_of(const CLI::Option& option) {
    const std::string name = option.get_type_name();
    return option.get_items_expected_max() == 0 ? "" : name.substr(0, name.find(":{"));
}

// CLI11 appends them to the type name, as in PATH:{a,b}.
Words choices_of(const CLI::Option& option) {
    const std::string name = option.get_type_name();
    const size_t start = name.find(":{");
    const std::string list = start == std::string::npos ? "" : name.substr(start + 2, name.size() - start - 3);
    const auto choices = split(list, ',');
    return {choices.begin(), choices.end()};
}

std::unique_ptr<CLI::App> declare_command_line(Arguments& arguments) {
    auto root = std::make_unique<CLI::App>(
        "Proves with a verified transfer that GPUDirect RDMA works, or names the cause.", program_name);
    const std::string version_line = std::string(program_name) + " " + std::string(version);
    root->formatter(std::make_shared<ShortHelp>());
    root->get_formatter()->label("SUBCOMMAND", "COMMAND");
    root->get_formatter()->label("Positionals", "Arguments");
    root->set_help_flag("-h,--help", "Show this help.");
    root->set_version_flag("--version", version_line)->description("Show the version.");
    root->require_subcommand(0, 1);
    root->footer(footer_of(check));
    const auto add = [&](Command command, const char* description) -> CLI::App& {
        auto* app = root->add_subcommand(std::string(name_of(command)), description)
                        ->group("Commands")
                        ->footer(footer_of(command));
        app->set_version_flag("--version", version_line)->group("");
        return *app;
    };

    Declarations declare(arguments);
    declare.check_options(*root);
    declare.transfer_options(
        add(transfer,
            "Measure and verify every path, in loopback or with a second machine. All rails run at once. "
            "It loads no module."));
    declare.nccl_options(
        add(nccl,
            "Run and verify NCCL's collectives, on this machine's GPUs or with a second machine. It reports their "
            "bandwidth "
            "and the route that NCCL took, and narrows a failure down by changing one setting at a time."));
    declare.cluster_options(
        add(cluster,
            "Test every node and rail, under mpirun or srun. It locates the faulty node, adapter or "
            "direction, and rank 0 prints the report."));

    CLI::App& explain_app =
        add(Command::explain,
            "Find the cause of a failure in logs, or in the output of lspci -vvv or ibstat. It reads logs of NCCL, "
            "PyTorch, UCX, NVSHMEM, libfabric, launchers, perftest, the kernel and DKMS. It exits with 3 if it "
            "recognises nothing, or cannot explain a failure.");
    declare.operands(explain_app, "FILE", "A log, a directory, a tar or zip archive, or - for standard input.")
        ->required();
    declare.policy(explain_app);
    declare.output(explain_app);

    CLI::App& topo_app =
        add(topo, "Draw the PCIe tree of GPUs and adapters. It shows links, ACS, faults and the expected bandwidth.");
    declare.offline_sources(topo_app);
    declare.devices(topo_app);
    declare.policy(topo_app);
    declare.output(topo_app);

    declare.fix_options(
        add(fix,
            "Show the safe fixes, ask, apply them, and check again. It can build and load the module, and "
            "remove the limit on locked memory. With HOST it sets up the RDMA link to that machine instead: "
            "addresses, MTU and NCCL's settings."));
    declare.symbols_options(
        add(symbols,
            "Show which modules export the needed symbols, and whether their versions match. It exits "
            "with 1 if the kernel has no peer-memory module that would load."));
    declare.sync_options(
        add(sync, "Build, rebuild or remove our module for every installed kernel. It uses DKMS, and loads nothing."));
    declare.load_options(
        add(load, "Load a peer-memory module, or say why the kernel refuses it. It does not test the path."));
    declare.output(add(unload, "Unload our module. NVIDIA's is left alone."));

    CLI::App& snapshot_app =
        add(snapshot,
            "Save the state of this machine as one redacted JSON file. It has all that the rules read, "
            "and --from examines it.");
    declare.offline_sources(snapshot_app);
    declare.output(snapshot_app, {"text", "json"});

    declare
        .operands(
            add(run,
                "Run a program with the dma-buf bridge, for kernels without the peer-memory API. The bridge registers "
                "CUDA device memory as a dma-buf when ibv_reg_mr fails. PEERMEM_BRIDGE_DEBUG=1 makes it "
                "log what it does."),
            "PROGRAM", "The program and its arguments, after --.")
        ->required();
    declare.operands(add(help, "Show a command's options, with examples."), "COMMAND", "The command.")->expected(0, 1);
    declare.agent_options(add(agent, "Serve as the remote end of another command, which starts it over ssh."));
    return root;
}

}  // namespace peermem
