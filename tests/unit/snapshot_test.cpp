#include <nlohmann/json.hpp>
#include <random>
#include <set>
#include <typeindex>

#include "catch.hpp"
#include "machine/host/nccl_list.hpp"
#include "machine/redaction.hpp"
#include "machine/snapshot_fields.hpp"
#include "machine/snapshot_file.hpp"
#include "machines.hpp"
#include "rules/rule.hpp"

using namespace peermem;

namespace {

// Gives one line for each struct: the first path that leads to it, and its keys. A question mark means optional.
struct KeyLister {
    std::set<std::type_index>& seen;
    std::string path;
    std::string keys{};
    std::string nested{};

    template <class T>
    void operator()(const char* key, T& value) {
        keys.append(" ").append(key);
        nested += lines_of(seen, path + "." + key, value);
    }

    template <class T>
    void optional(const char* key, T& value) {
        (*this)(key, value);
        keys += "?";
    }

    template <class T>
    static std::string lines_of(std::set<std::type_index>& seen, const std::string& path, T& value) {
        if constexpr (json::is_a<T, std::optional> || json::is_a<T, std::vector>) {
            typename T::value_type item{};
            return lines_of(seen, path, item);
        } else if constexpr (json::is_a<T, std::map>) {
            typename T::mapped_type item{};
            return lines_of(seen, path, item);
        } else if constexpr (std::is_same_v<T, PciTree>) {
            PciFunction item;
            return lines_of(seen, path + ".functions", item);
        } else if constexpr (std::is_class_v<T> && !std::is_same_v<T, std::string> && !json::Textual<T>) {
            KeyLister lister{seen, path};
            if (seen.emplace(typeid(T)).second) {
                fields(lister, value);
                return path + ":" + lister.keys + "\n" + lister.nested;
            }
        }
        return "";
    }
};

}  // namespace

// Most keys are the names of members, so renaming a member would otherwise change the format unnoticed.
TEST_CASE("every key of a snapshot is pinned, and only new optional keys may be added to the list") {
    std::set<std::type_index> seen;
    Snapshot machine;
    CHECK(KeyLister::lines_of(seen, "machine", machine) == try_read("tests/unit/snapshot_keys.txt").value());
}

TEST_CASE("a snapshot of format 1 opens whole") {
    const std::string stored = read_file("tests/released/snapshot.json", max_snapshot_bytes);
    const Snapshot machine = parse_snapshot(stored);
    const auto before = nlohmann::json::parse(stored).at("machine").flatten();
    const auto after = nlohmann::json::parse(snapshot_text(machine)).at("machine").flatten();
    for (const auto& entry : before.items()) {
        CAPTURE(entry.key());
        // These two are read into other keys.
        if (entry.key() != "/platform/is_container" && entry.key() != "/platform/is_ubuntu") {
            REQUIRE(after.at(entry.key()) == entry.value());
        }
    }
    CHECK(outcome(machine, passively()) ==
          Ids{"faulty 1", "error acs-redirect", "warning memlock", "info nccl-known-bug"});
}

TEST_CASE("the oldest snapshots still say that they are of Ubuntu or of a container") {
    auto file = nlohmann::json::parse(read_file("tests/released/snapshot.json", max_snapshot_bytes));
    for (const bool holds : {false, true}) {
        file["machine"]["platform"]["is_container"] = file["machine"]["platform"]["is_ubuntu"] = holds;
        const Platform platform = parse_snapshot(snapshot_text(parse_snapshot(file.dump()))).platform;
        CHECK(platform.is_container() == holds);
        CHECK((platform.system.host == Distribution::ubuntu) == holds);
    }
}

TEST_CASE("a snapshot with an MTU that RDMA does not have is refused") {
    Snapshot machine = roce_machine(2);
    machine.ports.items[0].mtu = 4096;
    machine.ports.items[1].mtu = 9000;
    CHECK_THROWS_WITH(parse_snapshot(snapshot_text(machine)), "a port has the MTU 9000, which is no RDMA MTU");
    CHECK(contains(outcome(machine, passively()), "warning mtu-mismatch"));
}

TEST_CASE("no remedy names an interface that stays on this machine, even after redaction") {
    const std::string name = GENERATE("br-3f2a9c1d7e55", "docker0", "podman0", "lxdbr0", "kube-ipvs0", "br-ex");
    Snapshot machine = roce_machine(1);
    machine.network.addresses_known = true;
    Interface bridge = machine.network.interfaces.at(0);
    bridge.name = name;
    bridge.running = true;
    machine.network.interfaces = {bridge};
    machine.job.variables["NCCL_SOCKET_IFNAME"] = {"eth9", "the environment"};
    for (const Snapshot& it : {machine, redacted(machine)}) {
        const Findings findings = check_bootstrap({it, Run(RunKind::passive, {}), {}});
        CHECK(findings.at(0).remedies.at(0).command.starts_with("export") == (name == "br-ex"));
    }
}

TEST_CASE("a snapshot may have keys of a later release, and must have those of the first") {
    auto file = nlohmann::json::parse(snapshot_text(healthy_machine()));
    file["machine"]["a later key"] = file["machine"]["platform"]["another"] = 1;
    file["machine"].erase("proofs");
    CHECK(outcome(parse_snapshot(file.dump()), passively()) == Ids{"unproven 0"});
    file["machine"].erase("settings");
    CHECK_THROWS_AS(parse_snapshot(file.dump()), Malformed);
}

TEST_CASE("redaction keeps every subnet together and every other apart") {
    std::mt19937 random(8);
    for (int round = 0; round < 100; ++round) {
        Snapshot machine;
        auto& before = machine.network.interfaces.emplace_back().addresses;
        const auto prefix = static_cast<uint8_t>(104 + random() % 25);
        for (int i = 0; i < 8; ++i) {
            const auto text = round % 2 == 0
                                  ? fmt::format("10.{}.{}.{}", random() % 2, random() % 3, random() % 256)
                                  : fmt::format("fd12:{:x}::{:x}:{:x}", random() % 2, random() % 3 + 1, random() % 999);
            before.push_back({IpAddress::parse(text).value(), prefix});
        }
        const auto after = redacted(machine).network.interfaces[0].addresses;
        for (size_t i = 0; i < before.size(); ++i) {
            REQUIRE(after[i].address != before[i].address);
            REQUIRE(after[i].address.is_ipv4() == before[i].address.is_ipv4());
            for (size_t j = 0; j < i; ++j) {
                REQUIRE((after[i].subnet() == after[j].subnet()) == (before[i].subnet() == before[j].subnet()));
            }
        }
    }
}

TEST_CASE("an NCCL list selects by prefix unless told otherwise, and ^ turns it round") {
    std::mt19937 random(9);
    const auto name = [&] { return fmt::format("mlx5_{}", random() % 13); };
    for (int round = 0; round < 2000; ++round) {
        const std::string one = name();
        const std::string other = name();
        const std::string asked = name();
        const std::string list = fmt::format("{}:1,,{}", one, other);
        REQUIRE(NcclList(list).selects(asked, 1) == (asked.starts_with(one) || asked.starts_with(other)));
        REQUIRE(NcclList("=" + list).selects(asked, 2) == (asked == other));
        REQUIRE(NcclList("^=" + list).selects(asked, 1) == (asked != one && asked != other));
    }
    CHECK(NcclList("").selects("any"));
    CHECK_FALSE(NcclList("^").selects("any"));
    CHECK_FALSE(NcclList("=^a").selects("b"));
    CHECK(NcclList("a::3").selects("a", 2));
}
