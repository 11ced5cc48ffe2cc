#pragma once

// Everything that a report shows, computed once by rows/. The writers in writers/ only format it.

#include "commands/result.hpp"
#include "nccl/bandwidth.hpp"
#include "rules/job/detection.hpp"
#include "rules/modules/module_fit.hpp"
#include "rules/transfer/rate_judgement.hpp"

namespace peermem {

// The first lines of a report.
struct Conclusion {
    enum class Status { pass, fail, not_proved };

    Status status = Status::not_proved;
    std::string reason;
    // The index of the finding to deal with first. Unless it is the root cause, it is only the first warning.
    std::optional<size_t> finding{};
    bool is_root_cause = false;
    Remedy next_step{};
    // What the result does not cover.
    std::vector<std::string> notes{};
    // Only the commands that can prove a path end with their verdict.
    bool shows_verdict = false;
};

struct PairRow {
    std::string gpu;
    std::string nic;
    std::optional<uint8_t> port;
    // The port, or else the adapter.
    std::string label;
    std::optional<std::string> nic_address;
    Distance distance = Distance::unknown;
    std::vector<std::string> bridges;
    AcsOnPath acs = AcsOnPath::no_switch;
    // Zero if it is not known.
    double expected_gbps = 0;
    std::string limited_by;
    bool is_port_rate_known = false;
    // The function that the GPU's data goes through, if that is not the adapter itself.
    std::optional<std::string> data_direct;
    // False for the pairs that are only as near as the one that a check tests.
    bool is_listed = false;
};

struct PairRows {
    std::vector<PairRow> pairs;
    bool is_gb10 = false;
    // The rate of a GB10's port, if several of the pairs share it.
    std::optional<double> shared_port_gbps;
};

struct TreeRow {
    // For each level above it and then its own, whether that node is its parent's last. Empty for a root bus.
    std::vector<bool> is_last;
    std::string name;
    std::string role;
    std::string link{};
    std::vector<std::string> notes{};
    std::vector<Id> findings{};
};

struct TopologyRows {
    // Empty for this machine, and for a snapshot.
    std::string file;
    std::vector<TreeRow> tree;
    PairRows pairs;
};

struct ModuleRow {
    std::optional<LoadedModule> client;
    bool is_known = false;
    bool loaded_by_check = false;
    bool unloaded_by_check = false;
};

struct ProofRow {
    TransferSpec spec;
    // The host transfer through the same port.
    TransferSpec control;
    bool is_proved = false;
    uint64_t bytes_verified = 0;
    // Of its last step. Absent if it was not tried.
    std::optional<Status> status{};
};

struct TransferRow : TransferResult {
    // Zero if it is not known.
    double expected_gbps = 0;
    // False for a quick proof, whose rate means nothing.
    bool is_measurement = false;
    RateStatus rate = RateStatus::not_measured;
};

struct RemoteRow {
    std::string host;
    // These are absent if its agent never answered.
    std::optional<std::string> version;
    std::optional<std::string> kernel;
    ModuleRow module;
    std::vector<PortCounters> counters;
};

struct PortRow : Port {
    // Zero if it is down or unknown.
    double gbps = 0;
    std::string firmware{};
    std::map<std::string, uint64_t> errors{};
};

struct CheckRows {
    enum class Kind { passive, proof, measurement };

    Kind kind = Kind::proof;
    std::string kernel;
    Platform platform;
    // Absent if the module files could not be seen.
    std::optional<std::string> rdma_provider;
    std::optional<std::string> gpu_provider;
    ModuleRow module;
    std::vector<Gpu> gpus;
    std::vector<PortRow> ports;
    // By address, for the functions on the pairs' paths.
    std::map<std::string, PcieErrors> pcie_errors;
    // Their preconditions were read, and no more.
    std::vector<std::string> ready_features;
    std::vector<Detection> detections;
    // Values of NCCL_IB_HCA: for the GPUs' nearest ports, and on a GB10 for all active ones.
    std::string nccl_ib_hca;
    std::optional<std::string> gb10_nccl_ib_hca;
    PairRows pairs;
    std::vector<ProofRow> proofs;
    std::vector<TransferRow> transfers;
    bool is_loopback = false;
    std::vector<PortCounters> counters;
    std::optional<RemoteRow> remote;
};

struct RailRow {
    DeviceRef device;
    RailRates rates;
    double expected_gbps = 0;
    // In ClusterRows::columns.
    size_t column = 0;
};

struct HostRow {
    std::string host;
    // An error names it, or the transfers have located a fault in it.
    bool has_fault = false;
    std::vector<RailProfile> ports;
};

struct NodeRow : HostRow {
    uint32_t rank = 0;
    Path path = Path::host;
    std::vector<RailRow> rails{};
};

struct FaultRow {
    std::string host;
    std::optional<std::string> nic;
    std::optional<Direction> direction;
    Symptom symptom = Symptom::none;
};

struct ClusterRows {
    size_t rounds = 0;
    size_t transfers = 0;
    // One for each port that any node has, with its median rates.
    std::vector<std::pair<std::string, RailRates>> columns;
    std::vector<NodeRow> nodes;
    std::vector<FaultRow> faults;
    // Each reason why rates were not judged, with the number of transfers.
    std::map<RateStatus, size_t> unjudged;
};

struct FleetRows {
    std::vector<HostRow> nodes;
};

struct SymbolRow {
    std::string name;
    // Absent if no module exports it.
    std::optional<std::string> provider;
    std::optional<std::string> path;
    Export offer;
};

struct ClientRow {
    std::string path;
    std::string version;
    bool is_ours = false;
    Compatibility state = Compatibility::unknown;
};

struct SymbolRows {
    std::string kernel;
    std::vector<SymbolRow> symbols;
    std::vector<ClientRow> clients;
};

struct NcclNodeRow {
    std::string host;
    NcclRoute route;
    // These are empty if its ranks did not get that far.
    std::string library{};
    std::string version{};
};

struct RerunRow {
    std::string setting;
    std::string outcome;
};

struct NcclRows {
    size_t ranks = 0;
    bool is_loopback = false;
    std::string outcome;
    // Of all ranks together.
    NcclRoute route;
    std::vector<CollectiveRate> rates;
    std::vector<std::string> cure;
    std::optional<Verdict> transfer_verdict;
    std::vector<NcclNodeRow> nodes{};
    std::vector<RerunRow> reruns{};
};

struct Report {
    Diagnosis diagnosis;
    // Absent for a command that only did what it was told.
    std::optional<Conclusion> conclusion;
    std::variant<Statement, CheckRows, std::vector<TopologyRows>, SymbolRows, std::vector<KernelSync>, ClusterRows,
                 FleetRows>
        rows;
    std::optional<std::vector<Change>> changes;
    std::optional<NcclRows> nccl;
    // What the rules on health could not see, on any of the machines. Absent for a command that does not apply them.
    std::optional<std::vector<std::string>> unexamined;
    // For redaction: each host name with its replacement, and evidence that may name any host.
    std::vector<std::pair<std::string, std::string>> host_aliases;
    std::string private_evidence;
};

Report make_report(const CommandResult& result);

}  // namespace peermem
