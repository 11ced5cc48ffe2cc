#pragma once

#include <stdexcept>
#include <string>

#include "os/error.hpp"
#include "transfer/result.hpp"

namespace peermem {

// Ends one job or survey; the worker lives on.
class Failure : public std::runtime_error {
public:
    Failure(Status status, const std::string& detail, int error_number = 0)
        : std::runtime_error(detail), status_(status), error_number_(error_number) {}

    static Failure refused(const std::string& call, int error_number) {
        return {Status::unavailable, call + ": " + errno_text(error_number), error_number};
    }

    [[nodiscard]] Status status() const { return status_; }
    [[nodiscard]] int error_number() const { return error_number_; }

private:
    Status status_;
    int error_number_;
};

}  // namespace peermem
