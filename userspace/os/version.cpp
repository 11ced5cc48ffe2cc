// This is a separate file so that a new version number recompiles nothing else.

#include "os/version.hpp"

constinit const std::string_view peermem::version = PEERMEM_VERSION;
