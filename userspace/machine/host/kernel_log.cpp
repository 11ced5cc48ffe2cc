#include "machine/host/kernel_log.hpp"

#include <fcntl.h>

#include <algorithm>

#include "os/text.hpp"

namespace peermem {
namespace {

constexpr size_t max_log_bytes = size_t{32} << 20;
constexpr size_t max_record_length = 300;

// As in "6,3964,206764307,-;text". The lines that follow a record start with a space.
std::optional<KernelRecord> parse_record(std::string_view line) {
    const size_t end = line.find(';');
    const auto fields = split(line.substr(0, end), ',');
    const auto microseconds = fields.size() > 2 ? parse_number<uint64_t>(fields[2]) : std::nullopt;
    if (end == std::string_view::npos || !microseconds) {
        return std::nullopt;
    }
    return KernelRecord{*microseconds / 1000000, std::string(line.substr(end + 1, max_record_length))};
}

}  // namespace

KernelLog::KernelLog(const fs::path& root) {
    const fs::path path = root / "dev/kmsg";
    if (std::error_code ignored; is_live(root) || fs::is_regular_file(path, ignored)) {
        device_ = Fd(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
        lseek(device_.get(), 0, SEEK_DATA);
    }
}

void KernelLog::skip_to_end() {
    lseek(device_.get(), 0, SEEK_END);
}

std::vector<KernelRecord> KernelLog::read_records() {
    std::string text;
    std::array<char, 8192> block{};
    while (text.size() < max_log_bytes) {
        const ssize_t count = read(device_.get(), block.data(), block.size());
        if (count > 0) {
            text.append(block.data(), static_cast<size_t>(count));
        } else if (count == 0 || errno != EPIPE) {
            // EPIPE only means that old records were overwritten, so reading continues after it.
            break;
        }
    }
    std::vector<KernelRecord> records;
    for (const auto line : split(text, '\n')) {
        if (auto record = parse_record(line)) {
            records.push_back(*std::move(record));
        }
    }
    return records;
}

std::vector<std::string> messages_about(const std::vector<PciAddress>& devices,
                                        const std::vector<KernelRecord>& records) {
    std::vector<std::string> messages;
    for (const auto& record : records) {
        const auto is_named = [&](const PciAddress& device) {
            // Intel's IOMMU driver, and AMD's in older kernels, leave the domain out.
            const std::string brief = device.text().substr(device.domain().size() + 1);
            return contains_any(record.text, {device.text(), "[" + brief + "]", "device=" + brief});
        };
        if (messages.size() < max_messages_about_a_device && std::ranges::any_of(devices, is_named)) {
            messages.push_back(record.text);
        }
    }
    return messages;
}

}  // namespace peermem
