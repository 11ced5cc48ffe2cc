#include <fmt/core.h>

#include <random>

#include "catch.hpp"
#include "nccl/bandwidth.hpp"
#include "nccl/failed_proofs.hpp"
#include "nccl/rank_hosts.hpp"
#include "nccl_jobs.hpp"
#include "os/files.hpp"
#include "os/text.hpp"

using namespace peermem;
using Adapters = std::vector<std::string>;

namespace {

std::string sample_log(const std::vector<std::string>& lines) {
    return "node0:1:1 [0] NCCL INFO " + join(lines, "\nnode0:1:1 [0] NCCL INFO ") + "\n";
}

std::string channel_via(const std::string& way) {
    return "Channel 00/0 : 0[0] -> 1[0] [send] via NET/" + way;
}

Diagnosis diagnosis_of_job(const NcclJob& job) {
    return diagnose_nccl(job, {}, {}, false);
}

// Its ranks pass, if their buffers fit.
class LimitedRankHosts : public RankHosts {
public:
    explicit LimitedRankHosts(uint64_t max_bytes) : max_bytes_(max_bytes) {}

    std::vector<NodeAnswer> start(std::vector<StartRanks> requests) override {
        const RankFault fault = requests.at(0).options.bytes > max_bytes_ ? RankFault::no_memory : RankFault::none;
        answers_ = mapped(requests, [&](const StartRanks& request) {
            return NodeAnswer{mapped(request.ranks, [&](const RankSpec& it) {
                return RankState{it.rank, RankStage::finished, fault};
            })};
        });
        return answers_;
    }
    std::vector<NodeAnswer> run(const RunRanks& /*request*/) override { return answers_; }
    void end() override {}

private:
    uint64_t max_bytes_;
    std::vector<NodeAnswer> answers_;
};

}  // namespace

TEST_CASE("the route is read from a real log") {
    const NcclRoute route = read_nccl_route(read_value("tests/logs/nccl-socket-fallback/real-two-nodes.log"));
    CHECK(route.uses_tcp());
    CHECK(route.adapters == Adapters{"lo"});
    CHECK(route.bootstrap_interface == "lo");
    CHECK(route.direct_channels == 0);
    CHECK(route.staged_channels > 0);
}

TEST_CASE("the adapters are found in each release's way of listing them") {
    const std::string two = "NET/IB : Using [0]mlx5_0:1/IB [1]mlx5_1:1:2:0/IB [RO]; OOB eth0:192.0.2.1<0>";
    const auto [log, adapters] = GENERATE_COPY(table<std::vector<std::string>, Adapters>(
        {{{two, channel_via("IB/1/GDRDMA")}, {"mlx5_1"}},
         {{two, channel_via("IBext_v8/1(3)/GDRDMA/Shared"), channel_via("IBext_v8/0")}, {"mlx5_0", "mlx5_1"}},
         {{two, "NET/IB : Made virtual device [2] name=mlx5_0+mlx5_1 speed=400000 ndevs=2", channel_via("IB/2")},
          {"mlx5_0", "mlx5_1"}},
         {{"NET/IB : Using [0]={[0] mlx5_0:1/RoCE, [1] mlx5_1:1/RoCE} [2]mlx5_2:1/RoCE [RO]; OOB", channel_via("IB/0")},
          {"mlx5_0", "mlx5_1"}},
         {{"NET/IB : Using [0]mlx5_0_dma:1/IB [RO]; OOB", channel_via("IB/0/GDRDMA(PCI)")}, {"mlx5_0"}},
         {{two, channel_via("NCCL RDMA Plugin v10/1")}, {"mlx5_1"}},
         {{two, channel_via("SPCX/1(0)/GDRDMA")}, {"mlx5_1"}},
         {{"NET/SPCX : Using [0]roce_r0:1/RoCE [RO]; OOB", channel_via("SPCX/0/GDRDMA")}, {"roce_r0"}},
         {{two, channel_via("AWS Libfabric/0/GDRDMA")}, {}}}));
    const NcclRoute route = read_nccl_route(sample_log(log));
    CHECK(route.adapters == adapters);
    CHECK(route.has_unnamed_adapter == adapters.empty());
    CHECK(route.has_pcie_mapping == contains(log.back(), "(PCI)"));
    CHECK(route.data_direct_adapters == (contains(log[0], "_dma") ? adapters : Adapters()));
}

