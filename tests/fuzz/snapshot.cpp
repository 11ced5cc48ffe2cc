#include <nlohmann/json.hpp>
#include <random>

#include "machine/redaction.hpp"
#include "machine/snapshot_file.hpp"
#include "plain_output.hpp"
#include "rules/table.hpp"

using Json = nlohmann::json;

namespace {

void collect(Json& value, std::vector<Json*>& all) {
    all.push_back(&value);
    for (auto child = value.begin(); value.is_structured() && child != value.end(); ++child) {
        collect(*child, all);
    }
}

void change_one_value(Json& file, std::mt19937& random) {
    std::vector<Json*> all;
    collect(file, all);
    Json& value = *all[random() % all.size()];
    const auto* donor = all[random() % all.size()];
    for (int tries = 0; tries < 50 && donor->type() != value.type(); ++tries) {
        donor = all[random() % all.size()];
    }
    if (random() % 8 == 0) {
        value = nullptr;
    } else if (value.is_array() && !value.empty() && random() % 2 == 0) {
        value.erase(random() % value.size());
    } else if (value.is_array() && !value.empty()) {
        value.push_back(Json(value[random() % value.size()]));
    } else if (value.is_number() && random() % 2 == 0) {
        value = random() >> (random() % 32);
    } else {
        value = value.is_boolean() ? Json(!value.get<bool>()) : Json(*donor);
    }
}

}  // namespace

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t room);

// Changed bytes rarely leave valid JSON, so most changes are made to its values, and reach the rules.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t room, unsigned seed) {
    std::mt19937 random(seed);
    Json file = Json::parse(data, data + size, nullptr, false);
    if (file.is_discarded() || random() % 4 == 0) {
        return LLVMFuzzerMutate(data, size, room);
    }
    change_one_value(file, random);
    return file.dump().copy(reinterpret_cast<char*>(data), room);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    using namespace peermem;
    Snapshot machine;
    try {
        machine = parse_snapshot({reinterpret_cast<const char*>(data), size});
    } catch (const Malformed&) {
        return 0;
    }
    machine = redacted(machine);
    const Run run(RunKind::offline, {});
    require_plain_output({diagnose(machine, run), CheckDetails{machine, run}});
    require_plain_output(
        {diagnose_operation("test", apply_topology_rules(machine, {})), Topology{{{"", machine}}, {}}});
    return 0;
}
