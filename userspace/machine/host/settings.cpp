#include "machine/host/settings.hpp"

#include "os/text.hpp"

namespace peermem {

fs::path hold_file(const fs::path& root) {
    return root / "var/lib/peermem/hold";
}

Settings read_settings(const fs::path& root) {
    const std::string text = read_value(root / "etc/peermem.conf");
    constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
    Settings settings;
    for (const auto whole : split(std::string_view(text).substr(text.starts_with(byte_order_mark) ? 3 : 0), '\n')) {
        std::string line(whole.substr(0, whole.find('#')));
        std::erase_if(line, [](char character) { return contains(" \t\r\"'", {&character, 1}); });
        if (line == "prefer=ours" || line == "prefer=vendor") {
            settings.prefer_ours = line == "prefer=ours";
        } else if (!line.empty() && settings.problem.empty()) {
            constexpr size_t quoted = 60;
            settings.problem = "/etc/peermem.conf has the line '" + std::string(trim(whole).substr(0, quoted)) + "'";
        }
    }
    settings.on_hold = path_exists(hold_file(root));
    return settings;
}

}  // namespace peermem
