#include <random>

#include "catch.hpp"
#include "findings/diagnosis.hpp"
#include "findings/merge.hpp"
#include "os/json_fields.hpp"
#include "os/ranges.hpp"

using namespace peermem;

TEST_CASE("merging loses no evidence, scope or severity, in any order") {
    std::mt19937 random(27);
    for (int round = 0; round < 200; ++round) {
        Findings all;
        for (int i = 0; i < 8; ++i) {
            all.push_back(Finding(random() % 2 == 0 ? Id::port_down : Id::adapter_failed, std::to_string(random() % 2))
                              .with_summary(std::to_string(random() % 2))
                              .with_evidence(std::to_string(i))
                              .about(Scope::Kind::adapter, "mlx5_" + std::to_string(i))
                              .given(Circumstance::not_fatal, random() % 2 == 0));
        }
        const auto sameness = static_cast<Sameness>(random() % 5);
        const Findings distinct = merged(all, sameness);
        for (const auto& original : all) {
            REQUIRE(std::ranges::count_if(distinct, [&](const Finding& it) {
                        return it.id == original.id && it.severity <= original.severity &&
                               contains(it.evidence, original.evidence[0]) && it.is_about(original.scopes[0]);
                    }) == 1);
        }
        std::ranges::shuffle(all, random);
        REQUIRE(merged(all, sameness).size() == distinct.size());
    }
}

TEST_CASE("the more severe of two merged findings gives the text") {
    const Finding warning = Finding(Id::port_down, "mlx5_0:1").with_summary("mild").given(Circumstance::not_fatal);
    const Finding error = Finding(Id::port_down, "mlx5_0:1").with_summary("grave");
    CHECK(merged({warning, error}, Sameness::subject).at(0).summary == "grave");
    CHECK(merged({error, warning}, Sameness::subject).at(0).summary == "grave");
    CHECK(merged({error, warning}, Sameness::statement).size() == 2);
}

TEST_CASE("a scope covers only its own kind of part, on its own host") {
    using enum Scope::Kind;
    CHECK(Scope{machine}.covers({adapter, "mlx5_0"}));
    CHECK_FALSE(Scope{machine}.covers({adapter, "mlx5_0", "node1"}));
    CHECK_FALSE(Scope{machine}.covers({fabric}));
    CHECK_FALSE(Scope{isolated}.covers({isolated}));
    CHECK_FALSE(Scope{adapter, "mlx5_ib"}.covers({module, "mlx5_ib"}));
}

TEST_CASE("the verdict and the exit code follow from the findings and from what was proved") {
    const auto [proved, verdict, code] =
        GENERATE(table<Proved, Verdict, ExitCode>({{Proved::gpudirect, Verdict::gpudirect, ExitCode::success},
                                                   {Proved::host_memory, Verdict::host_memory, ExitCode::success},
                                                   {Proved::nothing, Verdict::unproven, ExitCode::unproven},
                                                   {Proved::not_asked, Verdict::unproven, ExitCode::success}}));
    const Findings error{{Id::port_down, "mlx5_0:1"}};
    for (const Diagnosis& it :
         {diagnose_findings({}, {}, proved), diagnose_findings(error, {{{Id::port_down}}}, proved)}) {
        CHECK(std::pair(it.verdict, it.exit_code) == std::pair(verdict, code));
    }
    const Diagnosis faulty = diagnose_findings(error, {}, proved);
    CHECK(std::pair(faulty.verdict, faulty.exit_code) == std::pair(Verdict::faulty, ExitCode::faulty));
}

TEST_CASE("JSON keeps its order and its numbers, and refuses what is out of range") {
    const std::string text = R"({"z":18446744073709551615,"a":[-1,0.5,true,null,"\u00e9"],"m":{}})";
    CHECK(json::dump(json::parse(text)) == text + "\n");
    CHECK(json::get<uint64_t>(json::parse(text), "z") == UINT64_MAX);
    CHECK_THROWS_WITH(json::get<int64_t>(json::parse(text), "z"), ".z is not a whole number in range");
    CHECK_THROWS_WITH(json::get<std::vector<uint8_t>>(json::parse(text), "a"), ".a is not a whole number in range");
    CHECK_THROWS_WITH(json::parse("[1e999]"), "its JSON has a number out of range");
    CHECK_THROWS_WITH(json::parse("[1"), "its JSON is truncated");
    CHECK_THROWS_WITH(json::parse("[1] 2"), "it is not valid JSON, at byte 5");
    CHECK_NOTHROW(json::parse(std::string(16, '[') + std::string(16, ']')));
    CHECK_THROWS_WITH(json::parse(std::string(1 << 20, '[')), "its JSON is nested deeper than the limit of 16");
}
