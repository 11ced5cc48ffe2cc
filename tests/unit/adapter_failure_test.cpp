// Telling a fault of the adapter from one of its way to the GPU.

#include "catch.hpp"
#include "machines.hpp"
#include "os/text.hpp"
#include "reports.hpp"
#include "rules/transfer/proofs.hpp"
#include "transfer/execute.hpp"

using namespace peermem;

namespace {

const Outcome silence{Status::timeout, Stage::transfer, 0, "no data arrived for 20 s"};

Run with_control(const Snapshot& machine, const Outcome& failure, const Outcome& control) {
    Run run = successful_run(machine);
    fail_transfer(run, TransferSpec(run.plan.proofs.at(0)), failure);
    repeat_controls(run.transfers, [&](const std::vector<TransferSpec>& specs) {
        REQUIRE(specs == std::vector{control_for(run.plan.proofs.at(0))});
        return std::vector{TransferResult{control, specs[0]}};
    });
    return run;
}

Ids remembered_by(const Snapshot& machine, const Run& run) {
    const ProofUpdate update = proof_update(machine, run);
    Ids all = update.hold.value_or(false) ? Ids{"hold"} : Ids{};
    for (const auto& failure : update.failed) {
        all.push_back(failure.cause + " on " + failure.subject.path);
    }
    return all;
}

AdapterEvent event_from(const std::vector<std::string>& log, Outcome failure = silence) {
    std::vector<KernelRecord> records;
    records.reserve(log.size());
    for (const auto& line : log) {
        records.push_back({0, line});
    }
    failure.kernel_messages = messages_about({at("1a:00.1")}, records);
    classify_kernel_messages(failure);
    CHECK(failure.kernel_messages.size() == (failure.adapter_event == AdapterEvent::none ? 0 : 1));
    return failure.adapter_event;
}

}  // namespace

TEST_CASE("the way to the GPU is blamed only if host memory still passes afterwards") {
    const Snapshot machine = healthy_machine(2);
    const Run blocked = with_control(machine, silence, passed());
    CHECK(outcome(machine, blocked) == Ids{"faulty 1", "error p2p-path-blocked"});
    CHECK(remembered_by(machine, blocked) == Ids{"hold", "p2p-path-blocked on peer-memory"});

    for (const Outcome& control : {silence, Outcome{Status::unavailable, Stage::connect, ENODEV, "No such device"}}) {
        const Run stalled = with_control(machine, silence, control);
        CHECK(outcome(machine, stalled) == Ids{"faulty 1", "error adapter-failed"});
        CHECK(remembered_by(machine, stalled) == (control.went_wrong() ? Ids{"adapter-failed on host"} : Ids{}));
        CHECK_FALSE(stalled.has_working_ports(stalled.plan.proofs.at(0)));
        CHECK(stalled.has_working_ports(stalled.plan.proofs.at(1)));
    }
}

TEST_CASE("a control that cannot be repeated leaves the failure an error, and the module on hold") {
    const Snapshot machine = healthy_machine();
    for (const Outcome& control :
         {unfinished("the time ran out"), Outcome{Status::unavailable, Stage::registration, ENOMEM}}) {
        const Run run = with_control(machine, silence, control);
        CHECK(outcome(machine, run) == Ids{"faulty 1", "error adapter-failed"});
        CHECK(remembered_by(machine, run) == Ids{"hold", "adapter-failed on peer-memory"});
    }
}

TEST_CASE("a registration that hangs keeps the module on hold, even if it has wedged the adapter") {
    const Snapshot machine = healthy_machine();
    const Run run = with_control(machine, {Status::timeout, Stage::registration}, silence);
    CHECK(remembered_by(machine, run) == Ids{"hold", "peermem-deadlock on peer-memory"});
}

