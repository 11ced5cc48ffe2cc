// What defeats a job on a sound machine: NCCL's bugs, misspelt variables, the host name, queue pairs and packet loss.

#include <linux/netlink.h>
#include <rdma/rdma_netlink.h>

#include <random>

#include "catch.hpp"
#include "logs.hpp"
#include "machine/host/nccl_variables.hpp"
#include "machine/net/rdma_resources.hpp"
#include "nccl_jobs.hpp"
#include "rules/job/nccl.hpp"
#include "rules/job/nccl_bugs.hpp"

using namespace peermem;

namespace {

template <class Value>
std::string raw_bytes_of(const Value& value) {
    return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

std::string encoded_attribute(uint16_t type, const std::string& payload) {
    std::string bytes = raw_bytes_of(nlattr{static_cast<uint16_t>(sizeof(nlattr) + payload.size()), type}) + payload;
    bytes.resize(NLMSG_ALIGN(bytes.size()));
    return bytes;
}

std::string encoded_message(uint16_t type, const std::string& payload) {
    return raw_bytes_of(nlmsghdr{static_cast<uint32_t>(sizeof(nlmsghdr) + payload.size()), type, 0, 0, 0}) + payload;
}

std::string encoded_resources(const std::string& device, uint64_t queue_pairs) {
    const auto entry = [](const std::string& kind, uint64_t count) {
        return encoded_attribute(RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY,
                                 encoded_attribute(RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_NAME, kind + '\0') +
                                     encoded_attribute(RDMA_NLDEV_ATTR_PAD, "") +
                                     encoded_attribute(RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_CURR, raw_bytes_of(count)));
    };
    return encoded_message(RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_RES_GET),
                           encoded_attribute(RDMA_NLDEV_ATTR_DEV_INDEX, raw_bytes_of(uint32_t{7})) +
                               encoded_attribute(RDMA_NLDEV_ATTR_DEV_NAME, device + '\0') +
                               encoded_attribute(RDMA_NLDEV_ATTR_RES_SUMMARY | NLA_F_NESTED,
                                                 entry("cq", 3) + entry("qp", queue_pairs) + entry("cm_id", 5)));
}

}  // namespace

TEST_CASE("job: the releases of NCCL with known bugs, and the release that is advised instead") {
    const auto answer = [](const char* release, bool is_arm) -> std::string {
        const auto finding = check_nccl_release(release, is_arm);
        return finding ? fmt::format("{} {}", name_of(finding->severity), split(finding->remedies[0].action, ' ')[2])
                       : "";
    };
    CHECK(answer("2.28.9", true) == "warning 2.29.3");
    CHECK(answer("2.29.2", true) == "warning 2.29.3");
    CHECK(answer("2.28.7", true) == "info 2.29.3");
    CHECK(answer("2.18.1", true) == "warning 2.29.3");
    CHECK(answer("2.18.1", false) == "warning 2.18.3");
    CHECK(answer("2.27.5", false) == "info 2.28.7");
    CHECK(answer("2.7.8", false) == "info 2.8.3");
    for (const char* sound : {"2.28.9", "2.29.2", "2.18.3", "2.21.5", "2.9.9"}) {
        CHECK(answer(sound, false).empty());
    }
    for (const char* sound : {"2.29.3", "2.29.10", "2.30.7", "3.0.0", "2.29", "", "2.28.x"}) {
        CHECK(answer(sound, true).empty());
    }
}

TEST_CASE("job: nccl judges the library that the ranks loaded, and not the installed one") {
    NcclJob job = passed_job();
    const Findings installed{check_nccl_release("2.18.1", false).value()};
    CHECK(diagnose_nccl(job, installed, {}, false).findings.empty());
    job.nodes[1].is_arm = true;
    const Diagnosis diagnosis = diagnose_nccl(job, installed, {}, false);
    CHECK(mapped(diagnosis.findings, &Finding::subject) == Ids{"libnccl.so.2.28.9"});
    CHECK(diagnosis.exit_code == ExitCode::success);
}

