#include "repair/acs_register.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include "machine/pci/config_space.hpp"
#include "machine/pci/pci_sysfs.hpp"
#include "os/error.hpp"

namespace peermem {
namespace {

Error failure(const std::string& cause) {
    return {ExitCode::faulty, cause, "set ACS with the boot parameter that peermem-check prints"};
}

}  // namespace

AcsRegister::AcsRegister(const fs::path& root, const PciAddress& bridge)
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

uint16_t AcsRegister::read() const {
    uint16_t control = 0;
    if (pread(config_.get(), &control, sizeof(control), offset_) != sizeof(control)) {
        throw failure(name_ + " cannot be read");
    }
    return control;
}

void AcsRegister::set_redirects(uint16_t control) {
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

}  // namespace peermem
