#include "check/commands.hpp"
#include "install/loader.hpp"

namespace peermem {

Report unload_command(const Deadline& deadline) {
    const Snapshot snapshot = read_module_state("/");
    const auto* client = snapshot.running.client();
    if (client == nullptr) {
        return {diagnose_findings({}), Statement{"No peer-memory module is loaded."}};
    }
    if (!client->is_ours()) {
        const Finding vendors{Id::vendor_module,
                              Severity::info,
                              client->name,
                              "the loaded module is NVIDIA's, and we unload only our own",
                              {},
                              {{Actor::administrator, "to unload it yourself", "sudo rmmod " + client->name}}};
        return {diagnose_findings({vendors}), Statement{"Nothing was unloaded."}};
    }
    if (!snapshot.privileges.may_load_modules) {
        throw needs_root("unload");
    }
    if (const auto attempt = unload_our_client(deadline); !attempt.succeeded()) {
        return {diagnose_findings({unload_failed(snapshot, attempt)}), Statement{"Nothing was unloaded."}};
    }
    return {diagnose_findings({}), Statement{"Our module is unloaded."}};
}

}  // namespace peermem
