# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

KDIR ?= /lib/modules/$(shell uname -r)/build
O ?= build
PREFIX ?= /usr
BINDIR ?= $(PREFIX)/bin
UDEV_DIR ?= /usr/lib/udev/rules.d
UNIT_DIR ?= /usr/lib/systemd/system

out := $(abspath $(O))
parts := kmod lib tools
guest_commands := demo test test-long fuzz soak bench profile lint
goals := $(or $(MAKECMDGOALS),all)
wanted_parts := $(if $(filter all install,$(goals)),$(parts),$(goals:install-%=%))
version = $(shell sed -n '1s/.*(\(.*\)).*/\1/p' scripts/packaging/debian/changelog)

# Debian's kernel.release is not what "uname -r" prints; this header always is.
release_header = $(wildcard $(KDIR)/include/generated/utsrelease.h)
release = $(shell $(if $(release_header),cut -s -d'"' -f2 $(release_header),uname -r))
kmod_out = $(out)/$(release)
module_dir = $(DESTDIR)/lib/modules/$(release)/updates
depmod = $(if $(DESTDIR),,depmod $(release))

MAKEFLAGS += --no-print-directory
# Kbuild has a meaning of its own for O.
MAKEOVERRIDES := $(filter-out O=%,$(MAKEOVERRIDES))
unexport O

all: $(parts)
install: $(addprefix install-,$(parts) hook)
uninstall: $(addprefix uninstall-,$(parts) hook)

$(parts) install-hook: prerequisites
prerequisites:
	@KDIR="$(KDIR)" CC="$(CC)" CFLAGS="$(CPPFLAGS) $(CFLAGS)" \
		scripts/packaging/prerequisites $(wanted_parts)

# Kbuild writes beside its sources, so each kernel gets a tree of links to them.
kmod:
	@mkdir -p $(kmod_out)
	@find $(kmod_out) -xtype l -delete
	@cp -rsf $(CURDIR)/kmod $(CURDIR)/include $(kmod_out)
	@scripts/cxgb3-headers "$(KDIR)" $(release) $(kmod_out)/cxgb3 $(CXGB3)
	$(MAKE) -C $(KDIR) M=$(kmod_out)/kmod modules

install-kmod: kmod
	install -D -m 644 -t $(module_dir) $$(find $(kmod_out)/kmod -name '*.ko')
	$(depmod)

uninstall-kmod:
	rm -f $(module_dir)/weft.ko $(module_dir)/weft_*.ko
	[ ! -d $(module_dir) ] || rmdir --ignore-fail-on-non-empty $(module_dir)
	$(depmod)

lib tools:
	$(MAKE) -C $@ O=$(out)/$@

install-lib install-tools: install-%: %
	$(MAKE) -C $* O=$(out)/$* install

uninstall-lib uninstall-tools: uninstall-%:
	$(MAKE) -C $* O=$(out)/$* uninstall

install-hook:
	install -D -m 644 -t $(DESTDIR)$(UDEV_DIR) scripts/packaging/90-weft.rules
	sed 's|@BINDIR@|$(BINDIR)|' scripts/packaging/weft@.service.in | \
		install -D -m 644 /dev/stdin $(DESTDIR)$(UNIT_DIR)/weft@.service

uninstall-hook:
	rm -f $(DESTDIR)$(UDEV_DIR)/90-weft.rules $(DESTDIR)$(UNIT_DIR)/weft@.service

dist:
	@scripts/packaging/make-dist weft-$(version) $(out)

deb: dist
	@scripts/packaging/make-deb weft-$(version) $(out)

clean:
	rm -rf $(addprefix $(out)/,lib tools weft-*.tar.gz weft*.deb) selftests/build \
		$(patsubst %/kmod/Kbuild,%,$(wildcard $(out)/[0-9]*/kmod/Kbuild))

$(guest_commands):
	@scripts/vm/run $@

# Through the environment and unexpanded, so that its quotes and $ survive.
unexport CMD
shell: export weft_command := $(value CMD)
shell:
	@scripts/vm/run shell $${weft_command:+-c "$$weft_command"}

test-provider:
	@scripts/test-provider

format:
	@scripts/vm/run format $(FILES)

help:
	@echo 'On this machine, with no guest and no network:'
	@echo '  make            build the module, provider and tools [KDIR=dir] [O=dir] [CXGB3=dir]'
	@echo '  make install    install them, a udev rule and a systemd unit [KDIR=dir] [DESTDIR=dir]'
	@echo '  make uninstall  remove them again'
	@echo '  make deb        build the packages weft and weft-dkms [O=dir]'
	@echo '  make dist       pack the source as a tarball [O=dir]'
	@echo '  make clean      remove what make built'
	@echo 'In a guest, which is set up on first use (needs root or sudo):'
	@echo '  make demo       add two links, and show rping and a bandwidth test'
	@echo '  make test       unit tests, and selftests on a debug kernel [TESTS="name..."] [CAPTURES=dir]'
	@echo '  make test-long  all tests and platforms, the soak and the fuzzers [TESTS="name..."]'
	@echo '  make test-provider  the provider under each rdma-core on offer (needs micromamba)'
	@echo '  make fuzz       the fuzzers [MINUTES=20]'
	@echo '  make soak       traffic, churn and faults on a debug kernel [MINUTES=20] [SEED=1]'
	@echo '  make bench      cost per message for weft, siw, rxe and TCP [CASES="glob..."]'
	@echo '  make profile    a perf report for one case [CASES=case] [DRIVERS=column]'
	@echo '  make shell      a prompt, or one command [CMD="command"]'
	@echo '  make lint       style and static checks'
	@echo '  make format     apply clang-format [FILES="file..."]'
	@echo 'Guests take KERNEL=uml|uml-plain|6.1|6.12|7.3|rt|debug|cloud|arm64|arm64-16k|i386, CPUS=n and ICOUNT=1; see scripts/vm/run help.'

.PHONY: all install uninstall clean shell format help $(guest_commands) $(parts) \
	prerequisites dist deb test-provider \
	$(foreach part,$(parts) hook,install-$(part) uninstall-$(part))
