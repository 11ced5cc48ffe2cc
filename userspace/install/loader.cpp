#include "install/loader.hpp"

#include <fcntl.h>
#include <libkmod.h>

#include <algorithm>

#include "machine/names.hpp"
#include "os/child.hpp"
#include "os/text.hpp"
#include "rules/module_fit.hpp"

namespace peermem {
namespace {

using Module = Handle<kmod_module, kmod_module_unref>;

// The kernel's log from the moment that this is made.
class KernelLog {
public:
    KernelLog() { lseek(device_.get(), 0, SEEK_END); }

    std::vector<std::string> lines_about_modules() {
        constexpr size_t most_records = 1000;
        constexpr size_t most_lines = 8;
        std::vector<std::string> lines;
        std::array<char, 8192> block{};
        for (size_t i = 0; i < most_records && lines.size() < most_lines; ++i) {
            const ssize_t count = read(device_.get(), block.data(), block.size());
            if (count <= 0) {
                break;
            }
            std::string_view record(block.data(), static_cast<size_t>(count));
            record = record.substr(0, record.find('\n')).substr(record.find(';') + 1);
            if (contains(record, "peermem") || contains(record, "module")) {
                lines.emplace_back(record);
            }
        }
        return lines;
    }

private:
    Fd device_{open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC)};
};

// In a child, because a module's init and exit can block for ever. `act` returns a negative errno.
ModuleChange change(const std::string& name, const Deadline& deadline, int (*act)(kmod_module*)) {
    KernelLog log;
    Child child([&] {
        const Handle<kmod_ctx, kmod_unref> context(kmod_new(nullptr, nullptr));
        kmod_module* found = nullptr;
        const int error = context ? kmod_module_new_from_name(context.get(), name.c_str(), &found) : -ENOMEM;
        const Module module(found);
        return std::abs(error != 0 ? error : act(module.get()));
    });
    const auto ending = child.wait(deadline);
    ModuleChange result{name};
    result.timed_out = !ending;
    result.error_number = ending && ending->signal != 0 ? EINTR : ending.value_or(Ending()).exit_code;
    result.kernel_log = log.lines_about_modules();
    return result;
}

// The file was chosen already, so an install rule for its name must not swap in another.
int insert(kmod_module* module) {
    return kmod_module_probe_insert_module(module, KMOD_PROBE_IGNORE_COMMAND, nullptr, nullptr, nullptr, nullptr);
}

int remove_if_unused(kmod_module* module) {
    return kmod_module_remove_module(module, 0);
}

}  // namespace

std::vector<ModuleChange> load_client(const Snapshot& snapshot, const Deadline& deadline) {
    std::vector<ModuleChange> attempts;
    for (const auto* candidate : load_candidates(snapshot)) {
        const std::string file = fs::path(candidate->path).filename();
        ModuleChange& attempt = attempts.emplace_back(change(file.substr(0, file.find(".ko")), deadline, insert));
        attempt.path = candidate->path;
        attempt.ours = is_ours(snapshot.tree.value(), *candidate);
        if (attempt.succeeded() || attempt.timed_out) {
            break;
        }
    }
    return attempts;
}

ModuleChange unload_our_client(const Deadline& deadline) {
    ModuleChange attempt = change(client_module, deadline, remove_if_unused);
    attempt.ours = true;
    return attempt;
}

}  // namespace peermem
