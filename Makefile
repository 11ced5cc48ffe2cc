VERSION := $(shell sed -n 's/^PACKAGE_VERSION="\(.*\)"/\1/p' dkms.conf)
BUILD ?= build
PREFIX ?= /usr/local
JOBS ?= $(shell nproc)

CXXFLAGS ?= -O2 -g
WARNINGS = -Wall -Wextra -Wconversion -Wshadow $(WERROR)
PROJECT_FLAGS = -std=c++20 -Iuserspace -DFMT_HEADER_ONLY -DPEERMEM_VERSION='"$(VERSION)"'
TOOL_LIBS = -lkmod -lelf -llzma -lzstd -lz
WORKER_LIBS = -libverbs -ldl

objects_of = $(patsubst %.cpp,$(BUILD)/obj/%.o,$(wildcard $(1)))
CORE = $(call objects_of,$(foreach part,os machine rules install transfer report,userspace/$(part)/*.cpp))

.PHONY: all install deb portable setup demo clean
.DELETE_ON_ERROR:

all: $(BUILD)/peermem-check $(BUILD)/peermem-worker

$(BUILD)/obj/%.o: %.cpp dkms.conf
	@mkdir -p $(@D)
	$(CXX) $(PROJECT_FLAGS) $(WARNINGS) $(CPPFLAGS) $(CXXFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/libcore.a: $(CORE)
	rm -f $@
	$(AR) qcs $@ $^

# The old kind of search path also serves the libraries' own libraries.
$(BUILD)/portable/peermem-check: SEARCH_PATH = -Wl,--disable-new-dtags,-rpath,'$$ORIGIN/lib'
$(BUILD)/peermem-check $(BUILD)/portable/peermem-check: $(call objects_of,userspace/cli/*.cpp) $(BUILD)/libcore.a
	@mkdir -p $(@D)
	$(CXX) $(CXXFLAGS) $(LDFLAGS) $(SEARCH_PATH) -o $@ $^ $(TOOL_LIBS)

$(BUILD)/peermem-worker: $(call objects_of,userspace/transfer/worker/*.cpp) $(BUILD)/libcore.a
	$(CXX) $(CXXFLAGS) $(LDFLAGS) -o $@ $^ $(WORKER_LIBS)

$(BUILD)/peermem-check.8: packaging/peermem-check.8.scd
	@mkdir -p $(@D)
	scdoc <$< >$@

install_template = sed 's|@BINDIR@|$(PREFIX)/bin|g' packaging/$(2) | install -D -m$(1) /dev/stdin $(DESTDIR)$(3)

# DKMS looks for source in /usr/src, and modprobe for rules in /lib, whatever the prefix.
SOURCE_DIR = $(DESTDIR)/usr/src/peermem-$(VERSION)
install: all $(BUILD)/peermem-check.8
	install -D -t $(DESTDIR)$(PREFIX)/bin $(BUILD)/peermem-check
	install -D -t $(DESTDIR)$(PREFIX)/libexec/peermem $(BUILD)/peermem-worker
	install -D -m644 -t $(DESTDIR)$(PREFIX)/share/man/man8 $(BUILD)/peermem-check.8
	install -D -m644 -t $(SOURCE_DIR) dkms.conf
	install -D -m644 -t $(SOURCE_DIR)/kmod kmod/Makefile kmod/Kbuild $(filter-out %.mod.c,$(wildcard kmod/*.[ch]))
	install -D -t $(SOURCE_DIR)/kmod kmod/check-imports
	install -D -m644 -t $(SOURCE_DIR)/kmod/abi kmod/abi/*.h
	$(call install_template,644,modprobe.conf,/lib/modprobe.d/peermem.conf)

deb:
	scripts/install-deps build deb
	packaging/build-debs $(BUILD) $(DEB_OPTIONS)

portable:
	scripts/install-deps build
	$(MAKE) -j$(JOBS) all $(BUILD)/portable/peermem-check
	packaging/build-portable $(BUILD) $(VERSION)

SUDO = $(if $(filter 0,$(shell id -u)),,sudo)
setup: deb
	$(SUDO) apt-get install -y --reinstall $(abspath $(BUILD))/deb/peermem-check_*.deb $(abspath $(BUILD))/deb/peermem-dkms_*.deb
	$(SUDO) /usr/bin/peermem-check

demo:
	@scripts/install-deps lab
	@tests/lab/demo

clean:
	rm -rf $(BUILD)

-include tests/tests.mk
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
