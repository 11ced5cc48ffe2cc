#include <malloc.h>

#include <random>

#include "catch.hpp"
#include "cluster/comparison.hpp"
#include "cluster/schedule.hpp"
#include "findings/completion_status.hpp"
#include "machines.hpp"
#include "os/text.hpp"
#include "reports.hpp"

using namespace peermem;

#ifdef __SANITIZE_ADDRESS__
extern "C" size_t __sanitizer_get_current_allocated_bytes();
#endif

namespace {

size_t allocated_bytes() {
#ifdef __SANITIZE_ADDRESS__
    return __sanitizer_get_current_allocated_bytes();
#else
    const auto heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
#endif
}

struct Planted {
    uint32_t node;
    std::optional<uint32_t> rail;
    std::optional<Direction> direction;
    Symptom symptom;

    [[nodiscard]] bool strikes(NodeRail at, Direction way) const {
        return at.node == node && rail.value_or(at.rail) == at.rail && direction.value_or(way) == way;
    }
    bool operator==(const Planted&) const = default;
};

Measurement measure(NodeRail from, NodeRail to, const std::vector<Planted>& faults) {
    Symptom symptom = Symptom::none;
    for (const auto& fault : faults) {
        if (fault.strikes(from, Direction::out) || fault.strikes(to, Direction::in)) {
            symptom = std::max(symptom, fault.symptom);
        }
    }
    const double gbps = symptom == Symptom::none ? 390 : (symptom == Symptom::slow ? 250 : 0);
    return {from, to,  symptom == Symptom::slow ? Symptom::none : symptom,
            gbps, 397, symptom == Symptom::slow ? RateStatus::low : RateStatus::met};
}

ClusterRun simulate(uint32_t nodes, uint32_t rails, const std::vector<Planted>& faults) {
    ClusterRun run;
    for (uint32_t node = 0; node < nodes; ++node) {
        Member& member =
            run.members.emplace_back(Member{{fmt::format("n{}", node), {}}, passed_loopback(), {}, Path::dma_buf});
        auto& ports = member.ports.emplace();
        for (uint32_t rail = 0; rail < rails; ++rail) {
            member.rails.push_back({{fmt::format("mlx5_{}", rail), 1, std::nullopt}});
            member.limits.push_back({{{member.rails.back().device.nic, 397, "the port"}}});
            ports.push_back(member.rails.back().device.label());
        }
    }
    Schedule schedule(std::vector<size_t>(nodes, rails));
    for (Round round = schedule.next_round(); !round.empty(); round = schedule.next_round()) {
        std::set<uint32_t> busy;
        std::vector<Measurement> measurements;
        for (const auto& [one, other] : round) {
            busy.insert({one, other});
            for (uint32_t rail = 0; rail < rails; ++rail) {
                measurements.push_back(measure({one, rail}, {other, rail}, faults));
                measurements.push_back(measure({other, rail}, {one, rail}, faults));
            }
        }
        REQUIRE(busy.size() == 2 * round.size());
        schedule.add(measurements);
    }
    run.measurements = schedule.measurements();
    run.location = schedule.location();
    run.rounds = schedule.rounds();
    return run;
}

void require_located(const ClusterRun& run, const std::vector<Planted>& faults) {
    std::vector<Planted> found;
    for (const auto& fault : run.location.faults) {
        found.push_back({fault.node, fault.rail, fault.direction, fault.example.symptom});
    }
    REQUIRE(std::is_permutation(found.begin(), found.end(), faults.begin(), faults.end()));
    REQUIRE(run.location.unexplained.empty());
    REQUIRE(run.rounds <= max_rounds);
}

Ids verdict_of(const ClusterRun& run, const Policy& policy = {}) {
    const Diagnosis diagnosis = diagnose_cluster(run, policy);
    Ids lines{std::string(name_of(diagnosis.verdict))};
    for (const auto& finding : diagnosis.findings) {
        lines.push_back(fmt::format("{} {}", name_of(finding.id), finding.subject));
    }
    return lines;
}

}  // namespace

TEST_CASE("three faults in 1,024 nodes of eight rails are located, also when they are each other's partners") {
    const std::vector<Planted> faults{{510, {}, {}, Symptom::wrong_bytes},
                                      {511, 3, {}, Symptom::unreachable},
                                      {1023, 3, Direction::out, Symptom::slow}};
    const ClusterRun run = simulate(1024, 8, faults);
    require_located(run, faults);
    CHECK(run.rounds == 3);
    CHECK(verdict_of(run) ==
          Ids{"faulty", "data-mismatch n510", "roce-unreachable n511:mlx5_3", "bandwidth-low n1023:mlx5_3"});
    const std::string text = to_text(report_of(run));
    CHECK(std::count(text.begin(), text.end(), '\n') < 50);
    CHECK(contains(text, "this node sends"));
}

