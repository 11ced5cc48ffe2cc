// Ports without an address find each other with raw Ethernet frames.

#include <arpa/inet.h>
#include <linux/if_ether.h>
#include <net/if.h>
#include <netpacket/packet.h>

#include <thread>

#include "link/survey.hpp"
#include "os/error.hpp"
#include "os/handle.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

using HardwareAddress = std::array<uint8_t, ETH_ALEN>;

// IEEE 802.1D forbids a switch to pass this one on, so it arrives only over a cable.
constexpr HardwareAddress nearest_bridge{0x01, 0x80, 0xc2, 0x00, 0x00, 0x0e};
constexpr HardwareAddress broadcast{0xff, 0xff, 0xff, 0xff, 0xff, 0xff};
// The type that IEEE 802 sets aside for local experiments.
constexpr uint16_t probe_type = ETH_P_802_EX1;

class ProbeSocket {
public:
    explicit ProbeSocket(std::string interface)
        : interface_(std::move(interface)), socket_(socket(AF_PACKET, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)) {
        address_.sll_family = AF_PACKET;
        address_.sll_protocol = htons(probe_type);
        address_.sll_ifindex = static_cast<int>(if_nametoindex(interface_.c_str()));
        address_.sll_halen = ETH_ALEN;
        packet_mreq group{address_.sll_ifindex, PACKET_MR_MULTICAST, ETH_ALEN, {}};
        std::ranges::copy(nearest_bridge, group.mr_address);
        if (!socket_ || bind(socket_.get(), reinterpret_cast<const sockaddr*>(&address_), sizeof(address_)) != 0 ||
            setsockopt(socket_.get(), SOL_PACKET, PACKET_ADD_MEMBERSHIP, &group, sizeof(group)) != 0) {
            throw_errno("opening a packet socket on " + interface_);
        }
    }

    // Send errors are ignored, because the other end treats the frame as lost.
    void send_probes(const std::string& token) {
        for (const auto& destination : {nearest_bridge, broadcast}) {
            const std::string text = token + (destination == broadcast ? " any " : " direct ") + interface_ + " ";
            std::ranges::copy(destination, address_.sll_addr);
            sendto(socket_.get(), text.data(), text.size(), 0, reinterpret_cast<const sockaddr*>(&address_),
                   sizeof(address_));
        }
    }

    void take_arrivals(const std::string& token, std::vector<Arrival>& arrivals) const {
        constexpr size_t max_frames = 256;
        std::array<char, 128> frame{};
        for (size_t i = 0; i < max_frames; ++i) {
            const ssize_t size = recv(socket_.get(), frame.data(), frame.size(), 0);
            if (size <= 0) {
                return;
            }
            const auto words = split({frame.data(), static_cast<size_t>(size)}, ' ');
            if (words.size() >= 3 && words[0] == token && is_plain_device_name(words[2])) {
                add_once(arrivals, {interface_, std::string(words[2]), words[1] == "direct"});
            }
        }
    }

private:
    std::string interface_;
    Fd socket_;
    sockaddr_ll address_{};
};

}  // namespace

std::vector<Arrival> probe_cables(const std::vector<LinkPort>& ports, const std::string& own_token,
                                  const std::string& peer_token) {
    // The two ends do not start at quite the same time.
    constexpr std::chrono::seconds window{4};
    constexpr std::chrono::milliseconds interval{100};
    std::vector<ProbeSocket> sockets;
    for (const auto& port : ports) {
        if (port.has_carrier) {
            sockets.emplace_back(port.interface);
        }
    }
    std::vector<Arrival> arrivals;
    for (const Deadline end(window); !sockets.empty() && !end.expired(); std::this_thread::sleep_for(interval)) {
        for (auto& probe : sockets) {
            probe.send_probes(own_token);
            probe.take_arrivals(peer_token, arrivals);
        }
    }
    return arrivals;
}

}  // namespace peermem
