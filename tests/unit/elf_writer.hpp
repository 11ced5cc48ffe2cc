#pragma once

#include <elf.h>

#include <cstring>
#include <string>
#include <vector>

template <class T>
std::string bytes_of(const T& value) {
    return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

// Lays out a small relocatable ELF file, as the kernel's build would.
class ElfWriter {
public:
    uint16_t section(const std::string& name, const std::string& bytes, uint32_t type = SHT_PROGBITS) {
        Elf64_Shdr header{};
        header.sh_name = text(name);
        header.sh_type = type;
        header.sh_offset = body_.size();
        header.sh_size = bytes.size();
        body_ += bytes;
        body_.resize((body_.size() + 7) / 8 * 8);
        sections_.push_back(header);
        return static_cast<uint16_t>(sections_.size() - 1);
    }

    void symbol(const std::string& name, uint16_t section, uint64_t value = 0) {
        symbols_ += bytes_of(Elf64_Sym{text(name), 0, 0, section, value, 0});
    }

    std::string finish(uint16_t machine = EM_X86_64) {
        const uint16_t symbols = section(".symtab", symbols_, SHT_SYMTAB);
        const uint16_t strings = section("", strings_ + '\0', SHT_STRTAB);
        sections_[symbols].sh_link = strings;

        Elf64_Ehdr header{};
        std::memcpy(header.e_ident, "\177ELF\2\1\1", 7);
        header.e_type = ET_REL;
        header.e_machine = machine;
        header.e_version = EV_CURRENT;
        header.e_ehsize = sizeof(header);
        header.e_shoff = body_.size();
        header.e_shentsize = sizeof(Elf64_Shdr);
        header.e_shnum = static_cast<uint16_t>(sections_.size());
        header.e_shstrndx = strings;
        std::string image = bytes_of(header) + body_.substr(sizeof(header));
        for (const auto& entry : sections_) {
            image += bytes_of(entry);
        }
        return image;
    }

private:
    uint32_t text(const std::string& name) {
        strings_ += name + '\0';
        return static_cast<uint32_t>(strings_.size() - name.size() - 1);
    }

    std::string body_ = std::string(sizeof(Elf64_Ehdr), '\0');
    std::string strings_ = std::string(1, '\0');
    std::string symbols_ = std::string(sizeof(Elf64_Sym), '\0');
    std::vector<Elf64_Shdr> sections_{Elf64_Shdr{}};
};
