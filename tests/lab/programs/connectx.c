// SPDX-License-Identifier: MIT
/* Usage: connectx [-ADAPTER] NAME [VALUE]. Reads or writes a switch or counter of the ConnectX model. */
#include <fcntl.h>
#include <glob.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "connectx_controls.h"

#define NAME(name, text) text,
static const char* const names[] = {CONNECTX_SWITCHES(NAME) CONNECTX_COUNTERS(NAME)};

/* Adapters count from 0 in the order of their PCI addresses, with or without a driver. */
static int open_configuration(long adapter) {
    enum { MELLANOX = 0x15b3, CLASS_OFFSET = 11, NETWORK = 2 };
    glob_t found = {0};
    int result = -1;

    glob("/sys/bus/pci/devices/*/config", 0, NULL, &found);
    for (size_t i = 0; result < 0 && i < found.gl_pathc; i++) {
        uint8_t header[CLASS_OFFSET + 1];
        int file = open(found.gl_pathv[i], O_RDWR | O_CLOEXEC);

        if (read(file, header, sizeof(header)) == sizeof(header) && (header[1] << 8 | header[0]) == MELLANOX &&
            header[CLASS_OFFSET] == NETWORK && adapter-- == 0) {
            result = file;
        } else {
            close(file);
        }
    }
    globfree(&found);
    return result;
}

static int access_control(int file, int control, const char* text) {
    off_t offset = CONNECTX_CONTROLS_OFFSET + control * (off_t)sizeof(uint32_t);
    uint32_t value = text ? strtoul(text, NULL, 10) : 0;

    if (text) {
        return control >= SWITCH_COUNT || pwrite(file, &value, sizeof(value), offset) != sizeof(value);
    }
    return pread(file, &value, sizeof(value), offset) != sizeof(value) || printf("%u\n", value) < 0;
}

int main(int argc, char** argv) {
    char** words = argv + 1;
    long adapter = words[0] && words[0][0] == '-' ? strtol(*words++ + 1, NULL, 10) : 0;
    int file = open_configuration(adapter);

    for (int control = 0; file >= 0 && words[0] && control < CONTROL_COUNT; control++) {
        if (strcmp(words[0], names[control]) == 0) {
            return access_control(file, control, words[1]);
        }
    }
    fputs("Usage, as root in a guest that has the model: connectx [-ADAPTER] NAME [VALUE]\nNames:", stderr);
    for (int control = 0; control < CONTROL_COUNT; control++) {
        fprintf(stderr, " %s", names[control]);
    }
    fputc('\n', stderr);
    return 2;
}
