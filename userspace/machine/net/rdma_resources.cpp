#include "machine/net/rdma_resources.hpp"

#include <linux/netlink.h>
#include <rdma/rdma_netlink.h>
#include <sys/socket.h>
#include <sys/time.h>

#include <algorithm>
#include <cstring>
#include <optional>
#include <vector>

#include "os/deadline.hpp"
#include "os/handle.hpp"

namespace peermem {
namespace {

constexpr uint16_t resource_summary = RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_RES_GET);

template <class Value>
std::optional<Value> leading_value(std::string_view bytes) {
    if (bytes.size() < sizeof(Value)) {
        return std::nullopt;
    }
    Value value{};
    std::memcpy(&value, bytes.data(), sizeof(value));
    return value;
}

// Removes a message or an attribute from `bytes`, with its padding, and returns what follows its header.
std::optional<std::string_view> take_netlink_payload(std::string_view& bytes, size_t header_size, size_t length) {
    if (length < header_size || length > bytes.size()) {
        return std::nullopt;
    }
    const auto payload = bytes.substr(header_size, length - header_size);
    bytes.remove_prefix(std::min<size_t>(NLMSG_ALIGN(length), bytes.size()));
    return payload;
}

std::vector<std::string_view> netlink_attributes(std::string_view bytes, int type) {
    std::vector<std::string_view> found;
    while (const auto header = leading_value<nlattr>(bytes)) {
        const auto payload = take_netlink_payload(bytes, sizeof(nlattr), header->nla_len);
        if (!payload) {
            break;
        }
        if ((header->nla_type & NLA_TYPE_MASK) == type) {
            found.push_back(*payload);
        }
    }
    return found;
}

// Empty if there is none.
std::string_view netlink_attribute(std::string_view bytes, int type) {
    const auto found = netlink_attributes(bytes, type);
    return found.empty() ? std::string_view() : found.front();
}

std::string_view netlink_string(std::string_view bytes, int type) {
    const auto text = netlink_attribute(bytes, type);
    return text.substr(0, text.find('\0'));
}

void add_device_count(std::string_view message, QueuePairCounts& counts) {
    const auto summary = netlink_attribute(message, RDMA_NLDEV_ATTR_RES_SUMMARY);
    for (const auto entry : netlink_attributes(summary, RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY)) {
        const auto count = leading_value<uint64_t>(netlink_attribute(entry, RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_CURR));
        if (count && netlink_string(entry, RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_NAME) == "qp") {
            counts[std::string(netlink_string(message, RDMA_NLDEV_ATTR_DEV_NAME))] = *count;
        }
    }
}

}  // namespace

bool add_queue_pair_counts(std::string_view datagram, QueuePairCounts& counts) {
    while (const auto header = leading_value<nlmsghdr>(datagram)) {
        const auto message = take_netlink_payload(datagram, sizeof(nlmsghdr), header->nlmsg_len);
        // The answer ends with NLMSG_DONE or NLMSG_ERROR.
        if (!message || header->nlmsg_type != resource_summary) {
            return false;
        }
        add_device_count(*message, counts);
    }
    return true;
}

QueuePairCounts read_queue_pair_counts() {
    const Fd kernel(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_RDMA));
    const timeval limit{1, 0};
    const Deadline deadline(std::chrono::seconds(limit.tv_sec));
    const nlmsghdr request{sizeof(request), resource_summary, NLM_F_REQUEST | NLM_F_DUMP, 1, 0};
    bool expects_more = kernel && setsockopt(kernel.get(), SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit)) == 0 &&
                        send(kernel.get(), &request, sizeof(request), MSG_NOSIGNAL) > 0;
    QueuePairCounts counts;
    // The kernel puts at most 32 KiB into a datagram.
    std::vector<char> buffer(size_t{32} << 10);
    while (expects_more && !deadline.expired()) {
        const ssize_t size = recv(kernel.get(), buffer.data(), buffer.size(), 0);
        expects_more = size > 0 && add_queue_pair_counts({buffer.data(), static_cast<size_t>(size)}, counts);
    }
    return counts;
}

}  // namespace peermem
