#include "machine/pci/config_space.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <set>

namespace peermem {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr uint32_t all_ones = 0xffffffff;
constexpr unsigned header_end = 0x40;
constexpr unsigned extended_start = 0x100;

constexpr unsigned express_id = 0x10;
constexpr unsigned acs_id = 0x0d;
constexpr unsigned ats_id = 0x0f;
constexpr unsigned resizable_bar_id = 0x15;

constexpr unsigned bits(uint32_t word, unsigned first, unsigned count) {
    return (word >> first) & ((1U << count) - 1);
}

struct Capabilities {
    std::map<unsigned, unsigned> offset_of;
    // Only then does a missing one count as absent.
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
        const bool in_place = offset >= (extended ? extended_start : header_end) && visited.insert(offset).second;
        const auto header = in_place ? read(offset) : std::nullopt;
        if (!header || *header == all_ones) {
            return list;
        }
        list.offset_of.emplace(bits(*header, 0, extended ? 16 : 8), offset);
        offset = (extended ? bits(*header, 20, 12) : bits(*header, 8, 8)) & ~3U;
    }
    list.read_to_the_end = true;
    return list;
}

Capabilities ordinary_capabilities(const ConfigReader& read) {
    const auto status = read(0x04);
    const auto pointer = read(0x34);
    if (!status || !pointer) {
        return {};
    }
    return walk(read, bits(*status, 20, 1) != 0 ? *pointer & 0xfc : 0, false);
}

// Only a PCI Express function has any; others may mirror their header there.
Capabilities extended_capabilities(const ConfigReader& read, const Capabilities& ordinary) {
    return ordinary.find(express_id) ? walk(read, extended_start, true) : Capabilities{{}, ordinary.read_to_the_end};
}

PortKind kind_of(unsigned type) {
    switch (type) {
    case 0:
    case 1:
        return PortKind::endpoint;
    case 4:
        return PortKind::root_port;
    case 5:
        return PortKind::upstream;
    case 6:
        return PortKind::downstream;
    default:
        return PortKind::other;
    }
}

Link link_in(uint32_t word) {
    constexpr unsigned newest_generation = 7;
    const unsigned generation = bits(word, 0, 4);
    return {static_cast<uint8_t>(generation <= newest_generation ? generation : 0),
            static_cast<uint8_t>(bits(word, 4, 6))};
}

void decode_express(const ConfigReader& read, unsigned offset, PciFunction& function) {
    const unsigned type = bits(read(offset).value_or(0), 20, 4);
    function.kind = kind_of(type);
    if (const auto control = read(offset + 0x08)) {
        function.max_payload = static_cast<uint16_t>(128U << bits(*control, 5, 3));
    }
    const bool inside_root_complex = type == 9 || type == 10;
    const auto capable = read(offset + 0x0c);
    const auto control_and_status = read(offset + 0x10);
    if (!inside_root_complex && capable && control_and_status) {
        function.link_capable = link_in(*capable);
        function.link_now = link_in(*control_and_status >> 16);
    }
}

void decode_resizable_bars(const ConfigReader& read, unsigned offset, PciFunction& function) {
    constexpr uint64_t mebibyte = 1 << 20;
    constexpr unsigned max_order = 43;
    const unsigned count = bits(read(offset + 8).value_or(0), 5, 3);
    for (unsigned entry = offset + 4; entry < offset + 4 + 8 * count; entry += 8) {
        const uint32_t sizes = read(entry).value_or(0) >> 4;
        const uint32_t control = read(entry + 4).value_or(0);
        // BAR1 is the second window, which has the index 2 behind a 64-bit BAR0.
        if (const unsigned index = bits(control, 0, 3); index == 1 || index == 2) {
            function.bar1_bytes = mebibyte << std::min(bits(control, 8, 6), max_order);
            function.bar1_largest = mebibyte * std::bit_floor(sizes);
        }
    }
}

void decode_extended(const ConfigReader& read, const Capabilities& list, PciFunction& function) {
    if (const auto offset = list.find(acs_id)) {
        if (const auto word = read(*offset + 4)) {
            function.acs = AcsState::present;
            function.acs_control = static_cast<uint16_t>(bits(*word, 16, acs::bit_names.size()));
        }
    } else if (list.read_to_the_end) {
        function.acs = AcsState::absent;
    }
    if (const auto offset = list.find(ats_id)) {
        function.ats_enabled = bits(read(*offset + 4).value_or(0), 31, 1) != 0;
    }
    if (const auto offset = list.find(resizable_bar_id)) {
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
    const auto ids = read(0x00);
    const auto class_word = read(0x08);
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
    if (const auto express = ordinary.find(express_id)) {
        decode_express(read, *express, function);
    }
    decode_extended(read, extended_capabilities(read, ordinary), function);
}

std::optional<BusRange> buses_behind(const ConfigReader& read) {
    const auto buses = read(0x18);
    if (!buses || bits(read(0x0c).value_or(0), 16, 7) != 1) {
        return std::nullopt;
    }
    return BusRange{static_cast<uint8_t>(*buses >> 8), static_cast<uint8_t>(*buses >> 16)};
}

std::optional<unsigned> acs_control_offset(const ConfigReader& read) {
    const auto offset = extended_capabilities(read, ordinary_capabilities(read)).find(acs_id);
    return offset ? std::optional(*offset + 6) : std::nullopt;
}

}  // namespace peermem
