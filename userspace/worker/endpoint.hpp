#pragma once

#include <deque>
#include <functional>
#include <future>

#include "os/resources.hpp"
#include "worker/engine/stream.hpp"
#include "worker/memory.hpp"
#include "worker/verbs/queue_pair.hpp"

namespace peermem {

// What endpoints share, and what outlasts them.
struct OpenDevices {
    GpuContexts gpus;
    Adapters adapters;
};

// One end of a transfer: its memory, registered, and the queues and threads of its streams.
class Endpoint {
public:
    using StageSink = std::function<void(Stage)>;

    // Announces each stage first, since any of them can hang. `neighbours` ends share the CPUs. Throws Failure.
    Endpoint(const EndpointSpec& spec, OpenDevices& devices, size_t neighbours, const StageSink& enter);

    [[nodiscard]] const ConnectionInfo& info() const { return info_; }
    // Throws Failure.
    void connect(const ConnectionInfo& remote, const AddressVector& route);

    // `on_done` runs in each stream's thread as it ends. Throws Failure.
    void start(const Task& task, Signals& signals, const std::function<void()>& on_done);
    [[nodiscard]] bool is_done() const { return running_ == 0; }
    [[nodiscard]] uint64_t bytes_so_far() const;
    // `copy` if any stream is inside CUDA.
    [[nodiscard]] Stage stage() const;
    Outcome finish();

private:
    struct Stream {
        std::unique_ptr<PatternBuffer> buffer;
        CompletionQueue completions;
        QueuePair data;
        QueuePair control;
        QueuePair flush;
        StreamContext context;
        StreamProgress progress;
        std::future<StreamResult> result;
    };

    [[nodiscard]] size_t range_bytes() const { return streams_wanted_ * slot_count * spec_.layout.slot_bytes; }
    [[nodiscard]] std::array<Extent, 2> guards() const;
    void create_queues();
    void register_range();
    // Null if CUDA will not export the memory for it.
    Region register_for_data_direct();
    std::optional<Mismatch> check_guards();
    [[nodiscard]] std::string describe(const Mismatch& mismatch) const;

    // Destroyed in reverse: the queues stop before any memory is deregistered or freed.
    EndpointSpec spec_;
    CpuSet cpus_;
    bool in_software_ = false;
    bool lacks_cpus_ = false;
    size_t streams_wanted_ = 1;
    size_t lead_ = 0;
    Pattern guard_pattern_ = Pattern::of(fresh_seed(), 0, 0);
    std::unique_ptr<Memory> memory_;
    std::vector<ControlBlock> control_blocks_;
    std::shared_ptr<const Adapter> adapter_;
    Region region_;
    Region control_region_;
    ConnectionInfo info_;
    Task task_;
    std::atomic<size_t> running_{};
    std::deque<Stream> streams_;
    // As many as both ends have. Zero before connecting, and after a failure that broke the connection.
    size_t streams_connected_ = 0;
};

}  // namespace peermem
