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
class Gauge {
public:
    Gauge(const char* name, const char* help) : name_(name), help_(help) {}

    Gauge& set(Labels labels, double value) {
        std::vector<std::string> pairs;
        for (const auto& [key, text] : labels) {
            pairs.push_back(fmt::format("{}={}", key, quoted(text)));
        }
        series_[pairs.empty() ? "" : "{" + join(pairs, ",") + "}"] = value;
        return *this;
    }

    [[nodiscard]] std::string text() const {
        std::string lines = fmt::format("# HELP peermem_{0} {1}\n# TYPE peermem_{0} gauge\n", name_, help_);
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
    Gauge verdict("verdict", "1 for the verdict that was given.");
    for (const char* name : names_of(Verdict{})) {
        verdict.set({{"verdict", name}}, name == name_of(diagnosis.verdict) ? 1 : 0);
    }
    Gauge counts("findings", "How many findings have this severity.");
    for (const char* name : names_of(Severity{})) {
        counts.set({{"severity", name}},
                   static_cast<double>(std::ranges::count_if(
                       diagnosis.findings, [&](const Finding& finding) { return name == name_of(finding.severity); })));
    }
    Gauge each("finding", "1 for each finding.");
    for (const auto& finding : diagnosis.findings) {
        each.set({{"id", name_of(finding.id)}, {"severity", name_of(finding.severity)}, {"subject", finding.subject}},
                 1);
    }
    const auto now = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now().time_since_epoch());
    return verdict.text() + counts.text() + each.text() +
           Gauge("exit_code", "The exit status of the run.").set({}, static_cast<int>(diagnosis.exit_code)).text() +
           Gauge("last_run_timestamp_seconds", "When the run ended.").set({}, static_cast<double>(now.count())).text();
}

std::string check_gauges(const CheckRows& rows) {
    constexpr double bytes_per_gigabit = 1e9 / 8;
    Gauge expected("expected_bytes_per_second", "What the port and the narrowest PCIe link allow.");
    for (const auto& pair : rows.pairs.pairs) {
        if (pair.expected_gbps > 0) {
            expected.set({{"gpu", pair.gpu}, {"nic", pair.label}}, std::round(pair.expected_gbps * bytes_per_gigabit));
        }
    }
    Gauge proved("path_proved", "1 if every byte on this path was verified, 0 if it was tried and not proved.");
    for (const auto& proof : rows.proofs) {
        const DeviceRef& device = proof.spec.local;
        proved.set({{"gpu", device.gpu ? device.gpu->text() : ""},
                    {"nic", device.label()},
                    {"path", name_of(proof.spec.path)}},
                   proof.is_proved ? 1 : 0);
    }
    Gauge measured("measured_bytes_per_second", "The verified rate of a transfer.");
    for (const auto& result : rows.transfers) {
        if (const TransferSpec& spec = result.spec; result.is_measurement && !result.step.latency) {
            measured.set({{"gpu", spec.local.gpu ? spec.local.gpu->text() : ""},
                          {"nic", spec.local.label()},
                          {"path", name_of(spec.path)},
                          {"alloc", name_of(spec.allocation)},
                          {"op", name_of(result.step.operation)},
                          {"direction", name_of(result.step.direction)},
                          {"size", std::to_string(result.step.size)}},
                         std::round(result.gbps() * bytes_per_gigabit));
        }
    }
    return Gauge("module_loaded", "1 if a peer-memory module is loaded.")
               .set({}, rows.module.client && !rows.module.unloaded_by_check ? 1 : 0)
               .text() +
           expected.text() + proved.text() + measured.text();
}

}  // namespace

std::string to_prometheus(const Report& report) {
    const auto* check = std::get_if<CheckRows>(&report.rows);
    return diagnosis_gauges(report.diagnosis) + (check != nullptr ? check_gauges(*check) : "");
}

std::string to_prometheus(const Error& error) {
    return diagnosis_gauges({Verdict::unproven, {}, error.code()});
}

}  // namespace peermem
