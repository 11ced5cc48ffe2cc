#include "rules/modules/disk.hpp"

#include "catch.hpp"
#include "install/dkms.hpp"
#include "machines.hpp"
#include "os/text.hpp"
#include "rules/modules/build_plan.hpp"

using namespace peermem;

TEST_CASE("what is on disk is told apart") {
    ModuleTree tree = healthy_tree();
    const ModuleFile stub = module_file(client_module, "nvidia-peermem.ko");

    SECTION("healthy") {
        CHECK(check_disk(tree).empty());
    }
    SECTION("a stub is the cause only while ours is missing") {
        tree.other_clients = {stub};
        CHECK(ids(check_disk(tree)) == Ids{"info peermem-stub"});
        tree.ours.reset();
        CHECK(ids(check_disk(tree)) == Ids{"error peermem-stub", "error peermem-not-built"});
        CHECK(check_disk(tree)[0].remedies.at(0).command == "sudo peermem-check sync");
        tree.has_our_source = false;
        CHECK(check_disk(tree)[0].remedies.at(0).command == "make setup");
        tree.rdma_provider.reset();
        CHECK(ids(check_disk(tree)) == Ids{"error ib-core-no-peer-api", "info peermem-stub"});
    }
    SECTION("a mismatch names the symbol and both CRCs, and zero is a CRC") {
        tree.gpu_provider->exports[symbol::put_pages].crc = Crc{0};
        CHECK(ids(check_disk(tree)) == Ids{"error symbol-version-mismatch"});
        CHECK(check_disk(tree)[0].evidence ==
              Ids{"nvidia_p2p_put_pages: the module expects 0x00000002, nvidia exports 0x00000000"});
        tree.other_clients = {client_for(tree, "nvidia-peermem.ko")};
        CHECK(ids(check_disk(tree)) == Ids{"warning symbol-version-mismatch"});
    }
    SECTION("a downgraded driver lacks a symbol") {
        tree.gpu_provider->exports.erase(symbol::get_persistent);
        CHECK(ids(check_disk(tree)) == Ids{"error symbol-version-mismatch"});
    }
    SECTION("without CRCs a replaced provider is still noticed") {
        for (auto* provider : {&tree.rdma_provider, &tree.gpu_provider}) {
            for (auto& [name, offer] : provider->value().exports) {
                offer.crc.reset();
            }
        }
        tree.ours = client_for(tree, "peermem.ko");
        tree.last_sync = SyncRecord{BuildState::built, "", "", {"1111", "1111"}, {}};
        CHECK(check_disk(tree).empty());
        tree.gpu_provider->build_id = "2222";
        CHECK(ids(check_disk(tree)) == Ids{"error symbol-version-mismatch"});
    }
    SECTION("a build for another release serves only if the kernel's ABI is the same") {
        tree.ours->built_for_kernel = "6.7.0";
        CHECK(check_disk(tree).empty());
        tree.ours->imports["module_layout"] = Crc{10};
        CHECK(ids(check_disk(tree)) == Ids{"error module-unreadable"});
    }
    SECTION("another architecture") {
        tree.ours->architecture = "aarch64";
        CHECK(check_disk(tree).at(0).evidence == Ids{"it was built for aarch64, not x86_64"});
    }
    SECTION("what may not be read is no fault") {
        tree.gpu_provider->readability = Readability::denied;
        CHECK(ids(check_disk(tree)) == Ids{"info modules-unseen"});
        tree.gpu_provider->readability = Readability::damaged;
        CHECK(ids(check_disk(tree)) == Ids{"error module-unreadable"});
    }
    SECTION("why ours is missing") {
        tree.ours.reset();
        tree.last_sync = SyncRecord{BuildState::failed, "", "", {}, {"gcc: not found"}};
        CHECK(ids(check_disk(tree)) == Ids{"error dkms-build-failed"});
        CHECK(check_disk(tree)[0].evidence == Ids{"gcc: not found"});
        tree.has_headers = false;
        CHECK(ids(check_disk(tree)) == Ids{"error kernel-headers-missing"});
        tree.gpu_provider.reset();
        CHECK(ids(check_disk(tree)) == Ids{"error dkms-nvidia-symbols-missing"});
    }
    SECTION("mlx5_ib of another stack") {
        tree.mlx5 = module_file("mlx5_ib", "mlx5_ib.ko");
        tree.mlx5->imports[symbol::umem_get_peer] = Crc{1};
        CHECK(check_disk(tree).empty());
        tree.mlx5->imports[symbol::umem_get_peer] = Crc{5};
        CHECK(check_disk(tree).at(0).subject == "mlx5_ib.ko");
    }
}