TEST_CASE("every channel is counted, whatever else is in the log") {
    std::mt19937 random(19);
    const std::string noise =
        "NET/IB : Using [0]={[0] a:1/IB, [1] b:1/IB} Made virtual device [2] name=a+b Bootstrap: Using "
        "MNNVL busId 0x1 fabric UUID 5f.a3 cliqueId 0x1 NCCL_IB_TIMEOUT set by environment to 22. + NVL[1] - NVS/0";
    for (int round = 0; round < 300; ++round) {
        std::vector<std::string> lines;
        std::array<uint64_t, 2> counts{};
        for (int line = 0; line < 20; ++line) {
            const size_t is_direct = random() % 2;
            ++counts.at(is_direct);
            lines.push_back(channel_via(fmt::format("IB/{}{}", random() % 4, is_direct != 0 ? "/GDRDMA" : "")));
            lines.push_back(noise.substr(0, random() % noise.size()) + noise.substr(random() % noise.size()));
        }
        const NcclRoute route = read_nccl_route(sample_log(lines));
        REQUIRE(std::array{route.staged_channels, route.direct_channels} == counts);
    }
}

TEST_CASE("bus bandwidth and its ceiling") {
    const auto rates = collective_rates(passed_job(8, 0.005));
    const double rail = capacity_gbps(passed_job().nodes[0], {0}) / 8;
    CHECK(rail == Approx(49).margin(1));
    // 16 ranks: 1 GiB in 5 ms, times 2 * 15/16; and in half that time, times 15/16.
    CHECK(rates[0].algorithm_rate == Approx(214.748));
    CHECK(rates[0].bus_rate == Approx(402.653));
    CHECK(rates[1].bus_rate == Approx(402.653));
    // Each lap of the ring has one step through the network, and 14 within the nodes.
    const double lap = 14e-6 + 14 * 3.4e-6;
    const double block = 1.073741824 * 15 / 16;
    CHECK(rates[0].ceiling == Approx(2 * block / (2 * block / (8 * rail) + 20e-6 + 2 * lap)));
    // Eight of each rank's 15 blocks cross its own rail.
    CHECK(rates[2].ceiling == Approx(block / (block / (rail * 15 / 8) + 20e-6 + lap)));
}

TEST_CASE("NVLink and the settings are read from the log") {
    const NcclRoute route = read_nccl_route(
        sample_log({"NCCL_IB_TIMEOUT set by environment to 22.", "NCCL_SOCKET_IFNAME set by environment to eth0",
                    "MNNVL busId 0x901000 fabric UUID 5f.a3 cliqueId 0x7ffe state 3 healthMask 0x80",
                    "   + NVL[40.0] - GPU/0-2a000", "Channel 00/0 : 0[0] -> 1[1] via P2P/MNNVL",
                    "Channel 01 : 0[0] -> 2[2] via SHM/direct/direct",
                    "Channel 00/0 : 8[0] -> 0[0] [receive] via NET/IB/0", channel_via("IB/0")}));
    CHECK(route.settings == Environment{{"NCCL_IB_TIMEOUT", "22"}});
    CHECK(route.nvlink_domain == "5f.a3/0x7ffe");
    CHECK((route.has_nvlink && !route.has_nvswitch));
    CHECK(std::array{route.peer_channels, route.mnnvl_channels, route.shared_memory_channels,
                     route.staged_receive_channels} == std::array<uint64_t, 4>{1, 1, 1, 1});
    CHECK(read_nccl_route(sample_log(
              {"MNNVL busId 0x18000 fabric UUID 0.0 cliqueId 0x0 state 3", "+ NVL[60.0] - CPU/0"})) == NcclRoute());
}

