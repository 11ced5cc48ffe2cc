// The rules on a node's health, each where it fires and in a look-alike where it must not.
// tests/offline/test_health.py reads the same faults from files.

#include <random>

#include "catch.hpp"
#include "cluster/comparison.hpp"
#include "explain/listings/listings.hpp"
#include "os/text.hpp"
#include "reports.hpp"
#include "topology/rail_history.hpp"

using namespace peermem;

namespace {

constexpr uint64_t hour = 3600;
constexpr uint64_t day = 24 * hour;

Ids alarms_in(const Findings& findings) {
    Ids lines;
    for (const auto& finding : findings) {
        if (!finding.is_info()) {
            lines.push_back(fmt::format("{} {} {}", name_of(finding.severity), name_of(finding.id), finding.subject));
        }
    }
    return lines;
}

Ids alarms(const Snapshot& machine, const CheckOptions& options = passively()) {
    return alarms_in(diagnose(machine, successful_run(machine, options)).findings);
}

RdmaPort& port_of(Snapshot& machine, size_t index) {
    return machine.devices.rdma.at(index).ports[0];
}

Snapshot with_ports_down(Snapshot machine, const std::vector<size_t>& indexes) {
    for (const size_t index : indexes) {
        machine.ports.items.at(index).state = PortState::down;
        port_of(machine, index).state = "DOWN";
    }
    return machine;
}

Snapshot at_rate(double gbps, int pairs = 2) {
    Snapshot machine = healthy_machine(pairs);
    for (auto& device : machine.devices.rdma) {
        device.ports[0].gbps = gbps;
    }
    return machine;
}

Snapshot with_counter(const char* name, uint64_t count, std::optional<uint64_t> uptime) {
    Snapshot machine = healthy_machine();
    machine.host->uptime_seconds = uptime;
    port_of(machine, 0).counters = {{name, count}};
    return machine;
}

Snapshot with_log(const std::vector<KernelRecord>& records, uint64_t uptime = hour) {
    Snapshot machine = healthy_machine();
    machine.host->uptime_seconds = uptime;
    machine.device_events = device_events(records);
    return machine;
}

Ids compared(const std::vector<Snapshot>& machines) {
    std::vector<Member> members;
    for (const auto& machine : machines) {
        members.push_back(describe_node(fmt::format("n{}", members.size()), machine, passively()));
        members.back().findings = diagnose(machine, successful_run(machine, passively())).findings;
    }
    Findings findings = check_members(members);
    append(findings, check_missing_devices(members));
    return alarms_in(diagnose_operation("test", findings).findings);
}

}  // namespace

TEST_CASE("a rail that is down is an error, however many others are") {
    const Snapshot machine = healthy_machine(8);
    const auto errors = [](const Snapshot& it, const CheckOptions& options = passively()) {
        Ids lines = alarms(it, options);
        std::erase_if(lines, [](const std::string& line) { return !line.starts_with("error"); });
        return lines;
    };
    CHECK(errors(with_ports_down(machine, {3})) == Ids{"error port-down mlx5_3:1"});
    CHECK(errors(with_ports_down(machine, {0, 1, 2})).size() == 3);
    CHECK(errors(with_ports_down(machine, {0, 2, 4, 6})).size() == 4);
    CHECK(errors(with_ports_down(machine, {0, 1, 2, 3, 4, 5, 6})).size() == 7);

    CheckOptions half_cabled = passively();
    half_cabled.expected_nics = 4;
    CHECK(errors(with_ports_down(machine, {0, 2, 4, 6}), half_cabled).empty());
    CHECK(errors(with_ports_down(machine, {0, 1, 2, 4, 6}), half_cabled).size() == 6);

    CheckOptions other_gpu = passively();
    other_gpu.gpus = {"0"};
    CHECK(errors(with_ports_down(machine, {3}), other_gpu).empty());
    Snapshot excluded = with_ports_down(machine, {3});
    excluded.job.variables["NCCL_IB_HCA"].value = "^mlx5_3";
    CHECK(errors(excluded).empty());
}

TEST_CASE("a slow port is judged against comparable rails, and against --expect") {
    Snapshot machine = healthy_machine(4);
    port_of(machine, 1).gbps = 200;
    CHECK(alarms(machine) == Ids{"error port-rate-low mlx5_1:1"});
    port_of(machine, 2).gbps = 200;
    CHECK(alarms(machine) == Ids{"error port-rate-low mlx5_1:1", "error port-rate-low mlx5_2:1"});

    CheckOptions options = passively();
    CHECK(alarms(at_rate(200, 1), options).empty());
    options.expected_gbps = 200;
    CHECK(alarms(at_rate(200, 1), options).empty());
    options.expected_gbps = 400;
    CHECK(alarms(at_rate(200, 1), options) == Ids{"error port-rate-low mlx5_0:1"});
    CHECK(alarms(at_rate(0, 1), options) == Ids{"error port-rate-low mlx5_0:1"});
}

