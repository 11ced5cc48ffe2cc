#include <random>
#include <set>

#include "catch.hpp"
#include "fake_transport.hpp"
#include "findings/completion_status.hpp"

using namespace peermem;

TEST_CASE("every word of a pattern is its own, and any changed byte is found") {
    const Pattern pattern = Pattern::of(Seed{5}, 0, 0);
    std::vector<uint8_t> bytes(100003);
    fill_pattern(bytes, pattern);
    std::set<uint64_t> words;
    for (size_t at = 0; at + 8 <= bytes.size(); at += 8) {
        uint64_t word = 0;
        std::memcpy(&word, &bytes[at], 8);
        REQUIRE(word == pattern.start + at / 8 * pattern.step);
        words.insert(word);
    }
    CHECK(words.size() == bytes.size() / 8);
    CHECK_FALSE(check_pattern(bytes, pattern));
    CHECK(check_pattern(bytes, pattern.inverted()) == Mismatch{0, bytes.size() - 1, bytes.size()});
    CHECK(check_pattern(bytes, Pattern::of(Seed{5}, 0, 1)).value().count > 99000);
    CHECK(check_pattern(bytes, Pattern::of(Seed{5}, 1, 0)).value().count > 99000);

    std::mt19937 random(4);
    for (int round = 0; round < 200; ++round) {
        const auto part = std::span(bytes).first(1 + random() % (round % 2 == 0 ? 200 : bytes.size()));
        const size_t at = round % 5 == 0 ? part.size() - 1 : random() % part.size();
        const auto bit = static_cast<uint8_t>(1U << random() % 8);
        part[at] ^= bit;
        REQUIRE(check_pattern(part, pattern) == Mismatch{at, at, 1});
        part[at] ^= bit;
    }
}

TEST_CASE("any run of steps moves and compares every byte, within the queues' depth") {
    HostRig rig(16384);
    rig.wire.lands_at_the_flush = true;
    std::mt19937 random(6);
    for (int round = 0; round < 60; ++round) {
        const Step step{static_cast<Operation>(random() % 3), static_cast<Direction>(random() % 2),
                        static_cast<uint32_t>(1 + random() % (round % 2 == 0 ? 100 : 16384)), random() % 4 == 0};
        const uint64_t passes = 1 + random() % 11;
        const auto [first, second] = rig.wire.run(task_of(step, passes));
        const bool out = step.direction == Direction::out;
        const Outcome both = combine((out ? first : second).outcome, (out ? second : first).outcome);
        const uint64_t messages = step.latency ? 1 : std::min(16384 / step.size, max_messages_per_pass);
        CAPTURE(round, both.detail);
        REQUIRE(both.bytes_verified == passes * messages * step.size);
        REQUIRE_FALSE((first.mismatch || second.mismatch || rig.wire.breached));
        REQUIRE(both.latency.has_value() == step.latency);
    }
}

TEST_CASE("one message that is lost, misplaced or damaged in any pass is found, and the next step runs") {
    const auto operation = GENERATE(Operation::write, Operation::read, Operation::send);
    const auto spoiled = GENERATE(0U, 37U, 159U);
    const auto fault = GENERATE(0, 1, 2);
    HostRig rig(16384);
    size_t carried = 0;
    rig.wire.carry = [&](uintptr_t to, uintptr_t from, size_t length) {
        const bool is_it = carried++ == spoiled;
        if (!is_it || fault > 0) {
            const uintptr_t neighbour = spoiled % 16 == 0 ? from + length : from - length;
            FakeTransport::copy_on_host(to, is_it && fault == 1 ? neighbour : from, length);
        }
        reinterpret_cast<uint8_t*>(to)[5] ^= is_it && fault == 2 ? 1 : 0;
    };
    const Task task = task_of({operation, Direction::in, 1024}, 10);
    const Mismatch found = rig.wire.run(task)[0].mismatch.value();
    CHECK((found.first / 1024 == spoiled % 64 && found.last / 1024 == spoiled % 64));
    CHECK((fault == 2 ? found.count == 1 : found.count > 800));
    CHECK_FALSE(rig.wire.run(task)[0].mismatch);
}

TEST_CASE("without the flush the bytes would be compared too soon") {
    HostRig rig(4096);
    rig.wire.lands_at_the_flush = true;
    rig.wire.flushes = false;
    CHECK(rig.wire.run(task_of({Operation::write, Direction::in, 64}, 1))[0].mismatch == Mismatch{0, 4095, 4096});
}

TEST_CASE("small messages take far fewer than one doorbell and one completion in 16") {
    for (const auto operation : {Operation::write, Operation::read}) {
        HostRig rig(16384);
        rig.wire.run(task_of({operation, Direction::out, 64}, 20));
        const auto& [sender, receiver] = rig.wire.counts;
        CHECK(sender.doorbells + receiver.doorbells <= 20 * 256 / 16);
        CHECK(sender.completions + receiver.completions <= 20 * 256 / 16);
    }
}

TEST_CASE("the sender hears of every pass, also of the last ones") {
    const auto operation = GENERATE(Operation::write, Operation::read, Operation::send);
    const auto passes = GENERATE(size_t{1}, slot_count, size_t{9});
    HostRig rig(4096);
    rig.wire.run(task_of({operation, Direction::in, 4096}, passes));
    const size_t before_the_first = 1 + std::min(passes, slot_count);
    CHECK(rig.wire.counts[0].control == before_the_first + passes);
}

TEST_CASE("a step ends when its time is up") {
    HostRig rig(4096);
    const Task task{0, {Operation::write, Direction::in, 4096}, Seed{1}, 0, UINT64_MAX};
    CHECK(rig.wire.run(task)[0].outcome.bytes_verified == slot_count * 4096);
}

TEST_CASE("two ends that disagree about the bytes never give a pass") {
    const auto counted = [](uint64_t bytes, uint64_t verified) {
        return Outcome{Status::ok, Stage::verify, 0, "", bytes, verified};
    };
    CHECK(combine(counted(8, 0), counted(8, 8)).is_ok());
    CHECK_FALSE(combine(counted(16, 0), counted(8, 8)).is_ok());
    CHECK_FALSE(combine(counted(8, 8), counted(8, 0)).is_ok());
    CHECK_FALSE(combine(counted(0, 0), counted(0, 0)).is_ok());

    Outcome flushed{Status::failed, Stage::transfer};
    flushed.completion_status = completion::flushed;
    Outcome unanswered = flushed;
    unanswered.completion_status = completion::retries_exceeded;
    CHECK(combine(unanswered, flushed).completion_status == completion::retries_exceeded);
    CHECK(combine({Status::timeout, Stage::transfer}, flushed).status == Status::failed);
}
