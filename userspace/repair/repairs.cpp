#include "repair/repairs.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include "install/dkms.hpp"
#include "install/loader.hpp"
#include "install/sync.hpp"
#include "link/link_undo.hpp"
#include "machine/modules/module_index.hpp"
#include "machine/modules/names.hpp"
#include "machine/pci/config_space.hpp"
#include "machine/pci/pci_sysfs.hpp"
#include "os/error.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

// A bridge's ACS control word. Every method throws Error.
class AcsRegister {
public:
    AcsRegister(const fs::path& root, const PciAddress& bridge)
        : name_("the ACS register of " + bridge.text()),
          config_(open((pci_directory(root, bridge) / "config").c_str(), O_RDWR | O_CLOEXEC)) {
        if (!config_) {
            throw failure(name_ + " cannot be opened: " + errno_text(errno));
        }
        const auto offset = acs_control_offset(config_reader(config_));
        if (!offset) {
            throw failure(name_ + " was not found");
        }
        offset_ = *offset;
    }

    [[nodiscard]] uint16_t read() const {
        uint16_t control = 0;
        if (pread(config_.get(), &control, sizeof(control), offset_) != sizeof(control)) {
            throw failure(name_ + " cannot be read");
        }
        return control;
    }

    // Sets the redirect bits to those of `control`, leaves the others, and reads back.
    void set_redirects(uint16_t control) {
        const uint16_t before = read();
        const auto wanted = static_cast<uint16_t>((before & ~acs::redirects) | (control & acs::redirects));
        if (wanted != before && pwrite(config_.get(), &wanted, sizeof(wanted), offset_) != sizeof(wanted)) {
            throw failure(name_ +
                          " cannot be written: " + (errno == EPERM ? "the kernel is locked down" : errno_text(errno)));
        }
        if (const uint16_t now = read(); now != wanted) {
            throw failure(fmt::format("{} reads 0x{:04x} after 0x{:04x} was written", name_, now, wanted));
        }
    }

private:
    static Error failure(const std::string& cause) {
        return {ExitCode::faulty, cause, "set ACS with the boot parameter that peermem-check prints"};
    }

    std::string name_;
    Fd config_;
    unsigned offset_ = 0;
};

// In pam_limits, the wildcard * does not match root.
constexpr std::string_view memlock_lines =
    "# Written by peermem-check fix. RDMA locks all the memory that it registers.\n"
    "*    - memlock unlimited\n"
    "root - memlock unlimited\n";

void require(const std::vector<std::string>& failure) {
    if (!failure.empty()) {
        throw Error(ExitCode::faulty, join(failure, "; "), "fix that, then run peermem-check fix --undo again");
    }
}

StepUndone undone(std::string line) {
    return {{.done = {std::move(line)}}};
}

// Drops the step from the record, because a later undo must not retry it.
StepUndone left_permanently(std::string line) {
    return {{.left = {std::move(line)}}};
}

StepUndone unload_if_ours(const Deadline& deadline) {
    const RunningKernel kernel = read_running_kernel("/");
    if (kernel.client() == nullptr) {
        return undone("no module was loaded");
    }
    if (!kernel.client()->is_ours()) {
        return left_permanently("NVIDIA's module stays loaded, because peermem-check unloads only its own");
    }
    if (!unload_our_client(deadline).succeeded()) {
        require({"our module is in use, and cannot be unloaded"});
    }
    return undone("unloaded our module");
}

}  // namespace

Repairer::Repairer(const fs::path& root, const Deadline& deadline)
    : root_(root), deadline_(deadline), boot_id_(read_boot_id(root)), record_(root, deadline) {
    umask(022);
}

SavedFile Repairer::save(const fs::path& path) const {
    return {path.lexically_relative(root_),
            path_exists(path) ? std::optional(hex(read_file(path, size_t{16} << 20))) : std::nullopt};
}

void Repairer::restore(const SavedFile& file) const {
    if (file.content) {
        replace_file(root_ / file.path, from_hex(*file.content).value_or(""));
    } else {
        remove_file(root_ / file.path);
    }
}

