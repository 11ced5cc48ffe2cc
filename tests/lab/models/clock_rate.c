// SPDX-License-Identifier: GPL-2.0
/* Prints the rate of the host's time-stamp counter in kHz. An emulated x86 CPU reads the same counter. */
#include <stdio.h>
#include <time.h>
#include <unistd.h>
#include <x86intrin.h>

struct reading {
    double ticks;
    double milliseconds;
};

/* Of several tries, the one that was interrupted least. */
static struct reading read_both_clocks(void) {
    struct reading best = {0, 0};
    unsigned long long shortest = ~0ULL;

    for (int try = 0; try < 100; try++) {
        struct timespec now;
        unsigned long long before = __rdtsc();

        clock_gettime(CLOCK_MONOTONIC, &now);
        unsigned long long taken = __rdtsc() - before;
        if (taken < shortest) {
            shortest = taken;
            best = (struct reading){(double)before, (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6};
        }
    }
    return best;
}

int main(void) {
    struct reading first = read_both_clocks();

    usleep(20000);
    struct reading last = read_both_clocks();
    return printf("%.0f\n", (last.ticks - first.ticks) / (last.milliseconds - first.milliseconds)) < 0;
}
