#include "remote/bundle.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <elf.h>
#include <fmt/core.h>

#include "os/child.hpp"
#include "os/error.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

constexpr const char* launcher_script = R"(#!/bin/sh
[ "$1" != {list} ] || export LD_TRACE_LOADED_OBJECTS=1 LD_WARN=1 LD_BIND_NOW=1
exec "$0.files/${{0##*/}}" --library-path "$0.files{library_path}" "$0{program}" "$@"
)";

// These share private interfaces with the loader. The machine's own libraries may need those that we do not.
constexpr std::array glibc_libraries{"libc.so.6",  "libm.so.6",      "libdl.so.2",   "libpthread.so.0",
                                     "librt.so.1", "libresolv.so.2", "libutil.so.1", "libanl.so.1"};

Error cannot_pack(const std::string& cause) {
    return {ExitCode::unproven, "this build cannot be packed for another machine: " + cause,
            "reinstall peermem-check, or name the tarball from make portable with --push-tarball"};
}

// Leaves out what follows the last segment. Debug information there can be many times the program's size.
std::string loaded_part_of(const fs::path& file) {
    const std::string start = read_start(file, 4096);
    Elf64_Ehdr header{};
    start.copy(reinterpret_cast<char*>(&header), sizeof(header));
    size_t size = header.e_phoff + header.e_phnum * sizeof(Elf64_Phdr);
    if (!start.starts_with(ELFMAG) || size > start.size()) {
        throw cannot_pack(file.string() + " cannot be read as a program or a library");
    }
    for (size_t i = 0; i < header.e_phnum; ++i) {
        Elf64_Phdr segment{};
        start.copy(reinterpret_cast<char*>(&segment), sizeof(segment), header.e_phoff + i * sizeof(segment));
        size = std::max(size, segment.p_offset + segment.p_filesz);
    }
    header.e_shoff = header.e_shnum = header.e_shstrndx = 0;
    return read_start(file, size).replace(0, sizeof(header), reinterpret_cast<const char*>(&header), sizeof(header));
}

class TarballWriter {
public:
    TarballWriter() {
        const auto append = [](archive* /*writer*/, void* bytes, const void* block, size_t size) {
            static_cast<std::string*>(bytes)->append(static_cast<const char*>(block), size);
            return static_cast<la_ssize_t>(size);
        };
        check(archive_write_set_format_ustar(writer_.get()));
        check(archive_write_add_filter_gzip(writer_.get()));
        check(archive_write_set_options(writer_.get(), "gzip:compression-level=1"));
        check(archive_write_set_bytes_in_last_block(writer_.get(), 1));
        check(archive_write_open(writer_.get(), &bytes_, nullptr, append, nullptr));
    }

    void add(const std::string& name, std::string_view content, const char* link_target = nullptr) {
        const Handle<archive_entry, archive_entry_free> entry(archive_entry_new());
        archive_entry_set_pathname(entry.get(), ("peermem/" + name).c_str());
        archive_entry_set_mode(entry.get(), (link_target != nullptr ? AE_IFLNK : AE_IFREG) | 0700);
        archive_entry_set_symlink(entry.get(), link_target);
        archive_entry_set_size(entry.get(), static_cast<la_int64_t>(content.size()));
        check(archive_write_header(writer_.get(), entry.get()));
        check(archive_write_data(writer_.get(), content.data(), content.size()));
    }

    std::string finish() {
        check(archive_write_close(writer_.get()));
        return std::move(bytes_);
    }

private:
    void check(la_ssize_t result) const {
        if (result < ARCHIVE_OK) {
            const char* cause = archive_error_string(writer_.get());
            throw cannot_pack(cause != nullptr ? cause : "libarchive failed");
        }
    }

    std::string bytes_;
    Handle<archive, archive_write_free> writer_{archive_write_new()};
};

// As in "libfmt.so.9 => not found" and "/lib64/libc.so.6: version `GLIBC_2.36' not found (required by libm.so.6)".
bool reports_as_unusable(std::string_view line, const std::string& library) {
    return contains(line, library + " => not found") || contains(line, library + ": version `");
}

