// SPDX-License-Identifier: MIT
/* mr-test NAME [ARGUMENT...]: runs one test against the peer-memory client that is loaded. */
#include "rig.h"

static const struct {
    const char* name;
    void (*run)(int argc, char** argv);
} tests[] = {
    {"allocations", test_allocations},
    {"cost", test_cost},
    {"fallback", test_fallback},
    {"faults", test_faults},
    {"lifetimes", test_lifetimes},
    {"races", test_races},
    {"stress", test_stress},
    {"strictness", test_strictness},
    {"data", test_data},
    {"libcuda", test_libcuda},
    {"bridge", test_bridge},
    {"bridge-before-cuda", test_bridge_before_cuda},
};

int main(int argc, char** argv) {
    for (size_t i = 0; argc > 1 && i < COUNT(tests); i++) {
        if (strcmp(argv[1], tests[i].name) == 0) {
            tests[i].run(argc - 2, argv + 2);
            printf("passed %s\n", tests[i].name);
            return 0;
        }
    }
    fputs("usage: mr-test NAME [ARGUMENT...]\n", stderr);
    return 2;
}
