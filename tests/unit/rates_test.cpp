#include "catch.hpp"
#include "machines.hpp"
#include "rules/rule.hpp"
#include "rules/transfer/rate_judgement.hpp"

using namespace peermem;

namespace {

void set_links(Snapshot& machine, Link now, Link capable) {
    auto functions = machine.devices.pci.functions();
    for (auto& function : functions) {
        function.link_now = now;
        function.link_capable = capable;
    }
    machine.devices.pci = PciTree(functions);
}

Snapshot server(double port_gbps, bool is_ethernet = false, int pairs = 1) {
    Snapshot machine = healthy_machine(pairs);
    for (auto& device : machine.devices.rdma) {
        device.ports[0].gbps = port_gbps;
        device.ports[0].is_ethernet = is_ethernet;
    }
    return machine;
}

// One GPU, and the two halves of one port.
Snapshot spark() {
    Snapshot machine = server(200, true, 2);
    set_links(machine, {5, 4}, {5, 4});
    machine.gpus.items.resize(1);
    machine.gpus.items[0].integrated = true;
    machine.platform.gb10 = "GB10";
    return machine;
}

Run between(const Snapshot& local, const Snapshot& remote, std::vector<Path> paths) {
    Run run(RunKind::measurement, {});
    const Rails remote_rails = rails_of(remote, {});
    run.plan =
        plan_transfer(rails_of(local, {}), &remote_rails, {std::move(paths), {Allocation::plain}, MeasureOptions()});
    run.remote = {"peer", remote};
    pass_all(run);
    return run;
}

// The connections run at once, between two such machines.
Ids diagnosed(const Snapshot& machine, const std::vector<double>& rates,
              const std::function<void(TransferResult&)>& change = {}) {
    const auto rails = rails_of(machine, {}).rails;
    std::vector<TransferResult> results;
    for (size_t i = 0; i < rates.size(); ++i) {
        const Path path = machine.platform.gb10 ? Path::pinned_host : Path::peer_memory;
        results.push_back(
            {passed(rates[i]), {path, rails.at(i).device, rails.at(i).device}, {Operation::write, Direction::out}});
        if (change) {
            change(results.back());
        }
    }
    Run run(RunKind::measurement, {});
    run.remote = {"peer", machine};
    run.plan.control_load = run.plan.proof_load = measurement({}, 1, false);
    run.transfers = results;
    return ids(check_rates({machine, run, {}}));
}

Rail rail(const std::string& nic, std::vector<std::string> subnets) {
    return {{nic, 1, std::nullopt}, std::move(subnets), true};
}

const Ids low{"warning bandwidth-low"};
const Ids far_too_low{"error bandwidth-low"};

}  // namespace

TEST_CASE("published healthy rates give no finding") {
    for (const bool is_ethernet : {false, true}) {
        for (const double gbps : {392.0, 380.0, 360.0, 46 * 8.0, 48 * 8.0}) {
            CHECK(diagnosed(server(400, is_ethernet), {gbps}).empty());
        }
        Snapshot a100 = server(200, is_ethernet);
        set_links(a100, {4, 16}, {4, 16});
        CHECK(diagnosed(a100, {180}).empty());
    }
    const double nccl_pass_mark = 21.875 * 8 / 2;
    for (const auto& rates : std::vector<std::vector<double>>{
             {111.7}, {109}, {92.57, 97.28}, {nccl_pass_mark, nccl_pass_mark}, {112, 78}}) {
        CHECK(diagnosed(spark(), rates).empty());
    }
}

TEST_CASE("published faulty rates give their finding") {
    const Ids capped{"error bandwidth-low", "warning gb10-nic-tx-capped"};
    CHECK(diagnosed(spark(), {13.5}) == capped);
    CHECK(diagnosed(spark(), {111, 13.5}) == capped);
    CHECK(diagnosed(spark(), {2.8 * 8}) == far_too_low);
    Snapshot two_lanes = spark();
    change_pci(two_lanes, "2a:00.0", [](PciFunction& it) { it.link_now = it.link_capable = {5, 2}; });
    change_pci(two_lanes, "1a:00.0", [](PciFunction& it) { it.link_now = it.link_capable = {5, 2}; });
    CHECK(diagnosed(two_lanes, {56}) == far_too_low);
    CHECK(diagnosed(server(400), {13.5}) == far_too_low);
    Snapshot narrow = server(400);
    set_links(narrow, {5, 8}, {5, 16});
    CHECK(diagnosed(narrow, {220}) == low);

    Snapshot two_sockets = server(200, false, 2);
    std::swap(two_sockets.devices.rdma[0].pci, two_sockets.devices.rdma[1].pci);
    const auto crossed = [&](TransferResult& result) { result.spec.local.gpu = two_sockets.gpus.items[1].address; };
    CHECK(diagnosed(two_sockets, {11 * 8}, crossed) == Ids{"info bandwidth-low"});
    CHECK(diagnosed(two_sockets, {15}, crossed) == far_too_low);
}

