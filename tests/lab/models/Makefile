# Built in the lab's QEMU layer, which has the headers of Debian's QEMU and the kernel's mlx5_ifc.h.
CFLAGS = -O2 -g -std=gnu11 -Wall -Wextra -Wshadow -Wno-unused-parameter -Werror -fPIC -fvisibility=hidden $(INCLUDES)
INCLUDES = -D_GNU_SOURCE -I$(CURDIR)/config -I$(CURDIR)/../standins/common -isystem /lab/qemu/include -isystem /lab/mlx5 \
	$(patsubst -I%,-isystem %,$(shell pkg-config --cflags glib-2.0))

.PHONY: all
all: models.so clock_rate

models.so: $(patsubst %.c,%.o,gpu.c pcie.c $(wildcard connectx/*.c))
	$(CC) -shared -o $@ $^

.PHONY: includes
includes:
	@echo $(INCLUDES)