TEST_CASE("without an earlier reading, counters are judged against the uptime") {
    const Ids error{"error link-errors mlx5_0:1"};
    const Ids warning{"warning link-errors mlx5_0:1"};
    CHECK(alarms(with_counter("link_downed", 412, 30 * day)) == error);
    CHECK(alarms(with_counter("link_downed", 6, 2 * day)) == warning);
    CHECK(alarms(with_counter("link_downed", 3, 60)).empty());
    CHECK(alarms(with_counter("link_downed", 12, 200 * day)).empty());
    CHECK(alarms(with_counter("symbol_error", 65535, 10 * day)) == error);
    CHECK(alarms(with_counter("symbol_error", 500, 10 * day)).empty());
    CHECK(alarms(with_counter("port_xmit_discards", 1000000, day)).empty());
    // A full counter hides new errors, however long it took to fill.
    CHECK(alarms(with_counter("link_downed", 255, 400 * day)) == error);
    CHECK(alarms(with_counter("symbol_error", 65535, 24 * day)) == error);
    CHECK(alarms(with_counter("link_downed", 200, 210 * day)) == warning);
    CHECK(alarms(with_counter("link_downed", 10, 36 * hour)) == warning);
    CHECK(alarms(with_counter("link_downed", 30, 300 * day)).empty());
    CHECK(alarms(with_counter("link_downed", 255, std::nullopt)).empty());
}

TEST_CASE("with earlier readings, counters are judged by their recent rise") {
    const Ids error{"error link-errors mlx5_0:1"};
    const Ids warning{"warning link-errors mlx5_0:1"};
    History history;
    const auto check_at = [&](uint64_t uptime, uint64_t flaps) {
        Snapshot machine = with_counter("link_downed", flaps, uptime);
        machine.history = history;
        history = updated_history(machine);
        return alarms(machine);
    };
    const uint64_t start = 210 * day;
    CHECK(check_at(start, 30).empty());
    CHECK(check_at(start + 300, 32).empty());
    CHECK(check_at(start + 600, 36) == error);
    CHECK(check_at(start + 900, 36) == error);
    SECTION("a link that has stayed up for an hour is repaired") {
        CHECK(check_at(start + 500 + hour, 36) == error);
        CHECK(check_at(start + 700 + hour, 36) == warning);
        CHECK(check_at(start + 2 * day, 36).empty());
        CHECK(check_at(start + 2 * day + 300, 37).empty());
    }
    SECTION("so is one whose counter was cleared") {
        CHECK(check_at(start + 1200, 0).empty());
        CHECK(check_at(start + 1500, 7) == error);
    }
    SECTION("a link that goes down every two hours stays an error in between") {
        for (uint64_t elapsed = hour; elapsed < 3 * day; elapsed += 1800) {
            const Ids found = check_at(start + elapsed, 36 + elapsed / (2 * hour));
            REQUIRE((elapsed < day || found == error));
        }
    }
}

TEST_CASE("a series of readings stays ordered and short, and keeps the time of the last rise") {
    std::mt19937 random(28);
    for (int round = 0; round < 20; ++round) {
        CounterSeries series;
        CounterReading now{1 + random() % (300 * day), random() % 100};
        uint64_t last_rise = now.uptime_seconds;
        const uint64_t interval = 1 + random() % 400;
        const uint64_t odds = 1 + random() % 20;
        for (int step = 0; step < 500; ++step) {
            series = extended(series, now);
            REQUIRE(series.back() == now);
            REQUIRE(series.size() < 600);
            REQUIRE(std::ranges::is_sorted(series, {}, &CounterReading::uptime_seconds));
            REQUIRE(std::ranges::is_sorted(series, {}, &CounterReading::value));
            REQUIRE((now.value == 0 ||
                     std::ranges::find(series, now.value, &CounterReading::value)->uptime_seconds == last_rise));
            now.uptime_seconds += interval;
            if (random() % odds == 0) {
                now.value += 1 + random() % 5;
                last_rise = now.uptime_seconds;
            }
        }
    }
    CHECK(extended({{9, 1}, {3, 7}}, {10, 8}) == CounterSeries{{0, 0}, {10, 8}});
}