TEST_CASE("any three faults are located") {
    std::mt19937 random(9);
    for (int trial = 0; trial < 150; ++trial) {
        const auto nodes = static_cast<uint32_t>(trial < 2 ? 1024 : 6 + random() % 12);
        const uint32_t rails = trial < 2 ? 8 : 2;
        std::vector<Planted> faults;
        while (faults.size() < 3) {
            Planted fault{static_cast<uint32_t>(random() % nodes), {}, {}, static_cast<Symptom>(1 + random() % 4)};
            if (random() % 3 > 0) {
                fault.rail = random() % rails;
            }
            if (random() % 2 > 0) {
                fault.direction = static_cast<Direction>(random() % 2);
            }
            if (std::ranges::none_of(faults, [&](const Planted& it) { return it.node == fault.node; })) {
                faults.push_back(fault);
            }
        }
        CAPTURE(trial);
        require_located(simulate(nodes, rails, faults), faults);
    }
}

TEST_CASE("rank 0's memory is linear in the nodes") {
    const auto bytes_for = [](uint32_t nodes) {
        const size_t before = allocated_bytes();
        const ClusterRun run = simulate(nodes, 8, {{1, {}, {}, Symptom::failed}});
        const std::string report = to_json(report_of(run));
        return static_cast<double>(allocated_bytes() - before);
    };
    const double ratio = bytes_for(1024) / bytes_for(128);
    CHECK((ratio > 6 && ratio < 10));
}

TEST_CASE("a cluster passes only when every rail has") {
    CHECK(verdict_of(simulate(5, 2, {})) == Ids{"gpudirect"});
    CHECK(verdict_of(simulate(1, 2, {})) == Ids{"unproven", "path-unproven cluster"});
    const Planted broken{1, {}, {}, Symptom::wrong_bytes};
    CHECK(verdict_of(simulate(3, 1, {broken})) == Ids{"faulty", "data-mismatch n1"});
    CHECK(verdict_of(simulate(2, 1, {broken})) == Ids{"faulty", "data-mismatch fabric"});
    CHECK(verdict_of(simulate(3, 1, {broken}), {{{Id::data_mismatch}}}) == Ids{"unproven"});

    std::vector<Planted> all_slow;
    for (uint32_t node = 0; node < 8; ++node) {
        all_slow.push_back({node, {}, {}, Symptom::slow});
    }
    CHECK(verdict_of(simulate(8, 2, all_slow)) == Ids{"gpudirect", "bandwidth-low fabric"});

    ClusterRun run = simulate(20, 1, {});
    for (auto& member : run.members) {
        member.config.values["NCCL"] = member.host() == "n7" ? "2.21.5" : "2.27.3";
        member.findings = {Finding(Id::memlock, "limit")};
    }
    run.members[3].path = Path::pinned_host;
    CHECK(verdict_of(run) == Ids{"host-memory", "memlock 20 nodes:limit", "hosts-differ NCCL"});
    CHECK(diagnose_cluster(run, {}).findings[1].evidence[0] == "2.21.5 on n7");
    run.members[4].examination = {};
    CHECK(verdict_of(run)[0] == "unproven");
}

TEST_CASE("of two nodes, the one that also fails by itself is blamed, and the fabric only on other rails") {
    const auto subjects_with = [](const std::vector<Planted>& faults) {
        ClusterRun run = simulate(2, 2, faults);
        run.members[1].findings = {Finding(Id::data_mismatch, "mlx5_0").about(Scope::Kind::adapter, "mlx5_0")};
        CHECK(diagnose_cluster(run, {{{Id::data_mismatch}, {Id::roce_unreachable}}}).verdict == Verdict::unproven);
        std::set<std::string> subjects;
        for (const auto& finding : diagnose_cluster(run, {}).findings) {
            subjects.insert(finding.subject);
        }
        return subjects;
    };
    const Planted corrupting{1, 0, {}, Symptom::wrong_bytes};
    CHECK(subjects_with({corrupting}) == std::set<std::string>{"n1:mlx5_0"});
    CHECK(subjects_with({corrupting, {0, 1, {}, Symptom::unreachable}}) ==
          std::set<std::string>{"fabric", "n1:mlx5_0"});
}