TEST_CASE("job: a log is blamed on a known bug only if the release, the processor and the symptom fit") {
    const std::string release = "NCCL version 2.28.9+cuda13.0\n";
    const std::string arm = "n1:7:7 [0] NCCL INFO comm 0xaaaaf1c03e50 rank 0 nranks 1 cudaDev 0\n";
    const std::string timed_out = "[Rank 0] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=9)\n";
    const std::string crash = "*** SIGSEGV received at time=1775734074 on cpu 19 ***\n";
    const std::string frame = "PC: @     0xe1e2567f5014  (unknown)  ncclLocalOpAppend()\n";
    const auto severity = [](const std::string& log) -> std::string {
        const Findings findings = diagnosed({log}).findings;
        const auto* found = find_first(findings, [](const Finding& it) { return it.id == Id::nccl_known_bug; });
        return found != nullptr ? std::string(name_of(found->severity)) : "none";
    };
    CHECK(answer_of({release + crash + frame + timed_out}) ==
          "error nccl-known-bug libnccl.so.2.28.9\nso error rank-crashed a rank\nso error collective-timeout NCCL\n");
    CHECK(severity(release + arm + timed_out) == "warning");
    CHECK(severity(arm + crash + frame + timed_out) == "warning");
    CHECK(severity(crash + frame + timed_out) == "none");
    CHECK(severity(release + arm + timed_out + frame) == "error");
    CHECK(severity("NCCL version 2.27.7+cuda13.0\n" + arm + timed_out) == "info");

    CHECK(severity("NCCL version 2.29.3+cuda13.0\n" + arm + crash + frame + timed_out) == "none");
    CHECK(severity(release + timed_out) == "none");
    CHECK(severity("NCCL version 2.21.5+cuda12.4\n" + timed_out + frame) == "none");
    CHECK(severity(release + replaced(arm, "0xaaaa", "0x55aa") + timed_out) == "none");
    CHECK(severity(release + "/usr/lib/x86_64-linux-gnu/libc.so.6\n" + crash + frame + timed_out) == "none");
    CHECK(severity(release + arm + "# Avg bus bandwidth    : 48.2\n") == "none");
    CHECK(severity(release + arm + crash + timed_out) == "none");
    CHECK(severity(release + arm + "[rank1]: KeyError: 'labels'\n" + timed_out) == "none");
}

TEST_CASE("job: a misspelt variable is told from those of other software") {
    for (const auto& [typed, meant] : std::map<std::string, std::string>{{"IB_GID_INDX", "IB_GID_INDEX"},
                                                                         {"IB_HAC", "IB_HCA"},
                                                                         {"IBHCA", "IB_HCA"},
                                                                         {"SOCKET_IF_NAME", "SOCKET_IFNAME"},
                                                                         {"Debug", "DEBUG"},
                                                                         {"IB_RETRY_COUNT", "IB_RETRY_CNT"},
                                                                         {"MAX_CHANNELS", "MAX_NCHANNELS"},
                                                                         {"P2P_DISABLED", "P2P_DISABLE"}}) {
        CHECK(intended_nccl_variable("NCCL_" + typed) == "NCCL_" + meant);
    }
    const char* const legitimate =
        "IB_HCA MIN_CTAS IB_SL VERSION HOME ROOT ROOT_DIR DIR LIB LIB_DIR INCLUDE_DIR PATH PORT HOST HOSTS TIMEOUT "
        "BLOCKING_WAIT ASYNC_ERROR_HANDLING DESYNC_DEBUG ENABLE_TIMING AVOID_RECORD_STREAMS PLUGIN_P2P UCX_TLS "
        "UCX_DISABLE SHARP_DISABLE IBEXT_DISABLE IB_TOS FASTRAK_IFNAME TUNER_CONFIG_PATH MSCCL_ENABLE TESTS_SPLIT "
        "CUDA_VERSION SO_PATH DEBUG_DIR _";
    for (const auto name : split(legitimate, ' ')) {
        CAPTURE(name);
        CHECK_FALSE(intended_nccl_variable("NCCL_" + std::string(name)));
    }
    for (const char* name : {"", "NCCL_", "HCCL_SOCKET_IFNAME", "TORCH_NCCL_DEBUG", "NCCL_IB_HCA "}) {
        CHECK_FALSE(intended_nccl_variable(name));
    }
}

TEST_CASE("job: any single typing error in a long word leads back to the variable") {
    std::mt19937 random(185);
    for (int round = 0; round < 200; ++round) {
        const std::string real = std::array{"NCCL_SOCKET_IFNAME", "NCCL_IB_GID_INDEX", "NCCL_IB_TIMEOUT"}[random() % 3];
        std::string typed = real;
        const size_t place = real.size() - 2 - random() % 4;
        const std::array<std::string, 4> edits{"", "Q", std::string(2, real[place]), {real[place + 1], real[place]}};
        const size_t edit = random() % edits.size();
        typed.replace(place, edit == 3 ? 2 : 1, edits[edit]);
        CAPTURE(typed);
        REQUIRE(intended_nccl_variable(typed) == real);
    }
}

TEST_CASE("job: only the host's own entry in /etc/hosts makes its name a loopback address") {
    std::mt19937 random(15592);
    const Ids others{"127.0.0.1 localhost",
                     "# 127.0.1.1 larch",
                     "127.0.1.1 larch1 my-larch # larch",
                     "192.0.2.1 larch",
                     "larch",
                     "127.0.1.1",
                     "",
                     "\t \r",
                     "127.0.1 larch",
                     "larch 127.0.1.1"};
    const Ids own{"127.0.1.1\tlarch", " 127.0.0.1  localhost LARCH\r", "::1 larch.example larch#comment"};
    for (int round = 0; round < 300; ++round) {
        Ids lines = filtered(others, [&](const std::string&) { return random() % 2 == 0; });
        const bool is_listed = random() % 2 == 0;
        lines.push_back(is_listed ? own[random() % own.size()] : "");
        std::ranges::shuffle(lines, random);
        CAPTURE(lines);
        REQUIRE(lists_as_loopback(join(lines, "\n"), "larch") == is_listed);
    }
}

