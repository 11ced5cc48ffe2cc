#pragma once

#include <dlfcn.h>

#include <string>

#include "transfer/worker/failure.hpp"

namespace peermem {

class LibraryMissing : public Failure {
public:
    explicit LibraryMissing(const char* reason) : Failure(Status::unavailable, reason) {}
};

// A library opened at run time. It is never closed: NVIDIA's keep threads running in their code.
class Library {
public:
    explicit Library(const char* name) : handle_(dlopen(name, RTLD_NOW | RTLD_LOCAL)) {
        if (handle_ == nullptr) {
            throw LibraryMissing(dlerror());
        }
    }

    template <class Function>
    Function* find(const char* name) const {
        void* address = dlsym(handle_, name);
        if (address == nullptr) {
            throw Failure(Status::unavailable, std::string("the driver's library has no ") + name);
        }
        return reinterpret_cast<Function*>(address);
    }

private:
    void* handle_;
};

}  // namespace peermem
