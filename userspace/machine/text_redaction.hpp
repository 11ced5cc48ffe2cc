#pragma once

#include <map>
#include <set>
#include <string>

namespace peermem {

// Redacts our own reports, including the tool and driver messages that they quote. Keeps only punctuation, PCI
// addresses, the words of known_words.hpp and paths in system directories. Equal values get equal placeholders.
// Arbitrary logs are redacted more strictly: see redacted_quote().
class TextRedactor {
public:
    // Covers both the short and the fully qualified name. `host` may be written as user@host.
    void add_host(std::string_view host, const std::string& alias);
    // Keeps the words of `text` too. Used for the names of hardware and of kernels.
    void allow(std::string_view text);
    std::string operator()(std::string_view text);

private:
    struct Host {
        std::string name;
        std::string alias;
    };

    std::string without_addresses(std::string_view text);
    std::string replace_word(std::string_view word);
    std::string placeholder(std::string_view kind, const std::string& original);

    // Keyed by the short name in lower case.
    std::map<std::string, Host> hosts_;
    std::set<std::string, std::less<>> allowed_;
    std::map<std::string, size_t> numbers_;
};

}  // namespace peermem
