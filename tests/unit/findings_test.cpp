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

TEST_CASE("the verdict and the exit code follow from the findings and from what was examined") {
    using Kind = Examined::Kind;
    const Examined gpu = Examined::checked(Kind::gpu, "0000:19:00.0");
    const auto outcome = [](const Findings& findings, const Examination& examination, const Policy& policy = {}) {
        const Diagnosis diagnosis = diagnose_findings(findings, policy, examination);
        return std::string(name_of(diagnosis.verdict)) + " " + std::to_string(static_cast<int>(diagnosis.exit_code));
    };
    CHECK(outcome({}, {{gpu}, Transferred::gpu_memory}) == "gpudirect 0");
    CHECK(outcome({}, {{gpu}, Transferred::host_memory}) == "host-memory 0");
    CHECK(outcome({}, {{gpu}}) == "unproven 0");
    CHECK(outcome({}, {{}, Transferred::gpu_memory}) == "unproven 3");
    for (const auto& rule : omission_rules()) {
        const Examined rail = Examined::omitted(Kind::rail, "mlx5_0:1", rule.omission);
        CHECK(outcome({}, {{gpu, rail}, Transferred::gpu_memory}) ==
              (rule.allows_a_pass ? "gpudirect 0" : "unproven 3"));
        CHECK(outcome({}, {{rail}, Transferred::gpu_memory}) == "unproven 3");
    }

    const Findings error{{Id::port_down, "mlx5_0:1"}};
    const Examination with_rail{{gpu, Examined::checked(Kind::rail, "mlx5_0:1")}, Transferred::gpu_memory};
    CHECK(outcome(error, with_rail) == "faulty 1");
    CHECK(mapped(diagnose_findings(error, {}, with_rail).examination.items, &Examined::has_passed) ==
          std::vector{true, false});
    const Examination with_failure{{gpu, Examined::checked(Kind::rail, "mlx5_0:1", false)}, Transferred::gpu_memory};
    CHECK(outcome(error, with_failure, {{{Id::port_down}}}) == "unproven 3");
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
