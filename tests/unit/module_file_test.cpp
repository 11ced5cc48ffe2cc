#include "machine/modules/module_file.hpp"

#include <lzma.h>
#include <sys/stat.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <random>

#include "catch.hpp"
#include "elf_writer.hpp"
#include "input/decompress.hpp"
#include "scratch.hpp"

using namespace peermem;
using namespace std::string_literals;

namespace {

ElfWriter module_named(const std::string& name) {
    ElfWriter writer;
    writer.section(".modinfo",
                   "versions=no\0version=580.1\0license=GPL\0vermagic=6.1.0-1-amd64 SMP\0name="s + name + '\0');
    return writer;
}

std::string version_entry(uint64_t crc, std::string name) {
    name.resize(56);
    return bytes_of(crc) + name;
}

std::string chained_entry(uint32_t crc, std::string name) {
    name.resize((name.size() + 4) / 4 * 4);
    return bytes_of(static_cast<uint32_t>(8 + name.size())) + bytes_of(crc) + name;
}

ModuleFile with_versions(const std::string& table, const std::vector<std::string>& imports) {
    auto writer = module_named("client");
    for (const auto& name : imports) {
        writer.symbol(name, SHN_UNDEF);
    }
    writer.section("__versions", table);
    return parse_module(writer.finish());
}

std::string sample() {
    auto writer = module_named("nvidia");
    writer.symbol("__ksymtab_open", writer.section("__ksymtab", "............"));
    writer.symbol("__ksymtab_guarded", writer.section("__ksymtab_gpl", "............"));
    writer.symbol("__crc_open", writer.section("__kcrctab", "\1\1\1\1\x78\x56\x34\x12"), 4);
    writer.symbol("__crc_guarded", writer.section("__kcrctab_gpl", "\0\0\0\0"s), 0);
    writer.symbol("kfree", SHN_UNDEF);
    writer.section("__versions", version_entry(0xaa, "kfree") + version_entry(0xbb, "module_layout"));
    writer.section(".note.gnu.build-id", bytes_of(Elf64_Nhdr{4, 2, NT_GNU_BUILD_ID}) + "GNU\0\xab\xcd\0\0"s);
    return writer.finish();
}

std::string packed(const std::string& format, const std::string& bytes) {
    std::string output(bytes.size() + 1000, '\0');
    size_t size = 0;
    if (format == "zstd") {
        size = ZSTD_compress(output.data(), output.size(), bytes.data(), bytes.size(), 1);
    } else if (format == "xz") {
        REQUIRE(lzma_easy_buffer_encode(0, LZMA_CHECK_CRC32, nullptr, reinterpret_cast<const uint8_t*>(bytes.data()),
                                        bytes.size(), reinterpret_cast<uint8_t*>(output.data()), &size,
                                        output.size()) == LZMA_OK);
    } else {
        const Scratch scratch;
        gzFile file = gzopen((scratch.path() / "gz").c_str(), "wb");
        gzwrite(file, bytes.data(), static_cast<unsigned>(bytes.size()));
        gzclose(file);
        return read_file(scratch.path() / "gz", output.size());
    }
    return output.substr(0, size);
}

}  // namespace

TEST_CASE("a module of Linux 5.19 to 7.0 has its CRCs at offsets") {
    const ModuleFile module = parse_module(sample());
    CHECK(module.name == "nvidia");
    CHECK(module.version == "580.1");
    CHECK(module.built_for_kernel == "6.1.0-1-amd64");
    CHECK(module.architecture == "x86_64");
    CHECK(module.build_id == "abcd");
    CHECK(module.exports == decltype(module.exports){{"open", {Crc{0x12345678}, false}}, {"guarded", {Crc{0}, true}}});
    CHECK(module.imports == decltype(module.imports){{"kfree", Crc{0xaa}}, {"module_layout", Crc{0xbb}}});
    CHECK_FALSE(module.is_signed);
    CHECK(parse_module(sample() + "signature~Module signature appended~\n").is_signed);
}

TEST_CASE("an older module has its CRCs as absolute symbols") {
    auto writer = module_named("ib_core");
    writer.symbol("__ksymtab_open", writer.section("__ksymtab", "............"));
    writer.symbol("__crc_open", SHN_ABS, 0xfeedbeef);
    CHECK(parse_module(writer.finish()).exports.at("open").crc == Crc{0xfeedbeef});
}

TEST_CASE("a module of Linux 7.1 has flags, and may have no CRCs") {
    auto writer = module_named("nvidia");
    const auto table = writer.section("__ksymtab", "........................");
    const auto flags = writer.section("__kflagstab", "\0\1"s);
    writer.symbol("__ksymtab_open", table);
    writer.symbol("__ksymtab_guarded", table, 12);
    writer.symbol("__flags_open", flags, 0);
    writer.symbol("__flags_guarded", flags, 1);
    writer.symbol("kfree", SHN_UNDEF);
    const ModuleFile module = parse_module(writer.finish(EM_AARCH64));
    CHECK(module.exports ==
          decltype(module.exports){{"open", {std::nullopt, false}}, {"guarded", {std::nullopt, true}}});
    CHECK(module.imports == decltype(module.imports){{"kfree", std::nullopt}});
    CHECK(module.architecture == "aarch64");
}

