#include "machine/pci/config_space.hpp"

#include <linux/pci_regs.h>

#include <algorithm>
#include <bit>
#include <map>
#include <set>

namespace peermem {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr uint32_t all_ones = 0xffffffff;

constexpr unsigned field(uint32_t word, uint32_t mask) {
    return (word & mask) >> std::countr_zero(mask);
}

// Configuration space is read in aligned words, and a register may start in the middle of a word.
std::optional<uint32_t> register_at(const ConfigReader& read, unsigned offset) {
    const auto word = read(offset & ~3U);
    return word ? std::optional(*word >> 8 * (offset & 3U)) : std::nullopt;
}

struct Capabilities {
    std::map<unsigned, unsigned> offset_of;
    // A capability counts as absent only if the whole list was read.
    bool read_to_the_end = false;

    [[nodiscard]] std::optional<unsigned> find(unsigned id) const {
        const auto found = offset_of.find(id);
        return found == offset_of.end() ? std::nullopt : std::optional(found->second);
    }
};

Capabilities walk(const ConfigReader& read, unsigned offset, bool extended) {
    Capabilities list;
    std::set<unsigned> visited;
    while (offset != 0) {
        const bool in_place =
            offset >= (extended ? PCI_CFG_SPACE_SIZE : PCI_STD_HEADER_SIZEOF) && visited.insert(offset).second;
        const auto header = in_place ? read(offset) : std::nullopt;
        if (!header || *header == all_ones) {
            return list;
        }
        list.offset_of.emplace(extended ? PCI_EXT_CAP_ID(*header) : *header & 0xff, offset);
        offset = extended ? PCI_EXT_CAP_NEXT(*header) : (*header >> 8 * PCI_CAP_LIST_NEXT) & 0xfc;
    }
    list.read_to_the_end = true;
    return list;
}

Capabilities ordinary_capabilities(const ConfigReader& read) {
    const auto status = register_at(read, PCI_STATUS);
    const auto pointer = register_at(read, PCI_CAPABILITY_LIST);
    if (!status || !pointer) {
        return {};
    }
    return walk(read, (*status & PCI_STATUS_CAP_LIST) != 0 ? *pointer & 0xfc : 0, false);
}

// Only PCI Express functions have extended capabilities. Others may mirror their header at that offset.
Capabilities extended_capabilities(const ConfigReader& read, const Capabilities& ordinary) {
    return ordinary.find(PCI_CAP_ID_EXP) ? walk(read, PCI_CFG_SPACE_SIZE, true)
                                         : Capabilities{{}, ordinary.read_to_the_end};
}

PortKind kind_of(unsigned type) {
    switch (type) {
    case PCI_EXP_TYPE_ENDPOINT:
    case PCI_EXP_TYPE_LEG_END:
        return PortKind::endpoint;
    case PCI_EXP_TYPE_ROOT_PORT:
        return PortKind::root_port;
    case PCI_EXP_TYPE_UPSTREAM:
        return PortKind::upstream;
    case PCI_EXP_TYPE_DOWNSTREAM:
        return PortKind::downstream;
    default:
        return PortKind::other;
    }
}

// The link capabilities and the link status have these two fields in the same place.
Link link_in(uint32_t word) {
    constexpr unsigned newest_generation = 7;
    const unsigned generation = field(word, PCI_EXP_LNKCAP_SLS);
    return {static_cast<uint8_t>(generation <= newest_generation ? generation : 0),
            static_cast<uint8_t>(field(word, PCI_EXP_LNKCAP_MLW))};
}

void decode_express(const ConfigReader& read, unsigned offset, PciFunction& function) {
    const unsigned type = field(register_at(read, offset + PCI_EXP_FLAGS).value_or(0), PCI_EXP_FLAGS_TYPE);
    function.kind = kind_of(type);
    if (const auto control = read(offset + PCI_EXP_DEVCTL)) {
        function.max_payload = static_cast<uint16_t>(128U << field(*control, PCI_EXP_DEVCTL_PAYLOAD));
    }
    const bool inside_root_complex = type == PCI_EXP_TYPE_RC_END || type == PCI_EXP_TYPE_RC_EC;
    const auto capable = read(offset + PCI_EXP_LNKCAP);
    const auto status = register_at(read, offset + PCI_EXP_LNKSTA);
    if (!inside_root_complex && capable && status) {
        function.link_capable = link_in(*capable);
        function.link_now = link_in(*status);
    }
}

void decode_resizable_bars(const ConfigReader& read, unsigned offset, PciFunction& function) {
    constexpr uint64_t mebibyte = 1 << 20;
    constexpr unsigned max_order = 43;
    constexpr unsigned entry_bytes = 8;
    // PCIe 6 has one more bit than PCI_REBAR_CTRL_BAR_SIZE.
    constexpr uint32_t size_mask = 0x3f << PCI_REBAR_CTRL_BAR_SHIFT;
    const unsigned count = field(read(offset + PCI_REBAR_CTRL).value_or(0), PCI_REBAR_CTRL_NBAR_MASK);
    for (unsigned entry = offset; entry < offset + entry_bytes * count; entry += entry_bytes) {
        const uint32_t sizes =
            read(entry + PCI_REBAR_CAP).value_or(0) >> std::countr_zero(unsigned{PCI_REBAR_CAP_SIZES});
        const uint32_t control = read(entry + PCI_REBAR_CTRL).value_or(0);
        // BAR1 is the second window, which has the index 2 behind a 64-bit BAR0.
        if (const unsigned index = field(control, PCI_REBAR_CTRL_BAR_IDX); index == 1 || index == 2) {
            function.bar1_bytes = mebibyte << std::min(field(control, size_mask), max_order);
            function.bar1_largest = mebibyte * std::bit_floor(sizes);
        }
    }
}

void decode_extended(const ConfigReader& read, const Capabilities& list, PciFunction& function) {
    if (const auto offset = list.find(PCI_EXT_CAP_ID_ACS)) {
        if (const auto control = register_at(read, *offset + PCI_ACS_CTRL)) {
            function.acs = AcsState::present;
            function.acs_control = static_cast<uint16_t>(*control & ((1U << acs::bit_names.size()) - 1));
        }
    } else if (list.read_to_the_end) {
        function.acs = AcsState::absent;
    }
    if (const auto offset = list.find(PCI_EXT_CAP_ID_ATS)) {
        function.ats_enabled = (register_at(read, *offset + PCI_ATS_CTRL).value_or(0) & PCI_ATS_CTRL_ENABLE) != 0;
    }
    if (const auto offset = list.find(PCI_EXT_CAP_ID_REBAR)) {
        decode_resizable_bars(read, *offset, function);
    }
}

}  // namespace

