#include "machine/module_file.hpp"

#include <fmt/core.h>
#include <gelf.h>

#include <cstring>
#include <vector>

#include "machine/unpack.hpp"
#include "os/files.hpp"
#include "os/handle.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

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

[[noreturn]] void cut_short() {
    throw Malformed("it is cut short or damaged");
}

template <class T>
T read_at(std::string_view bytes, uint64_t offset) {
    if (offset > bytes.size() || bytes.size() - offset < sizeof(T)) {
        cut_short();
    }
    T value;
    std::memcpy(&value, bytes.data() + offset, sizeof(T));
    return value;
}

std::string_view until_nul(std::string_view bytes) {
    return bytes.substr(0, bytes.find('\0'));
}

// The sections and symbols of a relocatable ELF image, which must outlive this object.
class Object {
public:
    explicit Object(std::string& image) {
        elf_version(EV_CURRENT);
        if (!image.starts_with(ELFMAG)) {
            throw Malformed("it is not a kernel module");
        }
        elf_.reset(elf_memory(image.data(), image.size()));
        if (!elf_ || gelf_getehdr(elf_.get(), &header_) == nullptr) {
            cut_short();
        }
        if (header_.e_type != ET_REL || header_.e_ident[EI_CLASS] != ELFCLASS64 ||
            header_.e_ident[EI_DATA] != ELFDATA2LSB) {
            throw Malformed("it is not a 64-bit little-endian kernel module");
        }
        read_sections(image);
        read_symbols();
    }

    [[nodiscard]] uint16_t machine() const { return header_.e_machine; }
    [[nodiscard]] const std::vector<Symbol>& symbols() const { return symbols_; }

    [[nodiscard]] const Section& section(size_t index) const {
        if (index >= sections_.size()) {
            cut_short();
        }
        return sections_[index];
    }

    [[nodiscard]] std::string_view bytes_of(std::string_view name) const {
        for (const auto& section : sections_) {
            if (section.name == name) {
                return section.bytes;
            }
        }
        return {};
    }

private:
    void read_sections(std::string_view image) {
        size_t count = 0;
        size_t names = 0;
        if (elf_getshdrnum(elf_.get(), &count) != 0 || elf_getshdrstrndx(elf_.get(), &names) != 0 || count == 0) {
            cut_short();
        }
        for (size_t index = 0; index < count; ++index) {
            Section& section = sections_.emplace_back();
            const GElf_Shdr& header = section.header;
            if (gelf_getshdr(elf_getscn(elf_.get(), index), &section.header) == nullptr) {
                cut_short();
            }
            section.name = text_at(names, header.sh_name);
            if (header.sh_type == SHT_NOBITS || header.sh_type == SHT_NULL) {
                continue;
            }
            if (header.sh_offset > image.size() || header.sh_size > image.size() - header.sh_offset) {
                cut_short();
            }
            section.bytes = image.substr(header.sh_offset, header.sh_size);
        }
    }

    void read_symbols() {
        for (const auto& table : sections_) {
            for (size_t at = 0; table.header.sh_type == SHT_SYMTAB && at < table.bytes.size();
                 at += sizeof(Elf64_Sym)) {
                const auto entry = read_at<Elf64_Sym>(table.bytes, at);
                symbols_.push_back({text_at(table.header.sh_link, entry.st_name), entry.st_shndx, entry.st_value});
            }
        }
    }

    [[nodiscard]] std::string_view text_at(size_t table, size_t offset) const {
        const char* text = elf_strptr(elf_.get(), table, offset);
        if (text == nullptr) {
            cut_short();
        }
        return text;
    }

    Handle<Elf, elf_end> elf_;
    GElf_Ehdr header_{};
    std::vector<Section> sections_;
    std::vector<Symbol> symbols_;
};

std::string info_field(const Object& object, std::string_view key) {
    for (const auto entry : split(object.bytes_of(".modinfo"), '\0')) {
        if (entry.starts_with(key) && entry.substr(key.size()).starts_with('=')) {
            return std::string(entry.substr(key.size() + 1));
        }
    }
    return {};
}

std::optional<std::string> after(std::string_view prefix, const Symbol& symbol) {
    if (!symbol.name.starts_with(prefix) || symbol.section == SHN_UNDEF) {
        return std::nullopt;
    }
    return std::string(symbol.name.substr(prefix.size()));
}

// The symbols say which layout a module has; the kernel's version is not asked.
std::map<std::string, Export> read_exports(const Object& object) {
    std::map<std::string, Export> exports;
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

std::map<std::string, std::optional<Crc>> read_imports(const Object& object) {
    std::map<std::string, std::optional<Crc>> imports;
    for (const auto& symbol : object.symbols()) {
        if (symbol.section == SHN_UNDEF && !symbol.name.empty()) {
            imports[std::string(symbol.name)] = std::nullopt;
        }
    }

    // Where both tables exist the loader uses the extended one.
    const auto extended = object.bytes_of("__version_ext_crcs");
    const auto names = split(object.bytes_of("__version_ext_names"), '\0');
    for (size_t i = 0; i < names.size(); ++i) {
        imports[std::string(names[i])] = read_at<Crc>(extended, i * sizeof(Crc));
    }
    constexpr size_t entry_size = 64;
    constexpr size_t name_offset = 8;
    for (auto table = object.bytes_of("__versions"); names.empty() && table.size() >= entry_size;
         table.remove_prefix(entry_size)) {
        imports[std::string(until_nul(table.substr(name_offset, entry_size - name_offset)))] = read_at<Crc>(table, 0);
    }
    return imports;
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
    module.imports = read_imports(object);
    return module;
}

ModuleFile read_module(const std::string& path) {
    ModuleFile module;
    try {
        module = parse_module(unpack(read_file(path, largest_module), largest_module));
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
