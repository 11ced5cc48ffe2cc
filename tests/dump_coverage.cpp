// For `make coverage`. The worker ends with _exit, which would discard its counters, so the linker sends it here.

extern "C" {
void __gcov_dump();
[[noreturn]] void __real__exit(int status);

[[noreturn]] void __wrap__exit(int status) {
    __gcov_dump();
    __real__exit(status);
}
}
