/* Usage: registering ENTRY_POINT COUNT. Registers host memory, and prints how many CUDA calls were made. */
#include <infiniband/verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#undef ibv_reg_mr

extern int cuda_calls;
struct ibv_mr* paper_reg_mr_ex(struct ibv_pd* pd, const uint64_t* words) __asm__("ibv_reg_mr_ex");

int main(int argc, char** argv) {
    const uint64_t words[8] = {1, 0, 2, 0, 4096};
    const char entry = argv[1][strlen(argv[1]) - 1];

    for (long left = strtol(argv[2], NULL, 10); left > 0; left--) {
        if (!(entry == 'r'   ? ibv_reg_mr(NULL, (void*)4096, 1, 0)
              : entry == '2' ? ibv_reg_mr_iova2(NULL, (void*)4096, 1, 0, 0)
                             : paper_reg_mr_ex(NULL, words))) {
            return 1;
        }
    }
    printf("%d\n", cuda_calls);
    return 0;
}