// A library can have the right name and yet lack symbols. The worker does not get those of libibverbs from us.
bool reports_a_missing_symbol(std::string_view line) {
    return contains(line, "undefined symbol: ") && !contains(line, "ibv_");
}

// These have versions on all their symbols. Replacing a newer one would break the machine's NCCL.
bool is_language_runtime(const std::string& library) {
    return contains(glibc_libraries, library) || library.starts_with("libstdc++") || library.starts_with("libgcc_s");
}

}  // namespace

ProgramBundle::ProgramBundle(fs::path program, std::string name, LibraryPath library_path, const Deadline& deadline)
    : program_(std::move(program)), name_(std::move(name)), library_path_(library_path) {
    Child lister([&] {
        unsetenv("LD_PRELOAD");
        setenv("LD_TRACE_LOADED_OBJECTS", "1", 1);
        return exec_program({program_});
    });
    lister.wait(deadline);
    const std::string listing = lister.output();
    for (const auto line : split(listing, '\n')) {
        const size_t start = line.find('/');
        const size_t end = line.rfind(" (0x");
        const fs::path file = start < end && end != npos ? line.substr(start, end - start) : "";
        const std::string library = file.filename();
        if (library.starts_with("ld-linux")) {
            loader_ = trim(line.substr(0, line.find(' ')));
        } else if (contains(line, " => /") && !library.starts_with("libibverbs.") && !library.starts_with("libnl-")) {
            unsent_libraries_[library] = file;
        }
    }
    if (loader_.empty() || !unsent_libraries_.contains(glibc_libraries[0])) {
        throw cannot_pack("the dynamic loader did not list the libraries of " + program_.string());
    }
    const fs::path glibc_directory = unsent_libraries_.at(glibc_libraries[0]).parent_path();
    for (const char* library : glibc_libraries) {
        if (path_exists(glibc_directory / library)) {
            unsent_libraries_.emplace(library, glibc_directory / library);
        }
    }
}

std::string ProgramBundle::first_tarball() const {
    const char* more = library_path_ == LibraryPath::searched ? "${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}" : "";
    TarballWriter tarball;
    tarball.add(name_, fmt::format(launcher_script, fmt::arg("list", list_libraries_argument),
                                   fmt::arg("library_path", more), fmt::arg("program", bundled_program_suffix)));
    tarball.add(name_ + bundled_program_suffix, loaded_part_of(program_));
    tarball.add(name_ + ".files/" + name_, "", loader_.c_str());
    return tarball.finish();
}

std::string ProgramBundle::next_tarball(std::string_view listing) {
    const auto lines = split(listing, '\n');
    const auto is_unusable = [&](const std::string& library) {
        return std::ranges::any_of(lines, [&](std::string_view line) { return reports_as_unusable(line, library); });
    };
    const auto take = [&](const auto& is_needed) {
        std::map<std::string, fs::path> taken = unsent_libraries_;
        std::erase_if(taken, [&](const auto& library) { return !is_needed(library.first); });
        std::erase_if(unsent_libraries_, [&](const auto& library) { return taken.contains(library.first); });
        return taken;
    };
    // A machine without glibc's loader lists nothing.
    const bool needs_glibc = !contains(listing, "libc.so.6 => /") || std::ranges::any_of(glibc_libraries, is_unusable);
    auto files =
        take([&](const std::string& it) { return contains(glibc_libraries, it) ? needs_glibc : is_unusable(it); });
    if (files.empty() && std::ranges::any_of(lines, reports_a_missing_symbol)) {
        files = take([](const std::string& it) { return !is_language_runtime(it); });
    }
    if (files.empty()) {
        return "";
    }
    if (files.contains(glibc_libraries[0])) {
        files[name_] = loader_;
    }
    TarballWriter tarball;
    for (const auto& [file_name, source] : files) {
        tarball.add(name_ + ".files/" + file_name, loaded_part_of(source));
    }
    return tarball.finish();
}

}  // namespace peermem
