# SPDX-License-Identifier: GPL-2.0 OR MIT
KVER ?= $(shell uname -r)
KDIR ?= /lib/modules/$(KVER)/build
export PEERMEM_CHECK ?= peermem-check
VERSION_TEXT := $(shell sed -n 's/^PACKAGE_VERSION="\(.*\)"/\1/p' ../dkms.conf)

.PHONY: module clean

# Without both providers the first step stops the build and says why: there is no stub.
module:
	"$$PEERMEM_CHECK" symbols --kernel $(KVER) --write-build-inputs generated
	$(MAKE) -C $(KDIR) M=$(CURDIR) PEERMEM_VERSION=$(VERSION_TEXT) \
		KBUILD_EXTRA_SYMBOLS=$(CURDIR)/generated/providers.symvers modules
	if grep -q GPU_DRIVER_IS_PROPRIETARY generated/providers.h; then \
		sh check-imports nvidia_peermem.ko $(KDIR)/Module.symvers; fi

clean:
	$(MAKE) -C $(KDIR) M=$(CURDIR) clean
	rm -rf generated
