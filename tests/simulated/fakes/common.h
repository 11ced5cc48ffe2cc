/* What the simulated libraries share. They take the machine from /sys, and its faults from /sys/simulated. */
#pragma once

#include <infiniband/verbs.h>
#include <stdbool.h>

/* Adds a line to the file that SIMULATED_CALLS names. */
__attribute__((format(printf, 1, 2))) void note(const char* format, ...);
#define NOTE_CALL() note("%s", __func__)

enum { TEXT_SIZE = 8192 };
/* The file's text without its last newline, or an empty one. Valid until this thread's next call. */
__attribute__((format(printf, 1, 2))) char* read_text(const char* format, ...);
long setting(const struct ibv_context* context, const char* name);
void wait_ms(long milliseconds);

/* The ordinal of the GPU that owns the address, or -1. */
int gpu_at(uintptr_t address);

/* A kernel of NCCL's never ends. */
extern bool stream_is_stuck;

/* The content of a simulated dma-buf. */
struct exported_range {
    uintptr_t address;
    size_t size;
    int gpu;
    bool is_mapped_for_pcie;
};

/* `address` is where the bytes are, and `iova` what requests call it. */
struct ibv_mr* add_region(struct ibv_pd* pd, uintptr_t address, size_t length, uint64_t iova, const char* kind);
struct ibv_mr* add_dma_buf_region(struct ibv_pd* pd, uint64_t offset, size_t length, uint64_t iova, int descriptor,
                                  bool data_direct);
/* Zero, or the errno of connecting. */
int check_route(struct ibv_context* context, const struct ibv_ah_attr* route);
/* The member of a bond that the next queue pair gets. */
int next_bond_member(struct ibv_context* context);
void set_queue_operations(struct ibv_context_ops* operations);
