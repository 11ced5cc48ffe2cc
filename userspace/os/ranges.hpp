#pragma once

#include <algorithm>
#include <functional>
#include <string_view>
#include <type_traits>
#include <vector>

namespace peermem {

// C++23 has this as std::ranges::contains. For substrings, see text.hpp.
template <class Range, class Item>
requires(!std::is_convertible_v<const Range&, std::string_view>) bool contains(const Range& items, const Item& item) {
    return std::find(std::begin(items), std::end(items), item) != std::end(items);
}

template <class Item>
std::vector<Item> concatenated(std::initializer_list<std::vector<Item>> parts) {
    std::vector<Item> all;
    for (const auto& part : parts) {
        all.insert(all.end(), part.begin(), part.end());
    }
    return all;
}

// The first item that `holds` is true of, or null.
template <class Range, class Predicate>
auto* find_first(Range& items, Predicate holds) {
    const auto found = std::find_if(std::begin(items), std::end(items), std::ref(holds));
    return found == std::end(items) ? nullptr : &*found;
}

// Copies of the items that `holds` is true of. As with `mapped`, the function can be a pointer to a member.
template <class Range, class Predicate>
auto filtered(const Range& items, Predicate holds) {
    std::vector<std::remove_cvref_t<decltype(*std::begin(items))>> kept;
    std::copy_if(std::begin(items), std::end(items), std::back_inserter(kept), std::ref(holds));
    return kept;
}

template <class Range, class Convert>
auto mapped(const Range& items, Convert convert) {
    std::vector<std::remove_cvref_t<std::invoke_result_t<Convert&, decltype(*std::begin(items))>>> results;
    std::transform(std::begin(items), std::end(items), std::back_inserter(results), std::ref(convert));
    return results;
}

template <class Item>
void add_once(std::vector<Item>& items, const Item& item) {
    if (!contains(items, item)) {
        items.push_back(item);
    }
}

}  // namespace peermem
