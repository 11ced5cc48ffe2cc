#include "machine/modules/module_bans.hpp"

#include <sys/stat.h>

#include <random>

#include "catch.hpp"
#include "machines.hpp"
#include "os/text.hpp"
#include "repair/repair_plan.hpp"
#include "scratch.hpp"

using namespace peermem;

namespace {

const std::string site = "/etc/modprobe.d/site.conf";

Ids described(const std::vector<ModuleBan>& bans) {
    Ids lines;
    for (const auto& ban : bans) {
        lines.push_back(fmt::format("{} {}", name_of(ban.kind), ban.module));
    }
    return lines;
}

Snapshot with_both_clients() {
    Snapshot machine = healthy_machine();
    machine.running.modules.clear();
    machine.tree->other_clients = {client_for(*machine.tree, "nvidia-current-peermem.ko.xz")};
    return machine;
}

Ids bans_of(const std::string& configuration) {
    Scratch root;
    root.write(site.substr(1), configuration);
    return described(read_module_bans(root.path(), with_both_clients().tree));
}

}  // namespace

TEST_CASE("each way of forbidding a module in modprobe.d is read") {
    CHECK(bans_of("blacklist nvidia-peermem") == Ids{"blacklist nvidia_peermem"});
    CHECK(bans_of("\tblacklist \\\n peermem # ours\nblacklist peermem\n") == Ids{"blacklist peermem"});
    CHECK(bans_of("blacklist nvidia-current-peermem") == Ids{"blacklist nvidia_current_peermem"});
    CHECK(bans_of("blacklist nvidia\nalias nvidia off") == Ids{"blacklist nvidia", "alias nvidia"});
    CHECK(bans_of("alias nvidia-peermem off") == Ids{"alias nvidia_peermem"});
    CHECK(bans_of("install nvidia* /bin/true") == Ids{"install nvidia_peermem", "install nvidia_current_peermem"});
    for (const char* command : {"/bin/false", "echo 'do not modprobe nvidia-peermem'", "modprobe nvidia",
                                "test -e /etc/allowed && modprobe -i nvidia-peermem"}) {
        CAPTURE(command);
        CHECK(bans_of(fmt::format("install nvidia_peermem {}", command)) == Ids{"install nvidia_peermem"});
    }
}

TEST_CASE("a rule that loads the module, or concerns another, forbids nothing") {
    for (const std::string& text :
         Ids{read_value("packaging/modprobe.conf"),
             "install nvidia-peermem modprobe nvidia ; modprobe -i nvidia-current-open-peermem $CMDLINE_OPTS",
             "install nvidia-peermem /sbin/modprobe ib_core && /sbin/modprobe --ignore-install nvidia-peermem a=1",
             "install nvidia modprobe -i nvidia-current-open $CMDLINE_OPTS", "alias nvidia-peermem nvidia-580-peermem",
             "#blacklist nvidia_peermem", "blacklist nouveau", "blacklist nvidia*", "blacklist\ninstall peermem",
             "options nvidia-peermem peerdirect_support=1", "softdep nvidia post: nvidia-peermem"}) {
        CAPTURE(text);
        REQUIRE_FALSE(text.empty());
        CHECK(bans_of(text).empty());
    }
}

TEST_CASE("a ban is found in whichever file modprobe reads, and in no other") {
    Scratch root;
    const std::string rule = "install nvidia_peermem /bin/false\n";
    root.write("lib/modprobe.d/50-peermem.conf", read_value("packaging/modprobe.conf"));
    for (const char* file : {"etc/modprobe.d/off.conf.bak", "etc/modprobe.d/.off.conf", "lib/modprobe.d/masked.conf",
                             "run/modprobe.d/replaced.conf"}) {
        root.write(file, rule);
    }
    root.write("etc/modprobe.d/replaced.conf", "");
    fs::create_symlink("/dev/null", root.path() / "etc/modprobe.d/masked.conf");
    REQUIRE(mkfifo((root.path() / "etc/modprobe.d/fifo.conf").c_str(), 0600) == 0);
    CHECK(read_module_bans(root.path(), {}).empty());

    root.write("etc/site/rules", rule);
    fs::create_symlink("/etc/site/rules", root.path() / "etc/modprobe.d/site.conf");
    CHECK(read_module_bans(root.path(), {}) == std::vector<ModuleBan>{{client_module, BanKind::install, site}});
}

