#include "machine/host/privileges.hpp"

#include <linux/capability.h>

#include "os/text.hpp"

namespace peermem {
namespace {

// In a user namespace, the kernel ignores CAP_SYS_MODULE and CAP_IPC_LOCK even if their bits are set.
bool has_capability(const fs::path& root, unsigned capability) {
    const std::string mapping = read_value(root / "proc/self/uid_map");
    const auto bits = parse_number<uint64_t>(read_field(root / "proc/self/status", "CapEff:"), 16);
    return (mapping.empty() || mapping.ends_with(" 4294967295")) && ((bits.value_or(0) >> capability) & 1) != 0;
}

}  // namespace

Privileges read_privileges(const fs::path& root) {
    const std::string soft_and_hard = read_field(root / "proc/self/limits", "Max locked memory");
    return {has_capability(root, CAP_SYS_MODULE),
            parse_number<uint64_t>(soft_and_hard.substr(0, soft_and_hard.find(' '))),
            has_capability(root, CAP_IPC_LOCK), path_exists(memlock_drop_in(root))};
}

fs::path memlock_drop_in(const fs::path& root) {
    return root / "etc/security/limits.d/90-peermem.conf";
}

}  // namespace peermem