TEST_CASE("a node that lacks a rail is named, and its rates stay under their own adapters") {
    ClusterRun run = simulate(3, 3, {});
    Member& member = run.members[0];
    member.rails.erase(member.rails.begin() + 1);
    member.ports->erase(member.ports->begin() + 1);
    std::erase_if(run.measurements, [](const Measurement& it) {
        return it.from == NodeRail{0, 1} || it.to == NodeRail{0, 1};
    });
    for (auto& measured : run.measurements) {
        measured.gbps = 100 + measured.from.rail;
        measured.from.rail -= measured.from == NodeRail{0, 2} ? 1U : 0U;
        measured.to.rail -= measured.to == NodeRail{0, 2} ? 1U : 0U;
    }
    CHECK(verdict_of(run) == Ids{"faulty", "hardware-missing n0"});
    CHECK(verdict_of(run, {{{Id::hardware_missing}}}) == Ids{"unproven"});
    CHECK(contains(to_text(report_of(run)),
                   "Gb/s out / in  Path     mlx5_0     mlx5_2     mlx5_1\n"
                   "n0             dma-buf  100 / 100  102 / 102  -\n"
                   "n1             dma-buf  100 / 100  102 / 102  101 / 101\n"));
    CHECK_FALSE(contains(to_redacted_markdown(report_of(run)), "n0"));
}

TEST_CASE("a node without its adapter is a fault, and a name that no node has is wrong usage") {
    ClusterRun run = simulate(2, 1, {});
    Member& bare = run.members.emplace_back(Member{{"n2", {}}});
    CHECK(verdict_of(run) == Ids{"unproven", "path-unproven cluster"});
    bare.ports.emplace();
    bare.findings = {Finding(Id::no_rdma_device, "RDMA").about(Scope::Kind::all_adapters)};
    CHECK(verdict_of(run) == Ids{"faulty", "no-rdma-device n2:RDMA", "hardware-missing n2", "path-unproven cluster"});

    run.members[0].absent_devices = {{true, "7"}};
    CHECK_NOTHROW(check_selection(run.members));
    run.members[1].absent_devices = {{true, "7"}};
    CHECK_THROWS_WITH(check_selection(run.members), "no node has the GPU '7'");
}

TEST_CASE("a cluster compares its nodes' ports and firmware, and has a series for each node and rail") {
    ClusterRun run = simulate(3, 1, {});
    for (auto& member : run.members) {
        Snapshot machine = healthy_machine();
        machine.devices.rdma[0].ports[0].gbps = member.host() == "n1" ? 200 : 400;
        machine.devices.rdma[0].firmware = member.host() == "n2" ? "28.39.1002" : "28.41.1000";
        member.profiles = describe_node("", machine, {}).profiles;
        member = decode<Member>(encode(member));
    }
    CHECK(verdict_of(run) == Ids{"faulty", "port-rate-low n1:mlx5_0:1", "firmware-differs n2:mlx5_0"});
    const std::string metrics = to_prometheus(report_of(run));
    for (const char* line :
         {R"(node_faulty{host="n1"} 1)", R"(node_faulty{host="n2"} 0)",
          R"(rail_port_bytes_per_second{host="n1",nic="mlx5_0:1"} 25000000000)",
          R"(rail_expected_bytes_per_second{host="n0",gpu="",nic="mlx5_0:1"} 49625000000)",
          R"(rail_measured_bytes_per_second{host="n2",gpu="",nic="mlx5_0:1",direction="in"} 48750000000)"}) {
        CAPTURE(line);
        CHECK(contains(metrics, fmt::format("\npeermem_{}\n", line)));
    }
}

TEST_CASE("the rounds take the required path, or else NCCL's choice") {
    Snapshot machine = healthy_machine();
    machine.gpus.items[0].supports_dma_buf = machine.ports.items[0].takes_dma_buf = true;
    Run loopback = successful_run(machine);
    CHECK(path_for_rounds(loopback) == Path::dma_buf);
    for (const Path path : {Path::peer_memory, Path::pinned_host, Path::host}) {
        loopback.options.required = {path};
        CHECK(path_for_rounds(loopback) == path);
    }
    loopback.options.required.clear();
    fail_transfer(loopback, loopback.plan.proofs[1], {Status::unavailable, Stage::registration});
    CHECK(path_for_rounds(loopback) == Path::peer_memory);
}

TEST_CASE("lost packets are the network's symptom, and a lack of time is none") {
    CHECK(symptom_of({Status::timeout, Stage::transfer}) == Symptom::unreachable);
    CHECK(symptom_of({Status::failed, Stage::transfer, 0, "", 0, 0, 0, completion::flushed}) == Symptom::unreachable);
    CHECK(symptom_of({Status::timeout, Stage::registration}) == Symptom::failed);
    ClusterRun run = simulate(2, 1, {});
    run.problem = "late";
    CHECK(verdict_of(run) == Ids{"faulty", "peer-unreachable cluster"});
    run.out_of_time = true;
    CHECK(verdict_of(run) == Ids{"unproven", "path-unproven cluster"});
}

TEST_CASE("one of a thing is singular") {
    ClusterRun run = simulate(2, 1, {});
    run.rounds = 1;
    CHECK(contains(to_text(report_of(run)), "2 nodes, 1 round, "));
    CHECK(count_text(0, "round") == "0 rounds");
    CHECK(count_text(11, "round") == "11 rounds");
}
