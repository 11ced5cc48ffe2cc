#include "install/loader.hpp"

#include <libkmod.h>

#include <algorithm>
#include <cstdlib>
#include <thread>

#include "machine/modules/names.hpp"
#include "os/child.hpp"
#include "os/text.hpp"
#include "rules/modules/module_fit.hpp"

namespace peermem {
namespace {

using namespace std::chrono_literals;

constexpr auto min_kernel_timeout = 30s;
constexpr const char* loading_variable = "PEERMEM_LOADING";

using Module = Handle<kmod_module, kmod_module_unref>;

std::vector<std::string> lines_about_modules(KernelLog& log) {
    constexpr size_t max_lines = 8;
    std::vector<std::string> lines;
    for (auto& record : log.read_records()) {
        if (lines.size() < max_lines && contains_any(record.text, {"peermem", "module", "duplicate symbol"})) {
            lines.push_back(std::move(record.text));
        }
    }
    return lines;
}

Module find_module(kmod_ctx* context, const std::string& name) {
    kmod_module* found = nullptr;
    if (context == nullptr || kmod_module_new_from_name(context, name.c_str(), &found) != 0) {
        throw std::bad_alloc();
    }
    return Module(found);
}

// Runs `act` in a child, because a module's init and exit can block forever. `act` returns a negative errno.
ModuleChange change(const Deadline& deadline, const std::function<int(kmod_ctx*)>& act) {
    KernelLog log("/");
    log.skip_to_end();
    Child child([&] {
        const Handle<kmod_ctx, kmod_unref> context(kmod_new(nullptr, nullptr));
        return std::abs(act(context.get()));
    });
    Watchdog watchdog(std::max<Deadline::Clock::duration>(deadline.remaining(), min_kernel_timeout));
    const auto exit_status = child.wait(watchdog);
    ModuleChange result{client_module};
    result.timed_out = !exit_status;
    result.error_number =
        exit_status && exit_status->signal != 0 ? EINTR : exit_status.value_or(ExitStatus()).exit_code;
    result.kernel_log = lines_about_modules(log);
    return result;
}

int insert(kmod_ctx* context, const ModuleFile& client, std::string parameters) {
    const std::string file = fs::path(client.path).filename();
    // modprobe options for the module's name apply even if its file has another name.
    const Module by_name = find_module(context, client.name);
    if (const char* configured = kmod_module_get_options(by_name.get())) {
        parameters = configured + (" " + parameters);
    }
    // Ignore install rules: they could load another file, and ours would run this program again. The flag does not
    // cover a dependency's softdep on the client, so the variable lets that nested call detect recursion.
    setenv(loading_variable, "1", 1);
    return kmod_module_probe_insert_module(find_module(context, file.substr(0, file.find(".ko"))).get(),
                                           KMOD_PROBE_IGNORE_COMMAND, parameters.c_str(), nullptr, nullptr, nullptr);
}

}  // namespace

std::vector<ModuleChange> load_client(const Snapshot& snapshot, const LoadRequest& request, const Deadline& deadline) {
    std::vector<ModuleChange> attempts;
    for (const auto* candidate : load_candidates(snapshot, request)) {
        ModuleChange& attempt = attempts.emplace_back(
            change(deadline, [&](kmod_ctx* context) { return insert(context, *candidate, request.parameters); }));
        attempt.path = candidate->path;
        attempt.ours = is_ours(snapshot.tree.value(), *candidate);
        if (attempt.succeeded() || attempt.timed_out) {
            break;
        }
    }
    return attempts;
}

ModuleChange unload_our_client(const Deadline& deadline, std::chrono::seconds timeout) {
    for (const Deadline last_try(timeout);; std::this_thread::sleep_for(100ms)) {
        ModuleChange attempt = change(deadline, [](kmod_ctx* context) {
            return kmod_module_remove_module(find_module(context, client_module).get(), 0);
        });
        if (attempt.error_number != EWOULDBLOCK || last_try.expired()) {
            return attempt;
        }
    }
}

bool is_inside_a_load() {
    return getenv(loading_variable) != nullptr;
}

}  // namespace peermem
