#pragma once

#include "explain/explain.hpp"
#include "input/plain_text.hpp"
#include "input/walker.hpp"
#include "os/files.hpp"
#include "os/text.hpp"

namespace peermem {

struct LogCase {
    std::string answer;
    std::string text;
};

// See tests/logs/README.md.
inline void read_spellings(const std::string& text, std::vector<LogCase>& cases) {
    std::string answer_of_each_line;
    for (const auto line : split(text, '\n')) {
        if (line.starts_with("=== ")) {
            answer_of_each_line = line.substr(4);
        } else if (line.starts_with("== ")) {
            answer_of_each_line.clear();
            cases.push_back({std::string(line.substr(3)), ""});
        } else if (!answer_of_each_line.empty()) {
            cases.push_back({answer_of_each_line, std::string(line) + "\n"});
        } else {
            cases.back().text += std::string(line) + "\n";
        }
    }
}

inline std::vector<LogCase> log_cases() {
    std::vector<LogCase> cases;
    for (const auto& entry : fs::recursive_directory_iterator("tests/logs")) {
        if (entry.path().extension() == ".log") {
            cases.push_back({entry.path().parent_path().filename(), try_read(entry.path()).value()});
        } else if (entry.path().extension() == ".txt") {
            read_spellings(try_read(entry.path()).value(), cases);
        }
    }
    std::ranges::sort(cases, {}, &LogCase::text);
    return cases;
}

inline ByteSource in_pieces(std::string_view bytes, size_t size) {
    return [bytes, size]() mutable {
        const auto taken = bytes.substr(0, size);
        bytes.remove_prefix(taken.size());
        return taken;
    };
}

// An input in which nothing is recognised has no findings, and is no success.
inline Diagnosis diagnosed(const std::vector<std::string>& files, bool redacts = false,
                           const CheckOptions& options = {}) {
    Explainer explainer(options, redacts);
    InputWalker walker([&](const std::string& name, const ByteSource& bytes) { explainer.add_file(name, bytes); },
                       max_log_bytes, Deadline(std::chrono::hours(1)));
    for (size_t i = 0; i < files.size(); ++i) {
        walker.walk_bytes(std::string("file").append(std::to_string(i)), in_pieces(files[i], SIZE_MAX));
    }
    try {
        return explainer.explain().diagnosis;
    } catch (const Error&) {
        return {};
    }
}

inline std::string answer_of(const std::vector<std::string>& files, bool redacts = false) {
    std::string answer;
    for (const auto& finding : diagnosed(files, redacts).findings) {
        answer += std::string(finding.follows ? "so " : "") + std::string(name_of(finding.severity)) + " " +
                  std::string(name_of(finding.id)) + " " + finding.subject + "\n";
    }
    return answer;
}

inline std::string replaced(std::string_view text, std::string_view from, std::string_view to) {
    std::string result;
    for (size_t at = 0; (at = text.find(from)) != std::string_view::npos; text.remove_prefix(at + from.size())) {
        result.append(text.substr(0, at)).append(to);
    }
    return result.append(text);
}

}  // namespace peermem
