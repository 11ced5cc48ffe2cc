#include "report/writers/parts.hpp"

namespace peermem {

std::string ChangeRows::text(const TextStyle& style) const {
    std::string lines;
    for (const auto& change : changes) {
        lines += style.wrapped(change.done ? "Done:  " : "To do: ", change.description);
    }
    return changes.empty() ? "There is nothing that fix can change.\n" : lines;
}

void ChangeRows::add_to(Json& json) const {
    json["changes"] = mapped(changes, [](const Change& change) {
        return Json{{"description", change.description}, {"done", change.done}};
    });
}

}  // namespace peermem
