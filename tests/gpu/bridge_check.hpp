#pragma once

#include <string>

#include "machine/probe.hpp"

// Prints what held, and throws if it did not.
void expect(bool holds, const std::string& what);

// The CUDA half of the bridge. The first must run before anything has started CUDA.
void check_bridge_before_cuda();
void check_bridge(const peermem::Gpu& gpu);
