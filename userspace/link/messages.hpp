#pragma once

// What `fix HOST` and the privileged agent on each of the two machines say to each other.

#include <map>
#include <string>
#include <vector>

#include "machine/net/ip_address.hpp"
#include "os/enum_names.hpp"
#include "protocol/envelope.hpp"

namespace peermem {

// An Ethernet port with an RDMA device.
struct LinkPort {
    std::string nic;
    std::string interface;
    bool has_carrier = false;
    // The subnets of the port's addresses, except IPv6's link-local one.
    std::vector<std::string> subnets{};
    // A clause to follow "because". Empty if the port may be configured.
    std::string reason_to_leave{};
    // Empty if the port has no PCI address.
    std::string pci_address{};
};

// A probe of the other machine has arrived.
struct Arrival {
    std::string interface;
    std::string remote_interface;
    // The probe was sent to an address that switches do not forward.
    bool is_direct = false;

    bool operator==(const Arrival&) const = default;
};

struct KnownHost {
    IpAddress address;
    // A noun to follow "from", such as a file's name.
    std::string source;
};

struct LinkSurvey {
    std::vector<LinkPort> ports;
    bool has_netplan = false;
    bool has_infiniband = false;
    // Every IPv4 route of every table.
    std::vector<InterfaceAddress> routes;
    std::vector<KnownHost> known_hosts;
    // The variables that /etc/nccl.conf sets.
    std::map<std::string, std::string> nccl_variables;
    // The subnet of NCCL's default bootstrap interface. Empty if no interface leads to another machine.
    std::string bootstrap_subnet;
    std::vector<Arrival> arrivals;
};

inline constexpr uint32_t link_mtu = 9000;
inline constexpr unsigned link_prefix = 24;

struct PortSetting {
    std::string nic;
    std::string interface;
    IpAddress address;

    // With its prefix.
    [[nodiscard]] std::string address_text() const { return address.text() + "/" + std::to_string(link_prefix); }
};

// For one machine.
struct LinkSetting {
    std::vector<PortSetting> ports;
    std::map<std::string, std::string> nccl;
};

enum class LinkAction {
    // Brings up the ports that are down, for `survey`, which takes them down again.
    raise_ports,
    survey,
    // The agent rolls this back unless `confirm` follows in time.
    apply,
    confirm,
    // Withdraws the confirmation, because the other end has failed to give its own.
    withdraw,
    // Of the links to `peer`. The reply's `link_ids` has those that the peer must know too, and its `left` the settings
    // that are in no record.
    list,
    undo,
};
constexpr auto names_of(LinkAction /*tag*/) {
    return std::array{"raise-ports", "survey", "apply", "confirm", "withdraw", "list", "undo"};
}

struct LinkRequest {
    LinkAction action = LinkAction::list;
    // The other machine's host name, which can change, and the ids of its links. `apply` has that of the new one.
    std::string peer{};
    std::vector<std::string> link_ids{};
    // For `survey`: what marks this end's probes, and the other's.
    std::string own_token{};
    std::string peer_token{};
    LinkSetting setting{};
};

// An agent also sends a reply when it starts.
struct LinkReply {
    std::string host_name{};
    std::vector<std::string> link_ids{};
    // Why the request failed, or empty.
    std::string problem{};
    std::string next_step{};
    LinkSurvey survey{};
    // What was undone, or would be.
    std::vector<std::string> lines{};
    // What stays, each with its reason.
    std::vector<std::string> left{};
    // This reply answers no request. The agent has rolled back, and is exiting.
    bool is_final = false;
};

WIRE_MESSAGE(LinkRequest);
WIRE_MESSAGE(LinkReply);

// What the agent has sudo print in place of its prompt.
inline constexpr const char* password_prompt = "peermem-needs-password";

// A plain name needs no quoting in a file name, in YAML or in NCCL's lists.
bool is_plain_device_name(std::string_view name);

}  // namespace peermem
