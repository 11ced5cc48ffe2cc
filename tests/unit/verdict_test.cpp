#include <algorithm>
#include <random>

#include "catch.hpp"
#include "machines.hpp"

using namespace peermem;

namespace {

CheckOptions requiring(Path path) {
    CheckOptions options;
    options.required = {path};
    return options;
}

}  // namespace

TEST_CASE("each GPU is paired with the adapter on its own switch") {
    const Plan plan = plan_check(healthy_machine(8), {});
    REQUIRE(plan.proofs.size() == 8);
    CHECK(plan.controls.size() == 8);
    for (size_t i = 0; i < 8; ++i) {
        CHECK(plan.proofs[i].local.nic == fmt::format("mlx5_{}", 7 - i));
    }
}

TEST_CASE("no missing, failed or unverified transfer ever gives a pass") {
    const Snapshot machine = healthy_machine(4);
    REQUIRE(outcome(machine) == Ids{"gpudirect 0"});
    std::mt19937 random(3);
    for (int round = 0; round < 400; ++round) {
        Run run = successful_run(machine);
        const auto spoiled = run.transfers.end() - 1 - static_cast<int>(random() % 16);
        switch (random() % 4) {
        case 0:
            run.transfers.erase(spoiled);
            break;
        case 1:
            spoiled->bytes_verified -= 1;
            break;
        case 2:
            spoiled->bytes = spoiled->bytes_verified = 0;
            break;
        default:
            spoiled->status = static_cast<Status>(random() % 3);
            spoiled->stage = static_cast<Stage>(random() % names_of(Stage{}).size());
        }
        REQUIRE(diagnose(machine, run).exit_code != ExitCode::success);
        for (const char* id : names_of(Id{})) {
            run.options.policy.ignored.push_back({from_name<Id>(id).value()});
        }
        REQUIRE(diagnose(machine, run).exit_code == ExitCode::unproven);
    }
}

TEST_CASE("a failed transfer is named by where it stopped") {
    Snapshot machine = healthy_machine();
    const auto cause = [&](Status status, Stage stage, int error = 0) {
        return outcome(machine, failing_run(machine, status, stage, error));
    };
    CHECK(cause(Status::failed, Stage::verify) == Ids{"faulty 1", "error data-mismatch"});
    CHECK(cause(Status::failed, Stage::transfer) == Ids{"faulty 1", "error p2p-path-blocked"});
    CHECK(cause(Status::timeout, Stage::transfer) == Ids{"faulty 1", "error p2p-path-blocked"});
    CHECK(cause(Status::timeout, Stage::registration) == Ids{"faulty 1", "error peermem-deadlock"});
    CHECK(cause(Status::timeout, Stage::copy) == Ids{"faulty 1", "error driver-hung"});
    CHECK(cause(Status::failed, Stage::connect) == Ids{"faulty 1", "error worker-failed"});
    CHECK(cause(Status::unavailable, Stage::registration, ENOMEM) == Ids{"faulty 1", "error bar1-too-small"});
    CHECK(cause(Status::unavailable, Stage::registration, EFAULT) == Ids{"faulty 1", "error gpu-mr-bad-address"});
    CHECK(cause(Status::unavailable, Stage::allocate) == Ids{"unproven 3", "warning cuda-failed"});
    CHECK(cause(Status::unavailable, Stage::not_started) == Ids{"unproven 3", "warning path-unproven"});
    CHECK(cause(Status::unavailable, Stage::allocate, ENOMEM) == Ids{"unproven 3", "warning path-unproven"});
    CHECK(cause(Status::unavailable, Stage::connect, ENOMEM) == Ids{"unproven 3", "warning path-unproven"});
    CHECK(cause(Status::unavailable, Stage::connect, EMFILE) == Ids{"unproven 3", "warning open-files-limit"});
    machine.privileges.memlock_limit = 64 << 10;
    CHECK(cause(Status::unavailable, Stage::registration, ENOMEM) == Ids{"faulty 1", "error memlock"});
    machine.privileges.memlock_limit.reset();
    machine.running.modules.clear();
    CHECK(cause(Status::unavailable, Stage::registration, EFAULT) == Ids{"faulty 1", "error peermem-not-loaded"});
    machine.gpus.items.clear();
    CHECK(cause(Status::failed, Stage::transfer) == Ids{"faulty 1", "error adapter-failed", "warning no-gpu"});
}

TEST_CASE("a path that is merely unavailable is a warning beside one that is proved, and wrong bytes never are") {
    Snapshot machine = healthy_machine();
    machine.gpus.items[0].supports_dma_buf = machine.ports.items[0].takes_dma_buf = true;
    const auto with = [&](Path path, const Outcome& failure, const CheckOptions& options = {}) {
        Run run = successful_run(machine, options);
        fail_transfer(run, {path, run.plan.proofs[0].local}, failure);
        return outcome(machine, run);
    };
    const Outcome refused{Status::unavailable, Stage::registration, EFAULT};
    CheckOptions either;
    either.requires_gpudirect = true;
    CHECK(with(Path::dma_buf, refused) == Ids{"gpudirect 0", "warning dma-buf-unavailable"});
    CHECK(with(Path::dma_buf, refused, requiring(Path::dma_buf)) == Ids{"faulty 1", "error dma-buf-unavailable"});
    CHECK(with(Path::dma_buf, {Status::failed, Stage::verify}) == Ids{"faulty 1", "error data-mismatch"});
    CHECK(with(Path::dma_buf, {Status::unavailable, Stage::not_started}) == Ids{"unproven 3", "warning path-unproven"});
    machine.running.modules.clear();
    CHECK(with(Path::peer_memory, refused, either) == Ids{"gpudirect 0", "warning peermem-not-loaded"});
    CHECK(with(Path::peer_memory, refused, requiring(Path::peer_memory)) ==
          Ids{"faulty 1", "error peermem-not-loaded"});
}

