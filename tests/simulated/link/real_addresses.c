/* Preloaded before the fakes, so that a machine with a network namespace lists its real interfaces. */

#include <dlfcn.h>
#include <ifaddrs.h>

static void* from_libc(const char* name) {
    return dlsym(dlopen("libc.so.6", RTLD_LAZY), name);
}

int getifaddrs(struct ifaddrs** first) {
    return ((int (*)(struct ifaddrs**))from_libc("getifaddrs"))(first);
}

void freeifaddrs(struct ifaddrs* first) {
    ((void (*)(struct ifaddrs*))from_libc("freeifaddrs"))(first);
}
