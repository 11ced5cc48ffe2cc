/*
 * Opens the machine's libkmod at its first use. Every machine with modules has it, and a container without
 * /lib/modules then runs without it.
 */
#include <dlfcn.h>
#include <libkmod.h>
#include <stdio.h>
#include <unistd.h>

static void* find(const char* name) {
    enum { UNPROVEN = 3 };
    void* library = dlopen("libkmod.so.2", RTLD_NOW);
    void* function = library ? dlsym(library, name) : NULL;

    if (!function) {
        fprintf(stderr, "peermem-check: kernel modules cannot be examined: %s; install libkmod\n", dlerror());
        _exit(UNPROVEN);
    }
    return function;
}

#define REAL(name) ((__typeof__(name)*)find(#name))

struct kmod_ctx* kmod_new(const char* directory, const char* const* configuration) {
    return REAL(kmod_new)(directory, configuration);
}

struct kmod_ctx* kmod_unref(struct kmod_ctx* context) {
    return REAL(kmod_unref)(context);
}

void kmod_set_log_priority(struct kmod_ctx* context, int priority) {
    REAL(kmod_set_log_priority)(context, priority);
}

int kmod_module_new_from_lookup(struct kmod_ctx* context, const char* alias, struct kmod_list** list) {
    return REAL(kmod_module_new_from_lookup)(context, alias, list);
}

int kmod_module_new_from_name(struct kmod_ctx* context, const char* name, struct kmod_module** module) {
    return REAL(kmod_module_new_from_name)(context, name, module);
}

struct kmod_module* kmod_module_get_module(const struct kmod_list* entry) {
    return REAL(kmod_module_get_module)(entry);
}

const char* kmod_module_get_path(const struct kmod_module* module) {
    return REAL(kmod_module_get_path)(module);
}

const char* kmod_module_get_options(const struct kmod_module* module) {
    return REAL(kmod_module_get_options)(module);
}

int kmod_module_probe_insert_module(struct kmod_module* module, unsigned flags, const char* options,
                                    int (*install)(struct kmod_module*, const char*, void*), const void* data,
                                    void (*announce)(struct kmod_module*, bool, const char*)) {
    return REAL(kmod_module_probe_insert_module)(module, flags, options, install, data, announce);
}

int kmod_module_remove_module(struct kmod_module* module, unsigned flags) {
    return REAL(kmod_module_remove_module)(module, flags);
}

struct kmod_module* kmod_module_unref(struct kmod_module* module) {
    return REAL(kmod_module_unref)(module);
}

int kmod_module_unref_list(struct kmod_list* list) {
    return REAL(kmod_module_unref_list)(list);
}

struct kmod_config_iter* kmod_config_get_blacklists(const struct kmod_ctx* context) {
    return REAL(kmod_config_get_blacklists)(context);
}

struct kmod_config_iter* kmod_config_get_install_commands(const struct kmod_ctx* context) {
    return REAL(kmod_config_get_install_commands)(context);
}

struct kmod_config_iter* kmod_config_get_aliases(const struct kmod_ctx* context) {
    return REAL(kmod_config_get_aliases)(context);
}

bool kmod_config_iter_next(struct kmod_config_iter* list) {
    return REAL(kmod_config_iter_next)(list);
}

const char* kmod_config_iter_get_key(const struct kmod_config_iter* list) {
    return REAL(kmod_config_iter_get_key)(list);
}

const char* kmod_config_iter_get_value(const struct kmod_config_iter* list) {
    return REAL(kmod_config_iter_get_value)(list);
}

void kmod_config_iter_free_iter(struct kmod_config_iter* list) {
    REAL(kmod_config_iter_free_iter)(list);
}