TEST_CASE("the limit for a hang outlasts NCCL's retries, unless they are endless") {
    const auto [timeout, seconds] =
        GENERATE(table<const char*, int>({{"20", 43}, {"22", 172}, {"0", 0}, {"31", 0}, {"99999", 0}, {"x", 43}}));
    CHECK(time_to_outlast_retries({.settings = {{"NCCL_IB_TIMEOUT", timeout}}}).count() == seconds);
}

TEST_CASE("the default size follows the number of ranks, as far as it fits") {
    const auto [nodes, fitting_gib, gib] =
        GENERATE(table<size_t, uint64_t, uint64_t>({{2, 32, 1}, {24, 32, 8}, {32, 5, 4}, {32, 0, 1}, {200, 64, 32}}));
    NcclJob job(std::vector(nodes, describe_nccl_node("node", roce_machine(8), {})), false);
    LimitedRankHosts hosts(fitting_gib << 30);
    run_nccl_job(job, {}, hosts, {});
    CHECK(job.bytes == gib << 30);
    CHECK(job.first.passed() == (fitting_gib > 0));
}

TEST_CASE("the ceiling of 256 ranks is near NCCL's own model") {
    // That model gives 268 GB/s for an all-gather of 1 GiB over 32 nodes with eight rails of 400 Gb/s.
    const NcclJob job = passed_job_on(std::vector(32, roce_machine(8)), 0.008);
    CHECK(collective_rates(job)[1].ceiling == Approx(268).epsilon(0.05));
}

TEST_CASE("a low rate is a warning, and under half of the ceiling an error") {
    CHECK(ids(diagnosis_of_job(passed_job()).findings).empty());
    const NcclJob low = passed_job(1, 0.035);
    CHECK(diagnosis_of_job(low).verdict == Verdict::gpudirect);
    CHECK(contains(report_of(low).conclusion.value().reason, "slower than expected"));
    CHECK(diagnosis_of_job(passed_job(1, 0.05)).verdict == Verdict::faulty);
}

TEST_CASE("only the user's own size excuses a rate under a tenth") {
    const bool is_under_a_tenth = GENERATE(false, true);
    NcclJob job = passed_job(2, is_under_a_tenth ? 0.5 : 0.1);
    const auto shrink = [&] {
        job.bytes >>= 4;
        for (auto& state : job.first.ranks) {
            std::ranges::for_each(state.timings, [](auto& it) {
                it = {it.collective, it.bytes >> 4, it.calls * 16, it.seconds};
            });
        }
    };
    SECTION("no NVSwitch") {
        std::ranges::for_each(job.first.ranks, [](RankState& it) { it.route.has_nvswitch = false; });
    }
    SECTION("a distant GPU") {
        job.nodes[1].limits[0].is_distant = true;
    }
    SECTION("a size that memory has limited") {
        shrink();
    }
    SECTION("the user's size") {
        shrink();
        job.has_users_size = true;
    }
    const bool fails = is_under_a_tenth && !job.has_users_size;
    CHECK(diagnosis_of_job(job).verdict == (fails ? Verdict::faulty : Verdict::gpudirect));
    CHECK(contains(report_of(job).conclusion.value().reason, "rate not judged") == !fails);
    CHECK(rates_leave_doubt(job) == !job.has_users_size);
}

TEST_CASE("a size that slow calls have kept small is judged") {
    NcclJob job = job_with([](RankState& it) { it.timings[0].bytes = 4 << 20; });
    job.has_users_size = GENERATE(false, true);
    job.bytes = 64 << 20;
    CHECK(diagnosis_of_job(job).verdict == Verdict::faulty);
}

