#include <fmt/core.h>

#include <random>

#include "catch.hpp"
#include "machine/modules/module_index.hpp"
#include "machine/net/rdma_devices.hpp"
#include "machine/snapshot.hpp"
#include "os/error.hpp"
#include "scratch.hpp"

using namespace peermem;

TEST_CASE("a PCI address reads the same in every spelling") {
    std::mt19937 random(2);
    for (int round = 0; round < 2000; ++round) {
        const auto domain = random() % 0x20000;
        const auto rest = fmt::format("{:02x}:{:02x}.{}", random() % 256, random() % 32, random() % 8);
        const auto address = PciAddress::parse(fmt::format("{:08X}:{}", domain, rest));
        REQUIRE(address.value().text() == fmt::format("{:04x}:{}", domain, rest));
        REQUIRE(PciAddress::parse(rest).value().text() == "0000:" + rest);
    }
    for (const char* text :
         {"", "0", "19:00", "19:20.0", "19:00.8", "100:00.0", "a:b:c:d.0", "19:00.0 ", "../19:00.0"}) {
        CHECK_FALSE(PciAddress::parse(text));
    }
}

TEST_CASE("kernels are listed oldest first, without leftovers or unsafe names") {
    Scratch root;
    for (const std::string kernel : {"6.12.9-amd64", "6.1.0-9-amd64", "6.1.0-10-amd64", "6.1;reboot", "-k"}) {
        root.write("lib/modules/" + kernel + "/modules.dep", "");
        root.write("lib/modules/" + kernel + "/modules.order", "");
    }
    root.write("lib/modules/5.10.0-removed/modules.dep", "");
    CHECK(installed_kernels(root.path()) ==
          std::vector<std::string>{"6.1.0-9-amd64", "6.1.0-10-amd64", "6.12.9-amd64"});
    CHECK_FALSE(is_installed_kernel(root.path(), "../modules/6.12.9-amd64"));
}

TEST_CASE("a provider built into the kernel is found in its headers") {
    Scratch root;
    root.write("lib/modules/k/build/Module.symvers",
               "0x0000002a\tib_register_peer_memory_client\tvmlinux\tEXPORT_SYMBOL\t\n"
               "0x00000001\tother\tdrivers/x\tEXPORT_SYMBOL_GPL\t\n");
    const auto provider = read_module_tree(root.path(), "k").rdma_provider;
    REQUIRE(provider);
    CHECK(provider->exports == decltype(provider->exports){{"ib_register_peer_memory_client", {Crc{42}, false}}});
}

TEST_CASE("without module files the running kernel is asked, whatever the symbol's letter") {
    Scratch root;
    root.link("sys/class/infiniband/rxe0", "sys/devices/virtual/rxe0");
    CHECK(read_module_state(root.path()).running_has_peer_api == std::nullopt);
    root.write("proc/kallsyms", "0 t __pfx_ib_register_peer_memory_client\t[x]\n");
    CHECK(read_module_state(root.path()).running_has_peer_api == false);
    root.write("proc/kallsyms", "0 t ib_register_peer_memory_client\t[ib_uverbs]\n");
    CHECK(read_module_state(root.path()).running_has_peer_api == true);
}

TEST_CASE("root in a user namespace may not load modules") {
    Scratch root;
    root.write("proc/self/status", "Name:\tx\nCapEff:\t000001ffffffffff\n");
    root.write("proc/self/uid_map", "         0          0 4294967295\n");
    CHECK(read_module_state(root.path()).privileges.may_load_modules);
    root.write("proc/self/uid_map", "         0       1000          1\n");
    CHECK_FALSE(read_module_state(root.path()).privileges.may_load_modules);
}

TEST_CASE("a sync record of format 1 opens whole") {
    Scratch root;
    root.write(
        "var/lib/peermem/kernels/k",
        R"({"version": 1, "state": "failed", "stamp": "a", "fingerprint": "b", "provider_ids": ["c", "d"], "log": ["e"]})");
    const SyncRecord record{BuildState::failed, "a", "b", {"c", "d"}, {"e"}};
    CHECK(read_sync_record(root.path(), "k") == record);

    const std::string text = sync_record_text(record);
    root.write("var/lib/peermem/kernels/k", text);
    CHECK(read_sync_record(root.path(), "k") == record);
    for (const std::string& damaged :
         {text.substr(0, text.size() / 2), std::string("[]"), std::string(R"({"version": 2, "state": "built"})")}) {
        root.write("var/lib/peermem/kernels/k", damaged);
        CHECK_FALSE(read_sync_record(root.path(), "k"));
    }
}

TEST_CASE("the setting is read however it was typed, and a wrong one is refused") {
    Scratch root;
    CHECK_FALSE(read_settings(root.path()).prefer_ours);
    for (const char* text :
         {"prefer=ours", "\xef\xbb\xbf# why\r\n\r\n prefer = \"ours\" # so\r\n", "prefer=vendor\nprefer=ours\n"}) {
        root.write("etc/peermem.conf", text);
        CHECK(read_settings(root.path()).prefer_ours);
    }
    for (const char* text : {"prefer=mine", "prefer", "[peermem]"}) {
        root.write("etc/peermem.conf", text);
        CHECK(read_settings(root.path()).problem == "/etc/peermem.conf has the line '" + std::string(text) + "'");
    }
}

TEST_CASE("links in a copied tree stay inside it") {
    Scratch root;
    const fs::path file = root.write("usr/lib/modules/old/extra/ib_core.ko", "");
    fs::create_directories(root.path() / "usr/lib/modules/new/weak-updates");
    fs::create_symlink("/usr/lib", root.path() / "lib");
    const fs::path directory = root.path() / "lib/modules/new/weak-updates";
    const auto resolved = [&](const char* name, const char* target) {
        fs::create_symlink(target, root.path() / "usr/lib/modules/new/weak-updates" / name);
        return followed_within(root.path(), directory / name);
    };
    CHECK(resolved("absolute", "/lib/modules/old/extra/ib_core.ko") == file);
    CHECK(resolved("relative", "../.././old/extra/ib_core.ko") == file);
    CHECK(resolved("chain", "absolute") == file);
    CHECK(resolved("above", "../../../../../../../../etc/passwd") == root.path() / "etc/passwd");
    CHECK(resolved("loop", "loop").empty());
}

TEST_CASE("a counter counts errors only if a word of its name says so") {
    Scratch root;
    const std::map<std::string, uint64_t> errors{{"VL15_dropped", 1},     {"local_ack_timeout_err", 1},
                                                 {"np_cnp_sent", 1},      {"out_of_sequence", 1},
                                                 {"roce_adp_retrans", 1}, {"symbol_error", 1}};
    const std::string directory = "sys/class/infiniband/mlx5_0/ports/1/hw_counters/";
    for (const auto& entry : errors) {
        root.write(directory + entry.first, "1\n");
    }
    for (const char* name : {"ack_deferred", "bytes_transferred", "rx_write_requests"}) {
        root.write(directory + name, "1\n");
    }
    CHECK(read_error_counters(root.path(), "mlx5_0", 1) == errors);
}
