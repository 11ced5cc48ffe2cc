#include <CLI/CLI.hpp>
#include <cstdio>

#include "cli/commands.hpp"
#include "machine/names.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

constexpr unsigned check_seconds = 120;
constexpr unsigned sync_seconds = 1800;
constexpr unsigned longest_timeout = 86400;

struct Arguments {
    bool json = false;
    unsigned timeout = 0;
    bool no_load = false;
    std::vector<std::string> required;
    CheckOptions check;
    std::string kernel;
    std::string root = "/";
    std::string build_inputs;
    bool dry_run = false;
    bool hook = false;
    std::vector<std::string> parameters;
};

void declare_check(CLI::App& app, Arguments& arguments) {
    const std::string group = "Options of the check";
    auto* passive =
        app.add_flag("--passive", arguments.check.passive, "Load nothing, open no CUDA context, move no data")
            ->group(group);
    app.add_flag("--no-load", arguments.no_load, "Do not load the module")->group(group);
    const auto add_list = [&](const char* name, std::vector<std::string>& values, const char* kind, const char* help) {
        return app.add_option(name, values, help)
            ->type_name(kind)
            ->delimiter(',')
            ->allow_extra_args(false)
            ->group(group);
    };
    add_list("--require", arguments.required, "PATH", "Make it an error if this path is not proved")
        ->check(CLI::IsMember({"gpudirect", "peer-memory", "pinned-host", "host"}))
        ->excludes(passive);
    add_list("--gpu", arguments.check.gpus, "GPU",
             "Test only this GPU, even if it is busy: an ordinal or a PCI address");
    add_list("--nic", arguments.check.nics, "NAME", "Use only this RDMA device");
}

void declare(CLI::App& app, Arguments& arguments) {
    app.set_version_flag("--version", "peermem-check " + std::string(version));
    app.add_flag("--json", arguments.json, "Print one JSON object");
    app.add_option("--timeout", arguments.timeout, "Limit for the whole run (default 120; for sync 1800)")
        ->type_name("SECONDS")
        ->check(CLI::Range(1U, longest_timeout).description(""));
    declare_check(app, arguments);
    app.footer("Exit status: 0 proved, 1 faulty, 2 wrong usage, 3 unproven. See peermem-check(8).");
    app.require_subcommand(0, 1);
    app.fallthrough();

    auto* symbols = app.add_subcommand("symbols", "Show who exports each needed symbol, and whether the modules agree");
    symbols->add_option("--kernel", arguments.kernel, "Another installed kernel than the running one")
        ->type_name("KVER");
    symbols->add_option("--root", arguments.root, "Read a copied or mounted system")->check(CLI::ExistingDirectory);
    symbols->add_option("--write-build-inputs", arguments.build_inputs, "Write what the module's build needs")
        ->type_name("DIR");
    auto* sync = app.add_subcommand("sync", "Build, rebuild or remove the module for every installed kernel");
    auto* dry_run = sync->add_flag("--dry-run", arguments.dry_run, "Only show what would be done");
    sync->add_flag("--hook", arguments.hook, "For package hooks: brief, no retry of a failed build, always exit 0")
        ->excludes(dry_run);
    auto* load = app.add_subcommand("load", "Load the module, or say why the kernel refuses");
    load->add_flag("--hook", arguments.hook, "For boot and modprobe: brief, and not ours after a failed proof");
    load->add_option("parameter", arguments.parameters, "Module parameters")->type_name("NAME=VALUE");
    app.add_subcommand("unload", "Unload our module");
}

void parse(CLI::App& app, int argc, char** argv) {
    try {
        app.parse(argc, argv);
    } catch (const CLI::Success&) {
        throw;
    } catch (const CLI::ParseError& error) {
        throw Error(ExitCode::usage, error.what(), "see peermem-check --help");
    }
    for (const char* option : {"--passive", "--no-load", "--require", "--gpu", "--nic"}) {
        if (app.count(option) > 0 && !app.get_subcommands().empty()) {
            throw Error(ExitCode::usage,
                        std::string(option) + " belongs to the check, not to " + app.get_subcommands()[0]->get_name(),
                        "see peermem-check --help");
        }
    }
}

Report dispatch(const CLI::App& app, Arguments arguments, const Deadline& deadline) {
    if (app.got_subcommand("symbols")) {
        const auto* symbols = app.get_subcommand("symbols");
        SymbolsOptions options;
        options.root = arguments.root;
        if (symbols->count("--kernel") > 0) {
            options.kernel = arguments.kernel;
        }
        if (symbols->count("--write-build-inputs") > 0) {
            options.build_inputs = arguments.build_inputs;
        }
        return symbols_command(options);
    }
    if (app.got_subcommand("sync")) {
        return sync_command(arguments.dry_run, deadline);
    }
    if (app.got_subcommand("load")) {
        return load_command({false, join(arguments.parameters, " ")}, deadline);
    }
    if (app.got_subcommand("unload")) {
        return unload_command(deadline);
    }
    arguments.check.load = !arguments.no_load;
    for (const auto& name : arguments.required) {
        // Peer memory is the one GPUDirect path that can be proved.
        arguments.check.required.push_back(name == "gpudirect" ? Path::peer_memory : from_name<Path>(name).value());
    }
    return check_command(arguments.check, deadline);
}

ExitCode run(int argc, char** argv, Arguments& arguments) {
    CLI::App app("Proves with a verified transfer that GPUDirect RDMA works, or names the cause.", "peermem-check");
    declare(app, arguments);
    try {
        parse(app, argc, argv);
    } catch (const CLI::Success& help) {
        app.exit(help);
        return ExitCode::success;
    }

    const unsigned usual = app.got_subcommand("sync") ? sync_seconds : check_seconds;
    const Deadline deadline(std::chrono::seconds(arguments.timeout > 0 ? arguments.timeout : usual));
    if (arguments.hook && app.got_subcommand("load")) {
        return load_from_hook(join(arguments.parameters, " "), deadline);
    }
    if (arguments.hook) {
        sync_from_hook(deadline);
        return ExitCode::success;
    }
    const Report report = dispatch(app, arguments, deadline);
    if (fputs((arguments.json ? to_json(report) : to_text(report)).c_str(), stdout) < 0 || fflush(stdout) != 0) {
        throw_errno("writing the report");
    }
    return report.judgement.exit_code;
}

ExitCode complain(const Error& error, bool json) {
    fprintf(stderr, "peermem-check: %s; %s\n", printable(error.what()).c_str(), printable(error.next_step()).c_str());
    if (json) {
        fputs(to_json(error).c_str(), stdout);
    }
    return error.code();
}

}  // namespace
}  // namespace peermem

int main(int argc, char** argv) {
    using namespace peermem;
    Arguments arguments;
    try {
        return static_cast<int>(run(argc, argv, arguments));
    } catch (const Error& error) {
        return static_cast<int>(complain(error, arguments.json));
    } catch (const std::exception& error) {
        const Error unexpected(ExitCode::unproven, error.what(), "mend that and run the command again");
        return static_cast<int>(complain(unexpected, arguments.json));
    }
}
