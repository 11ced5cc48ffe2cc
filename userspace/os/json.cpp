#include "os/json.hpp"

#include <nlohmann/json.hpp>
#include <utility>

#include "os/error.hpp"

namespace peermem::json {
namespace {

using Library = nlohmann::ordered_json;

void expect(bool holds, const char* type) {
    if (!holds) {
        throw Malformed(std::string(" is not ") + type);
    }
}

template <class T>
const T& expect_type(const Value& value, const char* type) {
    expect(std::holds_alternative<T>(value.data()), type);
    return std::get<T>(value.data());
}

// Receives the events of the library's parser.
class TreeBuilder {
public:
    explicit TreeBuilder(size_t text_size) : text_size_(text_size) {}

    Value result() { return std::move(root_); }

    bool null() { return put(Value()); }
    bool boolean(bool value) { return put(value); }
    bool number_integer(int64_t value) { return put(value); }
    bool number_unsigned(uint64_t value) { return put(value); }
    bool number_float(double value, const std::string& /*text*/) { return put(value); }
    bool string(const std::string& value) { return put(value); }
    static bool binary(const Library::binary_t& /*bytes*/) { return false; }
    bool start_object(size_t /*size*/) { return open(Value::object()); }
    bool start_array(size_t /*size*/) { return open(Value::array()); }
    bool end_object() { return close(); }
    bool end_array() { return close(); }

    bool key(const std::string& name) {
        open_.back().key = name;
        return true;
    }

    [[nodiscard]] bool parse_error(size_t byte, const std::string& /*token*/, const Library::exception& error) const {
        if (dynamic_cast<const Library::out_of_range*>(&error) != nullptr) {
            throw Malformed("its JSON has a number out of range");
        }
        throw Malformed(byte > text_size_ ? "its JSON is truncated"
                                          : "it is not valid JSON, at byte " + std::to_string(byte));
    }

private:
    bool open(Value container) {
        constexpr size_t max_depth = 16;
        if (open_.size() == max_depth) {
            throw Malformed("its JSON is nested deeper than the limit of " + std::to_string(max_depth));
        }
        open_.emplace_back("", std::move(container));
        return true;
    }

    bool close() {
        Value container = std::move(open_.back().value);
        open_.pop_back();
        return put(std::move(container));
    }

    bool put(Value value) {
        if (open_.empty()) {
            root_ = std::move(value);
        } else if (auto& [key, container] = open_.back(); std::holds_alternative<Value::Array>(container.data())) {
            container.push_back(std::move(value));
        } else {
            container.add(key, std::move(value));
        }
        return true;
    }

    size_t text_size_;
    // The unfinished containers, each with the key of its next member.
    Value::Object open_;
    Value root_;
};

Library to_library(const Value& value) {
    const auto convert = []<class T>(const T& data) {
        if constexpr (std::is_same_v<T, Value::Array>) {
            Library::array_t array;
            std::ranges::transform(data, std::back_inserter(array), to_library);
            return Library(std::move(array));
        } else if constexpr (std::is_same_v<T, Value::Object>) {
            Library::object_t object;
            for (const auto& member : data) {
                object.emplace_back(member.key, to_library(member.value));
            }
            return Library(std::move(object));
        } else {
            return Library(data);
        }
    };
    return std::visit(convert, value.data());
}

}  // namespace

template <class Wide>
Value::Value(Wide number, Exact /*tag*/) : data_(number) {}
template Value::Value(bool, Exact);
template Value::Value(int64_t, Exact);
template Value::Value(uint64_t, Exact);
template Value::Value(double, Exact);

Value::Value() = default;
Value::Value(std::initializer_list<Member> members) : data_(Object(members)) {}
Value::Value(const char* text) : data_(std::string(text)) {}
Value::Value(const std::string& text) : data_(text) {}
Value::Value(const Value& other) = default;
Value::Value(Value&& other) noexcept = default;
Value::~Value() = default;
Value::Member::Member(std::string_view member_key, Value member_value)
    : key(member_key), value(std::move(member_value)) {}

Value& Value::operator=(Value other) noexcept {
    data_ = std::move(other.data_);
    return *this;
}

Value Value::array() {
    Value value;
    value.data_ = Array();
    return value;
}

Value Value::object() {
    return std::initializer_list<Member>();
}

void Value::push_back(Value item) {
    std::get<Array>(data_).push_back(std::move(item));
}

Value& Value::add(std::string_view key, Value value) {
    return std::get<Object>(data_).emplace_back(key, std::move(value)).value;
}

Value& Value::operator[](std::string_view key) {
    auto& all = std::get<Object>(data_);
    const auto found = std::ranges::find(all, key, &Member::key);
    return found != all.end() ? found->value : add(key, Value());
}

void Value::update(const Value& other) {
    for (const auto& [key, value] : other.members()) {
        (*this)[key] = value;
    }
}

const Value* Value::find(std::string_view key) const {
    const auto* all = std::get_if<Object>(&data_);
    if (all == nullptr) {
        return nullptr;
    }
    const auto found = std::find_if(all->rbegin(), all->rend(), [&](const Member& it) { return it.key == key; });
    return found != all->rend() ? &found->value : nullptr;
}

bool Value::boolean() const {
    return expect_type<bool>(*this, "true or false");
}

uint64_t Value::integer(int64_t min_value, uint64_t max_value) const {
    constexpr const char* type = "a whole number in range";
    const auto checked = [&](auto number) {
        expect(std::cmp_greater_equal(number, min_value) && std::cmp_less_equal(number, max_value), type);
        return static_cast<uint64_t>(number);
    };
    const auto* is_signed = std::get_if<int64_t>(&data_);
    return is_signed != nullptr ? checked(*is_signed) : checked(expect_type<uint64_t>(*this, type));
}

double Value::fraction() const {
    constexpr double limit = 1e15;
    const auto as_double = []<class T>(const T& data) {
        if constexpr (std::is_arithmetic_v<T> && !std::is_same_v<T, bool>) {
            return static_cast<double>(data);
        }
        return -1.0;
    };
    const double number = std::visit(as_double, data_);
    expect(number >= 0 && number < limit, "a number in range");
    return number;
}

const std::string& Value::text() const {
    return expect_type<std::string>(*this, "text");
}

const Value::Array& Value::items() const {
    return expect_type<Array>(*this, "a list");
}

const Value::Object& Value::members() const {
    return expect_type<Object>(*this, "an object");
}

void read_member(const Value& object, const char* key, const std::function<void(const Value&)>& read) {
    try {
        const Value* member = object.find(key);
        if (member == nullptr) {
            throw Malformed(" is missing");
        }
        read(*member);
    } catch (const Malformed& error) {
        throw Malformed("." + (key + std::string(error.what())));
    }
}

Value parse(std::string_view text) {
    TreeBuilder builder(text.size());
    Library::sax_parse(text, &builder);
    return builder.result();
}

std::string dump(const Value& value, int indent) {
    return to_library(value).dump(indent, ' ', true, Library::error_handler_t::replace) + "\n";
}

}  // namespace peermem::json
