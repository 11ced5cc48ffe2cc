#include "worker/endpoint.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "os/handle.hpp"
#include "protocol/addressing.hpp"
#include "worker/failure.hpp"

namespace peermem {
namespace {

// Inside a GPU page. The odd bytes would reduce bandwidth, since they split PCIe packets.
constexpr size_t aligned_lead = size_t{64 + 20} << 10;
constexpr size_t odd_bytes = 192;
constexpr size_t guard_bytes = 3 * memory_unit;

// Four queue pairs fill a 400 Gb/s port. A CPU makes the pattern at a quarter of that rate, or less.
size_t usual_streams(Path path, unsigned cpus, size_t neighbours) {
    return std::clamp<size_t>(cpus / neighbours, 1, path == Path::host ? 8 : 4);
}

size_t rounded_up(size_t size) {
    return (size + memory_unit - 1) / memory_unit * memory_unit;
}

class CpuAffinityGuard : Immovable {
public:
    explicit CpuAffinityGuard(const CpuSet& cpus) { cpus.confine_this_thread(); }
    ~CpuAffinityGuard() { before_.confine_this_thread(); }

private:
    CpuSet before_ = CpuSet::allowed_to_this_thread();
};

}  // namespace

Endpoint::Endpoint(const EndpointSpec& spec, OpenDevices& devices, size_t neighbours, const StageSink& enter)
    : spec_(spec) {
    enter(Stage::allocate);
    const unsigned usable = usable_cpus();
    const auto pci = pci_function_of(spec.device.nic);
    in_software_ = !pci;
    cpus_ = CpuSet::allowed_to_this_thread().preferring(
        pci ? read_value(fs::path("/sys/bus/pci/devices") / pci->text() / "local_cpulist") : "");
    const CpuAffinityGuard on_adapter_cpus(cpus_);
    streams_wanted_ = spec.layout.streams > 0
                          ? spec.layout.streams
                          : std::min<size_t>(usual_streams(spec.path, usable, neighbours), cpus_.count());
    streams_wanted_ = std::max<size_t>(streams_wanted_, 1);
    lacks_cpus_ = !in_software_ && streams_wanted_ * neighbours > usable;
    lead_ = aligned_lead + (spec.layout.misaligned ? odd_bytes : 0);
    memory_ = allocate_memory(devices.gpus, spec.path, spec.allocation, spec.device.gpu,
                              rounded_up(range_bytes()) + guard_bytes);
    control_blocks_ = std::vector<ControlBlock>(streams_wanted_);

    enter(Stage::connect);
    adapter_ = devices.adapters.open(spec.device.nic);
    const PortInfo port_info = devices.adapters.read_port(*adapter_, spec.device.port, spec.preferences);
    if (port_info.port.state != PortState::ready) {
        throw Failure(Status::unavailable, "the port is no longer ready: " + port_info.port.detail);
    }
    info_ = port_info.info;
    narrow(info_, spec.preferences);
    create_queues();

    enter(Stage::registration);
    register_range();

    enter(Stage::copy);
    for (auto& stream : streams_) {
        stream.buffer = memory_->make_pattern_buffer();
    }
    for (const Extent guard : guards()) {
        streams_[0].buffer->fill(guard, guard_pattern_);
    }
}

std::array<Extent, 2> Endpoint::guards() const {
    const size_t end = lead_ + range_bytes();
    return {Extent{0, lead_}, Extent{end, rounded_up(range_bytes()) + guard_bytes - end}};
}

void Endpoint::create_queues() {
    const auto fitting = static_cast<uint32_t>(adapter_->limits().max_qp_wr) / uint32_t{slot_count};
    info_.messages_per_pass = std::clamp(fitting, 1U, spec_.layout.messages_per_pass);
    const uint32_t depth = slot_count * info_.messages_per_pass;
    for (size_t i = 0; i < streams_wanted_; ++i) {
        Stream& stream = streams_.emplace_back();
        // After an error every request completes, signalled or not.
        stream.completions = create_completion_queue(*adapter_, depth + max_control_messages + 1);
        stream.data = create_queue_pair(*adapter_, stream.completions.get(), depth, depth);
        stream.control = create_queue_pair(*adapter_, stream.completions.get(), max_control_messages, 1);
        if (is_gpudirect(spec_.path)) {
            stream.flush = create_queue_pair(*adapter_, stream.completions.get(), 1, 1);
        }
        info_.streams.push_back({stream.data->qp_num, stream.control->qp_num});
    }
    const auto address = reinterpret_cast<uintptr_t>(control_blocks_.data());
    control_region_ =
        adapter_->register_memory(address, control_blocks_.size() * sizeof(ControlBlock), Ordering::strict);
    info_.control_blocks = {address, control_region_->rkey};
    info_.psn = static_cast<uint32_t>(fresh_seed());
    info_.slot_bytes = spec_.layout.slot_bytes;
    info_.ece = spec_.preferences.offers_ece ? offered_ece(streams_[0].data.get()) : std::nullopt;
}

Region Endpoint::register_for_data_direct() {
    Fd buffer;
    try {
        buffer = memory_->export_dma_buf(cuda::RangeMapping::pcie);
    } catch (const Failure& failure) {
        info_.data_direct_problem = failure.what();
        return nullptr;
    }
    const size_t page = lead_ / memory_unit * memory_unit;
    return adapter_->register_data_direct(buffer, page, memory_->address() + page, lead_ - page + range_bytes());
}

void Endpoint::register_range() {
    const uintptr_t address = memory_->address() + lead_;
    if (spec_.path != Path::dma_buf) {
        region_ = adapter_->register_memory(address, range_bytes(), Ordering::relaxed);
    } else if (spec_.device.data_direct) {
        region_ = register_for_data_direct();
    }
    if (!region_) {
        region_ = adapter_->register_dma_buf(memory_->export_dma_buf(cuda::RangeMapping::usual), lead_, address,
                                             range_bytes());
    }
    info_.slots = {address, region_->rkey};
}

void Endpoint::connect(const ConnectionInfo& remote, const AddressVector& route) {
    const auto gid = std::ranges::find_if(info_.gids, [&](const Gid& entry) { return entry.index == route.gid_index; });
    if (gid == info_.gids.end() || route.pkey_index >= info_.pkeys.size() || route.mtu > info_.mtu) {
        throw Failure(Status::unavailable, "this port does not have the address that was chosen for it");
    }
    const AddressVector to_itself{route.gid_index, gid->address, route.pkey_index, route.mtu};
    const QpSettings outward{spec_.device.port, info_, remote, route, spec_.preferences};
    const size_t count = std::min(streams_.size(), remote.streams.size());
    // mlx5 deals a bond's members out to queue pairs in the order of their connection, so those for data go together.
    for (size_t i = 0; i < count; ++i) {
        peermem::connect(streams_[i].data.get(), remote.streams[i].data_qpn, outward);
    }
    for (size_t i = 0; i < count; ++i) {
        Stream& stream = streams_[i];
        peermem::connect(stream.control.get(), remote.streams[i].control_qpn, outward);
        if (stream.flush) {
            peermem::connect(stream.flush.get(), stream.flush->qp_num,
                             {spec_.device.port, info_, info_, to_itself, spec_.preferences});
        }
        const size_t offset = i * slot_count * info_.slot_bytes;
        stream.context = {
            .completions = stream.completions.get(),
            .data = stream.data.get(),
            .control = stream.control.get(),
            .flush = stream.flush.get(),
            .control_block = &control_blocks_[i],
            .control_lkey = control_region_->lkey,
            .remote_control_block = {remote.control_blocks.address + i * sizeof(ControlBlock),
                                     remote.control_blocks.key},
            .slots = {{info_.slots.address + offset, region_->lkey}, info_.slot_bytes},
            .flush_key = region_->rkey,
            .slots_offset = lead_ + offset,
            .remote_slots = {{remote.slots.address + i * slot_count * remote.slot_bytes, remote.slots.key},
                             remote.slot_bytes},
            .max_messages = std::min(info_.messages_per_pass, remote.messages_per_pass),
            .in_software = in_software_,
            .shares_its_cpu = lacks_cpus_};
    }
    streams_connected_ = count;
}

void Endpoint::start(const Task& task, Signals& signals, const std::function<void()>& on_done) {
    if (streams_connected_ == 0 ||
        task.step.size > std::min(info_.slot_bytes, streams_[0].context.remote_slots.slot_bytes)) {
        throw Failure(Status::unavailable,
                      "this endpoint is not connected, or its buffer is too small for the message");
    }
    task_ = task;
    running_ = streams_connected_;
    for (uint32_t i = 0; i < streams_connected_; ++i) {
        Stream& stream = streams_[i];
        stream.progress.bytes = 0;
        stream.progress.stage = Stage::copy;
        stream.result = std::async(std::launch::async, [this, &stream, i, &signals, on_done] {
            cpus_.confine_this_thread();
            StreamContext context = stream.context;
            if (task_.max_messages > 0) {
                context.max_messages = std::min(context.max_messages, task_.max_messages);
            }
            StreamResult result = run_stream(context, *stream.buffer, task_, i, signals, stream.progress);
            --running_;
            on_done();
            return result;
        });
    }
}

uint64_t Endpoint::bytes_so_far() const {
    uint64_t bytes = 0;
    for (const auto& stream : streams_) {
        bytes += stream.progress.bytes;
    }
    return bytes;
}

Stage Endpoint::stage() const {
    const auto used = streams_.begin() + static_cast<ptrdiff_t>(streams_connected_);
    return std::any_of(streams_.begin(), used,
                       [](const Stream& stream) { return stream.progress.stage == Stage::copy; })
               ? Stage::copy
               : Stage::transfer;
}

std::optional<Mismatch> Endpoint::check_guards() {
    std::optional<Mismatch> mismatch;
    for (const Extent guard : guards()) {
        add_mismatch(mismatch, streams_[0].buffer->check(guard, guard_pattern_), guard.offset);
    }
    return mismatch;
}

std::string Endpoint::describe(const Mismatch& mismatch) const {
    const auto offset = [&](uint64_t position) { return static_cast<long>(position) - static_cast<long>(lead_); };
    const bool in_guard = mismatch.first < lead_ || mismatch.last >= lead_ + range_bytes();
    return fmt::format("{} from offset {} to {}{}",
                       mismatch.count > 0 ? fmt::format("{} wrong bytes,", mismatch.count)
                                          : "bytes were wrong at completion and correct a moment later,",
                       offset(mismatch.first), offset(mismatch.last),
                       in_guard ? ", some outside the registered range" : "");
}

Outcome Endpoint::finish() {
    StreamResult all = streams_[0].result.get();
    for (size_t i = 1; i < streams_connected_; ++i) {
        const StreamResult one = streams_[i].result.get();
        Outcome sum = root_failure(all.outcome, one.outcome);
        sum.bytes = all.outcome.bytes + one.outcome.bytes;
        sum.bytes_verified = all.outcome.bytes_verified + one.outcome.bytes_verified;
        sum.pattern_share = std::max(all.outcome.pattern_share, one.outcome.pattern_share);
        all = {sum, std::min(all.started, one.started), std::max(all.ended, one.ended), all.mismatch,
               all.has_garbled_bytes || one.has_garbled_bytes};
        add_mismatch(all.mismatch, one.mismatch, 0);
    }
    Outcome& outcome = all.outcome;
    memory_->describe_verifier(outcome);
    outcome.streams = static_cast<uint32_t>(streams_connected_);
    outcome.lacks_cpus = lacks_cpus_;
    try {
        if (outcome.is_ok()) {
            outcome.seconds = std::chrono::duration<double>(all.ended - all.started).count();
            const auto outside = check_guards();
            all.has_garbled_bytes = all.has_garbled_bytes || outside;
            add_mismatch(all.mismatch, outside, 0);
        } else {
            streams_connected_ = 0;
        }
    } catch (const Failure& failure) {
        failure.enter_into(outcome, Stage::copy);
    }
    if (all.mismatch && !all.has_garbled_bytes && is_gpudirect(spec_.path)) {
        Failure(Status::failed,
                fmt::format("the adapter completed the transfer, but {} bytes never arrived", all.mismatch->count))
            .enter_into(outcome, Stage::verify);
        outcome.failed_access = FailedAccess::writes;
    } else if (all.mismatch) {
        Failure(Status::failed, describe(*all.mismatch)).enter_into(outcome, Stage::verify);
        outcome.failed_access = FailedAccess::unknown;
    }
    return outcome;
}

}  // namespace peermem
