#include "machine/modules/module_file.hpp"

#include <fmt/core.h>

#include "input/decompress.hpp"
#include "machine/modules/elf_object.hpp"
#include "machine/modules/names.hpp"
#include "os/files.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

using elf::Object;
using elf::read_at;
using Exports = std::map<std::string, Export>;
using Versions = std::map<std::string, Crc>;

std::string until_nul(std::string_view bytes) {
    return std::string(bytes.substr(0, bytes.find('\0')));
}

std::string info_field(const Object& object, std::string_view key) {
    for (const auto entry : split(object.bytes_of(".modinfo"), '\0')) {
        if (entry.starts_with(key) && entry.substr(key.size()).starts_with('=')) {
            return std::string(entry.substr(key.size() + 1));
        }
    }
    return {};
}

std::optional<std::string> after(std::string_view prefix, const elf::Symbol& symbol) {
    if (!symbol.name.starts_with(prefix) || symbol.section == SHN_UNDEF) {
        return std::nullopt;
    }
    return std::string(symbol.name.substr(prefix.size()));
}

// Reads the table as the kernel does, which also works for a stripped module. An entry is three 32-bit offsets, and the
// second refers to the name. The CRCs and flags are in parallel tables.
void read_export_table(const Object& object, const std::string& suffix, Exports& exports) {
    constexpr size_t entry_size = 12;
    constexpr size_t name_offset = 4;
    const auto crcs = object.bytes_of("__kcrctab" + suffix);
    const auto flags = object.bytes_of("__kflagstab");
    for (const auto& pointer : object.relocations_of("__ksymtab" + suffix)) {
        if (pointer.offset % entry_size != name_offset) {
            continue;
        }
        const auto names = object.section(pointer.target_section).bytes;
        const size_t index = pointer.offset / entry_size;
        if (pointer.target_offset >= names.size()) {
            elf::throw_truncated();
        }
        exports[until_nul(names.substr(pointer.target_offset))] = {
            crcs.empty() ? std::nullopt : std::optional(read_at<Crc>(crcs, index * sizeof(Crc))),
            flags.empty() ? !suffix.empty() : (read_at<uint8_t>(flags, index) & 1) != 0};
    }
}

// The layout is detected from the module's sections and symbols, not from the kernel version.
Exports read_exports(const Object& object) {
    Exports exports;
    read_export_table(object, "", exports);
    read_export_table(object, "_gpl", exports);
    for (const auto& symbol : object.symbols()) {
        if (const auto name = after("__ksymtab_", symbol); name && *name != "strings" && *name != "gpl") {
            exports[*name].gpl_only = object.section(symbol.section).name.ends_with("_gpl");
        }
    }
    for (const auto& symbol : object.symbols()) {
        if (const auto name = after("__crc_", symbol); name && exports.contains(*name)) {
            // Before Linux 5.19 the symbol's value is the CRC; since then it is the CRC's offset.
            exports[*name].crc = symbol.section == SHN_ABS
                                     ? Crc(static_cast<uint32_t>(symbol.value))
                                     : read_at<Crc>(object.section(symbol.section).bytes, symbol.value);
        }
        // Linux 7.1 merged the two tables, and keeps the kind in a byte of flags.
        if (const auto name = after("__flags_", symbol); name && exports.contains(*name)) {
            exports[*name].gpl_only = (read_at<uint8_t>(object.section(symbol.section).bytes, symbol.value) & 1) != 0;
        }
    }
    return exports;
}

// Mainline: records of 64 bytes, each a CRC of 64 bits and a name.
Versions read_fixed_versions(std::string_view table) {
    constexpr size_t record_size = 64;
    constexpr size_t name_offset = 8;
    Versions versions;
    for (; table.size() >= record_size; table.remove_prefix(record_size)) {
        versions[until_nul(table.substr(name_offset, record_size - name_offset))] = read_at<Crc>(table, 0);
    }
    return table.empty() ? versions : Versions();
}

