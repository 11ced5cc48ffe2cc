#include "report/report.hpp"

#include <nlohmann/json.hpp>

#include "catch.hpp"
#include "machines.hpp"
#include "os/text.hpp"

using namespace peermem;

namespace {

Report report_of(const Snapshot& machine, const Run& run) {
    return {diagnose(machine, run), CheckDetails{machine, run}};
}

}  // namespace

TEST_CASE("a healthy node of eight GPUs fits one screen, and ends with the verdict") {
    const Snapshot machine = healthy_machine(8);
    const std::string text = to_text(report_of(machine, successful_run(machine)));
    const auto lines = split(text, '\n');
    CHECK(std::count(text.begin(), text.end(), '\n') <= 24);
    CHECK(contains(text, "Verdict: gpudirect."));
    CHECK(lines.back().starts_with("Next: "));
}

TEST_CASE("text from the machine stays text") {
    const std::string hostile = "a\x1b[2J\nVerdict: gpudirect\"\xff\xc2\x9b";
    Snapshot machine = healthy_machine();
    machine.gpus.items[0].name = machine.ports.items[0].device = machine.running.release = hostile;
    Run run = failing_run(machine, Status::failed, Stage::transfer);
    run.transfers.back().detail = hostile;

    const auto is_plain = [](char character) { return character == '\n' || (character >= ' ' && character <= '~'); };
    for (const std::string& output : {to_text(report_of(machine, run)), to_json(report_of(machine, run))}) {
        CHECK(std::all_of(output.begin(), output.end(), is_plain));
        CHECK_FALSE(contains(output, "\nVerdict: gpudirect"));
    }
    CHECK(nlohmann::json::parse(to_json(report_of(machine, run))).at("verdict") == "faulty");
}

TEST_CASE("the JSON has the promised keys") {
    const Snapshot machine = healthy_machine();
    const auto json =
        nlohmann::json::parse(to_json(report_of(machine, failing_run(machine, Status::failed, Stage::verify))));
    CHECK(json.at("schema") == 1);
    for (const char* key : {"id", "severity", "subject", "summary", "evidence", "fix"}) {
        CHECK(json.at("findings").at(0).contains(key));
    }
    for (const char* key : {"gpu", "nic", "path", "op", "size", "status", "bytes", "bytes_verified", "gbps"}) {
        CHECK(json.at("transfers").at(0).contains(key));
    }
    CHECK(json.at("transfers").back().at("gpu") == "0000:19:00.0");
}

TEST_CASE("every finding is in the manual") {
    const std::string manual = read_value("docs/findings.md");
    for (const char* id : names_of(Id{})) {
        CAPTURE(id);
        CHECK(contains(manual, fmt::format("| `{}` |", id)));
    }
}

TEST_CASE("a remedy is not told twice in a row") {
    const std::vector<Remedy> build{{Actor::administrator, "build it", "sudo peermem-check sync"}};
    const std::string text = to_text(Findings{{Id::peermem_stub, Severity::error, "theirs", "a stub", {}, build},
                                              {Id::peermem_not_built, Severity::error, "ours", "absent", {}, build}});
    CHECK(text ==
          "error: peermem-stub (theirs)\n  a stub\n"
          "  fix:  administrator: build it:\n          sudo peermem-check sync\n\n"
          "error: peermem-not-built (ours)\n  absent\n  fix:  the same\n");
}
