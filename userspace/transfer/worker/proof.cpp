#include "transfer/worker/proof.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <functional>

#include "transfer/pattern.hpp"
#include "transfer/worker/failure.hpp"
#include "transfer/worker/loopback.hpp"
#include "transfer/worker/memory.hpp"

namespace peermem {
namespace {

// The range starts and ends inside a page, so that an error in rounding moves the wrong bytes.
constexpr size_t range_start = (size_t{64 + 20} << 10) + 192;
constexpr size_t range_size = message_count * message_size;
constexpr size_t buffer_size = range_size + (size_t{192} << 10);

using Bytes = std::vector<uint8_t>;

std::span<uint8_t> range_of(Bytes& buffer) {
    return std::span(buffer).subspan(range_start, range_size);
}

std::string describe(const Mismatch& mismatch) {
    const auto offset = [](size_t position) { return static_cast<long>(position) - static_cast<long>(range_start); };
    const bool in_guard = mismatch.first < range_start || mismatch.last >= range_start + range_size;
    return fmt::format("{} wrong bytes, from offset {} to {}{}", mismatch.count, offset(mismatch.first),
                       offset(mismatch.last), in_guard ? ", some outside the registered range" : "");
}

struct End {
    std::unique_ptr<Memory> memory;
    Region region;
};

class Proof {
public:
    Proof(const Job& job, const std::function<void(const Reply&)>& say) : say_(say) { current_.job = job; }

    void run() {
        try {
            set_up();
            for (const auto operation : {Operation::write, Operation::read}) {
                transfer(operation, Direction::in, host_, tested_);
                transfer(operation, Direction::out, tested_, host_);
            }
        } catch (const Failure& failure) {
            // Once the memory is registered the path exists, and any error is its failure.
            const bool exists = current_.stage > Stage::registration && failure.status() == Status::unavailable;
            current_.status = exists ? Status::failed : failure.status();
            current_.error_number = failure.error_number();
            current_.detail = failure.what();
            say_(current_);
        }
        current_.bytes = current_.bytes_verified = 0;
        enter(Stage::release);
    }

private:
    void enter(Stage stage) {
        current_.stage = stage;
        say_(Pending{current_});
    }

    void set_up() {
        const Job& job = current_.job;
        enter(Stage::allocate);
        tested_.memory = allocate_memory(job.path, job.gpu, buffer_size);
        host_.memory = allocate_memory(Path::host, std::nullopt, buffer_size);

        enter(Stage::connect);
        adapter_.emplace(job.nic);
        loopback_.emplace(*adapter_, job.port);
        host_.region = adapter_->register_memory(host_.memory->address() + range_start, range_size);
        scratch_region_ = adapter_->register_memory(reinterpret_cast<uintptr_t>(&scratch_), sizeof(scratch_));

        enter(Stage::registration);
        tested_.region = adapter_->register_memory(tested_.memory->address() + range_start, range_size);
    }

    // Returns what the destination must hold afterwards, guard bytes included.
    Bytes prepare(End& from, End& to) {
        Bytes source(buffer_size);
        Bytes destination(buffer_size);
        fill_pattern(source, fresh_seed());
        fill_pattern(destination, fresh_seed());
        const auto payload = range_of(source);
        const auto target = range_of(destination);

        // Beforehand every byte of the range is wrong, so none can be right by chance.
        std::transform(payload.begin(), payload.end(), target.begin(), std::bit_not<uint8_t>());
        from.memory->store(source);
        to.memory->store(destination);
        std::copy(payload.begin(), payload.end(), target.begin());
        return destination;
    }

    void transfer(Operation operation, Direction direction, End& from, End& to) {
        current_ = {.job = current_.job, .operation = operation, .direction = direction, .detail = ""};
        enter(Stage::copy);
        const Bytes expected = prepare(from, to);

        enter(Stage::transfer);
        const auto start = std::chrono::steady_clock::now();
        loopback_->move(operation, *from.region, *to.region);
        const std::chrono::duration<double, std::nano> elapsed = std::chrono::steady_clock::now() - start;
        loopback_->flush(*to.region, *scratch_region_);
        current_.bytes = range_size;

        enter(Stage::copy);
        Bytes found(buffer_size);
        to.memory->load(found);
        current_.stage = Stage::verify;
        if (const auto mismatch = compare(expected, found)) {
            throw Failure(Status::failed, describe(*mismatch));
        }
        current_.status = Status::ok;
        current_.bytes_verified = range_size;
        current_.gbps = 8.0 * range_size / elapsed.count();
        say_(current_);
    }

    const std::function<void(const Reply&)>& say_;
    TransferResult current_;
    // Destroyed in reverse: the queues stop before any memory is deregistered or freed.
    std::optional<Adapter> adapter_;
    End tested_;
    End host_;
    uint8_t scratch_ = 0;
    Region scratch_region_;
    std::optional<Loopback> loopback_;
};

}  // namespace

void prove(const Job& job, const std::function<void(const Reply&)>& say) {
    Proof(job, say).run();
    say(JobDone{});
}

}  // namespace peermem
