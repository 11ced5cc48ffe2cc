#include <nlohmann/json.hpp>

#include "catch.hpp"
#include "os/printable.hpp"
#include "report/writers/parts.hpp"
#include "reports.hpp"

using namespace peermem;

namespace {

struct ResultWithoutReport {};

struct SectionWithoutMetrics : ReportSection {
    [[nodiscard]] std::string text(const TextStyle& /*style*/) const override { return ""; }
    void add_to(Json& /*json*/) const override {}
};

// No overload accepts every type, so make_report() does not compile for a result that lacks its own.
static_assert(HasReport<Fleet> && !HasReport<ResultWithoutReport>);
static_assert(std::is_default_constructible_v<FleetRows> && !std::is_default_constructible_v<SectionWithoutMetrics>);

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
    machine.gpus.items[0].name = machine.ports.items[0].device = machine.devices.rdma[0].name =
        machine.running.release = hostile;
    Run run = failing_run(machine, Status::failed, Stage::transfer);
    run.transfers.back().detail = hostile;

    const auto is_plain = [](char character) { return character == '\n' || (character >= ' ' && character <= '~'); };
    for (const std::string& output : {to_text(report_of(machine, run)), to_json(report_of(machine, run))}) {
        CHECK(std::ranges::all_of(output, is_plain));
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

TEST_CASE("the JSON has the conclusion, and the status of a failed completion") {
    const Snapshot machine = healthy_machine();
    Run run = failing_run(machine, Status::failed, Stage::transfer);
    const auto json_with = [&](int status) {
        run.transfers.back().completion_status = status;
        return nlohmann::json::parse(to_json(report_of(machine, run)));
    };
    const auto json = json_with(4);
    CHECK(json.at("transfers").back().at("completion_status").dump() == R"({"name":"IBV_WC_LOC_PROT_ERR","number":4})");
    CHECK(json.at("transfers").front().at("completion_status").is_null());
    const Report report = report_of(machine, run);
    CHECK(json.at("conclusion").at("headline") == std::string(split(to_text(report), '\n').at(0)));
    CHECK(json.at("conclusion").at("next").get<std::string>().ends_with(": sudo peermem-check topo"));
    CHECK(json_with(99).at("transfers").back().at("completion_status").dump() == R"({"name":null,"number":99})");
}

TEST_CASE("a passive check says that it found no error, and whether it could have proved the path") {
    Snapshot machine = healthy_machine();
    const auto report = [&] { return report_of(machine, successful_run(machine, passively())); };
    CHECK(to_text(report()).starts_with("NO ERROR FOUND: This passive check transferred no data.\n"));
    CHECK(contains(to_text(report()), "\nVerdict: unproven. "));
    CHECK(to_line(report()) == "unproven: No error was found. This passive check transferred no data.\n");
    CHECK(to_text(report_of(machine, Run(RunKind::offline, {}))).starts_with("NOT PROVED: "));
    machine.gpus = {ProbeState::library_missing, "libcuda.so.1: No such file or directory", {}};
    CHECK(contains(std::string(split(to_text(report()), '\n').at(0)), "would keep a transfer from being proved"));
}

TEST_CASE("an info takes one line at any width, unless it is the reason for the conclusion") {
    const Findings infos{Finding(Id::gpudirect_unsupported, "0000:19:00.0").with_evidence("integrated=1"),
                         Finding(Id::gpudirect_unsupported, "node1:0000:19:00.0")};
    const auto first_line = [&](Page page) {
        const std::string text = findings_text(infos, {page, Colour::off, true});
        CHECK(trim(split(text, '\n').at(1)).starts_with("Add --verbose"));
        return std::string(split(text, '\n').at(0));
    };
    const std::string sentence = first_sentence(infos[0].summary);
    CHECK(first_line({}) == "info: gpudirect-unsupported (0000:19:00.0, node1:0000:19:00.0): " + sentence);
    CHECK(first_line({80, true}) == "info: gpudirect-unsupported: " + sentence);
    CHECK(first_line({40, true}).ends_with(" ..."));
    CHECK(contains(findings_text(infos, {{}, Colour::off, true}, 0), "integrated=1"));
}

TEST_CASE("a matrix that is too wide is continued below, with its keys") {
    const Table table{{"Node", "first-rail", "second-rail", "third-rail"}, {"n0", "1", "2", "3"}, {"n1", "failed"}};
    CHECK(Page{30, true}.matrix(table, 1) ==
          "Node  first-rail  second-rail\nn0    1           2\nn1    failed\n\nNode  third-rail\nn0    3\nn1\n");
    CHECK(split(Page{30, false}.matrix(table, 1), '\n').size() == table.size());
}

TEST_CASE("a remedy is not repeated in a row") {
    const std::vector<Remedy> build{{Actor::administrator, "Build it", "sudo peermem-check sync"}};
    const Findings findings{Finding(Id::peermem_stub, "theirs").with_summary("A stub.").with_remedies(build),
                            Finding(Id::peermem_not_built, "ours").with_summary("Absent.").with_remedies(build)};
    CHECK(findings_text(findings, {}) ==
          "error: peermem-stub (theirs)\n  A stub.\n"
          "  fix:      [administrator] Build it:\n              sudo peermem-check sync\n\n"
          "error: peermem-not-built (ours)\n  Absent.\n  fix:      The same as above.\n");
}

TEST_CASE("the next step is the one that is really next") {
    const auto next_step = [](const Snapshot& machine, const CheckOptions& options = {}) {
        const Remedy step = report_of(machine, successful_run(machine, options)).conclusion.value().next_step;
        return step.command.empty() ? step.action : step.command;
    };
    Snapshot machine = roce_machine();
    SECTION("after a loopback, the cable") {
        CHECK(next_step(machine) == "peermem-check transfer HOST");
    }
    SECTION("addresses come before the MTU") {
        machine.ports.items[0].mtu = 1024;
        CHECK(next_step(machine) == "sudo ip link set rail0 mtu 9000");
        machine.devices.rdma[0].ports[0].gids->at(0).address = IpAddress::parse("fe80::1").value();
        CHECK(contains(next_step(machine), "an IP address"));
    }
    SECTION("a container with dma-buf needs neither the module nor sudo") {
        machine.platform.system.container = Container::docker;
        machine.running.modules.clear();
        machine.gpus.items[0].supports_dma_buf = machine.ports.items[0].takes_dma_buf = true;
        CHECK(next_step(machine, passively()) == "peermem-check");
    }
}

TEST_CASE("visible UTF-8 is kept, and what could mislead a terminal is escaped") {
    CHECK(printable("caf\xc3\xa9 \xe2\x80\xa6") == "caf\xc3\xa9 \xe2\x80\xa6");
    CHECK(printable("\xc2\x9b|\xe2\x80\xae|\xe2\x80\xa8|\xe2\x80|\x7f") ==
          R"(\xc2\x9b|\xe2\x80\xae|\xe2\x80\xa8|\xe2\x80|\x7f)");
    CHECK(Page().table({{"\xc3\xa9", "x"}, {"ab", "y"}}) == "\xc3\xa9   x\nab  y\n");
}
