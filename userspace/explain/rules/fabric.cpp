// Connections, completions and the choice of network.

#include <fmt/core.h>

#include "explain/rules/log_analysis.hpp"
#include "machine/net/ip_address.hpp"
#include "os/text.hpp"
#include "transfer/result.hpp"

namespace peermem {
namespace {

constexpr int local_protection = 4;
constexpr int invalid_request = 9;
constexpr int remote_access = 10;
constexpr int remote_operation = 11;
constexpr double servers_default = 65536;

Remedy test_the_link() {
    return {Actor::user, "this tests the way between the two, with the right GID and MTU",
            "peermem-check transfer HOST"};
}

Finding path_blocked(const char* symptom) {
    return {Id::p2p_path_blocked,
            Severity::error,
            "GPUDirect",
            std::string(symptom) +
                ". Suspect in this order: ACS redirects on the bridges between GPU and adapter; a translating "
                "IOMMU; a virtual machine without ATS; a chipset without peer reads",
            {},
            {{Actor::administrator, "this reads the bridges and tries the path", "sudo peermem-check"},
             {Actor::user, "if the job runs with this, it is that path", "export NCCL_NET_GDR_LEVEL=0"}}};
}

Finding unanswered(const char* summary) {
    return {Id::roce_unreachable, Severity::error, "RDMA", summary, {}, {test_the_link()}};
}

Finding for_remote_access(const LogAnalysis& analysis, const LogMatch& line) {
    if (!contains(line.text, "syndrom")) {
        return path_blocked(
            "the other end refused an access to its memory; unless it had freed that memory or died, its GPU path is "
            "at fault");
    }
    const auto& tables = analysis.log().of(LogEvent::perftest_table).first_by_key;
    const bool stops_there = std::any_of(tables.begin(), tables.end(),
                                         [](const auto& it) { return it.second.numbers[1] == servers_default; });
    return {Id::perftest_size_mismatch,
            Severity::error,
            "perftest",
            stops_there ? "the table stops after 65536 bytes, the server's default: it was started without -a. Neither "
                          "network nor GPU is at fault"
                        : "the server refused the access. Most likely it was started with a smaller size; less likely, "
                          "its memory is not reachable",
            {},
            {{Actor::user, "give both ends the same options, or let one command start both",
              "peermem-check transfer HOST --size sweep"}}};
}

Finding for_completion(const LogAnalysis& analysis, int status, const LogMatch& line) {
    switch (status) {
    case local_protection:
        if (analysis.has(LogEvent::gb10)) {
            break;
        }
        return path_blocked("the adapter could not reach the GPU's memory; this is no network timeout");
    case remote_operation:
        return path_blocked("the adapter at the other end could not reach its GPU's memory");
    case remote_access:
        return for_remote_access(analysis, line);
    case invalid_request:
        return {Id::mtu_mismatch,
                Severity::error,
                "RDMA",
                "the other end found a request invalid. Most likely the two use different RDMA MTUs; less likely, "
                "different message sizes",
                {},
                {test_the_link()}};
    case completion::retries_exceeded:
        return unanswered(
            "no answer came over the wire. Suspect in this order: a wrong GID index, subnets or routing, a switch "
            "that drops or filters, a peer that died");
    case completion::flushed:
        return {Id::flush_secondary_error,
                Severity::error,
                "RDMA",
                "status 5 only follows an earlier failure of the same connection, and says nothing of its cause",
                {},
                {{Actor::user, "give the logs of all ranks, so that the first error is among them",
                  "peermem-check explain LOG..."}}};
    default:
        break;
    }
    return {Id::adapter_failed,
            Severity::error,
            "RDMA",
            "the adapter failed a request",
            {},
            {{Actor::administrator, "read the driver's reason on both ends", "sudo dmesg"}}};
}

void read_completions(LogAnalysis& analysis) {
    for (const auto& [key, line] : analysis.log().of(LogEvent::completion).first_by_key) {
        constexpr double max_status = 255;
        const auto status = static_cast<int>(std::min(key, max_status));
        Finding finding = for_completion(analysis, status, line);
        if (const auto vendor = static_cast<uint64_t>(line.numbers[1]); vendor > 0) {
            finding.evidence = {
                fmt::format("status {} with vendor code {:#x}, which NCCL prints as {}", status, vendor, vendor)};
        }
        if (status > 0) {
            analysis.add(finding,
                         {&line, status == remote_access ? analysis.first(LogEvent::perftest_table) : nullptr});
        }
    }
}

void read_routes(LogAnalysis& analysis) {
    for (const auto& [error, line] : analysis.log().of(LogEvent::route_failed).first_by_key) {
        if (error == ETIMEDOUT || error == ENETUNREACH || error == EHOSTUNREACH) {
            analysis.add(
                unanswered("the other port's address could not be resolved. Suspect in this order: the two are in "
                           "different subnets, a wrong GID index, a link that is down"),
                {&line});
        } else {
            analysis.add({Id::gid_index_wrong,
                          Severity::error,
                          "GID",
                          "the connection could not be addressed. Most likely the GID index names an empty slot or one "
                          "of another "
                          "kind than the peer's; less likely, the peer is in another subnet",
                          {},
                          {{Actor::user, "let NCCL 2.21 or later choose", "unset NCCL_IB_GID_INDEX"}, test_the_link()}},
                         {&line});
        }
    }
    for (const auto& [error, line] : analysis.log().of(LogEvent::connect_failed).first_by_key) {
        if (error != ECONNREFUSED || analysis.has(LogEvent::local_bootstrap)) {
            analysis.add({Id::socket_ifname_wrong,
                          Severity::error,
                          "NCCL_SOCKET_IFNAME",
                          "the ranks cannot reach each other over TCP. Most likely NCCL took an interface that the "
                          "others cannot "
                          "reach; less likely, a firewall is in the way",
                          {},
                          {{Actor::user, "set it on every node to an interface that all share; list them",
                            "ip -brief address"}}},
                         {&line, analysis.first(LogEvent::local_bootstrap)});
        }
    }
}

void read_socket_fallback(LogAnalysis& analysis) {
    const auto* sockets = analysis.has(LogEvent::socket_channel) ? analysis.first(LogEvent::socket_channel)
                                                                 : analysis.first(LogEvent::socket_network);
    const auto* why = analysis.has(LogEvent::no_verbs_library) ? analysis.first(LogEvent::no_verbs_library)
                                                               : analysis.first(LogEvent::nccl_no_adapter);
    const bool is_one_node = !analysis.has(LogEvent::socket_channel) && analysis.largest(LogEvent::nodes) <= 1 &&
                             (analysis.has(LogEvent::nodes) || analysis.largest(LogEvent::ranks) == 1 ||
                              analysis.has(LogEvent::local_channel));
    if (is_one_node) {
        analysis.add_harmless("no RDMA device", "this job runs on one machine, and sends nothing over a network", why);
        return;
    }
    if (sockets == nullptr && why == nullptr) {
        return;
    }
    if (analysis.has(LogEvent::no_verbs_library)) {
        analysis.add(
            {Id::verbs_provider_missing,
             Severity::warning,
             "libibverbs",
             "libibverbs is not installed where the job runs",
             {},
             {{Actor::container_operator, "install it in the image", "apt install libibverbs1 ibverbs-providers"}}},
            {why});
    } else if (analysis.has(LogEvent::hca_set) && why != nullptr) {
        analysis.add({Id::hca_selection_wrong,
                      Severity::warning,
                      "NCCL_IB_HCA",
                      "it selects no port that is ready",
                      {},
                      {{Actor::user, "get the value that selects the right ones",
                        "peermem-check --passive --json | jq -r .nccl_ib_hca"}}},
                     {analysis.first(LogEvent::hca_set), why});
    }
    const bool is_told = analysis.has(LogEvent::ib_disabled);
    analysis.add(
        {Id::nccl_socket_fallback,
         Severity::warning,
         "NCCL",
         is_told
             ? "NCCL is told not to use RDMA, and sends over TCP at a fraction of the rate"
             : "NCCL has no RDMA device, and sends over TCP at a fraction of the rate. If there is an adapter, suspect "
               "in this order: it was not passed into the container, its verbs driver is missing, its port is down",
         {},
         {is_told ? Remedy{Actor::user, "remove that", "unset NCCL_IB_DISABLE"}
                  : Remedy{Actor::user, "run this where the job runs", "peermem-check --passive"}}},
        {sockets, is_told ? analysis.first(LogEvent::ib_disabled) : why});
}

// From "inet 10.0.0.1/24 brd 10.0.0.255 scope global dynamic eth0".
std::pair<std::string, std::string> subnet_and_interface(const LogMatch& line) {
    const size_t at = line.before().rfind("inet ");
    const auto words = split(std::string_view(line.text).substr(at == std::string::npos ? line.text.size() : at), ' ');
    const auto parts = split(words.size() > 1 ? words[1] : "", '/');
    const auto address = parts.size() == 2 ? IpAddress::parse(parts[0]) : std::nullopt;
    const unsigned prefix = parts.size() == 2 ? parse_number<unsigned>(parts[1]).value_or(32) : 32;
    const auto name =
        std::find_if(std::find(words.begin(), words.end(), "global"), words.end(), [](std::string_view word) {
            return word != "global" && word != "dynamic" && word != "noprefixroute" && word != "secondary";
        });
    if (!address || prefix >= 32 || name == words.end()) {
        return {};
    }
    return {InterfaceAddress{*address, static_cast<uint8_t>(IpAddress::bits_before_ipv4 + prefix)}.subnet(),
            std::string(*name)};
}

void read_interfaces(LogAnalysis& analysis) {
    std::map<std::pair<size_t, std::string>, std::pair<std::string, const LogMatch*>> seen;
    for (const auto& [occurrence, line] : analysis.log().of(LogEvent::address).first_by_key) {
        const auto [subnet, name] = subnet_and_interface(line);
        const auto& other = seen.try_emplace({line.position.file, subnet}, name, &line).first->second;
        if (other.first != name) {
            analysis.add(
                {Id::subnet_shared,
                 Severity::warning,
                 "RoCE",
                 "two interfaces are in one subnet; if they are of one machine, connections land on the wrong adapter",
                 {},
                 {{Actor::administrator, "give each rail a subnet of its own"}}},
                {other.second, &line});
        }
    }
    const auto& mtus = analysis.log().of(LogEvent::mtu).first_by_key;
    constexpr double max_mtu = 4096;
    const Remedy jumbo{Actor::administrator, "set MTU 9000 on both ends and on the switch"};
    // A port that is down shows the smallest MTU.
    if (mtus.size() > 1 && !analysis.has(LogEvent::port_down)) {
        analysis.add({Id::mtu_mismatch, Severity::warning, "RDMA", "the ports have different RDMA MTUs", {}, {jumbo}},
                     {&mtus.begin()->second, &mtus.rbegin()->second});
    } else if (!mtus.empty() && mtus.rbegin()->first < max_mtu) {
        analysis.add(
            {Id::mtu_small, Severity::info, "RDMA", "the RDMA MTU is below 4096, which costs some rate", {}, {jumbo}},
            {&mtus.rbegin()->second});
    }
    if (analysis.has(LogEvent::port_active)) {
        analysis.add_harmless("unused port", "another port is active", analysis.first(LogEvent::port_down));
    } else if (const auto* line = analysis.first(LogEvent::port_down)) {
        analysis.add({Id::port_down,
                      Severity::error,
                      "RDMA",
                      "the port is not active",
                      {},
                      {{Actor::administrator, "check the cable, the interface and, on InfiniBand, the subnet manager",
                        "rdma link"}}},
                     {line});
    }
}

void read_pieces_of_lspci(LogAnalysis& analysis) {
    const Remedy whole{Actor::administrator, "the whole tree tells whether it matters",
                       "sudo lspci -vvv | peermem-check explain -"};
    if (const auto* line = analysis.first(LogEvent::acs_redirects)) {
        analysis.add({Id::acs_redirect,
                      Severity::warning,
                      "ACS",
                      "a bridge redirects peer traffic; that is a fault if it lies between a GPU and its adapter",
                      {},
                      {whole}},
                     {line});
    }
    if (const auto* line = analysis.first(LogEvent::link_narrow);
        line != nullptr && !(analysis.has(LogEvent::gb10) && analysis.largest(LogEvent::link_narrow) == 1)) {
        analysis.add({Id::pcie_link_downtrained,
                      Severity::warning,
                      "PCIe",
                      "a link has fewer lanes than its device can use",
                      {},
                      {whole}},
                     {line});
    }
}

}  // namespace

void check_fabric_events(LogAnalysis& analysis, bool has_lspci) {
    read_completions(analysis);
    read_routes(analysis);
    read_socket_fallback(analysis);
    read_interfaces(analysis);
    if (!has_lspci) {
        read_pieces_of_lspci(analysis);
    }
}

}  // namespace peermem
