#include "commands/commands.hpp"
#include "install/loader.hpp"

namespace peermem {

CommandResult unload_command(const Deadline& deadline) {
    const Snapshot snapshot = read_module_state("/");
    const auto* client = snapshot.running.client();
    if (client == nullptr) {
        return {diagnose_findings({}), Statement{"No peer-memory module is loaded."}};
    }
    if (!client->is_ours()) {
        const Finding vendors =
            Finding(Id::vendor_module, client->name)
                .with_summary("The loaded module is NVIDIA's, and peermem-check unloads only its own.")
                .with_remedies({{Actor::administrator, "Unload it yourself", "sudo rmmod " + client->name}});
        return {diagnose_findings({vendors}), Statement{"Nothing was unloaded."}};
    }
    if (!snapshot.privileges.may_load_modules) {
        throw needs_root("unload");
    }
    if (const auto attempt = unload_our_client(deadline); !attempt.succeeded()) {
        return {diagnose_findings({unload_failed(snapshot, attempt)}), Statement{"Nothing was unloaded."}};
    }
    return {diagnose_findings({}), Statement{"The peermem module is unloaded."}};
}

}  // namespace peermem