TEST_CASE("a rate that the link did not decide is not judged") {
    Snapshot machine = server(400);
    CHECK(diagnosed(machine, {9}, [](auto& result) { result.step.size = 4096; }).empty());
    CHECK(diagnosed(machine, {90}, [](auto& result) { result.pattern_share = 0.95; }).empty());
    CHECK(diagnosed(machine, {9}, [](auto& result) { result.pattern_share = 0.95; }) == far_too_low);
    CHECK(diagnosed(machine, {90}, [](auto& result) { result.lacks_cpus = true; }).empty());
    CHECK(diagnosed(machine, {1}, [](auto& result) { result.lacks_cpus = true; }) == far_too_low);
    CHECK(diagnosed(machine, {9}, [](auto& result) { result.step.latency = true; }).empty());
    CHECK(diagnosed(machine, {300}, [](auto& result) { result.wire = WireSettings{0, 256}; }).size() == 1);
    CHECK(diagnosed(machine, {310}, [](auto& result) { result.wire = WireSettings{0, 256}; }).empty());
    machine.devices.rdma[0].pci.reset();
    CHECK(diagnosed(machine, {0.1}).empty());
}

TEST_CASE("the rate of a control that only proves its port is not judged") {
    const Snapshot machine = server(400);
    Run run = between(machine, machine, {Path::peer_memory});
    for (auto& result : run.transfers) {
        static_cast<Outcome&>(result) = passed(result.spec.path == Path::host ? 0.05 : 390);
    }
    CHECK(outcome(machine, run) == Ids{"gpudirect 0"});
}

TEST_CASE("rails that may fill host memory together are compared with each other") {
    const Snapshot machine = server(400, false, 4);
    const auto on_host = [](TransferResult& result) { result.spec.path = Path::host; };
    CHECK(diagnosed(machine, {250, 250, 230, 200}, on_host).empty());
    CHECK(diagnosed(machine, {250, 250, 230, 90}, on_host) == far_too_low);
    CHECK(diagnosed(machine, {100, 100, 100, 100}, on_host).size() == 4);
    CHECK(diagnosed(machine, {250, 250, 230, 200}).size() == 4);
}

TEST_CASE("a bond is judged by the sum of its members, if it had a queue for each") {
    Snapshot machine = server(400, true);
    machine.devices.rdma[0].ports[0].bond = {{{"p0", true}, {"p1", true}}, true};
    CHECK(diagnosed(machine, {380}, [](auto& result) { result.streams = 4; }).empty());
    CHECK(diagnosed(machine, {195}, [](auto& result) { result.streams = 4; }) == far_too_low);
    CHECK(diagnosed(machine, {195}, [](auto& result) { result.streams = 1; }).empty());
}

TEST_CASE("a rate that is reached counts, whatever might have excused a low one") {
    const RateSample sample{{{.links = {{"port", 397, "the port"}}, .is_distant = true}}, passed(390), {}};
    CHECK(judge_rates({sample})[0].status == RateStatus::met);
    CHECK(judge_rates({{sample.ends, passed(90), {}, std::chrono::seconds(1)}})[0].status == RateStatus::distant);
}

TEST_CASE("both halves of a Spark's port run, and share it") {
    const Run run = between(spark(), spark(), TransferChoice().paths);
    REQUIRE(run.plan.batches().size() == 1);
    CHECK(run.plan.batches()[0].size() == 2);
    const RateJudgement wanted = judge_transfers(spark(), run).back();
    CHECK(std::tuple(std::lround(wanted.expected_gbps), wanted.limited_by) ==
          std::tuple(98, "the 200 Gb/s port, shared by 2"));
}

