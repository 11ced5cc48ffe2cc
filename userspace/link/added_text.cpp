#include "link/added_text.hpp"

#include "link/survey.hpp"
#include "os/error.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

constexpr const char* signature =
    "# Written by peermem-check fix HOST. To take it back: peermem-check fix HOST --undo\n";
constexpr size_t max_settings_bytes = size_t{1} << 20;

// Each line keeps its newline.
std::vector<std::string> lines_with_ends(std::string_view text) {
    std::vector<std::string> lines;
    while (!text.empty()) {
        lines.emplace_back(text.substr(0, std::min(text.find('\n'), text.size()) + 1));
        text.remove_prefix(lines.back().size());
    }
    return lines;
}

std::vector<std::string_view> lines_without_comments(std::string_view text) {
    auto lines = split(text, '\n');
    std::erase_if(lines, [](std::string_view it) { return trim(it).empty() || trim(it).starts_with('#'); });
    return lines;
}

std::string_view setting_name(std::string_view line) {
    return trim(line.substr(0, line.find('=')));
}

}  // namespace

AddedText plan_addition(const fs::path& path, const std::string& text) {
    const fs::path file = fs::weakly_canonical(path);
    const std::string before = path_exists(file) ? read_file(file, max_settings_bytes) : "";
    if (path_exists(file) && path != nccl_conf) {
        throw Error(ExitCode::faulty, path.string() + " exists already",
                    "undo the earlier link with peermem-check fix --undo, or remove the file");
    }
    return {file, (before.empty() || before.ends_with('\n') ? "" : "\n") + (signature + text), !path_exists(file)};
}

LineRemoval without_added_lines(std::string_view content, std::string_view added) {
    // The addition starts with a line end if the file lacked its last one.
    if (added.starts_with('\n') && content.ends_with(added)) {
        return {std::string(content.substr(0, content.size() - added.size())), {}};
    }
    auto lines = lines_with_ends(content);
    LineRemoval removal;
    for (const auto own : split(added, '\n')) {
        const auto same = std::find_if(lines.rbegin(), lines.rend(), [&](const auto& it) { return trim(it) == own; });
        if (same != lines.rend()) {
            lines.erase(std::next(same).base());
        } else if (const auto other = std::ranges::find(lines, setting_name(own), setting_name); other != lines.end()) {
            removal.edited.emplace_back(trim(*other));
        }
    }
    removal.content = join(lines, "");
    return removal;
}

std::string remove_addition(const AddedText& addition) {
    if (!path_exists(addition.path)) {
        return "";
    }
    const std::string content = read_file(addition.path, max_settings_bytes);
    // YAML with some of its lines removed would make netplan fail for every interface.
    if (addition.path.ends_with(".yaml")) {
        if (lines_without_comments(content) != lines_without_comments(addition.text)) {
            return addition.path + " stays, because it has been edited";
        }
        remove_file(addition.path);
        return "";
    }
    const auto [rest, edited] = without_added_lines(content, addition.text);
    if (trim(rest).empty() && addition.is_new_file) {
        remove_file(addition.path);
        return "";
    }
    if (rest != content) {
        replace_file(addition.path, rest);
    }
    if (!edited.empty()) {
        return addition.path + " keeps what has been edited: " + join(edited, ", ");
    }
    return fs::path(addition.path).filename().string().starts_with(own_file_prefix)
               ? addition.path + " stays, because lines have been added to it"
               : "";
}

std::vector<std::string> unrecorded_additions(const std::vector<UndoStep>& steps) {
    const auto is_recorded = [&](const fs::path& path) {
        std::error_code ignored;
        const std::string file = fs::weakly_canonical(path, ignored);
        return std::ranges::any_of(steps, [&](const UndoStep& it) {
            return it.link && std::ranges::count(it.link->additions, file, &AddedText::path) > 0;
        });
    };
    const std::string reason = ", because the undo record does not list it";
    std::vector<std::string> clauses;
    for (const fs::path directory : {"/etc/netplan", "/etc/sysctl.d"}) {
        for (const auto& name : list_directory(directory)) {
            if (name.starts_with(own_file_prefix) && !is_recorded(directory / name)) {
                clauses.push_back((directory / name).string() + " stays with its " +
                                  (name.ends_with(".yaml") ? "address and MTU" : "ARP settings") + reason);
            }
        }
    }
    if (contains(read_value(nccl_conf), trim(signature)) && !is_recorded(nccl_conf)) {
        clauses.push_back(std::string("what fix HOST added to ") + nccl_conf + " stays" + reason);
    }
    return clauses;
}

}  // namespace peermem
