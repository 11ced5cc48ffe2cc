#pragma once

#include "machine/pci/pci.hpp"
#include "os/files.hpp"
#include "os/handle.hpp"

namespace peermem {

// A bridge's ACS control word. Everything here throws Error.
class AcsRegister {
public:
    AcsRegister(const fs::path& root, const PciAddress& bridge);

    [[nodiscard]] uint16_t read() const;
    // Sets the redirect bits to those of `control`, leaves the others, and reads back.
    void set_redirects(uint16_t control);

private:
    std::string name_;
    Fd config_;
    unsigned offset_ = 0;
};

}  // namespace peermem
