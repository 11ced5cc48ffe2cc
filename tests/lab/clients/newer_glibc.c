// SPDX-License-Identifier: MIT
/* Debian's newer NCCL archives were built against glibc 2.38, which gave these functions new names. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define CONVERSION(type, name)                                     \
    type __isoc23_##name(const char* text, char** end, int base) { \
        return name(text, end, base);                              \
    }
#define SCAN(source_type, name)                                        \
    int __isoc23_##name(source_type source, const char* format, ...) { \
        va_list arguments;                                             \
        va_start(arguments, format);                                   \
        int count = v##name(source, format, arguments);                \
        va_end(arguments);                                             \
        return count;                                                  \
    }

CONVERSION(long, strtol)
CONVERSION(long long, strtoll)
CONVERSION(unsigned long, strtoul)
CONVERSION(unsigned long long, strtoull)
SCAN(const char*, sscanf)
SCAN(FILE*, fscanf)
