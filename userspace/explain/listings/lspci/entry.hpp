#pragma once

#include "machine/pci/config_space.hpp"

namespace peermem {

// One function's lines in the output of lspci.
class LspciEntry {
public:
    // Nothing unless the line starts an entry.
    static std::optional<LspciEntry> from_heading(std::string_view line);

    // Takes a line without its indentation, and returns whether it was recognised as lspci output.
    bool add(std::string_view line);
    // `whole` is false if the entry was truncated.
    void finish(bool whole);

    PciFunction function;
    std::optional<BusRange> buses;
    bool has_details = false;
    bool names_a_hypervisor = false;

private:
    bool add_dump(std::string_view line);
    void add_capability(std::string_view rest);
    void add_register(std::string_view name, std::string_view rest);

    std::string dump_;
    std::string capability_;
    unsigned memory_regions_ = 0;
    bool has_capabilities_ = false;
    bool has_extended_capabilities_ = false;
    bool hides_acs_ = false;
};

}  // namespace peermem
