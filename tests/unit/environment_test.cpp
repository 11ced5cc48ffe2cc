// The rules that need an answer from CUDA or a transfer. tests/offline has the others.

#include "catch.hpp"
#include "machines.hpp"
#include "repair/repair_plan.hpp"
#include "rules/job/detection.hpp"

using namespace peermem;

namespace {

void redirect(Snapshot& machine, const char* bridge) {
    change_pci(machine, bridge, [](PciFunction& function) { function.acs_control = 0x1d; });
}

Ids routes(const Snapshot& machine) {
    Ids lines;
    for (const auto& [library, since, route] : detections(machine)) {
        lines.push_back(fmt::format("{} {} {}", library, since, name_of(route)));
    }
    return lines;
}

}  // namespace

TEST_CASE("a blocked path is folded under the cause on that very path") {
    Snapshot machine = healthy_machine(2);
    const auto blocked = [&] { return outcome(machine, failing_run(machine, Status::timeout, Stage::transfer)); };

    SECTION("a redirect on another path, which the transfer got through") {
        redirect(machine, "17:02.0");
        CHECK(blocked() == Ids{"faulty 1", "error p2p-path-blocked", "warning acs-redirect"});
        CHECK(outcome(machine) == Ids{"gpudirect 0", "warning acs-redirect"});
    }
    SECTION("a redirect on its own") {
        redirect(machine, "27:01.0");
        CHECK(blocked() == Ids{"faulty 1", "error acs-redirect", "so error p2p-path-blocked"});
    }
    SECTION("the IOMMU") {
        change_pci(machine, "2a:00.0", [](PciFunction& function) { function.iommu_domain = "DMA"; });
        CHECK(blocked() == Ids{"faulty 1", "error iommu-translating", "so error p2p-path-blocked"});
        machine.platform.is_virtual = true;
        CHECK(blocked() == Ids{"faulty 1", "error p2p-path-blocked", "info iommu-translating"});
    }
}

TEST_CASE("a container is judged only on the GPUs that it was given") {
    Snapshot machine = healthy_machine(2);
    machine.platform.system.container = Container::docker;
    redirect(machine, "27:01.0");
    machine.gpus.items.pop_back();
    CHECK(outcome(machine, passively()) == Ids{"unproven 0"});
}

TEST_CASE("devices that cannot be read in time are a hung driver") {
    Snapshot machine;
    machine.devices.timed_out = true;
    CHECK(outcome(machine, passively()) == Ids{"faulty 1", "error driver-hung"});
}

TEST_CASE("which release detects which route") {
    Snapshot machine = healthy_machine();
    CHECK(routes(machine) == Ids{"NCCL  peer-memory", "UCX  peer-memory"});

    machine.running.memory_peers.clear();
    CHECK(routes(machine) == Ids{"NCCL 2.23 peer-memory", "NCCL  none", "UCX 1.18 peer-memory", "UCX  none"});
    CHECK(outcome(machine) == Ids{"gpudirect 0", "info nccl-cannot-detect"});
    machine.job.libraries.nccl_versions = {"2.23.4"};
    CHECK(outcome(machine) == Ids{"gpudirect 0"});
    machine.job.libraries.nccl_versions = {"2.21.5"};
    CHECK(outcome(machine) == Ids{"gpudirect 0", "warning nccl-cannot-detect"});

    machine.gpus.items[0].supports_dma_buf = machine.ports.items[0].takes_dma_buf = true;
    CHECK(routes(machine) == Ids{"NCCL 2.13 dma-buf", "NCCL  none", "UCX 1.14 dma-buf", "UCX  none"});
    CHECK(outcome(machine) == Ids{"gpudirect 0"});
    machine.job.variables["NCCL_DMABUF_ENABLE"].value = "0";
    CHECK(routes(machine)[0] == "NCCL 2.23 peer-memory");

    machine.running.modules = {{legacy_client_module, loaded(legacy_client_module, "1.3")}};
    CHECK(routes(machine)[0] == "NCCL  none");
    CHECK(outcome(machine) == Ids{"gpudirect 0", "warning nccl-cannot-detect", "info vendor-module"});
}

TEST_CASE("PyTorch's expandable segments") {
    Snapshot machine = healthy_machine();
    machine.job.variables["PYTORCH_CUDA_ALLOC_CONF"].value = "expandable_segments:False";
    CHECK(outcome(machine) == Ids{"gpudirect 0"});
    machine.job.variables["PYTORCH_CUDA_ALLOC_CONF"].value = "expandable_segments:True";
    CHECK(outcome(machine) == Ids{"gpudirect 0", "info vmm-allocation"});
    machine.gpus.items[0].supports_vmm_rdma = false;
    CHECK(outcome(machine) == Ids{"gpudirect 0", "warning vmm-allocation"});
}

