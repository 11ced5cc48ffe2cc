#pragma once

#include <dlfcn.h>
#include <unistd.h>

#include <memory>
#include <string>
#include <utility>

namespace peermem {

template <auto Release>
struct Releaser {
    template <class T>
    void operator()(T* handle) const {
        Release(handle);
    }
};

// Owns a C library's pointer, which `Release` frees.
template <class T, auto Release>
using Handle = std::unique_ptr<T, Releaser<Release>>;

class Fd {
public:
    Fd() = default;
    explicit Fd(int number) : number_(number) {}
    Fd(Fd&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
    Fd& operator=(Fd&& other) noexcept {
        std::swap(number_, other.number_);
        return *this;
    }
    Fd(const Fd&) = delete;
    Fd& operator=(const Fd&) = delete;
    ~Fd() {
        if (number_ >= 0) {
            close(number_);
        }
    }

    [[nodiscard]] int get() const { return number_; }
    explicit operator bool() const { return number_ >= 0; }

private:
    int number_ = -1;
};

// The base of a class whose objects can be neither copied nor moved.
struct Immovable {
    Immovable() = default;
    Immovable(const Immovable&) = delete;
    Immovable& operator=(const Immovable&) = delete;
};

// A library opened at run time. It is never closed, because its threads may still be running.
class Library {
public:
    explicit Library(const char* name, int scope = RTLD_LOCAL)
        : handle_(dlopen(name, RTLD_NOW | scope)), problem_(handle_ == nullptr ? dlerror() : "") {}

    // The loader's error, or empty.
    [[nodiscard]] const std::string& problem() const { return problem_; }

    // Null if the library or the function is missing.
    template <class Function>
    Function* find(const char* name) const {
        return handle_ == nullptr ? nullptr : reinterpret_cast<Function*>(dlsym(handle_, name));
    }

private:
    void* handle_;
    std::string problem_;
};

}  // namespace peermem
