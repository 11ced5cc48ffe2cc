#include <zlib.h>

#include <random>
#include <set>

#include "catch.hpp"
#include "explain/rules/table.hpp"
#include "explain/scanner.hpp"
#include "findings/diagnosis.hpp"
#include "os/files.hpp"
#include "os/input.hpp"
#include "os/text.hpp"

using namespace peermem;

namespace {

struct Case {
    std::string answer;
    std::string text;
};

std::vector<Case> all_cases() {
    std::vector<Case> cases;
    for (const auto& entry : fs::recursive_directory_iterator("tests/logs")) {
        if (entry.path().extension() == ".log") {
            cases.push_back({entry.path().parent_path().filename(), try_read(entry.path()).value()});
        }
    }
    const std::string spellings = try_read("tests/logs/spellings.txt").value();
    for (const auto line : split(spellings, '\n')) {
        if (line.starts_with("== ")) {
            cases.push_back({std::string(line.substr(3)), ""});
        } else {
            cases.back().text += std::string(line) + "\n";
        }
    }
    return cases;
}

LogSummary scan(const std::vector<std::string>& files, size_t piece = SIZE_MAX) {
    LogSummary log;
    for (std::string_view bytes : files) {
        Scanner scanner(log, "file" + std::to_string(log.files.size()));
        const auto next_piece = [&] {
            const auto taken = bytes.substr(0, piece);
            bytes.remove_prefix(taken.size());
            return taken;
        };
        stream_text(next_piece, [&](std::string_view plain) { scanner.add(plain); });
        scanner.finish();
    }
    return log;
}

Findings diagnosed(const LogSummary& log) {
    return diagnose_findings(analyse_logs(log, {}, false)).findings;
}

std::string answer_of(const LogSummary& log) {
    std::string answer;
    for (const auto& finding : diagnosed(log)) {
        answer += std::string(finding.follows ? "so " : "") + std::string(name_of(finding.severity)) + " " +
                  std::string(name_of(finding.id)) + " " + finding.subject + "\n";
    }
    return answer;
}

std::string replaced(std::string text, std::string_view from, const std::string& to) {
    for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
        text.replace(at, from.size(), to);
    }
    return text;
}

std::string gzipped(std::string text) {
    z_stream stream{};
    deflateInit2(&stream, 1, Z_DEFLATED, MAX_WBITS + 16, 1, Z_DEFAULT_STRATEGY);
    std::string packed(2 * text.size() + 100, '\0');
    stream.next_in = reinterpret_cast<Bytef*>(text.data());
    stream.avail_in = static_cast<uInt>(text.size());
    stream.next_out = reinterpret_cast<Bytef*>(packed.data());
    stream.avail_out = static_cast<uInt>(packed.size());
    deflate(&stream, Z_FINISH);
    packed.resize(stream.total_out);
    deflateEnd(&stream);
    return packed;
}

std::string utf16(const std::string& text, bool big_endian) {
    std::string wide = big_endian ? "\xfe\xff" : "\xff\xfe";
    for (const char character : text) {
        wide += big_endian ? std::string{'\0', character} : std::string{character, '\0'};
    }
    return wide;
}

std::vector<std::string> forms_of(const std::string& text) {
    std::vector<std::string> forms{replaced(text, "\n", "\r\n"),
                                   "\xef\xbb\xbf" + text,
                                   utf16(replaced(text, "\n", "\r\n"), false),
                                   utf16(text, true),
                                   replaced(utf16(text, false), std::string("'\0", 2), "\x19\x20"),
                                   gzipped(text.substr(0, 9)) + gzipped(text.substr(9)),
                                   replaced(replaced(text, "'", "\xe2\x80\x99"), "\"", "\xe2\x80\x9c"),
                                   replaced(replaced(text, " ", "\xc2\xa0"), "e", "\x1b[1;31me\x1b[0m"),
                                   replaced(text, "\n", " ")};
    std::string squeezed = replaced(forms.back(), "\t", " ");
    while (contains(squeezed, "  ")) {
        squeezed = replaced(squeezed, "  ", " ");
    }
    forms.push_back(squeezed);
    for (const std::string prefix :
         {"\x1b[36m(RayWorker pid=918, ip=192.0.2.12)\x1b[0m ", "[default3]:", "[1,5]<stderr>:", " 7: ",
          "[pod/train-worker-1/pytorch] 2026-01-12T10:22:07.511204318Z ", "Nov 03 07:41:02 maple3 job[731]: "}) {
        forms.push_back(replaced(text, "\n", "\n" + prefix).insert(0, prefix));
    }
    return forms;
}

const std::string flush = "NCCL WARN NET/IB : Got completion with error 5, opcode 0, len 0, vendor err 249\n";

}  // namespace

TEST_CASE("every log gives its finding first, and quotes it") {
    for (const auto& [answer, text] : all_cases()) {
        const LogSummary log = scan({text});
        const Findings findings = diagnosed(log);
        CAPTURE(text, answer_of(log));
        CHECK(is_recognised(log));
        if (answer == "healthy") {
            CHECK(std::ranges::all_of(findings, [](const Finding& it) { return it.id == Id::harmless_line; }));
        } else {
            CHECK((findings.empty() ? "none" : name_of(findings[0].id)) == answer);
            CHECK((!findings.empty() && findings[0].evidence.at(0).starts_with("file0:")));
        }
    }
}

