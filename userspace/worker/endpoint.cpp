#include "worker/endpoint.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "machine/pci/pci_sysfs.hpp"
#include "transfer/addressing.hpp"
#include "worker/failure.hpp"

namespace peermem {
namespace {

// Inside a GPU page. The odd bytes would cost some rate, since they split PCIe packets.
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

// Empty for a software device, and for a name that no device has.
fs::path pci_folder_of(const std::string& nic) {
    const fs::path devices = "/sys/class/infiniband";
    const auto names = list_folder(devices);
    const bool exists = std::count(names.begin(), names.end(), nic) > 0;
    const auto function = exists ? pci_function_above(devices / nic / "device") : std::nullopt;
    return function ? fs::path("/sys/bus/pci/devices") / function->text() : fs::path();
}

class Confinement {
public:
    explicit Confinement(const CpuSet& cpus) { cpus.confine_this_thread(); }
    Confinement(const Confinement&) = delete;
    Confinement& operator=(const Confinement&) = delete;
    ~Confinement() { before_.confine_this_thread(); }

private:
    CpuSet before_ = CpuSet::allowed_to_this_thread();
};

}  // namespace

End::End(const EndSpec& spec, size_t neighbours, const StageSink& enter) : spec_(spec) {
    enter(Stage::allocate);
    const CpuSet allowed = CpuSet::allowed_to_this_thread();
    const fs::path pci = pci_folder_of(spec.place.nic);
    in_software_ = pci.empty();
    cpus_ = allowed.preferring(in_software_ ? "" : read_value(pci / "local_cpulist"));
    const Confinement near_the_adapter(cpus_);
    streams_wanted_ = spec.layout.streams > 0
                          ? spec.layout.streams
                          : std::min<size_t>(usual_streams(spec.path, allowed.count(), neighbours), cpus_.count());
    streams_wanted_ = std::max<size_t>(streams_wanted_, 1);
    lead_ = aligned_lead + (spec.layout.misaligned ? odd_bytes : 0);
    memory_ = allocate_memory(spec.path, spec.allocation, spec.place.gpu, rounded_up(range_bytes()) + guard_bytes);
    mailboxes_ = std::vector<Mailbox>(streams_wanted_);

    enter(Stage::connect);
    const PortReading reading = adapter_.emplace(spec.place.nic).read_port(spec.place.port);
    if (reading.port.state != PortState::ready) {
        throw Failure(Status::unavailable, "the port is no longer ready: " + reading.port.detail);
    }
    card_ = reading.card;
    narrow(card_, spec.preferences);
    create_queues();

    enter(Stage::registration);
    register_range();

    enter(Stage::copy);
    for (auto& stream : streams_) {
        stream.painter = memory_->make_painter();
    }
    for (const Extent guard : guards()) {
        streams_[0].painter->fill(guard, guard_pattern_);
    }
}

std::array<Extent, 2> End::guards() const {
    const size_t end = lead_ + range_bytes();
    return {Extent{0, lead_}, Extent{end, rounded_up(range_bytes()) + guard_bytes - end}};
}

void End::create_queues() {
    const uint32_t depth = slot_count * spec_.layout.messages_per_pass;
    for (size_t i = 0; i < streams_wanted_; ++i) {
        Stream& stream = streams_.emplace_back();
        // After an error every request completes, signalled or not.
        stream.completions = create_completion_queue(*adapter_, depth + most_notes_in_flight + 1);
        stream.data = create_queue_pair(*adapter_, stream.completions.get(), depth, depth);
        stream.notes = create_queue_pair(*adapter_, stream.completions.get(), most_notes_in_flight, 1);
        if (is_gpudirect(spec_.path)) {
            stream.flush = create_queue_pair(*adapter_, stream.completions.get(), 1, 1);
        }
        card_.streams.push_back({stream.data->qp_num, stream.notes->qp_num});
    }
    const auto address = reinterpret_cast<uintptr_t>(mailboxes_.data());
    mailbox_region_ = adapter_->register_memory(address, mailboxes_.size() * sizeof(Mailbox), Ordering::strict);
    card_.mailboxes = {address, mailbox_region_->rkey};
    card_.first_sequence_number = static_cast<uint32_t>(fresh_seed());
    card_.slot_bytes = spec_.layout.slot_bytes;
    card_.messages_per_pass = spec_.layout.messages_per_pass;
    card_.limits_messages = true;
}

void End::register_range() {
    const uintptr_t address = memory_->address() + lead_;
    region_ = spec_.path == Path::dma_buf
                  ? adapter_->register_dma_buf(memory_->export_dma_buf(), lead_, address, range_bytes())
                  : adapter_->register_memory(address, range_bytes(), Ordering::relaxed);
    card_.slots = {address, region_->rkey};
}

void End::connect(const Card& far, const Route& route) {
    const auto gid = std::find_if(card_.gids.begin(), card_.gids.end(),
                                  [&](const Gid& entry) { return entry.index == route.gid_index; });
    if (gid == card_.gids.end() || route.pkey_index >= card_.pkeys.size() || route.mtu > card_.mtu) {
        throw Failure(Status::unavailable, "this port does not have the route that it was given");
    }
    const Route to_itself{route.gid_index, gid->address, route.pkey_index, route.mtu};
    const Connection outward{spec_.place.port, card_, far, route, spec_.preferences};
    const size_t count = std::min(streams_.size(), far.streams.size());
    for (size_t i = 0; i < count; ++i) {
        Stream& stream = streams_[i];
        peermem::connect(stream.data.get(), far.streams[i].data_queue, outward);
        peermem::connect(stream.notes.get(), far.streams[i].note_queue, outward);
        if (stream.flush) {
            peermem::connect(stream.flush.get(), stream.flush->qp_num,
                             {spec_.place.port, card_, card_, to_itself, spec_.preferences});
        }
        const size_t offset = i * slot_count * card_.slot_bytes;
        stream.wiring = {
            .completions = stream.completions.get(),
            .data = stream.data.get(),
            .notes = stream.notes.get(),
            .flush = stream.flush.get(),
            .mailbox = &mailboxes_[i],
            .mailbox_key = mailbox_region_->lkey,
            .far_mailbox = {far.mailboxes.address + i * sizeof(Mailbox), far.mailboxes.key},
            .slots = {{card_.slots.address + offset, region_->lkey}, card_.slot_bytes},
            .flush_key = region_->rkey,
            .slots_offset = lead_ + offset,
            .far_slots = {{far.slots.address + i * slot_count * far.slot_bytes, far.slots.key}, far.slot_bytes},
            .most_messages = std::min(card_.messages_per_pass, far.messages_per_pass),
            .in_software = in_software_};
    }
    streams_connected_ = count;
}

void End::start(const Task& task, Signals& signals, const std::function<void()>& on_done) {
    if (streams_connected_ == 0 ||
        task.step.size > std::min(card_.slot_bytes, streams_[0].wiring.far_slots.slot_bytes)) {
        throw Failure(Status::unavailable, "this end is not connected, or has no room for such a message");
    }
    task_ = task;
    running_ = streams_connected_;
    for (uint32_t i = 0; i < streams_connected_; ++i) {
        Stream& stream = streams_[i];
        stream.gauges.bytes = 0;
        stream.gauges.stage = Stage::copy;
        stream.tally = std::async(std::launch::async, [this, &stream, i, &signals, on_done] {
            cpus_.confine_this_thread();
            Wiring wiring = stream.wiring;
            if (task_.most_messages > 0) {
                wiring.most_messages = std::min(wiring.most_messages, task_.most_messages);
            }
            Tally tally = run_stream(wiring, *stream.painter, task_, i, signals, stream.gauges);
            --running_;
            on_done();
            return tally;
        });
    }
}

uint64_t End::bytes_so_far() const {
    uint64_t bytes = 0;
    for (const auto& stream : streams_) {
        bytes += stream.gauges.bytes;
    }
    return bytes;
}

Stage End::stage() const {
    const auto used = streams_.begin() + static_cast<ptrdiff_t>(streams_connected_);
    return std::any_of(streams_.begin(), used, [](const Stream& stream) { return stream.gauges.stage == Stage::copy; })
               ? Stage::copy
               : Stage::transfer;
}

std::optional<Mismatch> End::check_guards() {
    std::optional<Mismatch> mismatch;
    for (const Extent guard : guards()) {
        add_mismatch(mismatch, streams_[0].painter->check(guard, guard_pattern_), guard.offset);
    }
    return mismatch;
}

std::string End::describe(const Mismatch& mismatch) const {
    const auto offset = [&](uint64_t position) { return static_cast<long>(position) - static_cast<long>(lead_); };
    const bool in_guard = mismatch.first < lead_ || mismatch.last >= lead_ + range_bytes();
    return fmt::format("{} from offset {} to {}{}",
                       mismatch.count > 0 ? fmt::format("{} wrong bytes,", mismatch.count)
                                          : "bytes were wrong at their completion and right a moment later,",
                       offset(mismatch.first), offset(mismatch.last),
                       in_guard ? ", some outside the registered range" : "");
}

Outcome End::finish() {
    Tally all = streams_[0].tally.get();
    for (size_t i = 1; i < streams_connected_; ++i) {
        const Tally one = streams_[i].tally.get();
        Outcome sum = more_telling(all.outcome, one.outcome);
        sum.bytes = all.outcome.bytes + one.outcome.bytes;
        sum.bytes_verified = all.outcome.bytes_verified + one.outcome.bytes_verified;
        sum.pattern_share = std::max(all.outcome.pattern_share, one.outcome.pattern_share);
        all = {sum, std::min(all.started, one.started), std::max(all.ended, one.ended), all.mismatch};
        add_mismatch(all.mismatch, one.mismatch, 0);
    }
    Outcome& outcome = all.outcome;
    memory_->describe_checker(outcome);
    try {
        if (outcome.is_ok()) {
            outcome.seconds = std::chrono::duration<double>(all.ended - all.started).count();
            add_mismatch(all.mismatch, check_guards(), 0);
        } else {
            streams_connected_ = 0;
        }
    } catch (const Failure& failure) {
        failure.enter_into(outcome, Stage::copy);
    }
    if (all.mismatch) {
        Failure(Status::failed, describe(*all.mismatch)).enter_into(outcome, Stage::verify);
    }
    return outcome;
}

}  // namespace peermem
