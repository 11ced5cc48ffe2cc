#include "findings/catalogue.hpp"

namespace peermem {

const CatalogueEntry& catalogue_entry(Id id) {
    using enum Actor;
    using enum Id;
    using enum Severity;
    static const CatalogueEntry entries[]{
#define FINDING(enumerator, name, ...) {__VA_ARGS__},
#include "findings/catalogue.inc"
#undef FINDING
    };
    return entries[static_cast<size_t>(id)];
}

}  // namespace peermem
