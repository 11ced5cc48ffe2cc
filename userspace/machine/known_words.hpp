#pragma once

// What redaction keeps, because it describes no particular machine, person or organisation.

#include <string>

namespace peermem {

// A word that our own messages use or look for, or a usual word of drivers and their settings. Case is ignored.
bool is_known_word(std::string_view word);
// A name that the kernel, udev or a common tool gives to an interface or an RDMA device, such as enp1s0 or mlx5_0.
bool is_standard_device_name(std::string_view name);
// A known word, a standard device name, a short number, a version, a model, or a symbol or file name made of these.
bool is_public_word(std::string_view word);

std::string lower_case(std::string_view text);

}  // namespace peermem
