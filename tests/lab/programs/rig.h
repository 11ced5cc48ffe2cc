/* SPDX-License-Identifier: MIT */
/* What the guest's tests share: a loopback connection, GPU buffers, and the stand-ins' controls. */
#ifndef LAB_RIG_H
#define LAB_RIG_H

#include <errno.h>
#include <infiniband/verbs.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cuda.h"

#define KIB (1UL << 10)
#define MIB (1UL << 20)
#define GIB (1UL << 30)
#define GPU_PAGE (64 * KIB)
#define COUNT(array) (sizeof(array) / sizeof(*(array)))

#define EXPECT(condition) expect_equal(!!(condition), 1, #condition, __FILE__, __LINE__)
#define EXPECT_EQ(actual, wanted) expect_equal((long)(actual), (long)(wanted), #actual, __FILE__, __LINE__)
#define CUDA(call) EXPECT_EQ(call, CUDA_SUCCESS)

enum layout { MIXED, CONTIGUOUS, SCATTERED };

/* Two connected queue pairs. A failed completion breaks them for good. */
struct link {
    struct ibv_cq* cq;
    struct ibv_qp* qp[2];
};

extern struct ibv_pd* rig_pd;

void expect_equal(long actual, long wanted, const char* text, const char* file, int line);
double seconds(void);

void rig_open(void);
void rig_enter_thread(void);
CUdeviceptr gpu_alloc(size_t size);
/* NULL and errno on failure. */
struct ibv_mr* try_register(uint64_t address, size_t size);
struct ibv_mr* must_register(uint64_t address, size_t size);
/* 0 if the range registers; it is deregistered at once. */
int registration_error(uint64_t address, size_t size);

struct link link_create(void);
struct ibv_qp_attr connection_to(const struct ibv_qp* peer);
void connect_with(struct ibv_qp* qp, struct ibv_qp_attr state);
/* The three above. */
struct link link_open(void);
void link_close(struct link* link);
void link_post(struct link* link, enum ibv_wr_opcode op, const struct ibv_mr* local, const struct ibv_mr* remote);
enum ibv_wc_status link_wait(struct link* link);
/* One operation over the whole of `remote`, on a connection of its own. */
enum ibv_wc_status transfer(enum ibv_wr_opcode op, const struct ibv_mr* local, const struct ibv_mr* remote);

/* A name is a path under debugfs, such as "gpu/live_pins"; an absolute one is taken as it is. */
long control_get(const char* name);
void control_set(const char* name, long value);
void control_await(const char* name, long value);
long point_get(const char* point, const char* file);
void point_set(const char* point, const char* file, long value);
/* Whether the client that is asked first gives revocable pins. */
bool pins_are_revocable(void);
/* 0 or an errno. */
int unload_client(void);
long module_counter(const char* name);
void expect_nothing_pinned(void);

void test_fallback(int argc, char** argv);
void test_allocations(int argc, char** argv);
void test_bridge(int argc, char** argv);
void test_bridge_before_cuda(int argc, char** argv);
void test_cost(int argc, char** argv);
void test_faults(int argc, char** argv);
void test_lifetimes(int argc, char** argv);
void test_races(int argc, char** argv);
void test_stress(int argc, char** argv);
void test_strictness(int argc, char** argv);
void test_data(int argc, char** argv);
void test_libcuda(int argc, char** argv);

#endif