TEST_CASE("AER counts only on the paths of GPUs and rails") {
    const auto with_errors = [](const char* address, PcieErrors errors) {
        Snapshot machine = healthy_machine(2);
        change_pci(machine, address, [&](PciFunction& it) { it.errors = errors; });
        CheckOptions first_pair = passively();
        first_pair.gpus = {"0"};
        return alarms(machine, first_pair);
    };
    CHECK(with_errors("17:02.0", {.fatal = 1}) == Ids{"error pcie-errors 0000:17:02.0"});
    CHECK(with_errors("19:00.0", {.nonfatal = 1}) == Ids{"warning pcie-errors 0000:19:00.0"});
    CHECK(with_errors("15:01.0", {.correctable = 50000}) == Ids{"warning pcie-errors 0000:15:01.0"});
    CHECK(with_errors("15:01.0", {.correctable = 900}).empty());
    CHECK(with_errors("27:02.0", {.fatal = 1}).empty());
}

TEST_CASE("an Xid is the node's fault only if the GPU needs a reset") {
    const auto xid = [](const char* rest) {
        return alarms(with_log({{100, fmt::format("NVRM: Xid (PCI:0000:19:00): {}", rest)}}));
    };
    for (const char* hardware :
         {"48, DBE", "79, GPU has fallen off the bus.", "95, Uncontained", "119, Timeout", "151, Key rotation",
          "154, GPU recovery action changed from 0x0 (None) to 0x1 (GPU Reset Required)"}) {
        CHECK(xid(hardware) == Ids{"error gpu-xid 0000:19:00.0"});
    }
    CHECK(xid("74, NVLink: fatal error detected") == Ids{"warning gpu-xid 0000:19:00.0"});
    for (const char* harmless :
         {"13, Graphics Exception", "31, MMU Fault", "43, Ch 00000008", "45, Ch 00000010", "63, Row Remapper",
          "94, Contained", "480, unheard of", "145, RLW_SRC_TRACK Nonfatal XC0",
          "154, GPU recovery action changed from 0x1 (GPU Reset Required) to 0x0 (None)"}) {
        CAPTURE(harmless);
        CHECK(xid(harmless).empty());
    }
}

TEST_CASE("a GPU that the driver could not initialise is a fault until CUDA lists it") {
    const auto failed = [](const char* gpu, uint64_t uptime) {
        return alarms(
            with_log({{100, fmt::format("NVRM: GPU {}: RmInitAdapter failed! (0x62:0x40:1860)", gpu)}}, uptime));
    };
    CHECK(failed("0000:f9:00.0", hour) == Ids{"error no-gpu 0000:f9:00.0"});
    CHECK(failed("0000:f9:00.0", 9 * day) == Ids{"warning no-gpu 0000:f9:00.0"});
    CHECK(failed("0000:19:00.0", hour).empty());
}

TEST_CASE("an adapter that has recovered, or stalled long ago, is only a warning") {
    const KernelRecord fatal{100, "mlx5_core 0000:1a:00.0: poll_health:1010:(pid 0): Fatal error 1 detected"};
    const KernelRecord recovered{
        130, "mlx5_core 0000:1a:00.0: mlx5_health_try_recover:375:(pid 9): health recovery succeeded"};
    const KernelRecord stalled{100, "mlx5_core 0000:1a:00.0: poll_health:1082:(pid 0): device's health compromised"};
    const Ids error{"error adapter-failed mlx5_0"};
    const Ids warning{"warning adapter-failed mlx5_0"};
    CHECK(alarms(with_log({fatal}, 90 * day)) == error);
    CHECK(alarms(with_log({fatal, recovered})) == warning);
    CHECK(alarms(with_log({fatal, recovered, {200, fatal.text}})) == error);
    CHECK(alarms(with_log({stalled})) == error);
    CHECK(alarms(with_log({stalled}, 9 * day)) == warning);
    CHECK(alarms(with_log({{100, "mlx5_core 0000:1a:00.0: Port module event: module 0, Cable plugged"}})).empty());
}

TEST_CASE("any Xid is read with its GPU and its count, and without its process") {
    std::mt19937 random(16);
    for (int round = 0; round < 200; ++round) {
        const auto code = static_cast<unsigned>(random() % 200);
        const std::string slot = fmt::format("{:04x}:{:02x}:00", random() % 65536, random() % 256);
        const uint64_t times = 1 + random() % 5;
        std::vector<KernelRecord> records;
        for (uint64_t i = 0; i < times; ++i) {
            records.push_back(
                {i * 7, fmt::format("NVRM: Xid (PCI:{}): {}, pid={}, name=secret, Ch 8", slot, code, random())});
            records.push_back({i * 7, "NVRM: Xid (PCI:" + slot.substr(0, random() % slot.size())});
        }
        const auto events = device_events(records);
        REQUIRE(events.size() == 1);
        REQUIRE(std::tuple(events[0].device, events[0].xid, events[0].count) ==
                std::tuple(std::optional(at(slot + ".0")), code, times));
        REQUIRE_FALSE(contains(events[0].last.text, "secret"));
    }
}

