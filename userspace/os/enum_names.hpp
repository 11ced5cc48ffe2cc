#pragma once

#include <array>
#include <optional>
#include <string_view>

namespace peermem {

// An enum opts in by declaring `constexpr auto names_of(E)`, which returns its public names in order.
template <class E>
concept NamedEnum = requires(E value) {
    names_of(value);
};

template <NamedEnum E>
constexpr std::string_view name_of(E value) {
    return names_of(value).at(static_cast<size_t>(value));
}

template <NamedEnum E>
constexpr std::optional<E> from_name(std::string_view name) {
    const auto names = names_of(E{});
    for (size_t i = 0; i < names.size(); ++i) {
        if (name == names[i]) {
            return static_cast<E>(i);
        }
    }
    return std::nullopt;
}

}  // namespace peermem
