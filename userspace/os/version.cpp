// This is a separate file so that a new version or build id recompiles nothing else.

#include "os/version.hpp"

constinit const std::string_view peermem::version = PEERMEM_VERSION;
constinit const std::string_view peermem::build_id = PEERMEM_VERSION "+" PEERMEM_SOURCE_HASH;