TEST_CASE("why no module is loaded, without trying to load one") {
    Snapshot machine = healthy_machine();
    machine.running.modules.clear();
    const auto cause = [&] { return outcome(machine, passively()).at(1); };

    SECTION("an unsigned module under enforcement") {
        machine.running.enforces_signatures = true;
        CHECK(cause() == "error secure-boot-key");
        machine.tree->ours->is_signed = true;
        CHECK(cause() == "error peermem-not-loaded");
    }
    SECTION("a duplicate symbol") {
        machine.kernel_events = {{KernelEventKind::duplicate_symbol, {9, "exports duplicate symbol"}}};
        CHECK(outcome(machine, passively()) ==
              Ids{"faulty 1", "error duplicate-symbol", "so error peermem-not-loaded"});
    }
    SECTION("a build that could not read its symbols") {
        machine.tree->ours.reset();
        machine.tree->last_sync = {BuildState::failed, "", "", {}, {"FATAL: modpost: parse error in symbol dump file"}};
        CHECK(cause() == "error dkms-symvers-format");
        machine.tree->last_sync->log = {"error: other"};
        CHECK(cause() == "error dkms-build-failed");
    }
}

TEST_CASE("fix plans only what mends a finding") {
    Snapshot machine = healthy_machine();
    const auto planned = [&] {
        const Repairs repairs = plan_repairs(machine, diagnose(machine, successful_run(machine, passively())).findings);
        return fmt::format("rebuild {:d}, load {:d}, memlock {:d}", repairs.rebuild, repairs.load,
                           repairs.lift_memlock);
    };
    CHECK(planned() == "rebuild 0, load 0, memlock 0");
    machine.running.modules.clear();
    machine.privileges.memlock_limit = 8 << 20;
    CHECK(planned() == "rebuild 0, load 1, memlock 1");
    machine.privileges.memlock_lifted = true;
    machine.tree->ours.reset();
    CHECK(planned() == "rebuild 1, load 1, memlock 0");
    machine.tree->has_headers = false;
    CHECK(planned() == "rebuild 0, load 0, memlock 0");
}

TEST_CASE("ACS is cleared only on an idle machine of one's own") {
    Snapshot machine = healthy_machine(2);
    machine.running.modules[gpu_driver_module] = loaded(gpu_driver_module);
    REQUIRE_FALSE(reason_to_keep_acs(machine));
    const std::vector<std::function<void(Snapshot&)>> reasons{
        [](Snapshot& it) { it.platform.is_virtual = true; },
        [](Snapshot& it) { it.platform.system.container = Container::docker; },
        [](Snapshot& it) { it.gpus.items[1].other_users = 1; },
        [](Snapshot& it) { it.gpus.items.pop_back(); },
        [](Snapshot& it) { it.running.modules[client_module].references = 1; },
        [](Snapshot& it) { change_pci(it, "2a:00.0", [](auto& function) { function.driver = "mlx5_vfio_pci"; }); },
        [](Snapshot& it) { change_pci(it, "2a:00.0", [](auto& function) { function.device = pci_id::data_direct; }); }};
    for (const auto& give_reason : reasons) {
        Snapshot spoiled = machine;
        give_reason(spoiled);
        CHECK(reason_to_keep_acs(spoiled));
    }
}

TEST_CASE("NCCL uses GPUDirect only within its level of distance") {
    Snapshot machine = healthy_machine();
    const auto set = [&](const char* name, const char* value) { machine.job.set(name, value, "the environment"); };
    change_pci(machine, "1a:00.0", [](PciFunction& adapter) { adapter.parent.reset(); });
    CHECK(routes(machine) == Ids{"NCCL  none", "UCX  peer-memory"});
    CHECK(outcome(machine) == Ids{"gpudirect 0", "info gpu-nic-distant"});

    SECTION("by name or by number") {
        for (const char* level : {"PHB", "SYS", "3", "5", "99999999999999999999"}) {
            set("NCCL_NET_GDR_LEVEL", level);
            CHECK(routes(machine)[0] == "NCCL  peer-memory");
        }
        for (const char* level : {"PXB", "PXN", "2", "NVL", "sys", "-1"}) {
            set("NCCL_NET_GDR_LEVEL", level);
            CHECK(routes(machine)[0] == "NCCL  none");
        }
    }
    SECTION("through a Grace") {
        change_pci(machine, "15:01.0", [](PciFunction& port) { port.vendor = pci_id::nvidia; });
        CHECK(routes(machine) == Ids{"NCCL 2.27 peer-memory", "NCCL  none", "UCX  peer-memory"});
        set("NCCL_NET_GDR_C2C", "1");
        CHECK(routes(machine)[0] == "NCCL 2.26 peer-memory");
        set("NCCL_NET_GDR_C2C", "0");
        CHECK(routes(machine)[0] == "NCCL  none");
    }
}
