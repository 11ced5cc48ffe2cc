#include "cli/transfer_flags.hpp"

#include <bit>

#include "cluster/schedule.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

using namespace std::chrono_literals;

Error cannot_take(const std::string& flag, const std::string& text, const std::string& next_step) {
    return {ExitCode::usage, flag + " cannot take '" + text + "'", next_step};
}

template <class Item>
void add_once(std::vector<Item>& items, Item item) {
    if (std::count(items.begin(), items.end(), item) == 0) {
        items.push_back(item);
    }
}

template <NamedEnum E>
void read_names(const char* flag, const std::vector<std::string>& names, std::vector<E>& values) {
    if (!names.empty()) {
        values.clear();
    }
    for (const auto& name : names) {
        const auto value = from_name<E>(name);
        if (!value) {
            const auto known = names_of(E{});
            throw cannot_take(flag, name, "give one of " + join({known.begin(), known.end()}, ", "));
        }
        add_once(values, *value);
    }
}

template <class Number>
std::optional<Number> read_number(const char* flag, const std::string& text, Number min_value, Number max_value) {
    const auto number = parse_number<Number>(text, text.starts_with("0x") ? 16 : 10);
    if (!text.empty() && (!number || *number < min_value || *number > max_value)) {
        throw cannot_take(flag, text,
                          "give a number from " + std::to_string(min_value) + " to " + std::to_string(max_value));
    }
    return number;
}

std::optional<std::chrono::milliseconds> read_duration(const std::string& text) {
    if (text.empty()) {
        return std::nullopt;
    }
    const bool has_unit = contains("smh", {&text.back(), 1});
    const double unit = text.back() == 'h' ? 3600 : (text.back() == 'm' ? 60 : 1);
    const std::chrono::duration<double> time(
        unit * parse_decimal(text.substr(0, text.size() - (has_unit ? 1 : 0))).value_or(0));
    if (time < 10ms || time > max_duration) {
        throw cannot_take("--duration", text, "give seconds, or a time such as 10m or 2h, of at most 24h");
    }
    return std::chrono::round<std::chrono::milliseconds>(time);
}

MeasureOptions read_measure(const TransferFlags& flags) {
    MeasureOptions measure;
    read_names("--op", flags.operations, measure.operations);
    read_names("--direction", flags.directions, measure.directions);
    if (flags.latency || !flags.sizes.empty()) {
        constexpr uint32_t one_word = 8;
        measure.sizes.assign(flags.sizes.empty() ? 1 : 0, one_word);
    }
    for (const auto& text : flags.sizes) {
        const auto sizes = parse_sizes(text);
        if (sizes.empty()) {
            throw cannot_take("--size", text,
                              "give bytes, such as 64, 64K or 8M, up to 64M; a range, such as 2:8M; or sweep");
        }
        for (const uint32_t size : sizes) {
            add_once(measure.sizes, size);
        }
    }
    measure.latency = flags.latency;
    measure.duration = read_duration(flags.duration);
    measure.streams = read_number<uint32_t>("--queues", flags.queues, 1, max_streams).value_or(0);
    return measure;
}

Preferences read_overrides(const TransferFlags& flags) {
    const Preferences overrides{read_number<uint8_t>("--gid-index", flags.gid_index, 0, UINT8_MAX),
                                read_number<uint16_t>("--mtu", flags.mtu, 256, 4096),
                                read_number<uint16_t>("--pkey", flags.pkey, 1, UINT16_MAX),
                                read_number<uint8_t>("--sl", flags.service_level, 0, 15),
                                read_number<uint8_t>("--tc", flags.traffic_class, 0, UINT8_MAX)};
    if (overrides.mtu && !std::has_single_bit(*overrides.mtu)) {
        throw cannot_take("--mtu", flags.mtu, "give 256, 512, 1024, 2048 or 4096");
    }
    return overrides;
}

void settle_timeout(Arguments& arguments) {
    const TransferChoice& choice = arguments.transfer.choice;
    const MeasureOptions& measure = choice.measure.value();
    const bool is_cluster = arguments.command == Command::cluster;
    const auto needed = std::chrono::ceil<std::chrono::seconds>(
        is_cluster ? time_needed(measure, 1) * static_cast<long>(max_rounds)
                   : time_needed(measure, choice.paths.size() * choice.allocations.size()));
    if (arguments.timeout == 0s) {
        arguments.timeout = (is_cluster ? 600s : 180s) + (measure.duration ? needed + needed / 20 : 3 * needed);
    } else if (measure.duration && arguments.timeout <= *measure.duration) {
        throw Error(ExitCode::usage, "--timeout is no longer than --duration",
                    "leave it out, and it follows the duration");
    }
}

}  // namespace

void settle_transfer(const TransferFlags& flags, Arguments& arguments) {
    TransferOptions& options = arguments.transfer;
    TransferChoice& choice = options.choice;
    read_names("--path", flags.paths, choice.paths);
    read_names("--alloc", flags.allocations, choice.allocations);
    for (const Path path : arguments.check.required) {
        add_once(choice.paths, path);
    }
    if (!flags.paths.empty()) {
        arguments.check.required = choice.paths;
    }
    const MeasureOptions& measure = choice.measure.emplace(read_measure(flags));
    options.overrides = read_overrides(flags);
    if (arguments.command == Command::cluster && std::max({flags.paths.size(), choice.allocations.size(),
                                                           measure.operations.size(), measure.sizes.size()}) > 1) {
        throw Error(ExitCode::usage, "cluster takes one path, allocation, operation and size", "run it once for each");
    }
    settle_timeout(arguments);

    options.host = flags.remote.host;
    if (!options.host.empty()) {
        options.command = agent_command_line(flags.remote, arguments.timeout + 30s);
    } else if (!flags.remote.shell.empty() || flags.remote.agent != RemoteShell().agent ||
               !options.remote_gpus.empty() || !options.remote_nics.empty()) {
        throw Error(ExitCode::usage, "--rsh, --agent, --far-gpu and --far-nic need a host",
                    "write: peermem-check transfer HOST");
    }
}

}  // namespace peermem