TEST_CASE("a required path that was not finished is unproven, not faulty") {
    const Snapshot machine = healthy_machine();
    Run run = successful_run(machine, requiring(Path::peer_memory));
    fail_transfer(run, run.plan.proofs[0], unfinished("the time ran out"));
    CHECK(outcome(machine, run) == Ids{"unproven 3", "warning path-unproven"});
}

TEST_CASE("a transfer's finding replaces what was read of its own port, and not of another") {
    Snapshot machine = healthy_machine(2);
    machine.job.variables["NCCL_IB_GID_INDEX"] = {"9", "the environment"};
    for (auto& device : machine.devices.rdma) {
        device.ports[0].is_ethernet = true;
        device.ports[0].gids = {{3, GidKind::roce_v2, IpAddress::parse("10.0.0.1").value(), "eth0"}};
    }
    Run run = successful_run(machine);
    fail_transfer(run, run.plan.controls[0], {Status::unavailable, Stage::route});
    std::vector<std::string> subjects;
    for (const auto& finding : diagnose(machine, run).findings) {
        subjects.push_back(finding.subject);
    }
    CHECK(subjects == Ids{"mlx5_1", "mlx5_0:1"});
}

TEST_CASE("the verdict follows the hardware") {
    Snapshot machine = healthy_machine(2);

    SECTION("no adapter is unproven, whatever the modules, unless the path is required") {
        machine.devices.rdma.clear();
        machine.ports.items.clear();
        machine.running.modules.clear();
        machine.tree->rdma_provider.reset();
        CHECK(outcome(machine) == Ids{"unproven 3", "warning no-rdma-device"});
        CHECK(outcome(machine, requiring(Path::peer_memory)) == Ids{"faulty 1", "error no-rdma-device"});
    }
    SECTION("no libcuda") {
        machine.gpus = {ProbeState::library_missing, "", {}};
        CHECK(outcome(machine) == Ids{"unproven 3", "warning no-gpu"});
        CHECK(outcome(machine, requiring(Path::host)) == Ids{"host-memory 0", "warning no-gpu"});
    }
    SECTION("a rail that is down is a fault, although its GPU has passed through another") {
        machine.ports.items[0].state = PortState::down;
        CHECK(outcome(machine) == Ids{"faulty 1", "error port-down", "info gpu-nic-distant"});
        machine.ports.items[1].state = PortState::no_address;
        CHECK(outcome(machine) == Ids{"faulty 1", "error port-down", "error gid-index-wrong"});
    }
    SECTION("a device that libibverbs does not list") {
        machine.ports.items.clear();
        machine.devices.rdma[0].accessible = false;
        CHECK(outcome(machine) == Ids{"faulty 1", "error verbs-provider-missing", "warning rdma-device-inaccessible"});
    }
    SECTION("busy GPUs are skipped unless named") {
        machine.gpus.items[0].other_users = 1;
        CHECK(outcome(machine) == Ids{"gpudirect 0", "warning gpu-busy"});
        machine.gpus.items[1].other_users = 1;
        CHECK(outcome(machine) == Ids{"unproven 3", "warning gpu-busy", "warning gpu-busy"});
        CheckOptions named;
        named.gpus = {"29:00.0"};
        CHECK(outcome(machine, named) == Ids{"gpudirect 0"});
    }
    SECTION("a display card proves nothing about the busy GPU beside it") {
        machine.gpus.items[0].supports_rdma = false;
        machine.gpus.items[1].other_users = 1;
        CHECK(outcome(machine) == Ids{"unproven 3", "info gpudirect-unsupported", "warning gpu-busy"});
    }
    SECTION("without GPUDirect the host route is the proof, and module faults are no faults") {
        machine = healthy_machine();
        machine.gpus.items[0].integrated = true;
        machine.running.modules.clear();
        machine.tree->ours.reset();
        machine.tree->other_clients = {module_file(client_module, "stub.ko")};
        CHECK(outcome(machine) == Ids{"host-memory 0", "info gpudirect-unsupported", "info peermem-stub"});
        CHECK(outcome(machine, requiring(Path::peer_memory)) ==
              Ids{"faulty 1", "error gpudirect-unsupported", "info peermem-stub"});
    }
    SECTION("a passive check proves nothing and succeeds") {
        const CheckOptions passive = passively();
        CHECK(outcome(machine, passive) == Ids{"unproven 0"});
        machine.running.modules.clear();
        CHECK(outcome(machine, passive) == Ids{"faulty 1", "error peermem-not-loaded"});
        machine.gpus.items[0].supports_dma_buf = true;
        CHECK(outcome(machine, passive) == Ids{"faulty 1", "error peermem-not-loaded"});
        machine.ports.items[0].takes_dma_buf = true;
        CHECK(outcome(machine, passive) == Ids{"unproven 0", "warning peermem-not-loaded"});
    }
    SECTION("the vendor's module is named") {
        machine.running.modules[client_module].version = "580.65.06";
        CHECK(outcome(machine) == Ids{"gpudirect 0", "info vendor-module"});
    }
}
