#pragma once

// The options of the commands that measure, or that work with a second machine.

#include "cli/command.hpp"

namespace peermem {

// `transfer` accepts several values of each setting, and `cluster` only one.
enum class ValuesPerSetting { one, several };

// These include the options for devices, the policy and the report.
Options measurement_options(Arguments& arguments, ValuesPerSetting values);
Options direction_and_latency_options(MeasureOptions& measure);
// HOST, and how it is reached.
Options remote_machine_options(Arguments& arguments);
Options remote_device_options(TransferOptions& transfer);
Options collective_options(NcclOptions& nccl, const char* size_option);

// Applies the defaults and limits that depend on several of these options. Throws Error.
void complete_transfer_options(Arguments& arguments, const std::string& command,
                               ValuesPerSetting values = ValuesPerSetting::several);
// Throws Error if --timeout was given and leaves no time beyond `duration`.
void require_time_for(const Arguments& arguments, std::chrono::milliseconds duration);

// The default timeouts.
std::chrono::seconds time_for_transfer(const Arguments& arguments);
std::chrono::seconds time_for_cluster(const MeasureOptions& measure);
std::chrono::seconds time_for_collectives(const NcclOptions& nccl);

}  // namespace peermem