TEST_CASE("extended modversions outrank the old table") {
    auto writer = module_named("client");
    writer.section("__versions", version_entry(1, "second"));
    writer.section("__version_ext_crcs", bytes_of(uint32_t{7}) + bytes_of(uint32_t{8}));
    writer.section("__version_ext_names", "module_layout\0second\0\0"s);
    writer.symbol("second", SHN_UNDEF);
    const ModuleFile module = parse_module(writer.finish());
    CHECK(module.imports == decltype(module.imports){{"module_layout", Crc{7}}, {"second", Crc{8}}});
}

TEST_CASE("Ubuntu's symbol versions of varying length read as mainline's do") {
    const ModuleFile spelled_out = with_versions(
        "\x10\0\0\0\xaa\0\0\0kfree\0\0\0"
        "\x18\0\0\0\xbb\0\0\0module_layout\0\0\0"s +
            std::string(9, '\0'),
        {"kfree"});
    CHECK(spelled_out.imports == decltype(spelled_out.imports){{"kfree", Crc{0xaa}}, {"module_layout", Crc{0xbb}}});

    std::mt19937 random(14);
    for (int round = 0; round < 200; ++round) {
        std::vector<std::string> names{"module_layout"};
        for (auto count = random() % 12; count > 0; --count) {
            names.push_back(std::string(1 + random() % 50, 'x').append(std::to_string(count)));
        }
        std::shuffle(names.begin(), names.end(), random);
        std::string fixed;
        std::string chained;
        for (const auto& name : names) {
            const auto crc = static_cast<uint32_t>(random() % 4 == 0 ? 0 : random());
            fixed += version_entry(crc, name);
            chained += chained_entry(crc, name);
        }
        const ModuleFile module = with_versions(chained.append(9, '\0'), names);
        REQUIRE_FALSE(module.import_crcs_unknown);
        REQUIRE(module.imports == with_versions(fixed, names).imports);
    }
}

TEST_CASE("symbol versions that fit no known layout are unknown, and give no CRC and no name") {
    const std::string chained = chained_entry(1, "kfree") + chained_entry(2, "module_layout");
    const std::string end(9, '\0');
    for (const std::string& table :
         {chained, chained + std::string(5, '\0'), chained + "\0\0\0\0\1\0\0\0\0"s, "\xff" + chained.substr(1) + end,
          chained_entry(1, "kfree") + end, std::string(64, 'x'), version_entry(2, "module_layout") + "more"}) {
        const ModuleFile module = with_versions(table, {"kfree"});
        CHECK(module.import_crcs_unknown);
        CHECK(module.imports == decltype(module.imports){{"kfree", std::nullopt}});
    }
    CHECK_FALSE(with_versions("", {"kfree"}).import_crcs_unknown);
}

TEST_CASE("compression is known by content, and damage and bombs are refused") {
    const std::string format = GENERATE("xz"s, "zstd"s, "gzip"s);
    const std::string whole = packed(format, sample());
    Scratch scratch;
    CHECK(read_module(scratch.write("misnamed.ko", whole)).name == "nvidia");
    for (size_t length = 0; length < whole.size(); ++length) {
        CAPTURE(format, length);
        REQUIRE_THROWS_AS(parse_module(decompress(whole.substr(0, length), 1 << 20)), Malformed);
    }
    const std::string zeros(1 << 20, '\0');
    CHECK(decompress(packed(format, zeros), zeros.size()) == zeros);
    CHECK_THROWS_AS(decompress(packed(format, zeros), zeros.size() - 1), Malformed);
}

TEST_CASE("no truncation passes for a module, and no mutation crashes the reader") {
    const std::string whole = sample();
    for (size_t length = 0; length < whole.size(); ++length) {
        REQUIRE_THROWS_AS(parse_module(whole.substr(0, length)), Malformed);
    }
    std::mt19937 random(1);
    int refused = 0;
    for (int round = 0; round < 10000; ++round) {
        std::string image = whole;
        for (auto changes = 1 + random() % 4; changes > 0; --changes) {
            image[random() % image.size()] = static_cast<char>(random());
        }
        try {
            const ModuleFile module = parse_module(image);
            REQUIRE_FALSE(module.name.empty());
        } catch (const Malformed&) {
            ++refused;
        }
    }
    CHECK(refused > 1000);
}

TEST_CASE("what is no module comes back with its problem") {
    Scratch scratch;
    CHECK(read_module(scratch.write("text.ko", "hello")).problem == "it is not a kernel module");
    CHECK(read_module(scratch.write("object.ko", ElfWriter().finish())).problem == "it is not a kernel module");
    REQUIRE(mkfifo((scratch.path() / "fifo.ko").c_str(), 0600) == 0);
    CHECK(read_module(scratch.path() / "fifo.ko").readability == Readability::damaged);
    fs::resize_file(scratch.write("huge.ko", ""), max_module_bytes + 1);
    CHECK(read_module(scratch.path() / "huge.ko").problem.starts_with("the limit is 1 GiB"));
}
