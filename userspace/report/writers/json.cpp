#include <functional>

#include "report/writers/parts.hpp"

namespace peermem {
namespace {

constexpr int schema = 1;

Json finding_json(const Finding& finding) {
    const auto& cause = finding.follows;
    return {{"id", finding.id},
            {"severity", finding.severity},
            {"subject", finding.subject},
            {"summary", finding.summary},
            {"evidence", finding.evidence},
            {"fix", mapped(finding.remedies, std::mem_fn(&Remedy::text))},
            {"follows", cause ? Json{{"id", cause->id}, {"subject", cause->subject}} : Json()},
            {"hosts", finding.hosts}};
}

Json examined_json(const Examined& item) {
    return {{"kind", item.kind},
            {"host", null_if_empty(item.host)},
            {"subject", item.subject},
            {"result", item.result},
            {"reason", item.omission ? Json(*item.omission) : Json()}};
}

Json envelope(const Diagnosis& diagnosis, const std::string& first_line, const std::string& next_step) {
    return {{"schema", schema},
            {"verdict", diagnosis.verdict},
            {"conclusion", Json{{"headline", first_line}, {"next", null_if_empty(next_step)}}},
            {"findings", mapped(diagnosis.findings, finding_json)},
            {"examined", mapped(diagnosis.examination.items, examined_json)},
            {"transfers", Json::array()},
            {"ignored", mapped(diagnosis.ignored, finding_json)}};
}

}  // namespace

Json null_if_zero(double value) {
    return value > 0 ? Json(value) : Json();
}

Json null_if_empty(const std::string& text) {
    return text.empty() ? Json() : Json(text);
}

Json device_json(const DeviceRef& device) {
    return {{"gpu", device.gpu ? Json(device.gpu->text()) : Json()}, {"nic", device.nic}, {"port", device.port}};
}

std::string to_json(const Report& report) {
    const Remedy step = report.conclusion ? report.conclusion->next_step : Remedy();
    Json json =
        envelope(report.diagnosis, headline(report), step.action + (step.command.empty() ? "" : ": " + step.command));
    for (const auto& section : report.sections) {
        section->add_to(json);
    }
    if (report.statement) {
        json["outcome"] = *report.statement;
    } else if (report.conclusion && report.conclusion->is_outcome) {
        json["outcome"] = report.conclusion->reason;
    }
    json["not_examined"] = unreadable_parts(report.diagnosis.examination);
    return json::dump(json, 2);
}

std::string to_json(const Error& error) {
    Json json = envelope({}, error.what(), error.next_step());
    json["error"] = {{"cause", error.what()}, {"next", error.next_step()}};
    return json::dump(json, 2);
}

}  // namespace peermem
