#include <fmt/core.h>

#include <chrono>
#include <cmath>

#include "os/printable.hpp"
#include "os/text.hpp"
#include "report/writers/writers.hpp"

namespace peermem {
namespace {

using Labels = std::initializer_list<std::pair<const char*, std::string_view>>;

std::string quoted(std::string_view value) {
    std::string text = "\"";
    for (const char character : printable(value)) {
        text += character == '"' || character == '\\' ? std::string{'\\', character} : std::string{character};
    }
    return text + "\"";
}

// The collector rejects a whole file that has one series twice, so a repeat replaces the first.
class Metric {
public:
    Metric(const char* name, const char* help) : name_(name), help_(help) {}

    Metric& set(Labels labels, double value) {
        std::vector<std::string> pairs;
        for (const auto& [key, text] : labels) {
            pairs.push_back(fmt::format("{}={}", key, quoted(text)));
        }
        series_[pairs.empty() ? "" : "{" + join(pairs, ",") + "}"] = value;
        return *this;
    }

    [[nodiscard]] std::string text() const {
        const char* type = std::string_view(name_).ends_with("_total") ? "counter" : "gauge";
        std::string lines = fmt::format("# HELP peermem_{0} {1}\n# TYPE peermem_{0} {2}\n", name_, help_, type);
        for (const auto& [labels, value] : series_) {
            lines += fmt::format("peermem_{}{} {}\n", name_, labels, value);
        }
        return series_.empty() ? "" : lines;
    }

private:
    const char* name_;
    const char* help_;
    std::map<std::string, double> series_;
};

std::string diagnosis_gauges(const Diagnosis& diagnosis) {
    Metric verdict("verdict", "1 for the verdict that was given.");
    for (const char* name : names_of(Verdict{})) {
        verdict.set({{"verdict", name}}, name == name_of(diagnosis.verdict) ? 1 : 0);
    }
    Metric counts("findings", "How many findings have this severity.");
    for (const char* name : names_of(Severity{})) {
        counts.set({{"severity", name}},
                   static_cast<double>(std::ranges::count_if(
                       diagnosis.findings, [&](const Finding& finding) { return name == name_of(finding.severity); })));
    }
    Metric each("finding", "1 for each finding.");
    for (const auto& finding : diagnosis.findings) {
        each.set({{"id", name_of(finding.id)}, {"severity", name_of(finding.severity)}, {"subject", finding.subject}},
                 1);
    }
    const auto now = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now().time_since_epoch());
    return verdict.text() + counts.text() + each.text() +
           Metric("exit_code", "The exit status of the run.").set({}, static_cast<int>(diagnosis.exit_code)).text() +
           Metric("last_run_timestamp_seconds", "When the run ended.").set({}, static_cast<double>(now.count())).text();
}

double bytes_per_second(double gbps) {
    return std::round(gbps * 1e9 / 8);
}

std::string gpu_of(const DeviceRef& device) {
    return device.gpu ? device.gpu->text() : "";
}

std::string health_metrics(const CheckRows& rows) {
    Metric ready("port_ready", "1 if the port is active and has an address.");
    Metric rate("port_bytes_per_second", "The rate of the port's link.");
    Metric errors("port_errors_total", "The port's counters of lost links and damaged packets.");
    for (const auto& port : rows.ports) {
        ready.set({{"nic", port.label()}}, port.state == PortState::ready ? 1 : 0);
        if (port.gbps > 0 || port.state == PortState::down) {
            rate.set({{"nic", port.label()}}, bytes_per_second(port.gbps));
        }
        for (const auto& [name, count] : port.errors) {
            errors.set({{"nic", port.label()}, {"counter", name}}, static_cast<double>(count));
        }
    }
    Metric pcie("pcie_errors_total", "What AER has counted on the paths of the GPUs and their adapters.");
    for (const auto& [device, counts] : rows.pcie_errors) {
        pcie.set({{"device", device}, {"severity", "correctable"}}, static_cast<double>(counts.correctable))
            .set({{"device", device}, {"severity", "nonfatal"}}, static_cast<double>(counts.nonfatal))
            .set({{"device", device}, {"severity", "fatal"}}, static_cast<double>(counts.fatal));
    }
    return ready.text() + rate.text() + errors.text() + pcie.text();
}

template <std::derived_from<HostRow> Row>
std::string host_metrics(const std::vector<Row>& nodes) {
    Metric faulty("node_faulty", "1 if a fault was found in the node.");
    Metric rate("rail_port_bytes_per_second", "The rate of the link of each active rail.");
    for (const HostRow& node : nodes) {
        faulty.set({{"host", node.host}}, node.has_fault ? 1 : 0);
        for (const auto& rail : node.ports) {
            if (rail.port_gbps > 0) {
                rate.set({{"host", node.host}, {"nic", rail.device.label()}}, bytes_per_second(rail.port_gbps));
            }
        }
    }
    return faulty.text() + rate.text();
}

std::string metrics_of(const FleetRows& rows) {
    return host_metrics(rows.nodes);
}

std::string metrics_of(const ClusterRows& rows) {
    Metric expected("rail_expected_bytes_per_second", "What the rail allows while all of its node's rails run.");
    Metric measured("rail_measured_bytes_per_second", "The rail's best verified rate with any peer; 0 if it failed.");
    for (const auto& node : rows.nodes) {
        for (const auto& rail : node.rails) {
            const std::string gpu = gpu_of(rail.device);
            const std::string nic = rail.device.label();
            if (rail.expected_gbps > 0) {
                expected.set({{"host", node.host}, {"gpu", gpu}, {"nic", nic}}, bytes_per_second(rail.expected_gbps));
            }
            for (const auto& [direction, gbps] : {std::pair("out", rail.rates.out), std::pair("in", rail.rates.in)}) {
                if (rail.rates.tried) {
                    measured.set({{"host", node.host}, {"gpu", gpu}, {"nic", nic}, {"direction", direction}},
                                 bytes_per_second(gbps));
                }
            }
        }
    }
    return host_metrics(rows.nodes) + expected.text() + measured.text();
}

std::string metrics_of(const CheckRows& rows) {
    Metric expected("expected_bytes_per_second", "What the port and the narrowest PCIe link allow.");
    for (const auto& pair : rows.pairs.pairs) {
        if (pair.expected_gbps > 0) {
            expected.set({{"gpu", pair.gpu}, {"nic", pair.label}}, bytes_per_second(pair.expected_gbps));
        }
    }
    Metric proved("path_proved", "1 if every byte on this path was verified, 0 if it was tried and not proved.");
    for (const auto& proof : rows.proofs) {
        const DeviceRef& device = proof.spec.local;
        proved.set({{"gpu", gpu_of(device)}, {"nic", device.label()}, {"path", name_of(proof.spec.path)}},
                   proof.is_proved ? 1 : 0);
    }
    Metric measured("measured_bytes_per_second", "The verified rate of a transfer.");
    for (const auto& result : rows.transfers) {
        if (const TransferSpec& spec = result.spec; result.is_measurement && !result.step.latency) {
            measured.set({{"gpu", gpu_of(spec.local)},
                          {"nic", spec.local.label()},
                          {"path", name_of(spec.path)},
                          {"alloc", name_of(spec.allocation)},
                          {"op", name_of(result.step.operation)},
                          {"direction", name_of(result.step.direction)},
                          {"size", std::to_string(result.step.size)}},
                         bytes_per_second(result.gbps()));
        }
    }
    return Metric("module_loaded", "1 if a peer-memory module is loaded.")
               .set({}, rows.module.client && !rows.module.unloaded_by_check ? 1 : 0)
               .text() +
           expected.text() + proved.text() + measured.text() + health_metrics(rows);
}

std::string metrics_of(const NcclRows& rows) {
    Metric measured("nccl_bus_bytes_per_second", "The verified bus bandwidth of a collective.");
    Metric expected("nccl_expected_bytes_per_second", "The bus bandwidth that the rails allow.");
    for (const auto& rate : rows.rates) {
        measured.set({{"collective", name_of(rate.collective)}}, bytes_per_second(8 * rate.bus_rate));
        if (rate.ceiling > 0) {
            expected.set({{"collective", name_of(rate.collective)}}, bytes_per_second(8 * rate.ceiling));
        }
    }
    return measured.text() + expected.text();
}

std::string metrics_of(const auto& /*rows*/) {
    return "";
}

}  // namespace

std::string to_prometheus(const Report& report) {
    return diagnosis_gauges(report.diagnosis) + (report.nccl ? metrics_of(*report.nccl) : "") +
           std::visit([](const auto& rows) { return metrics_of(rows); }, report.rows);
}

std::string to_prometheus(const Error& error) {
    return diagnosis_gauges({Verdict::unproven, {}, error.code()});
}

}  // namespace peermem