ConfigReader config_reader(std::string_view bytes) {
    return [bytes](unsigned offset) -> std::optional<uint32_t> {
        uint32_t word = 0;
        if (offset + sizeof(word) > bytes.size()) {
            return std::nullopt;
        }
        bytes.copy(reinterpret_cast<char*>(&word), sizeof(word), offset);
        return word;
    };
}

ConfigReader config_reader(const Fd& file) {
    return [&file](unsigned offset) {
        uint32_t word = 0;
        return pread(file.get(), &word, sizeof(word), offset) == sizeof(word) ? std::optional(word) : std::nullopt;
    };
}

void decode_config(const ConfigReader& read, PciFunction& function) {
    const auto ids = read(PCI_VENDOR_ID);
    const auto class_word = read(PCI_CLASS_REVISION);
    if (!ids || !class_word) {
        return;
    }
    if (*class_word == all_ones) {
        function.responds = false;
        return;
    }
    // A virtual function has no ids of its own.
    if (*ids != all_ones) {
        function.vendor = static_cast<uint16_t>(*ids);
        function.device = static_cast<uint16_t>(*ids >> 16);
    }
    function.class_code = static_cast<uint16_t>(*class_word >> 16);
    const Capabilities ordinary = ordinary_capabilities(read);
    if (const auto express = ordinary.find(PCI_CAP_ID_EXP)) {
        decode_express(read, *express, function);
    }
    decode_extended(read, extended_capabilities(read, ordinary), function);
}

std::optional<BusRange> buses_behind(const ConfigReader& read) {
    const auto buses = read(PCI_PRIMARY_BUS);
    if (!buses || (register_at(read, PCI_HEADER_TYPE).value_or(0) & 0x7f) != PCI_HEADER_TYPE_BRIDGE) {
        return std::nullopt;
    }
    return BusRange{static_cast<uint8_t>(*buses >> 8), static_cast<uint8_t>(*buses >> 16)};
}

std::optional<unsigned> acs_control_offset(const ConfigReader& read) {
    const auto offset = extended_capabilities(read, ordinary_capabilities(read)).find(PCI_EXT_CAP_ID_ACS);
    return offset ? std::optional(*offset + PCI_ACS_CTRL) : std::nullopt;
}

}  // namespace peermem
