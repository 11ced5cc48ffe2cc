#pragma once

#include <dlfcn.h>

#include <string>

namespace peermem {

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
