#pragma once

// The sections, symbols and relocations of a relocatable ELF image. Everything here throws Malformed.

#include <gelf.h>

#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include "os/handle.hpp"

namespace peermem::elf {

struct Section {
    std::string_view name;
    std::string_view bytes;
    GElf_Shdr header{};
};

struct Symbol {
    std::string_view name;
    size_t section = 0;
    uint64_t value = 0;
};

// An offset in one section that refers to an offset in another.
struct Relocation {
    uint64_t offset = 0;
    size_t target_section = 0;
    uint64_t target_offset = 0;
};

[[noreturn]] void throw_truncated();

template <class T>
T read_at(std::string_view bytes, uint64_t offset) {
    if (offset > bytes.size() || bytes.size() - offset < sizeof(T)) {
        throw_truncated();
    }
    T value;
    std::memcpy(&value, bytes.data() + offset, sizeof(T));
    return value;
}

// The image must outlive this object.
class Object {
public:
    explicit Object(std::string& image);

    [[nodiscard]] uint16_t machine() const { return header_.e_machine; }
    [[nodiscard]] const std::vector<Symbol>& symbols() const { return symbols_; }
    [[nodiscard]] const Section& section(size_t index) const;
    // Both functions return an empty result if there is no such section.
    [[nodiscard]] std::string_view bytes_of(std::string_view name) const;
    [[nodiscard]] std::vector<Relocation> relocations_of(std::string_view name) const;

private:
    void read_sections(std::string_view image);
    void read_symbols();
    [[nodiscard]] std::string_view text_at(size_t table, size_t offset) const;

    Handle<Elf, elf_end> elf_;
    GElf_Ehdr header_{};
    std::vector<Section> sections_;
    std::vector<Symbol> symbols_;
};

}  // namespace peermem::elf
