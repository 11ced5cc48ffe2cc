#pragma once

#include <cerrno>
#include <stdexcept>
#include <string>

#include "os/error.hpp"
#include "protocol/result.hpp"

namespace peermem {

// Ends one transfer or probe; the worker lives on.
class Failure : public std::runtime_error {
public:
    Failure(Status status, const std::string& detail, int error_number = 0, int completion_status = 0)
        : std::runtime_error(detail),
          status_(status),
          error_number_(error_number),
          completion_status_(completion_status) {}

    static Failure refused(const std::string& call, int error_number) {
        return {Status::unavailable, call + ": " + errno_text(error_number), error_number};
    }

    [[nodiscard]] Failure preceded_by(const std::string& context) const {
        return {status_, context + ": " + what(), error_number_, completion_status_};
    }

    void enter_into(Outcome& outcome, Stage stage) const {
        outcome.status = stage > Stage::registration && status_ == Status::unavailable ? Status::failed : status_;
        outcome.stage = stage;
        outcome.error_number = error_number_;
        outcome.completion_status = completion_status_;
        outcome.detail = what();
    }

private:
    Status status_;
    int error_number_;
    int completion_status_;
};

// For a call that returns an errno.
inline void check_call(const char* call, int error_number) {
    if (error_number != 0) {
        throw Failure::refused(call, error_number);
    }
}

// For a call that returns null and sets errno.
template <class Object>
Object* check_call(const char* call, Object* result) {
    return result != nullptr ? result : throw Failure::refused(call, errno);
}

}  // namespace peermem