TEST_CASE("an unknown driver is built against its own header, or where its CRCs confirm ours") {
    for (const char* known : {"470.256.02", "515.43.04", "580.178.04", "595.45.04", "595.58.03", "595.91.07"}) {
        CHECK(own_declarations_describe(known));
    }
    for (const char* unknown : {"", "580", "450.80.02", "510.47.03", "596.1", "610.57.04", "615.71.09", "580.x"}) {
        CHECK_FALSE(own_declarations_describe(unknown));
    }
    ModuleTree tree = healthy_tree();
    CHECK_FALSE(contains(providers_header(tree), "GPU_INTERFACE_IS_UNKNOWN"));
    tree.gpu_provider->version = "615.71.09";
    CHECK(build_obstacles(tree).empty());
    CHECK(contains(providers_header(tree), "GPU_INTERFACE_IS_UNKNOWN"));

    const SyncRecord refused{BuildState::failed, "", "", {}, {"error: gpu-header-missing: the CRCs do not confirm"}};
    CHECK(build_failed(tree, refused).id == Id::gpu_header_missing);
    CHECK(build_failed(tree, {BuildState::failed, "", "", {}, {"gcc: not found"}}).id == Id::dkms_build_failed);

    for (auto& [name, offer] : tree.gpu_provider->exports) {
        offer.crc.reset();
    }
    CHECK(ids(build_obstacles(tree)) == Ids{"error gpu-header-missing"});
    CHECK(contains(build_obstacles(tree)[0].remedies.at(0).action, "nvidia-kernel-source-615"));
    tree.gpu_header = "nv-p2p.h";
    CHECK(build_obstacles(tree).empty());
    CHECK(contains(providers_header(tree), "HAVE_NV_P2P_HEADER"));
    CHECK_FALSE(contains(providers_header(tree), "GPU_INTERFACE_IS_UNKNOWN"));
    CHECK(build_failed(tree, refused).id == Id::dkms_build_failed);
}

TEST_CASE("the generated symbol file is what modpost reads") {
    ModuleTree tree = healthy_tree();
    CHECK(split(providers_symvers(tree), '\n').size() == 8);
    CHECK(providers_symvers(tree).starts_with(
        "0x00000001\tib_register_peer_memory_client\tib_uverbs\tEXPORT_SYMBOL\t\n"));
    tree.rdma_provider->name = built_in;
    CHECK(providers_symvers(tree).starts_with("0x00000002\tnvidia_p2p_get_pages\tnvidia\tEXPORT_SYMBOL_GPL\t\n"));
    CHECK_FALSE(contains(providers_header(tree), "PROPRIETARY"));
    tree.gpu_provider->license = "NVIDIA";
    CHECK(contains(providers_header(tree), "PROPRIETARY"));
}

TEST_CASE("a failed build is summed up by its errors, or else by its end") {
    CHECK(error_lines("CC a.o\na.c:1: error: no\nmake: *** Error 1\n") == Ids{"a.c:1: error: no"});
    CHECK(error_lines("1\n2\n3\n4\n5\n6\n") == Ids{"2", "3", "4", "5", "6"});
    CHECK(error_lines("").empty());
}