TEST_CASE("every ban on the kernel command line is read, whatever surrounds it") {
    std::mt19937 random(31);
    const auto any_of = [&](const Ids& choices) { return choices[random() % choices.size()]; };
    for (int round = 0; round < 500; ++round) {
        std::string line;
        Ids expected;
        for (auto words = random() % 6; words > 0; --words) {
            line += any_of({"ro", "module_blacklist", "module_blacklist=", "my.module_blacklist=peermem",
                            "note=\"not modprobe.blacklist=peermem\""});
            const std::string key = any_of({"modprobe.blacklist", "rd.driver.blacklist", "module_blacklist"});
            std::vector<std::string> names;
            for (auto count = 1 + random() % 3; count > 0; --count) {
                const std::string name = fmt::format("m{}", random() % 100);
                names.push_back(name + any_of({"-", "_"}) + "x");
                expected.push_back(fmt::format("{} {}_x", key, name));
            }
            const std::string quote = any_of({"", "\""});
            line += fmt::format(" {0}={1}{2}{1}{3}", key, quote, join(names, ","), any_of({" ", "\t ", "\n"}));
        }
        CAPTURE(line);
        REQUIRE(described(bans_on_command_line(line)) == expected);
        REQUIRE(bans_on_command_line(line.substr(0, random() % (line.size() + 1))).size() <= expected.size());
    }
}

TEST_CASE("a forbidden module is loaded only by the load command") {
    Snapshot machine = with_both_clients();
    const auto findings = [&] { return check_absent_client(machine, {}, true); };

    SECTION("any of its names forbids both files, at boot, in a check and in a fix") {
        const std::string name = GENERATE("nvidia_peermem", "peermem", "nvidia_current_peermem");
        machine.module_bans = {{name, BanKind::blacklist, site}, {name, BanKind::install, site}};
        CHECK(load_candidates(machine, {.automatic = true}).empty());
        CHECK(load_candidates(machine).empty());
        CHECK(load_candidates(machine, {.overrides_bans = true}).size() == 2);
        REQUIRE(ids(findings()) == Ids{"error module-forbidden"});
        CHECK(std::pair(findings()[0].subject, findings()[0].evidence.size()) == std::pair(site, size_t{2}));

        machine.tree->other_clients.clear();
        machine.tree->ours.reset();
        const Repairs repairs = plan_repairs(machine, findings());
        CHECK(std::pair(repairs.rebuild, repairs.load) == std::pair(true, false));
    }
    SECTION("the old nv_peer_mem is forbidden in favour of its successor") {
        machine.tree->other_clients = {client_for(*machine.tree, "nv_peer_mem.ko")};
        machine.tree->other_clients[0].name = legacy_client_module;
        machine.module_bans = {{legacy_client_module, BanKind::blacklist, site}};
        REQUIRE(load_candidates(machine).size() == 1);
        CHECK(load_candidates(machine)[0]->path == "peermem.ko");
        CHECK(ids(findings()) == Ids{"error peermem-not-loaded"});
    }
    SECTION("a forbidden driver does not come in as a dependency") {
        machine.module_bans = {{gpu_driver_module, BanKind::blacklist, site}};
        CHECK(load_candidates(machine, {.automatic = true}).empty());
        CHECK(ids(findings()) == Ids{"error module-forbidden"});
        machine.running.modules[gpu_driver_module] = loaded(gpu_driver_module);
        CHECK(load_candidates(machine, {.automatic = true}).size() == 2);
    }
    SECTION("the kernel's own blacklist is not taken for a rejected signature") {
        machine.running.enforces_signatures = true;
        const ModuleChange refused{"peermem.ko", true, EPERM, false, {"Module nvidia_peermem is blacklisted"}};
        CHECK(ids(check_absent_client(machine, {refused}, true)) == Ids{"error module-forbidden"});
    }
}
