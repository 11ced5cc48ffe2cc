#include "explain/listings/lspci/lines.hpp"

#include <array>

#include "machine/pci/pci.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

bool begins_a_line(std::string_view word) {
    constexpr std::array<std::string_view, 6> without_colon{"Kernel", "Region", "NUMA", "IOMMU", "BAR", "MaxPayload"};
    constexpr std::array<std::string_view, 4> with_colon{"Bus:", "Capabilities:", "Control:", "Subsystem:"};
    const bool is_register = word.ends_with(':') && contains_any(word, {"Cap", "Ctl", "Sta"});
    return is_register || contains(without_colon, word) || contains(with_colon, word) ||
           (contains(word, ":") && PciAddress::parse(word));
}

void split_again(std::string& text) {
    for (size_t space = 0; (space = text.find_first_of(" \t", space)) != std::string::npos; ++space) {
        constexpr size_t max_word_length = 20;
        const auto rest = std::string_view(text).substr(space + 1, max_word_length);
        if (begins_a_line(rest.substr(0, rest.find_first_of(" \t")))) {
            text[space] = '\n';
        }
    }
    text += "\n\n";
}

}  // namespace

std::string as_lspci_lines(std::string text) {
    if (!contains(trim(text), "\n") && contains(text, "Control: I/O")) {
        split_again(text);
    }
    return text;
}

}  // namespace peermem
