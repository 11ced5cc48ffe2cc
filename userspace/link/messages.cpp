#include "link/messages.hpp"

#include "machine/snapshot_fields.hpp"
#include "os/text.hpp"
#include "protocol/wire.hpp"

namespace peermem {

WIRE_FIELDS_IF(LinkPort, (is_plain_device_name(it.nic) && is_plain_device_name(it.interface)), nic, interface,
               has_carrier, subnets, reason_to_leave, pci_address);
WIRE_FIELDS(Arrival, interface, remote_interface, is_direct);
WIRE_FIELDS(KnownHost, address, source);
WIRE_FIELDS(LinkSurvey, ports, has_netplan, has_infiniband, routes, known_hosts, nccl_variables, bootstrap_subnet,
            arrivals);
WIRE_FIELDS_IF(PortSetting, (is_plain_device_name(it.interface) && it.address.is_ipv4()), nic, interface, address);
WIRE_FIELDS_IF(LinkSetting,
               (std::ranges::all_of(it.nccl,
                                    [](const auto& entry) { return !contains(entry.first + entry.second, "\n"); })),
               ports, nccl);
WIRE_FIELDS(LinkRequest, action, peer, link_ids, own_token, peer_token, setting);
WIRE_FIELDS(LinkReply, host_name, link_ids, problem, next_step, survey, lines, left, is_final);

WIRE_CODEC(LinkRequest);
WIRE_CODEC(LinkReply);

bool is_plain_device_name(std::string_view name) {
    const auto is_plain = [](unsigned char it) { return std::isalnum(it) != 0 || it == '_' || it == '-' || it == '.'; };
    return !name.empty() && std::isalnum(static_cast<unsigned char>(name[0])) != 0 &&
           std::ranges::all_of(name, is_plain);
}

}  // namespace peermem
