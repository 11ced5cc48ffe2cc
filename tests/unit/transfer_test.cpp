
#include <random>
#include <set>

#include "catch.hpp"
#include "os/text.hpp"
#include "transfer/addressing.hpp"
#include "transfer/pattern.hpp"
#include "transfer/worker_link.hpp"

using namespace peermem;
using namespace std::chrono_literals;

namespace {

Gid gid(uint8_t index, GidKind kind, const char* address) {
    return {index, kind, IpAddress::parse(address).value()};
}

TransferResult result_at(Stage stage, Status status) {
    TransferResult result;
    result.stage = stage;
    result.status = status;
    return result;
}

// A worker that says `lines` and then does `then`.
TransferResult last_result(const std::string& lines, const std::string& then) {
    WorkerLink worker({"sh", "-c", R"(read -r request; printf %s "$0"; )" + then, lines});
    return worker.run(Job(), Deadline(then == "sleep 60" ? 2s : 60s)).back();
}

}  // namespace

TEST_CASE("every word of a pattern is its own, and any changed byte is found") {
    std::vector<uint8_t> expected(100003);
    fill_pattern(expected, Seed{5});
    std::set<std::string> words;
    for (size_t at = 0; at + 8 <= expected.size(); at += 8) {
        words.emplace(&expected[at], &expected[at + 8]);
    }
    CHECK(words.size() == expected.size() / 8);
    CHECK_FALSE(compare(expected, expected));

    std::mt19937 random(4);
    for (int round = 0; round < 50; ++round) {
        auto found = expected;
        const size_t at = round == 0 ? found.size() - 1 : random() % found.size();
        found[at] ^= static_cast<uint8_t>(1U << random() % 8);
        const Mismatch mismatch = compare(expected, found).value();
        REQUIRE(std::tuple(mismatch.first, mismatch.last, mismatch.count) == std::tuple(at, at, 1U));
    }

    auto other = expected;
    fill_pattern(other, fresh_seed());
    CHECK(compare(expected, other).value().count > 99000);
}

TEST_CASE("the GID that a job would use is chosen") {
    std::vector table{gid(0, GidKind::roce_v1, "fe80::1"),         gid(1, GidKind::roce_v2, "fe80::1"),
                      gid(2, GidKind::roce_v1, "::ffff:10.0.0.1"), gid(4, GidKind::roce_v2, "fd00::1"),
                      gid(5, GidKind::roce_v2, "::ffff:10.0.0.1"), gid(6, GidKind::roce_v2, "::")};
    for (const int wanted : {5, 4, 1, 2, 0}) {
        CHECK(choose_gid(table).value().index == wanted);
        std::erase_if(table, [&](const Gid& entry) { return entry.index == wanted; });
    }
    CHECK_FALSE(choose_gid(table));
    const std::vector infiniband{gid(0, GidKind::infiniband, "fe80::2:c903:1:1"),
                                 gid(1, GidKind::infiniband, "fec0::1")};
    CHECK(choose_gid(infiniband).value().index == 0);
}

TEST_CASE("only a full member's P_Key is chosen") {
    CHECK(choose_pkey_index(std::vector<uint16_t>{0x7fff, 0x8000, 0x8012}) == 2);
    CHECK_FALSE(choose_pkey_index(std::vector<uint16_t>{0x7fff, 0}));
}

TEST_CASE("messages survive the channel, and damaged ones never crash the reader") {
    TransferResult result = result_at(Stage::verify, Status::failed);
    result.job = {Path::peer_memory, "mlx5_0", 2, PciAddress::parse("19:00.0")};
    result.detail = "line\nbreak";
    result.bytes = uint64_t{1} << 40;
    const std::string line = encode(Reply(result));
    CHECK(line.find('\n') == line.size() - 1);
    CHECK(encode(decode_reply(line).value()) == line);
    CHECK(std::get<Job>(decode_request(encode(Request(result.job))).value()) == result.job);

    std::mt19937 random(5);
    int refused = 0;
    for (int round = 0; round < 2000; ++round) {
        std::string damaged = line;
        damaged[random() % damaged.size()] = static_cast<char>(random());
        refused += decode_reply(damaged) ? 0 : 1;
    }
    CHECK(refused > 1500);
}

TEST_CASE("a worker that misbehaves gives a result that is not ok") {
    const std::string registering = encode(Reply(Pending{result_at(Stage::registration, Status::unavailable)}));
    const std::string one_ok = encode(Reply(result_at(Stage::verify, Status::ok)));

    const TransferResult hung = last_result(registering, "sleep 60");
    CHECK(std::tuple(hung.status, hung.stage) == std::tuple(Status::timeout, Stage::registration));
    const TransferResult crashed = last_result(registering, "echo last words >&2; kill -SEGV $$");
    CHECK(crashed.status == Status::failed);
    CHECK(crashed.detail == "the worker was killed by signal 11: last words");
    CHECK(last_result(one_ok + encode(Reply(JobDone{})), "read -r more").status == Status::failed);
    CHECK(contains(last_result("nonsense\n", "read -r more").detail, "makes no sense"));
    CHECK(contains(last_result("", "cat /dev/zero").detail, "makes no sense"));
    CHECK(WorkerLink({"/nonexistent"}).survey_ports(Deadline(60s)).state == SurveyState::failed);
}