TEST_CASE("a dead rail does not lower the ceiling") {
    Snapshot damaged = roce_machine(4);
    for (size_t rail = 0, dead = GENERATE(1U, 3U); rail < dead; ++rail) {
        damaged.ports.items[rail].state = PortState::down;
    }
    const auto ceiling = [](const std::vector<Snapshot>& machines) {
        return collective_rates(passed_job_on(machines, 1))[0].ceiling;
    };
    const Snapshot whole = roce_machine(4);
    CHECK(ceiling({damaged, whole}) == Approx(ceiling({whole, whole})));
    CHECK(ceiling({whole, damaged}) == Approx(ceiling({whole, whole})));
    CHECK(ceiling({damaged}) == Approx(ceiling({whole})));
}

TEST_CASE("a slower job never gets a better exit code") {
    std::mt19937 random(28);
    const std::vector machines(2, roce_machine(2));
    for (int round = 0; round < 20; ++round) {
        NcclJob job = passed_job_on(machines, 0.01);
        job.nodes[0].limits[0].is_distant = random() % 2 == 0;
        job.first.ranks[0].route.has_nvswitch = job.first.ranks[1].route.has_nvswitch = random() % 2 == 0;
        bool has_failed = false;
        for (int step = 0; step < 16; ++step) {
            job.first.ranks[random() % 4].timings[0].seconds *= 4;
            const bool fails = diagnosis_of_job(job).verdict == Verdict::faulty;
            REQUIRE(fails >= has_failed);
            has_failed = fails;
        }
        REQUIRE(has_failed);
    }
}

TEST_CASE("NVLink that is not used keeps a job from a pass") {
    NcclJob job = job_with([](RankState& /*state*/) {}, 4);
    const auto on_second_node = [&](const std::function<void(NcclRoute&)>& change) {
        std::for_each(job.first.ranks.begin() + 4, job.first.ranks.end(), [&](RankState& it) { change(it.route); });
    };
    bool is_unused = true;
    SECTION("one GPU is reached through host memory") {
        job.first.ranks[5].route.shared_memory_channels = 2;
    }
    SECTION("P2P is turned off") {
        on_second_node([](NcclRoute& it) { it.peer_channels = 0; });
    }
    SECTION("no link is active") {
        Snapshot board = roce_machine(4);
        is_unused = GENERATE(false, true);
        std::ranges::for_each(board.gpus.items,
                              [&](Gpu& it) { it.name = is_unused ? "NVIDIA H100 80GB HBM3" : "NVIDIA H100 PCIe"; });
        job.nodes[1] = describe_nccl_node("node1", board, {});
        on_second_node([](NcclRoute& it) { it.has_nvlink = it.has_nvswitch = false; });
    }
    SECTION("bridged pairs") {
        on_second_node([](NcclRoute& it) {
            it.has_nvswitch = false;
            it.shared_memory_channels = 2;
        });
        is_unused = false;
    }
    SECTION("a tray outside the rack's domain") {
        std::ranges::for_each(job.first.ranks,
                              [](RankState& it) { it.route.nvlink_domain = it.rank < 4 ? "5f.a3/0x1" : ""; });
        job.with_mnnvl = job.first;
    }
    SECTION("trays of different racks") {
        std::ranges::for_each(job.first.ranks,
                              [](RankState& it) { it.route.nvlink_domain = it.rank < 4 ? "5f.a3/0x1" : "60.b1/0x1"; });
        job.with_mnnvl = job.first;
        is_unused = false;
    }
    const Diagnosis diagnosis = diagnosis_of_job(job);
    CHECK(has_id(diagnosis.findings, Id::nvlink_unused) == is_unused);
    CHECK(diagnosis.verdict == (is_unused ? Verdict::unproven : Verdict::gpudirect));
}

