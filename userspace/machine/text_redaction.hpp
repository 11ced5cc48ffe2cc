#pragma once

#include <map>
#include <string>

namespace peermem {

// For text that quotes a machine's tools and drivers. It replaces IP and hardware addresses, the hosts that it is
// told of, user@host, paths outside the system's own directories, and what looks like a token. Equal things get equal
// placeholders. Arbitrary logs need more than this: see explain/redacted_quote.hpp.
class TextRedactor {
public:
    // Its short and its fully qualified name are both covered. It may be written as user@host.
    void add_host(std::string_view host, const std::string& alias);
    std::string operator()(std::string_view text);

private:
    std::string without_addresses(std::string_view text);
    std::string replace_word(std::string_view word);
    std::string placeholder(std::string_view kind, const std::string& original);

    std::map<std::string, std::string, std::less<>> hosts_;
    std::map<std::string, size_t> numbers_;
};

// udev names some interfaces and RDMA devices after their hardware address, as in enx001122334455.
inline constexpr std::string_view hardware_name_stems[]{"enx", "wlx", "wwx", "ibx", "rocex", "iwx", "opx"};

}  // namespace peermem
