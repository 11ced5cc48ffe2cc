#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "os/enum_names.hpp"

namespace peermem {

inline constexpr size_t max_module_bytes = size_t{1} << 30;

// Zero is a valid CRC. A kernel without CONFIG_MODVERSIONS has none at all.
enum class Crc : uint32_t {};

std::string crc_text(std::optional<Crc> crc);

struct Export {
    std::optional<Crc> crc;
    bool gpl_only = false;

    bool operator==(const Export&) const = default;
};

enum class Readability { read, denied, damaged };
constexpr auto names_of(Readability /*tag*/) {
    return std::array{"read", "denied", "damaged"};
}

struct ModuleFile {
    std::string path;
    Readability readability = Readability::read;
    // The error, if the file could not be read. The fields below are then empty.
    std::string problem;

    // The name inside the kernel, which need not be the file's.
    std::string name;
    std::string version;
    std::string license;
    std::string built_for_kernel;
    std::string architecture;
    std::string build_id;
    bool is_signed = false;
    std::map<std::string, Export> exports;
    std::map<std::string, std::optional<Crc>> imports;
    // The table of imported CRCs has an unknown layout, so only the kernel can compare them.
    bool import_crcs_unknown = false;
};

// libkmod cannot be used here: it reports neither the export kind nor extended modversions,
// and Debian's build reads no gzip. Throws Malformed.
ModuleFile parse_module(std::string image);
// If the file cannot be read, the result has `problem` set.
ModuleFile read_module(const std::string& path);

// Takes one ELF note, as a module file or /sys/module/NAME/notes holds it.
std::string build_id_in(std::string_view note);

}  // namespace peermem