TEST_CASE("a job that hangs only with MNNVL fails") {
    NcclJob job = passed_job();
    job.with_mnnvl = job_with([](RankState& it) {
                         it.fault = RankFault::stalled;
                         it.call = waiting_call;
                     }).first;
    CHECK(diagnosis_of_job(job).findings.at(0).id == Id::nvlink_fabric_unready);
    job.with_mnnvl = Attempt{.problem = "the time ran out", .is_cut_short = true};
    CHECK(diagnosis_of_job(job).verdict == Verdict::unproven);
}

TEST_CASE("older GPUs without NVLink send through host memory by design") {
    NcclJob job = job_with(
        [](RankState& it) {
            it.route.has_nvlink = it.route.has_nvswitch = false;
            it.route.staged_channels = 8;
        },
        2);
    CHECK(diagnosis_of_job(job).verdict == Verdict::host_memory);
    job.first.ranks[3].route.settings = {{"NCCL_NET_GDR_READ", "0"}};
    CHECK(diagnosis_of_job(job).verdict == Verdict::unproven);
}

TEST_CASE("a wrong element is recorded only against a machine that must have caused it") {
    const NcclJob passed = passed_job_on({roce_machine(2)}, 0.024);
    NcclJob failed = passed;
    failed.first.ranks[1].fault = RankFault::wrong_data;
    const ProofRecord record{nccl_proof_update(failed, 0, {}).failed, ""};
    REQUIRE(record.failures.size() == 2);
    CHECK(nccl_proof_update(passed, 0, record).passed.size() == 2);
    NcclJob with_one_gpu = passed;
    with_one_gpu.nodes[0].gpus.pop_back();
    CHECK(nccl_proof_update(with_one_gpu, 0, record).passed.size() == 1);
    CHECK(nccl_proof_update(
              job_with([](RankState& it) { std::swap(it.route.direct_channels, it.route.staged_channels); }, 2), 0,
              record)
              .empty());
    failed.first.ranks[0].route.settings = {{"NCCL_PROTO", "LL128"}};
    CHECK(nccl_proof_update(failed, 0, record).empty());
    CHECK(nccl_proof_update(job_with([](RankState& it) { it.fault = RankFault::wrong_data; }), 0, record).empty());
}

TEST_CASE("small all-reduces are averaged, and exported in seconds") {
    const auto rates = small_all_reduce_rates(passed_job());
    REQUIRE(rates.size() == 4);
    CHECK(rates[0].seconds == Approx(15.4096e-6));
    const Report report = report_of(passed_job());
    CHECK(contains(report.sections.at(0)->metrics(), "peermem_nccl_all_reduce_seconds{bytes=\"8192\"} 1.54"));
}

TEST_CASE("one rank that falls back keeps a job from a pass") {
    NcclJob job = passed_job(2, 0.018);
    CHECK(diagnose_nccl(job, {}, {}, false).verdict == Verdict::gpudirect);
    SECTION("one channel without GPUDirect") {
        job.first.ranks[3].route.staged_channels = 1;
    }
    SECTION("TCP") {
        job.first.ranks[3].route.network = "Socket";
    }
    SECTION("a rail that is not used") {
        job.first.ranks[3].route.adapters = job.first.ranks[2].route.adapters;
    }
    SECTION("Data Direct that is not used") {
        job.nodes[1].rails[0].device.data_direct = true;
    }
    SECTION("a log without a channel") {
        job.first.ranks[2].route = job.first.ranks[3].route = {};
    }
    SECTION("a plug-in that may use TCP") {
        job.nodes[1].has_gpudirect = false;
        job.first.ranks[2].route =
            job.first.ranks[3].route = {.network = "Libfabric", .staged_channels = 8, .has_unnamed_adapter = true};
    }
    SECTION("a rank that did not finish") {
        job.first.ranks[3].fault = RankFault::cut_short;
    }
    CHECK(diagnose_nccl(job, {}, {}, false).exit_code != ExitCode::success);
}