TEST_CASE("a log gives the same answer in every form") {
    for (const auto& [answer, text] : all_cases()) {
        const std::string wanted = answer_of(scan({text}));
        for (const auto& form : forms_of(text)) {
            CAPTURE(form);
            CHECK(answer_of(scan({form})) == wanted);
        }
    }
}

TEST_CASE("every signature has a log") {
    std::string all;
    for (const auto& [answer, text] : all_cases()) {
        all += replaced(text, "`", "'");
    }
    std::set<const Signature*> seen;
    Prefilter().find(all, 0, all.size(), [&](const Signature& signature, size_t at) {
        if (signature.match(std::string_view(all).substr(at))) {
            seen.insert(&signature);
        }
    });
    for (const auto& signature : signatures()) {
        CAPTURE(signature.pattern());
        // lspci's text has tests of its own.
        CHECK((seen.contains(&signature) || signature.slot() == static_cast<size_t>(LogEvent::lspci)));
    }
}

TEST_CASE("a message is found once and at its line, wherever the blocks end") {
    std::mt19937 random(11);
    for (int round = 0; round < 40; ++round) {
        std::string text;
        uint64_t line = 1;
        const size_t position = (round % 2 == 0 ? 64 << 10 : 128 << 10) - 100 + random() % 200;
        for (; text.size() + 90 < position; ++line) {
            text += std::string(random() % 80, 'x') + "\r\n";
        }
        text += std::string(position - text.size(), ' ') + "\x1b[31m" + flush + std::string(80 << 10, 'y');
        const LogSummary log = scan({text}, 1 + random() % (round % 4 < 2 ? 200 : 20000));
        REQUIRE(log.of(LogEvent::completion).count == 1);
        REQUIRE(log.first(LogEvent::completion)->line == line);
    }
}

TEST_CASE("the cause in one file outranks what follows in others") {
    const std::string blocked = "NCCL WARN NET/IB : Got completion with error 4, opcode 0, len 0, vendor err 81\n";
    const auto timeout = [](int rank, int sequence) {
        return "[Rank " + std::to_string(rank) +
               "] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=" + std::to_string(sequence) + ", Op\n";
    };
    const LogSummary log = scan({flush + timeout(0, 7), "\n\n" + blocked + flush});
    CHECK(answer_of(log) ==
          "error p2p-path-blocked GPUDirect\nso error collective-timeout NCCL\nso error flush-secondary-error RDMA\n");
    CHECK(diagnosed(log)[0].evidence ==
          std::vector<std::string>{"file1:3: " + std::string(trim(blocked)),
                                   "status 4 with vendor code 0x51, which NCCL prints as 81"});
    CHECK(diagnosed(scan({" Failed status 12: wr_id 0 syndrom 0x81"}))[0].evidence.back() ==
          "status 12 with vendor code 0x81, which NCCL prints as 129");

    CHECK(answer_of(scan({timeout(0, 7), timeout(1, 7), timeout(3, 7)})) == "error collective-timeout rank 2\n");
    CHECK(answer_of(scan({timeout(0, 9) + timeout(1, 8)})) == "error collective-timeout rank 1\n");
    CHECK(answer_of(scan({"NCCL INFO rank 0 nranks 2 -\n" + timeout(0, 7), "[rank1]: CUDA out of memory.\n"})) ==
          "error rank-crashed rank 1\nso error collective-timeout rank 1\n");
}

TEST_CASE("an effect is still reported when its cause is ignored") {
    const LogSummary log = scan({"[rank1]: Segmentation fault\n Failed status 12: wr_id 0 syndrom 0x81\n"});
    CHECK(answer_of(log) == "error rank-crashed rank 1\nso error roce-unreachable RDMA\n");
    const Diagnosis without = diagnose_findings(analyse_logs(log, {}, false), {{{Id::rank_crashed}}});
    CHECK(std::tuple(without.verdict, without.findings.size()) == std::tuple(Verdict::faulty, 1));
}

TEST_CASE("a duplicate symbol of an unrelated module is no finding") {
    CHECK(answer_of(scan({"zfs: exports duplicate symbol zio_wait (owned by spl)\n"})).empty());
}

TEST_CASE("a long line is quoted in whole words") {
    std::string words;
    for (int i = 0; i < 60; ++i) {
        words += "s\xc3\xa9pt ";
    }
    const std::string quote = diagnosed(scan({words + "x OOMKilled " + words})).at(0).evidence.at(0);
    CHECK(quote.starts_with("file0:1: ... s\xc3\xa9pt "));
    CHECK(quote.ends_with(" s\xc3\xa9pt ..."));
}

TEST_CASE("the three things of two slow Sparks are told apart") {
    CHECK(answer_of(scan({read_value("tests/logs/perftest-size-mismatch/field-three-things.log")})) ==
          "error perftest-size-mismatch perftest\nerror gb10-nic-tx-capped ConnectX-7\ninfo harmless-line Gen1 x1\n");
}

TEST_CASE("only a log that stops after setting up GPUDirect is taken for a hang") {
    const std::string hung = read_value("tests/logs/p2p-path-blocked/field-hang-after-init.log");
    CHECK(answer_of(scan({hung})) == "info p2p-path-blocked GPUDirect\n");
    CHECK(answer_of(scan({hung + std::string(5000, '.')})).empty());
    CHECK(answer_of(scan({replaced(hung, "/GDRDMA", "")})).empty());
}
