#include "os/interrupt.hpp"

namespace peermem {
namespace {

volatile std::sig_atomic_t caught = 0;

}  // namespace

DeferredInterrupt::DeferredInterrupt() {
    struct sigaction note {};
    note.sa_handler = [](int number) { caught = number; };
    for (size_t i = 0; i < signals.size(); ++i) {
        sigaction(signals[i], nullptr, &previous_[i]);
        if (previous_[i].sa_handler != SIG_IGN) {
            sigaction(signals[i], &note, nullptr);
        }
    }
}

DeferredInterrupt::~DeferredInterrupt() {
    for (size_t i = 0; i < signals.size(); ++i) {
        sigaction(signals[i], &previous_[i], nullptr);
    }
    if (caught != 0) {
        raise(caught);
    }
}

bool DeferredInterrupt::pending() {
    return caught != 0;
}

}  // namespace peermem
