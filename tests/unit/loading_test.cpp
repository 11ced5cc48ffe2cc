#include "catch.hpp"
#include "machines.hpp"
#include "rules/modules/disk.hpp"

using namespace peermem;

TEST_CASE("which module is loaded, and why none is") {
    Snapshot machine = healthy_machine();
    machine.running.modules.clear();
    ModuleTree& tree = *machine.tree;

    SECTION("a vendor module that works comes first, and a stub never") {
        tree.other_clients = {module_file(client_module, "stub.ko"), client_for(tree, "vendor.ko")};
        const auto candidates = load_candidates(machine);
        REQUIRE(candidates.size() == 2);
        CHECK(candidates[0]->path == "vendor.ko");
    }
    SECTION("one whose symbol versions we cannot read is left to the kernel") {
        tree.ours->import_crcs_unknown = true;
        tree.ours->imports[symbol::register_client].reset();
        tree.mlx5 = tree.ours;
        CHECK(load_candidates(machine).size() == 1);
        CHECK(ids(check_disk(tree)) == Ids{"info modules-unseen"});
        const ModuleChange refused{
            "peermem.ko", true, EINVAL, false, {"nvidia_peermem: disagrees about version of symbol x"}};
        CHECK(ids(check_absent_client(machine, {refused}, true)) ==
              Ids{"error symbol-version-mismatch", "info modules-unseen"});
    }
    SECTION("a setting that means nothing stops only the choice between two modules") {
        machine.settings.problem = "a typo";
        CHECK_NOTHROW(require_clear_preference(machine));
        tree.other_clients = {client_for(tree, "vendor.ko")};
        CHECK_THROWS_AS(require_clear_preference(machine), Error);
    }
    SECTION("nothing on a GB10, or beside another client") {
        machine.platform.gb10 = "GB10";
        CHECK(load_candidates(machine).empty());
        machine.platform.gb10.reset();
        machine.running.modules[legacy_client_module] = loaded(legacy_client_module);
        CHECK(load_candidates(machine).empty());
    }
    SECTION("a replaced provider needs a reload; without CRCs loading is not even tried") {
        machine.running.modules["nvidia"] = loaded("nvidia");
        CHECK(check_running(machine).empty());
        tree.gpu_provider->build_id = "2222";
        CHECK(ids(check_absent_client(machine, {}, true)) == Ids{"error reload-needed"});
        CHECK(load_candidates(machine).size() == 1);
        tree.rdma_provider->exports[symbol::register_client].crc.reset();
        tree.ours = client_for(tree, "peermem.ko");
        CHECK(load_candidates(machine).empty());
    }
    SECTION("the running mlx5_ib must be the provider's") {
        tree.mlx5 = module_file("mlx5_ib", "mlx5_ib.ko");
        CHECK(check_running(machine).empty());
        machine.running.modules["mlx5_ib"] = loaded("mlx5_ib");
        CHECK(ids(check_running(machine)) == Ids{"error ib-core-no-peer-api"});
        tree.mlx5->imports[symbol::umem_get_peer] = Crc{1};
        CHECK(check_running(machine).empty());
    }
    SECTION("the kernel's refusals") {
        CHECK(ids(check_absent_client(machine, {{"peermem.ko", true, EINVAL}}, true)) ==
              Ids{"error peermem-not-loaded"});
        CHECK(ids(check_absent_client(machine, {{"peermem.ko", true, 0, true}}, true)) ==
              Ids{"error peermem-deadlock"});
        machine.platform.system.host = Distribution::ubuntu;
        machine.running.enforces_signatures = tree.ours->is_signed = true;
        const auto findings = check_absent_client(machine, {{"peermem.ko", true, EPERM}}, true);
        CHECK(ids(findings) == Ids{"error secure-boot-key"});
        CHECK(fit_to_system(machine.platform.system, findings)[0].remedies.at(0).command ==
              "sudo mokutil --import /var/lib/shim-signed/mok/MOK.der");
    }
    SECTION("a container without module files") {
        machine.tree.reset();
        machine.running_has_peer_api = false;
        CHECK(ids(check_absent_client(machine, {}, true)) == Ids{"error ib-core-no-peer-api"});
    }
}

TEST_CASE("the setting and the hold decide between two usable modules") {
    Snapshot machine = healthy_machine();
    machine.running.modules.clear();
    machine.tree->other_clients = {client_for(*machine.tree, "vendor.ko")};
    const auto order = [&](bool automatic) {
        Ids paths;
        for (const auto* candidate : load_candidates(machine, {automatic})) {
            paths.push_back(candidate->path);
        }
        return paths;
    };
    machine.settings.prefer_ours = true;
    CHECK(order(true) == Ids{"peermem.ko", "vendor.ko"});
    machine.settings.on_hold = true;
    CHECK(order(true) == Ids{"vendor.ko"});
    CHECK(order(false) == Ids{"peermem.ko", "vendor.ko"});
}

TEST_CASE("a newer kernel without a module is a warning on a machine that works") {
    Snapshot machine = healthy_machine();
    const auto findings = [&] { return diagnose(machine, successful_run(machine)).findings; };
    machine.next_tree = healthy_tree();
    CHECK(findings().empty());
    machine.next_tree->ours.reset();
    machine.next_tree->has_headers = false;
    CHECK(ids(findings()) == Ids{"warning next-kernel-unready"});
    CHECK(findings().at(0).remedies.at(0).command == "sudo apt install linux-headers-6.8.0");

    machine.next_tree.reset();
    machine.tree->ours.reset();
    CHECK(ids(findings()) == Ids{"warning peermem-not-built", "warning next-kernel-unready"});
}