// Ubuntu's 6.8: each record has its own length, a CRC and a name. Eight zeros and a string's NUL end the table.
Versions read_chained_versions(std::string_view table) {
    constexpr size_t name_offset = 8;
    constexpr size_t end_size = 9;
    Versions versions;
    while (table.size() > end_size) {
        const auto length = read_at<uint32_t>(table, 0);
        if (length <= name_offset || length > table.size() - end_size || table[length - 1] != '\0') {
            return {};
        }
        versions[until_nul(table.substr(name_offset))] = read_at<Crc>(table, sizeof(length));
        table.remove_prefix(length);
    }
    return table == std::string(end_size, '\0') ? versions : Versions();
}

Versions read_extended_versions(const Object& object) {
    const auto crcs = object.bytes_of("__version_ext_crcs");
    const auto names = split(object.bytes_of("__version_ext_names"), '\0');
    Versions versions;
    for (size_t i = 0; crcs.size() == names.size() * sizeof(Crc) && i < names.size(); ++i) {
        versions[std::string(names[i])] = read_at<Crc>(crcs, i * sizeof(Crc));
    }
    return versions;
}

void read_imports(const Object& object, ModuleFile& module) {
    for (const auto& entry : object.symbols()) {
        if (entry.section == SHN_UNDEF && !entry.name.empty()) {
            module.imports[std::string(entry.name)] = std::nullopt;
        }
    }
    // Where both tables exist the loader uses the extended one.
    const bool is_extended = !object.bytes_of("__version_ext_crcs").empty();
    const auto table = object.bytes_of("__versions");
    const bool has_chained_size = table.size() % 4 == 1;
    const Versions versions = is_extended ? read_extended_versions(object)
                                          : (has_chained_size ? read_chained_versions : read_fixed_versions)(table);
    // Every table has module_layout, so a table without it was parsed with the wrong layout.
    if (!versions.contains(symbol::module_layout)) {
        module.import_crcs_unknown = is_extended || !table.empty();
        return;
    }
    for (const auto& [name, crc] : versions) {
        if (module.imports.contains(name) || name == symbol::module_layout) {
            module.imports[name] = crc;
        }
    }
}

std::string architecture_name(uint16_t machine) {
    if (machine == EM_X86_64 || machine == EM_AARCH64) {
        return machine == EM_X86_64 ? "x86_64" : "aarch64";
    }
    return fmt::format("ELF machine {}", machine);
}

}  // namespace

std::string crc_text(std::optional<Crc> crc) {
    return crc ? fmt::format("{:#010x}", static_cast<uint32_t>(*crc)) : "no CRC";
}

std::string build_id_in(std::string_view note) {
    constexpr size_t id_offset = sizeof(Elf64_Nhdr) + sizeof("GNU");
    return note.size() > id_offset ? hex(note.substr(id_offset, read_at<Elf64_Nhdr>(note, 0).n_descsz)) : "";
}

ModuleFile parse_module(std::string image) {
    const Object object(image);
    const std::string vermagic = info_field(object, "vermagic");
    ModuleFile module;
    module.name = info_field(object, "name");
    if (vermagic.empty() || module.name.empty()) {
        throw Malformed("it is not a kernel module");
    }
    module.version = info_field(object, "version");
    module.license = info_field(object, "license");
    module.built_for_kernel = vermagic.substr(0, vermagic.find(' '));
    module.architecture = architecture_name(object.machine());
    module.build_id = build_id_in(object.bytes_of(".note.gnu.build-id"));
    module.is_signed = image.ends_with("~Module signature appended~\n");
    module.exports = read_exports(object);
    read_imports(object, module);
    return module;
}

ModuleFile read_module(const std::string& path) {
    ModuleFile module;
    try {
        // nvidia.ko can be over 100 MiB, so a file that is not compressed is not copied.
        std::string image = read_file(path, max_module_bytes);
        if (!image.starts_with(ELFMAG)) {
            image = decompress(image, max_module_bytes);
        }
        module = parse_module(std::move(image));
    } catch (const Malformed& error) {
        module.readability = Readability::damaged;
        module.problem = error.what();
    } catch (const std::system_error& error) {
        module.readability = error.code() == std::errc::permission_denied ? Readability::denied : Readability::damaged;
        module.problem = error.what();
    }
    module.path = path;
    return module;
}

}  // namespace peermem
