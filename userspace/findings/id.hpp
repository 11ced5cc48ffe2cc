#pragma once

#include "os/enum_names.hpp"

namespace peermem {

enum class Id {
#define FINDING(enumerator, name, ...) enumerator,
#include "findings/catalogue.inc"
#undef FINDING
};

constexpr auto names_of(Id /*tag*/) {
    return std::array{
#define FINDING(enumerator, name, ...) name,
#include "findings/catalogue.inc"
#undef FINDING
    };
}

}  // namespace peermem
