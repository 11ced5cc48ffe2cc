#pragma once

#include <map>
#include <set>
#include <string>

namespace peermem {

// For our own reports, and the messages of tools and drivers that they quote. Only punctuation, PCI addresses and the
// words of known_words.hpp stay, and of paths only those in the system's own directories. Equal things get equal
// placeholders. Arbitrary logs keep even less: see explain/redacted_quote.hpp.
class TextRedactor {
public:
    // Its short and its fully qualified name are both covered. It may be written as user@host.
    void add_host(std::string_view host, const std::string& alias);
    // Its words stay too. It is for the names of hardware and of kernels.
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

    // By their short names in lower case.
    std::map<std::string, Host> hosts_;
    std::set<std::string, std::less<>> allowed_;
    std::map<std::string, size_t> numbers_;
};

}  // namespace peermem
