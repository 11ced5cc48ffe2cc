#include "machine/modules/elf_object.hpp"

#include "os/error.hpp"
#include "os/ranges.hpp"

namespace peermem::elf {

void throw_truncated() {
    throw Malformed("it is truncated or corrupt");
}

Object::Object(std::string& image) {
    elf_version(EV_CURRENT);
    if (!image.starts_with(ELFMAG)) {
        throw Malformed("it is not a kernel module");
    }
    elf_.reset(elf_memory(image.data(), image.size()));
    if (!elf_ || gelf_getehdr(elf_.get(), &header_) == nullptr) {
        throw_truncated();
    }
    if (header_.e_type != ET_REL || header_.e_ident[EI_CLASS] != ELFCLASS64 ||
        header_.e_ident[EI_DATA] != ELFDATA2LSB) {
        throw Malformed("it is not a 64-bit little-endian kernel module");
    }
    read_sections(image);
    read_symbols();
}

const Section& Object::section(size_t index) const {
    if (index >= sections_.size()) {
        throw_truncated();
    }
    return sections_[index];
}

std::string_view Object::bytes_of(std::string_view name) const {
    const auto* found = find_first(sections_, [&](const Section& it) { return it.name == name; });
    return found != nullptr ? found->bytes : std::string_view();
}

std::vector<Relocation> Object::relocations_of(std::string_view name) const {
    std::vector<Relocation> relocations;
    for (const auto& table : sections_) {
        const bool applies = table.header.sh_type == SHT_RELA && section(table.header.sh_info).name == name;
        for (size_t at = 0; applies && at < table.bytes.size(); at += sizeof(Elf64_Rela)) {
            const auto entry = read_at<Elf64_Rela>(table.bytes, at);
            if (ELF64_R_SYM(entry.r_info) >= symbols_.size()) {
                throw_truncated();
            }
            const Symbol& target = symbols_[ELF64_R_SYM(entry.r_info)];
            relocations.push_back(
                {entry.r_offset, target.section, target.value + static_cast<uint64_t>(entry.r_addend)});
        }
    }
    return relocations;
}

void Object::read_sections(std::string_view image) {
    size_t count = 0;
    size_t names = 0;
    if (elf_getshdrnum(elf_.get(), &count) != 0 || elf_getshdrstrndx(elf_.get(), &names) != 0 || count == 0) {
        throw_truncated();
    }
    for (size_t index = 0; index < count; ++index) {
        Section& section = sections_.emplace_back();
        const GElf_Shdr& header = section.header;
        if (gelf_getshdr(elf_getscn(elf_.get(), index), &section.header) == nullptr) {
            throw_truncated();
        }
        section.name = text_at(names, header.sh_name);
        if (header.sh_type == SHT_NOBITS || header.sh_type == SHT_NULL) {
            continue;
        }
        if (header.sh_offset > image.size() || header.sh_size > image.size() - header.sh_offset) {
            throw_truncated();
        }
        section.bytes = image.substr(header.sh_offset, header.sh_size);
    }
}

void Object::read_symbols() {
    for (const auto& table : sections_) {
        for (size_t at = 0; table.header.sh_type == SHT_SYMTAB && at < table.bytes.size(); at += sizeof(Elf64_Sym)) {
            const auto entry = read_at<Elf64_Sym>(table.bytes, at);
            symbols_.push_back({text_at(table.header.sh_link, entry.st_name), entry.st_shndx, entry.st_value});
        }
    }
}

std::string_view Object::text_at(size_t table, size_t offset) const {
    const char* text = elf_strptr(elf_.get(), table, offset);
    if (text == nullptr) {
        throw_truncated();
    }
    return text;
}

}  // namespace peermem::elf
