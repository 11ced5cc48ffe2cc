# SPDX-License-Identifier: GPL-2.0 OR MIT
KVER ?= $(shell uname -r)
KDIR ?= /lib/modules/$(KVER)/build
export PEERMEM_CHECK ?= peermem-check
VERSION_TEXT := $(shell sed -n 's/^PACKAGE_VERSION="\(.*\)"/\1/p' ../dkms.conf)

.PHONY: module confirm-interface clean

# Without both providers the first step stops the build and says why: there is no stub.
module:
	"$$PEERMEM_CHECK" symbols --kernel $(KVER) --write-build-inputs generated
	$(MAKE) -C $(KDIR) M=$(CURDIR) PEERMEM_VERSION=$(VERSION_TEXT) \
		KBUILD_EXTRA_SYMBOLS=$(CURDIR)/generated/providers.symvers modules
	if grep -q GPU_INTERFACE_IS_UNKNOWN generated/providers.h; then \
		$(MAKE) confirm-interface || { rm nvidia_peermem.ko; exit 1; }; fi
	if grep -q GPU_DRIVER_IS_PROPRIETARY generated/providers.h; then \
		sh check-imports nvidia_peermem.ko $(KDIR)/Module.symvers; fi

# The probe's own errors go to a file, so that the log ends with the reason that matters.
confirm-interface:
	rm -f probe/Module.symvers
	$(MAKE) -C $(KDIR) M=$(CURDIR)/probe modules >generated/probe.log 2>&1 || true
	sh probe/compare generated/providers.symvers probe/Module.symvers

clean:
	$(MAKE) -C $(KDIR) M=$(CURDIR) clean
	rm -rf generated