TEST_CASE("an adapter or a link that goes away at any stage is an error that is not remembered") {
    const Snapshot machine = healthy_machine();
    const auto event = GENERATE(AdapterEvent::fatal, AdapterEvent::link_down);
    const std::array failures{silence, Outcome{Status::unavailable, Stage::registration, EFAULT},
                              Outcome{Status::unavailable, Stage::connect, EIO}};
    Outcome failure = failures.at(GENERATE(0U, 1U, 2U));
    failure.adapter_event = event;
    Run run = successful_run(machine);
    run.loads = {{"peermem.ko", true}};
    fail_transfer(run, TransferSpec(run.plan.proofs.at(0)), failure);
    CHECK(outcome(machine, run) ==
          Ids{"faulty 1", event == AdapterEvent::fatal ? "error adapter-failed" : "error roce-unreachable"});
    CHECK(remembered_by(machine, run).empty());
    CHECK_FALSE(run.has_working_ports(run.plan.proofs.at(0)));
}

TEST_CASE("only the kernel's messages about this adapter explain its failure") {
    const std::string intel = "DMAR: [DMA Read NO_PASID] Request device [1a:00.1] fault addr 0xffe00000";
    const std::string crash = "mlx5_core 0000:1a:00.1: poll_health:812:(pid 0): Fatal error 5 detected";
    CHECK(event_from({intel}) == AdapterEvent::iommu_fault);
    CHECK(event_from({"mlx5_core 0000:1a:00.1: AMD-Vi: Event logged [IO_PAGE_FAULT domain=0x0011 address=0x0]"}) ==
          AdapterEvent::iommu_fault);
    CHECK(event_from({"arm-smmu-v3 arm-smmu-v3.4.auto: event: F_TRANSLATION client: 0000:1a:00.1 sid: 0x1a01"}) ==
          AdapterEvent::iommu_fault);
    CHECK(event_from({intel, crash}) == AdapterEvent::fatal);
    CHECK(event_from({crash, intel}) == AdapterEvent::fatal);

    std::vector<std::string> flood(500, "mlx5_core 0000:1a:00.0: poll_health:812:(pid 0): Fatal error 5 detected");
    flood.emplace_back("mlx5_core 0001:1a:00.1: poll_health:812:(pid 0): Fatal error 5 detected");
    flood.emplace_back("DMAR: [DMA Read NO_PASID] Request device [1a:00.0] fault addr 0xffe00000");
    flood.emplace_back("mlx5_core 0000:1a:00.1 eth1: Link up");
    CHECK(event_from(flood) == AdapterEvent::none);
    flood.push_back(intel);
    CHECK(event_from(flood) == AdapterEvent::iommu_fault);
    CHECK(event_from({crash}, {Status::failed, Stage::verify}) == AdapterEvent::none);
}

TEST_CASE("a recovery ends all of an adapter's earlier faults, and no later one") {
    const auto log = [](const std::vector<const char*>& texts) {
        Snapshot machine = healthy_machine();
        std::vector<KernelRecord> records;
        records.reserve(texts.size());
        for (const char* text : texts) {
            records.push_back({86000 + 10 * records.size(), std::string("mlx5_core 0000:1a:00.0: ") + text});
        }
        machine.device_events = device_events(records);
        return outcome(machine);
    };
    const char* stall = "device's health compromised - reached miss count";
    const char* recovery = "health recovery succeeded";
    CHECK(log({stall, "Fatal error 5 detected", recovery}) == Ids{"gpudirect 0", "warning adapter-failed"});
    CHECK(log({"Fatal error 5 detected", recovery, stall}).at(0) == "faulty 1");
}

TEST_CASE("the note on rates that were not judged names no row that was") {
    const Snapshot machine = healthy_machine();
    Run run(RunKind::measurement, {});
    run.plan = plan_transfer(rails_of(machine, {}), nullptr, {{Path::host}, {Allocation::plain}, MeasureOptions()});
    pass_all(run);
    for (auto& result : run.transfers) {
        static_cast<Outcome&>(result) = passed(100);
        result.pattern_share = result.step.direction == Direction::out ? 0.9 : 0.1;
    }
    const std::string text = to_text(report_of(machine, run));
    CHECK(contains(text, "bandwidth-low"));
    CHECK(contains(text, "Rate not judged  of host out, because"));
}