TEST_CASE("job: the advised NCCL_IB_HCA never selects both InfiniBand and RoCE") {
    std::mt19937 random(302);
    for (int round = 0; round < 100; ++round) {
        Snapshot machine = healthy_machine(8);
        for (size_t i = 0; i < machine.devices.rdma.size(); ++i) {
            RdmaDevice& device = machine.devices.rdma[i];
            machine.ports.items[i].device = device.name = fmt::format("mlx5_{}", i < 4 ? i : 6 + i);
            device.ports[0].is_ethernet = random() % 2 == 0;
            device.ports[0].gbps = 200.0 * static_cast<double>(random() % 3);
        }
        auto& ports = machine.ports.items;
        const auto selected = [&] {
            auto kinds = mapped(ports_in(NcclList(hca_value(machine, ports)), ports),
                                [&](const Port& port) { return is_roce(machine, port); });
            return std::set<bool>(kinds.begin(), kinds.end());
        };
        const auto kinds = selected();
        REQUIRE(kinds.size() == 1);
        std::ranges::shuffle(ports, random);
        REQUIRE(selected() == kinds);
    }
}

TEST_CASE("job: the kernel's counts of queue pairs are read, and a damaged answer is survived") {
    std::mt19937 random(691);
    for (int round = 0; round < 300; ++round) {
        QueuePairCounts expected;
        std::string datagram;
        for (size_t i = 0, devices = 1 + random() % 4; i < devices; ++i) {
            const std::string name = fmt::format("{}{}", std::string(random() % 9, 'm'), i);
            datagram += encoded_resources(name, expected[name] = random());
        }
        QueuePairCounts counts;
        REQUIRE(add_queue_pair_counts(datagram, counts));
        REQUIRE(counts == expected);
        REQUIRE_FALSE(
            add_queue_pair_counts(encoded_message(round % 2 == 0 ? NLMSG_DONE : NLMSG_ERROR, "1234"), counts));

        counts.clear();
        add_queue_pair_counts(datagram.substr(0, random() % datagram.size()), counts);
        REQUIRE(std::ranges::includes(expected, counts));
        counts.clear();
        datagram[random() % datagram.size()] = static_cast<char>(random());
        add_queue_pair_counts(datagram, counts);
        REQUIRE(counts.size() <= expected.size());
    }
}

TEST_CASE("job: a queue pair that cannot be created") {
    Snapshot machine = healthy_machine();
    const auto refused = [&](int error) {
        Run run = successful_run(machine);
        run.transfers.clear();
        fail_transfer(run, run.plan.controls[0], {Status::unavailable, Stage::connect, error, "ibv_create_qp: why"});
        return outcome(machine, run);
    };
    machine.ports.items[0].queue_pairs = {899, 1000};
    CHECK(outcome(machine) == Ids{"gpudirect 0"});
    CHECK(refused(ENOMEM) == Ids{"unproven 3", "warning queue-pairs-exhausted"});
    CHECK(refused(EAGAIN) == Ids{"faulty 1", "error queue-pairs-exhausted"});
    CHECK(refused(EINVAL) == Ids{"faulty 1", "error adapter-failed"});
    machine.ports.items[0].queue_pairs = {900, 1000};
    CHECK(outcome(machine) == Ids{"gpudirect 0", "warning queue-pairs-exhausted"});
    CHECK(refused(ENOMEM) == Ids{"faulty 1", "error queue-pairs-exhausted"});
}

TEST_CASE("job: packet loss explains a low rate on its own rail only") {
    const Snapshot machine = roce_machine(2);
    const auto findings = [&](double gbps, size_t lossy_rail, const std::string& counter, uint64_t after) {
        Run run(RunKind::measurement, {});
        run.remote = RemoteMachine{"node1", machine};
        const Rails rails = rails_of(machine, {});
        run.plan = plan_transfer(rails, &rails, {.paths = {Path::peer_memory}, .measure = MeasureOptions()});
        pass_all(run);
        for (auto& result : run.transfers) {
            const bool is_first = result.spec.local.nic == run.plan.controls[0].local.nic;
            static_cast<Outcome&>(result) =
                result.spec.path == Path::host ? passed(1, 0.01) : passed(is_first ? gbps : 385);
        }
        run.remote->counters = {{run.plan.controls[lossy_rail].remote.value(), {{counter, {1000, after}}}}};
        const Ids lines = outcome(machine, run);
        return Ids(lines.begin() + 1, lines.end());
    };
    const Ids explained{"warning packet-loss", "so warning bandwidth-low"};
    CHECK(findings(250, 0, "packet_seq_err", 50000) == explained);
    CHECK(findings(250, 0, "local_ack_timeout_err", 1001) == explained);
    CHECK(findings(250, 1, "packet_seq_err", 50000) == Ids{"warning bandwidth-low", "info packet-loss"});
    CHECK(findings(385, 0, "packet_seq_err", 50000) == Ids{"info packet-loss"});
    CHECK(findings(250, 0, "packet_seq_err", 1020) == Ids{"warning bandwidth-low"});
    CHECK(findings(250, 0, "packet_seq_err", 0) == Ids{"warning bandwidth-low"});
    CHECK(findings(250, 0, "np_cnp_sent", 50000) == Ids{"warning bandwidth-low"});
}
