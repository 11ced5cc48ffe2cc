// SPDX-License-Identifier: MIT
/*
 * Debian's kernel cannot read Ubuntu's table of symbol versions. Every process of such a guest preloads this, which
 * turns the table into mainline's on its way into the kernel. The CRCs stay, so the kernel still compares them.
 */
#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

struct mainline_record {
    uint64_t crc;
    char name[56];
};

static long real_syscall(long number, const long* arguments) {
    long (*call)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");

    return call(number, arguments[0], arguments[1], arguments[2], arguments[3], arguments[4], arguments[5]);
}

/* libkmod then reads the file itself, and calls init_module(). */
long syscall(long number, ...) {
    long arguments[6];
    va_list list;

    va_start(list, number);
    for (int i = 0; i < 6; i++) {
        arguments[i] = va_arg(list, long);
    }
    va_end(list);
    if (number == SYS_finit_module) {
        errno = ENOSYS;
        return -1;
    }
    return real_syscall(number, arguments);
}

static Elf64_Shdr* find_versions(char* image) {
    const Elf64_Ehdr* header = (const Elf64_Ehdr*)image;
    Elf64_Shdr* sections = (Elf64_Shdr*)(image + header->e_shoff);

    for (int i = 0; i < header->e_shnum; i++) {
        if (strcmp(image + sections[header->e_shstrndx].sh_offset + sections[i].sh_name, "__versions") == 0) {
            return &sections[i];
        }
    }
    return NULL;
}

long init_module(const void* original, unsigned long size, const char* parameters) {
    enum { MAX_RECORDS = 2048 };
    char* image = calloc(1, size + (MAX_RECORDS + 1) * sizeof(struct mainline_record));
    Elf64_Shdr* table = find_versions(memcpy(image, original, size));

    if (table && table->sh_size % sizeof(struct mainline_record) != 0) {
        const char* record = image + table->sh_offset;
        uint32_t head[2];

        size = table->sh_offset = (size + 7) / 8 * 8;
        for (; memcpy(head, record, sizeof(head)), head[0] != 0; record += head[0]) {
            struct mainline_record* converted = (struct mainline_record*)(image + size);

            converted->crc = head[1];
            strncpy(converted->name, record + sizeof(head), sizeof(converted->name) - 1);
            size += sizeof(*converted);
        }
        table->sh_size = size - table->sh_offset;
    }
    long result = real_syscall(SYS_init_module, (long[6]){(long)image, (long)size, (long)parameters});
    free(image);
    return result;
}
