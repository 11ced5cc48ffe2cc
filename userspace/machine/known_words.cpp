#include "machine/known_words.hpp"

#include <cerrno>
#include <set>

#include "os/error.hpp"
#include "os/regex.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

constexpr std::string_view own_words =
#include "machine/own_words.inc"
    ;

// Words that we only quote: from the names of hardware, settings, drivers and compilers.
constexpr std::string_view quoted_words =
    "sxm nvl pcie hbm ada blackwell geforce quadro rtx tesla pro ti edition workstation superchip "
    "phb pix pxb sys ofi libfabric aws ibext gib sm self shm posix sysv cma knem xpmem ipc true false "
    "split mb garbage collection threshold roundup power2 divisions backend native cudamallocasync "
    "generic current extra weak-updates ofa hw ulp drivers video nvidia-srv zst xz gz "
    "invalid elf header undefined reference undeclared implicit declaration incompatible pointer expected "
    "make gcc cc1 modpost entering leaving recipe target std bad alloc "
    "graphics exception engine channel ch mmu fault intr virt pde pte gsp rpc ecc dbe row remapper "
    "recovery action changed none required synd syndrome severity xml mismatched element parsing "
    "polling sleep disabled linkup armed poll miss skipping further processing owned publickey "
    "127.0.0.1 0.0.0.0 ibv wc cuda exc err rem inv loc prot op wr flush";

const std::set<std::string, std::less<>>& vocabulary() {
    static const auto words = [] {
        std::string text = std::string(own_words).append(quoted_words);
        for (int number = 1; number <= EHWPOISON; ++number) {
            text.append(" ").append(lower_case(errno_text(number)));
        }
        std::ranges::replace(text, '/', ' ');
        const auto all = split(text, ' ');
        return std::set<std::string, std::less<>>(all.begin(), all.end());
    }();
    return words;
}

// The length limits exclude hardware addresses (twelve digits) and IP addresses (four parts).
bool has_public_form(std::string_view word) {
    static const Regex forms(
        R"(^(?:[-+]?\d{1,11}(?:\.\d{1,6})?(?:[KMGT]i?B?|[mun]?s|[hdx]|st|nd|rd|th)?|-?\d{1,3}-\d{1,4}|0[xX][[:xdigit:]]{1,8})"
        R"(|\d{4}-\d\d-\d\d(?:T\d\d)?|\d\dZ|v?\d{1,3}\.\d{1,3}(?:\.\d{1,4})?(?:[-+_~][\w.+~-]*)?)"
        R"(|(?:x|v|Gen|gen|GPU|NIC|NV|HBM|SXM|MT_?|NVD|ConnectX-|BlueField-|[ABHLPTV]|G[BH])\d+[AeS]?)"
        R"(|NCCL_[A-Z_]+|(?:address|name|word)-\d+|(?:file|host|rank|snapshot)\d+)$)");
    static const Regex start_of_subnet(R"(^(?:10|172|192)\.\d{1,3}\.\d{1,3}(?:\D|$))");
    return forms.is_found_in(word) && !start_of_subnet.is_found_in(word);
}

bool is_simple_word(std::string_view word) {
    return is_known_word(word) || is_standard_device_name(word) || has_public_form(word);
}

bool is_made_of_simple_words(std::string_view word, std::string_view separators) {
    static const Regex spelled_address(R"((?:\d+[-_]){3}\d)");
    std::string text(word);
    std::ranges::replace_if(
        text, [&](char character) { return separators.find(character) != npos; }, ' ');
    return std::ranges::all_of(split(text, ' '), is_simple_word) && !spelled_address.is_found_in(word);
}

}  // namespace

std::string lower_case(std::string_view text) {
    std::string lower(text);
    std::ranges::transform(lower, lower.begin(), [](unsigned char it) { return static_cast<char>(std::tolower(it)); });
    return lower;
}

bool is_known_word(std::string_view word) {
    const std::string lower = lower_case(word);
    return vocabulary().contains(lower) ||
           (lower.size() > 3 && lower.ends_with('s') && vocabulary().contains(lower.substr(0, lower.size() - 1)));
}

bool is_standard_device_name(std::string_view name) {
    static const Regex names(
        R"(^(?:lo|en|enx|wlx|ibx|wwx|veth|vir|mlx|(?:eth|em|ib|bond|team|br|docker|virbr|tun|tap|wg|wlan|usb|net|vlan)"
        R"(|rail|rdma|roce|gpu_?rdma|rxe|siw|smi|efa|irdma|bnxt_re|qedr|ionic|erdma|hfi1|mana|mlx[45](?:_bond|_ib|_an)?))"
        R"(_?(?:\d{1,3}|\[\d{1,3}-\d{1,3}\])?|(?:en|ib|wl|roce|rdma|iw|op)[Pops](?:\d{1,5}(?:[Pdfinpsuv]|np)?){0,8}))"
        R"((?:\.\d{1,4})?$)");
    return names.is_found_in(name);
}

// A word is split into parts only if it cannot be a host name, because "gpu-17" also consists of harmless parts.
bool is_public_word(std::string_view word) {
    static const Regex file_or_package(R"(^(?:nvidia|linux|gcc)-|\.(?:[cho]|(?:ko|so)(?:\.\w+)*)$)");
    static const Regex versioned(R"(^(?P<name>[a-zA-Z][\w-]*?)-(?P<version>\d+\.\d.*)$)");
    word.remove_prefix(word.starts_with("--") ? 2 : (word.starts_with('-') || word.starts_with('.') ? 1 : 0));
    if (word.find_first_not_of("_-+.@") == npos || is_simple_word(word) || is_made_of_simple_words(word, "_+") ||
        (file_or_package.is_found_in(word) && is_made_of_simple_words(word, "_-."))) {
        return true;
    }
    const auto match = versioned.find(word);
    return match && is_made_of_simple_words(match->group("name").value(), "_-") &&
           has_public_form(match->group("version").value());
}

}  // namespace peermem