Findings Repairer::rebuild(const std::string& kernel) {
    UndoStep step{StepKind::build, kernel};
    step.files = {save(sync_records_directory(root_) / kernel)};
    if (const auto ours = read_module_index(root_, kernel).ours) {
        step.files.push_back(save(*ours));
    }
    record_.push(std::move(step));
    Findings findings;
    for (const auto& outcome : sync_kernels({.only_kernel = kernel}, deadline_)) {
        append(findings, outcome.findings);
    }
    return findings;
}

void Repairer::lift_memlock() {
    const fs::path file = memlock_drop_in(root_);
    if (!path_exists(file.parent_path())) {
        throw Error(ExitCode::faulty,
                    file.parent_path().string() + " does not exist, so this system does not read limits from it",
                    "raise the limit where the jobs are started");
    }
    record_.push({StepKind::file, file, "", 0, {save(file)}});
    replace_file(file, memlock_lines);
    if (try_read(file) != memlock_lines) {
        throw Error(ExitCode::faulty, file.string() + " does not contain what was written", "check that file system");
    }
}

void Repairer::clear_acs(const PciAddress& bridge) {
    AcsRegister control(root_, bridge);
    record_.push({StepKind::acs, bridge.text(), boot_id_, control.read()});
    control.set_redirects(0);
}

void Repairer::expect_load() {
    record_.push({StepKind::load, client_module, boot_id_});
}

bool Repairer::has_live_acs_step() const {
    return std::any_of(record_.steps().begin(), record_.steps().end(),
                       [&](const UndoStep& step) { return step.kind == StepKind::acs && step.boot_id == boot_id_; });
}

StepUndone Repairer::undo(const UndoStep& step) {
    if (!step.boot_id.empty() && step.boot_id != boot_id_) {
        return undone(step.subject + " needed no change, because the machine has been rebooted");
    }
    switch (step.kind) {
    case StepKind::acs:
        AcsRegister(root_, PciAddress::parse(step.subject).value()).set_redirects(step.acs_control);
        return undone(describe_undoing(step));
    case StepKind::load:
        return unload_if_ours(deadline_);
    case StepKind::link:
        return undo_link(step);
    case StepKind::file:
        if (const auto now = try_read(step.subject); now && now != memlock_lines) {
            return left_permanently(step.subject + " stays, because it has been edited");
        }
        restore(step.files.at(0));
        return undone(describe_undoing(step));
    default:
        if (!is_installed_kernel(root_, step.subject)) {
            return undone(step.subject + " needed no change, because that kernel has been removed");
        }
        const Fd lock = take_sync_lock(deadline_);
        require(dkms_remove(step.subject, deadline_));
        for (const auto& file : step.files) {
            restore(file);
        }
        // depmod is needed only if a module file was restored.
        require(step.files.size() > 1 ? index_modules(step.subject, deadline_) : std::vector<std::string>());
        return undone(describe_undoing(step));
    }
}

UndoResult Repairer::undo() {
    // A module that stays loaded needs its file, and would hang jobs if ACS blocked its path again.
    bool module_step_failed = false;
    const auto undo_unless_needed = [&](const UndoStep& step) {
        if (step.kind == StepKind::file || step.kind == StepKind::link) {
            return undo(step);
        }
        if (module_step_failed) {
            return StepUndone{{.left = {describe_undoing(step) + ", which must wait for the step that failed"}}, step};
        }
        try {
            return undo(step);
        } catch (const std::exception& error) {
            module_step_failed = step.kind != StepKind::acs;
            return StepUndone{{.left = {describe_undoing(step) + ", which failed: " + error.what()}}, step};
        }
    };
    return record_.undo_where([](const UndoStep& /*step*/) { return true; }, undo_unless_needed);
}

std::string describe_undoing(const UndoStep& step) {
    switch (step.kind) {
    case StepKind::acs:
        return fmt::format("set ACSCtl of {} back to 0x{:04x}", step.subject, step.acs_control);
    case StepKind::load:
        return "unload our module";
    case StepKind::link:
        return describe_undoing_link(step);
    case StepKind::file:
        return "restore " + step.subject;
    default:
        return "restore the previous state of our module for " + step.subject;
    }
}

}  // namespace peermem
