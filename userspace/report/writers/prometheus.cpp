#include <fmt/core.h>

#include <chrono>
#include <cmath>

#include "os/printable.hpp"
#include "os/text.hpp"
#include "report/writers/parts.hpp"

namespace peermem {
namespace {

std::string quoted(std::string_view value) {
    std::string text = "\"";
    for (const char character : printable(value)) {
        text += character == '"' || character == '\\' ? std::string{'\\', character} : std::string{character};
    }
    return text + "\"";
}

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

}  // namespace

Metric& Metric::set(Labels labels, double value) {
    const auto pairs = mapped(labels, [](const auto& it) { return fmt::format("{}={}", it.first, quoted(it.second)); });
    series_[pairs.empty() ? "" : "{" + join(pairs, ",") + "}"] = value;
    return *this;
}

std::string Metric::text() const {
    const char* type = std::string_view(name_).ends_with("_total") ? "counter" : "gauge";
    std::string lines = fmt::format("# HELP peermem_{0} {1}\n# TYPE peermem_{0} {2}\n", name_, help_, type);
    for (const auto& [labels, value] : series_) {
        lines += fmt::format("peermem_{}{} {}\n", name_, labels, value);
    }
    return series_.empty() ? "" : lines;
}

double bytes_per_second(double gbps) {
    return std::round(gbps * 1e9 / 8);
}

std::string gpu_label(const DeviceRef& device) {
    return device.gpu ? device.gpu->text() : "";
}

std::string to_prometheus(const Report& report) {
    std::string text = diagnosis_gauges(report.diagnosis);
    for (const auto& section : report.sections) {
        text += section->metrics();
    }
    return text;
}

std::string to_prometheus(const Error& error) {
    return diagnosis_gauges({Verdict::unproven, {}, error.code()});
}

}  // namespace peermem
