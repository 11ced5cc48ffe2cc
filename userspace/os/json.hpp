#pragma once

// JSON values. Only json.cpp includes the library, because its templates are slow to compile.

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "os/enum_names.hpp"

namespace peermem::json {

// Accessors throw Malformed for a value of another type. Objects keep the order of their members.
class Value {
public:
    struct Member;
    using Array = std::vector<Value>;
    using Object = std::vector<Member>;
    using Data = std::variant<std::nullptr_t, bool, int64_t, uint64_t, double, std::string, Array, Object>;

    // These are implicit, so that values can be written as literals, as in {{"port", 1}}.
    Value();
    Value(std::initializer_list<Member> members);
    Value(const char* text);
    Value(const std::string& text);
    template <class Number>
    requires std::is_arithmetic_v<Number> Value(Number number) : Value(widened(number), Exact()) {}
    template <NamedEnum E>
    Value(E value) : Value(std::string(name_of(value))) {}
    template <class T>
    Value(const std::optional<T>& value) : Value(value ? Value(*value) : Value()) {}
    template <class T>
    Value(const std::vector<T>& items) : Value(array()) {
        for (const auto& item : items) {
            push_back(item);
        }
    }
    template <class T>
    Value(const std::map<std::string, T>& members) : Value(object()) {
        for (const auto& [key, item] : members) {
            add(key, item);
        }
    }
    Value(const Value& other);
    Value(Value&& other) noexcept;
    Value& operator=(Value other) noexcept;
    ~Value();

    static Value array();
    static Value object();

    void push_back(Value item);
    // The key must be new.
    Value& add(std::string_view key, Value value);
    // Adds the member if it is missing.
    Value& operator[](std::string_view key);
    void update(const Value& other);

    [[nodiscard]] const Data& data() const { return data_; }
    [[nodiscard]] bool is_null() const { return data_.index() == 0; }
    // Null if the member is missing, or if this is not an object.
    [[nodiscard]] const Value* find(std::string_view key) const;
    [[nodiscard]] bool boolean() const;
    // The result has the bits of an int64_t if the number is negative.
    [[nodiscard]] uint64_t integer(int64_t min_value, uint64_t max_value) const;
    // Every fraction that we store is a rate, a time or a share, so a negative or a huge one is refused.
    [[nodiscard]] double fraction() const;
    [[nodiscard]] const std::string& text() const;
    [[nodiscard]] const Array& items() const;
    [[nodiscard]] const Object& members() const;

private:
    struct Exact {};
    template <class Wide>
    Value(Wide number, Exact /*tag*/);

    template <class Number>
    static auto widened(Number number) {
        using Whole = std::conditional_t<std::is_signed_v<Number>, int64_t, uint64_t>;
        using Wide = std::conditional_t<std::is_floating_point_v<Number>, double, Whole>;
        return static_cast<std::conditional_t<std::is_same_v<Number, bool>, bool, Wide>>(number);
    }

    Data data_;
};

struct Value::Member {
    Member(std::string_view member_key, Value member_value);

    std::string key;
    Value value;
};

// Puts the key in front of the message of any Malformed, as in ".ports.mtu is missing".
void read_member(const Value& object, const char* key, const std::function<void(const Value&)>& read);

// Throws Malformed.
Value parse(std::string_view text);
// Ends with a newline. Bytes that are not UTF-8 are replaced, and all other characters that are not ASCII are escaped.
std::string dump(const Value& value, int indent = -1);

}  // namespace peermem::json
