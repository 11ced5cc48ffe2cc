#include <fmt/core.h>

#include <random>

#include "catch.hpp"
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
         {{two, channel_via("AWS Libfabric/0/GDRDMA")}, {}}}));
    const NcclRoute route = read_nccl_route(sample_log(log));
    CHECK(route.adapters == adapters);
    CHECK(route.has_unnamed_adapter == adapters.empty());
}

TEST_CASE("every channel is counted, whatever else is in the log") {
    std::mt19937 random(19);
    const std::string noise =
        "NET/IB : Using [0]={[0] a:1/IB, [1] b:1/IB} Made virtual device [2] name=a+b Bootstrap: Using";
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
    const double rail = collective_rates(passed_job(1))[0].ceiling;
    CHECK(rail == Approx(49).margin(1));
    // 16 ranks: 1 GiB in 5 ms, times 2 * 15/16; and in half that time, times 15/16.
    CHECK(rates[0].algorithm_rate == Approx(214.748));
    CHECK(rates[0].bus_rate == Approx(402.653));
    CHECK(rates[1].bus_rate == Approx(402.653));
    CHECK(rates[0].ceiling == Approx(8 * rail));
    // Eight of each rank's 15 blocks cross its own rail.
    CHECK(rates[2].ceiling == Approx(rail * 15 / 8));
}

TEST_CASE("a low rate is a finding only where it says something about the machines") {
    CHECK(ids(diagnose_nccl(passed_job(), {}, {}, false).findings).empty());
    NcclJob job = passed_job(2, 0.1);
    CHECK(has_id(diagnose_nccl(job, {}, {}, false).findings, Id::bandwidth_low));
    const auto change = GENERATE(
        as<std::function<void(RankState&)>>(), [](RankState& it) { it.route.has_nvswitch = false; },
        [](RankState& it) { std::ranges::for_each(it.timings, [](auto& timing) { timing.bytes >>= 4; }); });
    std::ranges::for_each(job.first.ranks, change);
    CHECK_FALSE(has_id(diagnose_nccl(job, {}, {}, false).findings, Id::bandwidth_low));
    CHECK_FALSE(collective_rates(job)[0].why_not_judged.empty());
}

TEST_CASE("one rank that falls back keeps a job from a pass") {
    NcclJob job = passed_job(2);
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
