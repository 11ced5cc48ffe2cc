#pragma once

// The names by which the module and its two providers are known.

#include <string_view>

#include "os/version.hpp"

namespace peermem {

// Our file and DKMS package. Once loaded it shares its name with NVIDIA's module.
inline constexpr const char* our_module_file = "peermem";
inline constexpr const char* client_module = "nvidia_peermem";
inline constexpr const char* legacy_client_module = "nv_peer_mem";
inline constexpr const char* gpu_driver_module = "nvidia";
inline constexpr std::string_view our_version_prefix = "peermem-";

namespace symbol {

inline constexpr const char* module_layout = "module_layout";

inline constexpr const char* register_client = "ib_register_peer_memory_client";
inline constexpr const char* unregister_client = "ib_unregister_peer_memory_client";
inline constexpr const char* umem_get_peer = "ib_umem_get_peer";

inline constexpr const char* get_pages = "nvidia_p2p_get_pages";
inline constexpr const char* put_pages = "nvidia_p2p_put_pages";
inline constexpr const char* map_pages = "nvidia_p2p_dma_map_pages";
inline constexpr const char* unmap_pages = "nvidia_p2p_dma_unmap_pages";
inline constexpr const char* get_persistent = "nvidia_p2p_get_pages_persistent";
inline constexpr const char* put_persistent = "nvidia_p2p_put_pages_persistent";
inline constexpr const char* persistent_capability = "nvidia_p2p_cap_persistent_pages";

}  // namespace symbol
}  // namespace peermem
