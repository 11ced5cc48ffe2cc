#include "report/writers/parts.hpp"

namespace peermem {

std::string SymbolRows::text(const TextStyle& style) const {
    Table exports{{"Symbol", "CRC", "Licence", "Exported by"}};
    for (const auto& [name, provider, path, offer] : symbols) {
        if (path) {
            exports.push_back({name, crc_text(offer.crc), offer.gpl_only ? "GPL" : "any", *path});
        } else {
            exports.push_back({name, "-", "-", "no module"});
        }
    }
    Table modules{{"State", "Version", "Peer-memory module"}};
    for (const auto& client : clients) {
        modules.push_back({std::string(name_of(client.state)), client.version, client.path});
    }
    return paragraphs({style.table({{"Kernel", kernel}}), style.table(exports),
                       clients.empty() ? "No peer-memory module is installed.\n" : style.table(modules)});
}

void SymbolRows::add_to(Json& json) const {
    json["kernel"] = kernel;
    json["symbols"] = mapped(symbols, [](const SymbolRow& symbol) {
        return Json{{"name", symbol.name},
                    {"provider", symbol.provider},
                    {"path", symbol.path},
                    {"crc", symbol.offer.crc ? Json(crc_text(symbol.offer.crc)) : Json()},
                    {"gpl_only", symbol.offer.gpl_only}};
    });
    json["modules"] = mapped(clients, [](const ClientRow& client) {
        return Json{
            {"path", client.path}, {"version", client.version}, {"ours", client.is_ours}, {"state", client.state}};
    });
}

std::string SyncRows::text(const TextStyle& style) const {
    Table table{{"Kernel", "Action", "State afterwards"}};
    for (const auto& kernel : kernels) {
        table.push_back({kernel.kernel, std::string(name_of(kernel.action)), std::string(name_of(kernel.state))});
    }
    return kernels.empty() ? "No kernel is installed.\n" : style.table(table);
}

void SyncRows::add_to(Json& json) const {
    json["kernels"] = mapped(kernels, [](const KernelSync& kernel) {
        return Json{{"kernel", kernel.kernel}, {"action", kernel.action}, {"state", kernel.state}};
    });
}

}  // namespace peermem
