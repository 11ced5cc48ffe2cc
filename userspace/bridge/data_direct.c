/* Data Direct is ConnectX-8's second PCI function, which reaches a GPU without going through Grace. */
#include "bridge/data_direct.h"

#include <dlfcn.h>
#include <limits.h>
#include <unistd.h>

#include "bridge/gpu_range.h"

enum { ACCESS_DATA_DIRECT = 1 };

typedef int find_function(struct ibv_context* context, char* path, size_t size);
typedef struct ibv_mr* register_dma_buf(struct ibv_pd* pd, uint64_t offset, size_t length, uint64_t iova,
                                        int descriptor, int access, int mlx5_access);

struct ibv_mr* register_through_data_direct(struct ibv_pd* pd, uintptr_t address, size_t length, uint64_t iova,
                                            int access) {
    void* library = dlopen("libmlx5.so.1", RTLD_LAZY | RTLD_NOLOAD);

    if (!library) {
        return NULL;
    }
    find_function* find = dlsym(library, "mlx5dv_get_data_direct_sysfs_path");
    register_dma_buf* register_mr = dlsym(library, "mlx5dv_reg_dmabuf_mr");
    char path[PATH_MAX];
    struct ibv_mr* mr = NULL;

    if (find && register_mr && !find(pd->context, path, sizeof(path))) {
        const struct gpu_export exported = export_gpu_range(address, length, GPU_MAPPING_PCIE);

        if (exported.descriptor >= 0) {
            /* A Data Direct region must start at a page boundary. */
            mr = register_mr(pd, 0, exported.offset + length, iova - exported.offset, exported.descriptor, access,
                             ACCESS_DATA_DIRECT);
            close(exported.descriptor);
        }
    }
    if (mr) {
        mr->length = length;
    }
    dlclose(library);
    return mr;
}