TEST_CASE("rails are matched by subnet, and on a routed fabric by name") {
    const std::vector local{rail("a", {"1"}), rail("b", {"2"}), rail("c", {"3"})};
    CHECK(match_rails(local, {rail("a", {"2"}), rail("b", {"1"}), rail("c", {"9"})}, Sharing::allowed) ==
          Partners{1, 0, 2});
    CHECK(match_rails(local, {rail("c", {"2"}), rail("b", {"1"}), rail("a", {"9"})}, Sharing::allowed) ==
          Partners{1, 0, {}});
    CHECK(match_rails(local, {rail("x", {"7"}), rail("a", {"8"})}, Sharing::never) == Partners{1, 0, {}});
    CHECK(match_rails(local, {rail("x", {"7"}), rail("a", {"8"})}, Sharing::allowed) == Partners{1, 0, 0});
    CHECK(match_rails(local, {Rail()}, Sharing::allowed) == Partners(3));
}

TEST_CASE("a transfer between two machines names the one at fault") {
    Snapshot local = healthy_machine();
    local.devices.rdma[0].pci.reset();
    Snapshot remote = local;
    const auto first_finding = [&](Path path, Outcome failure, Where where, int status = 0) {
        Run run = between(local, remote, {Path::peer_memory, Path::host});
        failure.completion_status = status;
        TransferResult& result =
            fail_transfer(run, path == Path::host ? run.plan.controls[0] : run.plan.proofs[0], failure);
        result.where = where;
        result.wire = WireSettings{0, 4096};
        const Finding found = diagnose(local, run).findings.at(0);
        return fmt::format("{} {} {}", name_of(found.severity), name_of(found.id), found.subject);
    };
    Outcome dead{Status::failed, Stage::transfer};
    CHECK(first_finding(Path::peer_memory, {Status::failed, Stage::verify}, Where::there) ==
          "error data-mismatch peer:0000:19:00.0/mlx5_0");
    CHECK(first_finding(Path::peer_memory, dead, Where::here, 10) == "error p2p-path-blocked 0000:19:00.0/mlx5_0");
    CHECK(first_finding(Path::peer_memory, dead, Where::network, 12) == "error roce-unreachable 0000:19:00.0/mlx5_0");
    CHECK(first_finding(Path::host, dead, Where::network, 12) == "error roce-unreachable mlx5_0");
    dead.handshake_done = true;
    CHECK(first_finding(Path::host, dead, Where::network, 12) == "error mtu-mismatch mlx5_0");

    Run run = between(local, remote, {Path::peer_memory});
    CHECK(outcome(local, run) == Ids{"gpudirect 0"});
    Run stalled = run;
    stalled.transfers.back().status = Status::timeout;
    stalled.transfers.back().stage = Stage::transfer;
    stalled.transfers.back().where = Where::unknown;
    CHECK(outcome(local, stalled) == Ids{"faulty 1", "error roce-unreachable"});
    for (auto& result : run.transfers) {
        result.seconds = 0.06;
    }
    run.transfers.back().seconds = 0.6;
    CHECK(outcome(local, run) == Ids{"gpudirect 0"});
    for (auto& result : run.transfers) {
        result.seconds *= 10;
    }
    run.counters = {{run.plan.controls[0].local, {{"symbol_error", {3, 4}}, {"out_of_sequence", {0, 9}}}}};
    CHECK(outcome(local, run) == Ids{"faulty 1", "error rates-unequal", "warning link-errors"});
    run.counters[0].values.erase("symbol_error");
    run.remote->problem = "ssh exited";
    run.options.policy.ignored = {{Id::peer_unreachable}, {Id::rates_unequal}};
    CHECK(outcome(local, run) == Ids{"unproven 3"});

    remote.running.release = "6.9.0";
    remote.job.variables["NCCL_IB_TC"] = {"106", "the environment"};
    CHECK(outcome(local, between(local, remote, {Path::peer_memory})) ==
          Ids{"gpudirect 0", "warning hosts-differ", "info hosts-differ"});
    CHECK(preferences_on(remote, {}).traffic_class == 106);
    CHECK(preferences_on(remote, {{}, {}, {}, {}, 7}).traffic_class == 7);
}
