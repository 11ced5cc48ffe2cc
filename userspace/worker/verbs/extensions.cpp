#include "worker/verbs/extensions.hpp"

#include <array>
#include <climits>

#include "os/files.hpp"
#include "os/handle.hpp"
#include "worker/driver_call.hpp"

namespace peermem {
namespace {

const Library& mlx5() {
    static const Library library("libmlx5.so.1");
    return library;
}

}  // namespace

std::optional<PciAddress> data_direct_function(ibv_context* context) {
    // libmlx5 itself refuses the contexts of other drivers.
    auto* mlx5dv_get_data_direct_sysfs_path =
        mlx5().find<int(ibv_context*, char*, size_t)>("mlx5dv_get_data_direct_sysfs_path");
    std::array<char, PATH_MAX> path{};
    if (mlx5dv_get_data_direct_sysfs_path == nullptr ||
        PEERMEM_DRIVER_CALL(mlx5dv_get_data_direct_sysfs_path, context, path.data(), path.size() - 1) != 0) {
        return std::nullopt;
    }
    return PciAddress::parse(fs::path(path.data()).filename().string());
}

ibv_mr* register_for_data_direct(ibv_pd* domain, uint64_t offset, size_t length, uint64_t address, int dma_buf,
                                 int access) {
    constexpr int data_direct = 1;
    auto* mlx5dv_reg_dmabuf_mr =
        mlx5().find<ibv_mr*(ibv_pd*, uint64_t, size_t, uint64_t, int, int, int)>("mlx5dv_reg_dmabuf_mr");
    errno = ENOSYS;
    return mlx5dv_reg_dmabuf_mr == nullptr ? nullptr
                                           : PEERMEM_DRIVER_CALL(mlx5dv_reg_dmabuf_mr, domain, offset, length, address,
                                                                 dma_buf, access, data_direct);
}

double effective_gbps(ibv_context* context, uint8_t port) {
    auto* query =
        reinterpret_cast<int (*)(ibv_context*, uint32_t, uint64_t*)>(dlsym(RTLD_DEFAULT, "ibv_query_port_speed"));
    const DriverCall call("ibv_query_port_speed");
    uint64_t tenths = 0;
    return query != nullptr && query(context, port, &tenths) == 0 ? static_cast<double>(tenths) / 10 : 0;
}

}  // namespace peermem