TEST_CASE("ibstat's listing is read with any white space, and a cut one gives its start") {
    std::mt19937 random(17);
    for (int round = 0; round < 100; ++round) {
        const char* gap = std::array{"\n\t\t", "\n    ", " ", "\n\n"}.at(random() % 4);
        std::string text = "$ ibstat\n";
        std::vector<std::pair<bool, double>> written;
        for (size_t i = 0, count = 1 + random() % 12; i < count; ++i) {
            const auto& [is_up, gbps] =
                written.emplace_back(random() % 2 == 0, 2.5 * static_cast<double>(1 + random() % 320));
            text += join({fmt::format("CA 'mlx5_{}'", i), "CA type: MT4129", "Number of ports: 1",
                          "Firmware version: 28.39.1002", "Port 1:", is_up ? "State: Active" : "State: Down",
                          "Physical state: LinkUp", fmt::format("Rate: {}", gbps), "Port GUID: 0x1",
                          "Link layer: InfiniBand", ""},
                         gap);
        }
        const auto machines = parse_ibstat(text + "State: Down\nRate: 1\n");
        REQUIRE(machines.size() == 1);
        std::vector<std::pair<bool, double>> read;
        for (const auto& port : machines[0].ports.items) {
            read.emplace_back(port.state == PortState::ready, machines[0].devices.find(port)->gbps);
        }
        REQUIRE(read == written);
        REQUIRE(parse_ibstat(text + text).size() == 2);
        for (const auto& cut : parse_ibstat(text.substr(0, random() % text.size()))) {
            for (size_t i = 0; i < cut.ports.items.size(); ++i) {
                REQUIRE((cut.ports.items[i].state == PortState::ready) == written.at(i).first);
            }
        }
    }
}

TEST_CASE("a node that is slow all over stands out among others") {
    const Snapshot healthy = at_rate(400, 1);
    CHECK(compared({healthy, healthy, healthy}).empty());
    CHECK(compared({healthy, at_rate(200, 1)}) == Ids{"error port-rate-low n1:mlx5_0:1"});
    CHECK(compared({at_rate(200, 1), healthy, at_rate(200, 1)}) ==
          Ids{"error port-rate-low n0:mlx5_0:1", "error port-rate-low n2:mlx5_0:1"});
    CHECK(compared({healthy, at_rate(0, 1)}).empty());

    Snapshot narrow = healthy;
    change_pci(narrow, "1a:00.0", [](PciFunction& nic) { nic.link_now = {5, 4}; });
    CHECK(compared({healthy, narrow}) == Ids{"error pcie-link-downtrained n1:0000:1a:00.0"});
    CHECK(compared({narrow, narrow}) ==
          Ids{"warning pcie-link-downtrained n0:0000:1a:00.0", "warning pcie-link-downtrained n1:0000:1a:00.0"});

    Snapshot other_model = at_rate(200, 1);
    change_pci(other_model, "19:00.0", [](PciFunction& gpu) { gpu.device = 0x20b2; });
    CHECK(compared({healthy, healthy, other_model}).empty());
}

TEST_CASE("a fault that a node has found by itself is told once, and one that many have is counted") {
    Snapshot odd = healthy_machine(4);
    port_of(odd, 1).gbps = 100;
    CHECK(compared({healthy_machine(4), odd, healthy_machine(4)}) == Ids{"error port-rate-low n1:mlx5_1:1"});
    std::vector machines(9, at_rate(200, 1));
    machines.resize(20, at_rate(400, 1));
    CHECK(compared(machines) == Ids{"error port-rate-low 9 nodes:mlx5_0:1"});
    CHECK(compared({healthy_machine(2), healthy_machine(1), healthy_machine(2)}).empty());
    CHECK(compared({healthy_machine(4), healthy_machine(3)}) == Ids{"error hardware-missing n1"});
}

TEST_CASE("a line is at most 80 ASCII characters, whatever the names are") {
    std::mt19937 random(18);
    for (int round = 0; round < 300; ++round) {
        std::string subject(random() % 120, ' ');
        std::ranges::generate(subject,
                              [&] { return static_cast<char>(random() % 4 == 0 ? random() : 'a' + random() % 26); });
        const std::string line =
            to_line(make_report({diagnose_operation("test", {Finding(Id::port_down, subject)}), Statement()}));
        REQUIRE((line.size() <= 81 && line.starts_with("port-down ") && line.ends_with('\n')));
        REQUIRE(std::all_of(line.begin(), line.end() - 1, [](char it) { return it >= ' ' && it <= '~'; }));
    }
}
