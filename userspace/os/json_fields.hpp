#pragma once

// Plain data to JSON and back. A struct takes part with `void fields(auto& field, T& value)`, which
// calls `field("key", value.member)` for each member. Reading trusts nothing, and throws Malformed.
//
// A key that a released format did not have is listed with `field.optional`: where it is missing the member keeps
// its default. Unknown keys are ignored, so earlier releases read what later ones write.

#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <utility>

#include "os/enum_names.hpp"
#include "os/error.hpp"

namespace peermem::json {

using Value = nlohmann::json;

template <class T>
concept Textual = requires(const T& value) {
    T::parse(value.text());
};

template <class T, template <class...> class Template>
inline constexpr bool is_a = false;
template <template <class...> class Template, class... Parameters>
inline constexpr bool is_a<Template<Parameters...>, Template> = true;

template <class T>
Value write(const T& value);
template <class T>
void read(const Value& json, T& value);

struct Writer {
    Value object = Value::object();

    template <class T>
    void operator()(const char* key, const T& value) {
        object[key] = write(value);
    }

    template <class T>
    void optional(const char* key, const T& value) {
        (*this)(key, value);
    }
};

struct Reader {
    const Value& object;

    template <class T>
    void operator()(const char* key, T& value) {
        const auto found = object.find(key);
        try {
            if (found == object.end()) {
                throw Malformed(" is missing");
            }
            read(*found, value);
        } catch (const Malformed& error) {
            throw Malformed("." + (key + std::string(error.what())));
        }
    }

    template <class T>
    void optional(const char* key, T& value) {
        if (object.contains(key)) {
            (*this)(key, value);
        }
    }
};

inline void expect(bool holds, const char* kind) {
    if (!holds) {
        throw Malformed(std::string(" is not ") + kind);
    }
}

template <class T>
Value write(const T& value) {
    if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
        return value;
    } else if constexpr (NamedEnum<T>) {
        return std::string(name_of(value));
    } else if constexpr (std::is_enum_v<T>) {
        return static_cast<std::underlying_type_t<T>>(value);
    } else if constexpr (Textual<T>) {
        return value.text();
    } else if constexpr (is_a<T, std::optional>) {
        return value ? write(*value) : Value();
    } else if constexpr (is_a<T, std::vector>) {
        Value array = Value::array();
        for (const auto& item : value) {
            array.push_back(write(item));
        }
        return array;
    } else {
        Writer writer;
        if constexpr (is_a<T, std::map>) {
            for (const auto& [key, item] : value) {
                writer.object[key] = write(item);
            }
        } else if constexpr (!std::is_empty_v<T>) {
            // One list of fields serves both directions, and a Writer changes nothing.
            fields(writer, const_cast<T&>(value));
        }
        return std::move(writer.object);
    }
}

template <class T>
void read_number(const Value& json, T& value) {
    if constexpr (std::is_same_v<T, bool>) {
        expect(json.is_boolean(), "true or false");
    } else if constexpr (std::is_floating_point_v<T>) {
        constexpr double largest = 1e15;
        expect(json.is_number() && json.get<T>() >= 0 && json.get<T>() < largest, "a number in range");
    } else {
        expect(json.is_number_unsigned() ? std::in_range<T>(json.get<uint64_t>())
                                         : json.is_number_integer() && std::in_range<T>(json.get<int64_t>()),
               "a whole number in range");
    }
    value = json.get<T>();
}

template <class T>
void read_word(const Value& json, T& value) {
    expect(json.is_string(), "text");
    std::optional<T> parsed;
    if constexpr (NamedEnum<T>) {
        parsed = from_name<T>(json.get<std::string>());
    } else if constexpr (Textual<T>) {
        parsed = T::parse(json.get<std::string>());
    } else {
        parsed = json.get<std::string>();
    }
    if (!parsed) {
        throw Malformed(" has an unknown value");
    }
    value = *std::move(parsed);
}

template <class T>
void read(const Value& json, T& value) {
    if constexpr (std::is_arithmetic_v<T>) {
        read_number(json, value);
    } else if constexpr (std::is_same_v<T, std::string> || NamedEnum<T> || Textual<T>) {
        read_word(json, value);
    } else if constexpr (std::is_enum_v<T>) {
        std::underlying_type_t<T> number{};
        read_number(json, number);
        value = T{number};
    } else if constexpr (is_a<T, std::optional>) {
        if (!json.is_null()) {
            read(json, value.emplace());
        }
    } else if constexpr (is_a<T, std::vector>) {
        expect(json.is_array(), "a list");
        for (const auto& item : json) {
            read(item, value.emplace_back());
        }
    } else if constexpr (is_a<T, std::map>) {
        expect(json.is_object(), "an object");
        for (auto item = json.begin(); item != json.end(); ++item) {
            read(item.value(), value[item.key()]);
        }
    } else if constexpr (!std::is_empty_v<T>) {
        expect(json.is_object(), "an object");
        Reader reader{json};
        fields(reader, value);
    }
}

template <class T>
T get(const Value& object, const char* key) {
    T value{};
    Reader{object}(key, value);
    return value;
}

inline Value parse(std::string_view text) {
    constexpr int max_depth = 16;
    try {
        // The callback of the library would take quadratic time on a long list, so brackets are counted here.
        int depth = 0;
        bool quoted = false;
        for (size_t i = 0; i < text.size() && depth <= max_depth; i += text[i] == '\\' ? 2U : 1U) {
            quoted = quoted != (text[i] == '"');
            depth += quoted ? 0 : int(text[i] == '[' || text[i] == '{') - int(text[i] == ']' || text[i] == '}');
        }
        if (depth > max_depth) {
            throw Malformed("its JSON is nested deeper than the limit of " + std::to_string(max_depth));
        }
        return Value::parse(text);
    } catch (const Value::parse_error& error) {
        throw Malformed(error.byte > text.size() ? "its JSON is truncated"
                                                 : "it is not valid JSON, at byte " + std::to_string(error.byte));
    } catch (const Value::exception&) {
        throw Malformed("its JSON has a number out of range");
    }
}

// Bytes that are not UTF-8 are replaced, and all else that is not ASCII is escaped.
inline std::string dump(const Value& json, int indent = -1) {
    return json.dump(indent, ' ', true, Value::error_handler_t::replace) + "\n";
}

}  // namespace peermem::json
