// Where a job's threads and devices may be: the cgroup's quota, and NCCL's topology file.

#include <random>

#include "catch.hpp"
#include "machine/host/topology_file.hpp"
#include "machines.hpp"
#include "os/resources.hpp"
#include "scratch.hpp"

using namespace peermem;

TEST_CASE("the tightest CPU quota above a process counts") {
    Scratch root;
    root.write("proc/self/cgroup", "0::/slurm/job/step\n");
    root.write("sys/fs/cgroup/slurm/job/step/cpu.max", "max 100000\n");
    CHECK_FALSE(cpu_quota(root.path()));
    root.write("sys/fs/cgroup/slurm/cpu.max", "800000 100000\n");
    root.write("sys/fs/cgroup/slurm/job/cpu.max", "250000 100000\n");
    CHECK(cpu_quota(root.path()) == 2.5);

    root.write("proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/pod\n");
    root.write("sys/fs/cgroup/cpu/pod/cpu.cfs_period_us", "50000\n");
    root.write("sys/fs/cgroup/cpu/pod/cpu.cfs_quota_us", "-1\n");
    CHECK_FALSE(cpu_quota(root.path()));
    root.write("sys/fs/cgroup/cpu/pod/cpu.cfs_quota_us", "200000\n");
    CHECK(cpu_quota(root.path()) == 4);
}

TEST_CASE("any topology file gives each device its ancestors, and no part of one is taken for the whole") {
    std::mt19937 random(17);
    for (int trial = 0; trial < 200; ++trial) {
        std::string text = "<system version=\"1\"><cpu>";
        std::map<std::string, std::vector<uint32_t>> wanted;
        std::vector<uint32_t> open{0};
        for (uint32_t number = 1; number <= 20; ++number) {
            for (; open.size() > 1 && random() % 2 == 0; open.pop_back()) {
                text += "<nic><net name='x'/></nic></pci><!-- <pci> -->\r\n";
            }
            wanted[fmt::format("0000:{:02x}:00.0", number)] = open;
            text += fmt::format(R"(<pci class="0x0302" busid="0000:{:02X}:00.0">)", number);
            open.push_back(number);
        }
        for (; open.size() > 1; open.pop_back()) {
            text += "</pci>";
        }
        text += "</cpu></system>";
        CAPTURE(text);
        REQUIRE(parse_topology_file(text).ancestors == wanted);
        const TopologyFile cut = parse_topology_file(text.substr(0, random() % text.size()));
        REQUIRE((cut.ancestors.empty() && !cut.problem.empty()));
    }
}
