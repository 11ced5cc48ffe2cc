#include "commands/steps/unrecorded.hpp"

#include "catch.hpp"

using namespace peermem;

TEST_CASE("unrecorded: wrong bytes that only peers show are recorded by a run with healthy peers") {
    ClusterRun run;
    for (const char* host : {"a", "b", "c", "d", "e", "f"}) {
        Member& member = run.members.emplace_back(Member{{host, {}}});
        member.path = Path::dma_buf;
        member.rails.resize(1);
    }
    run.location.faults.resize(2);
    run.location.faults[0].node = 1;
    run.location.faults[1].node = 2;
    Findings findings = on_host("c", {Finding(Id::data_mismatch, "mlx5_0")});
    append(findings, on_host("b", {Finding(Id::data_mismatch, "mlx5_0")}));

    RerunAsRoot(run, {2}).advise(findings);
    const std::string& command = findings[0].remedies.back().command;
    CHECK(command.starts_with("sudo "));
    CHECK(command.ends_with(" c,a,d,e peermem-check cluster --path dma-buf"));
    CHECK(findings[1].remedies.size() + 1 == findings[0].remedies.size());
}
