# Builds into /opt/clients, where lab/clients.py has put the releases of UCX and NCCL.
CFLAGS = -O1 -Wall -Wextra -Wno-unused-parameter -Werror -D_GNU_SOURCE -pthread -fPIC \
	-I../standins/common -I../standins/libcuda
OPT = /opt/clients
LIB = $(OPT)/lib
UCX = $(firstword $(sort $(wildcard $(OPT)/ucx-*)))
ARCHIVES = $(wildcard $(OPT)/nccl-*/libnccl_static.a)
SHARED = $(wildcard $(OPT)/nccl-*/lib/libnccl.so)
RUNTIMES = $(addprefix $(LIB)/libcudart.so.,11.0 12 13)
# What `peermem-check nccl` looks up.
OPENED_AT_RUN_TIME = GetVersion GetUniqueId CommInitRank CommGetAsyncError AllReduce AllGather Send Recv GroupStart \
	GroupEnd

.PHONY: all
all: $(RUNTIMES) $(LIB)/libnvidia-ml.so.1 $(LIB)/libibverbs.so $(OPT)/ucx-exchange \
	$(ARCHIVES:libnccl_static.a=ranks) $(SHARED:lib/libnccl.so=ranks)

# Every import must exist, or UCX drops its CUDA support without a word. Those that we do not define refuse.
imports:
	{ nm -u $(ARCHIVES); nm -Du $(SHARED) $(OPT)/ucx-*/lib/ucx/*_cuda.so; } 2>/dev/null | \
		sed -n 's/^ *U \([^@]*\).*/\1/p' | grep -v RegisterLinkedBinary | sort -u >$@
refusals = sed -n 's/^$(1).*/__attribute__((weak, visibility("default"))) int &(void) { return $(2); }/p' imports >$@
driver_refusals.c: imports
	$(call refusals,cu[A-Z],801)
runtime_refusals.c: imports
	$(call refusals,_*cuda[A-Z],801)
nvml_refusals.c: imports
	$(call refusals,nvml[A-Z],3)

$(LIB)/libcuda.so.1: $(wildcard ../standins/libcuda/*.c) driver.c driver_refusals.c
	mkdir -p $(@D)
	$(CC) $(CFLAGS) -shared -fvisibility=hidden -Wl,-soname,$(@F),-Bsymbolic -o $@ $^

$(RUNTIMES): runtime.o runtime_refusals.o $(LIB)/libcuda.so.1
	$(CC) -shared -Wl,-soname,$(@F),--default-symver -o $@ $^

$(LIB)/libnvidia-ml.so.1: nvml.o nvml_refusals.o | $(LIB)/libcuda.so.1
	$(CC) -shared -Wl,-soname,$(@F) -o $@ $^

# NCCL looks ibv_reg_dmabuf_mr up on its own handle, which a preloaded library does not reach.
$(LIB)/libibverbs.so: ../standins/verbs/dma_buf.c | $(LIB)/libcuda.so.1
	echo 'IBVERBS_1.12 { ibv_reg_dmabuf_mr; };' >verbs.map
	$(CC) $(CFLAGS) -shared -Wl,--version-script=verbs.map,--no-as-needed -o $@ $< -l:libibverbs.so.1

$(OPT)/ucx-exchange: ucx_exchange.c $(LIB)/libcuda.so.1
	$(CC) $(CFLAGS) -isystem $(UCX)/include -Wl,--allow-shlib-undefined -o $@ $^ $(UCX)/lib/libucp.so

# The runtime goes in as an object, since a library would lose to the archive's weak stubs. This linker miscompiles
# the relaxations in newer objects.
%/ranks: %/libnccl_static.a nccl_ranks.o runtime.o runtime_refusals.o newer_glibc.o $(LIB)/libcuda.so.1
	$(CXX) -s -Wl,--no-relax -o $@ $(filter %.o,$^) $< $(LIB)/libcuda.so.1 -pthread
	$(CXX) -s -Wl,--no-relax,-Bsymbolic -shared -o $*/libnccl.so.2 $(filter-out nccl_ranks.o,$(filter %.o,$^)) \
		$(addprefix -unccl,$(OPENED_AT_RUN_TIME)) $< $(LIB)/libcuda.so.1 -pthread
	rm $<

%/ranks: %/lib/libnccl.so nccl_ranks.o $(RUNTIMES)
	$(CC) -Wl,--allow-shlib-undefined -o $@ nccl_ranks.o $<
