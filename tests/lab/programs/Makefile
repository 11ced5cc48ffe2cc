CFLAGS = -O2 -g -Wall -Wextra -Wno-unused-parameter -Werror -D_GNU_SOURCE -pthread \
	-I../standins/common -I../standins/libcuda
LIBDIR = /usr/lib/$(shell $(CC) -print-multiarch)

libcuda.so.1: $(wildcard ../standins/libcuda/*.c)
	$(CC) $(CFLAGS) -shared -fPIC -fvisibility=hidden -Wl,-soname,$@ -Wl,-Bsymbolic -o $@ $^

liblab-verbs.so: ../standins/verbs/dma_buf.c
	$(CC) $(CFLAGS) -shared -fPIC -o $@ $^

mr-test: $(patsubst %.c,%.o,$(filter-out connectx.c,$(wildcard *.c))) libcuda.so.1
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -libverbs

.PHONY: install
install: libcuda.so.1 liblab-verbs.so mr-test connectx
	install -D libcuda.so.1 $(DESTDIR)$(LIBDIR)/libcuda.so.1
	ln -sf libcuda.so.1 $(DESTDIR)$(LIBDIR)/libcuda.so
	install -D -t $(DESTDIR)/usr/local/bin mr-test connectx
	install -D liblab-verbs.so $(DESTDIR)$(LIBDIR)/liblab-verbs.so
	mkdir -p $(DESTDIR)/etc
	echo $(LIBDIR)/liblab-verbs.so >$(DESTDIR)/etc/ld.so.preload
