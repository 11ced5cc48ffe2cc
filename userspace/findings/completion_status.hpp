#pragma once

// What the status of a failed work completion means, for our own transfers and for other programs' logs.

#include <string_view>

#include "findings/id.hpp"

namespace peermem {

// Values of ibv_wc_status.
namespace completion {
inline constexpr int local_protection = 4;
inline constexpr int flushed = 5;
inline constexpr int invalid_request = 9;
inline constexpr int remote_access = 10;
inline constexpr int remote_operation = 11;
inline constexpr int retries_exceeded = 12;
}  // namespace completion

// The enumerator's name in <infiniband/verbs.h>, which users can search for. Empty for an unknown status.
constexpr std::string_view completion_status_name(int status) {
    constexpr std::array names{
        "IBV_WC_SUCCESS",          "IBV_WC_LOC_LEN_ERR",       "IBV_WC_LOC_QP_OP_ERR",     "IBV_WC_LOC_EEC_OP_ERR",
        "IBV_WC_LOC_PROT_ERR",     "IBV_WC_WR_FLUSH_ERR",      "IBV_WC_MW_BIND_ERR",       "IBV_WC_BAD_RESP_ERR",
        "IBV_WC_LOC_ACCESS_ERR",   "IBV_WC_REM_INV_REQ_ERR",   "IBV_WC_REM_ACCESS_ERR",    "IBV_WC_REM_OP_ERR",
        "IBV_WC_RETRY_EXC_ERR",    "IBV_WC_RNR_RETRY_EXC_ERR", "IBV_WC_LOC_RDD_VIOL_ERR",  "IBV_WC_REM_INV_RD_REQ_ERR",
        "IBV_WC_REM_ABORT_ERR",    "IBV_WC_INV_EECN_ERR",      "IBV_WC_INV_EEC_STATE_ERR", "IBV_WC_FATAL_ERR",
        "IBV_WC_RESP_TIMEOUT_ERR", "IBV_WC_GENERAL_ERR"};
    return status >= 0 && static_cast<size_t>(status) < names.size() ? names.at(static_cast<size_t>(status)) : "";
}

// The fault that the status alone points to. A caller with more evidence, such as a passed control, may know better.
constexpr Id fault_behind_completion(int status) {
    switch (status) {
    case completion::local_protection:
    case completion::remote_access:
    case completion::remote_operation:
        return Id::p2p_path_blocked;
    case completion::invalid_request:
        return Id::mtu_mismatch;
    case completion::retries_exceeded:
        return Id::roce_unreachable;
    case completion::flushed:
        return Id::flush_secondary_error;
    default:
        return Id::adapter_failed;
    }
}

// Lost packets show as exhausted retries at one end, and as a flush at the other.
constexpr bool may_be_packet_loss(int status) {
    const Id fault = fault_behind_completion(status);
    return fault == Id::roce_unreachable || fault == Id::flush_secondary_error;
}

}  // namespace peermem
