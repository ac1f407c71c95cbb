# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The libibverbs provider: all, install, uninstall and clean.
#
#   O             the build folder
#   DESTDIR       a root to install under
#   IBVERBS       the libibverbs.so.1 to build for
#   PROVIDER_DIR  where that library looks for providers
#   DRIVER_DIR    where it looks for driver files

O ?= build
CFLAGS ?= -O2 -g
IBVERBS ?= $(shell $(CC) -print-file-name=libibverbs.so.1)
library := $(realpath $(IBVERBS))
PROVIDER_DIR ?= $(dir $(library))libibverbs
DRIVER_DIR ?= /etc/libibverbs.d

# The file is libibverbs.so.1.MINOR.RELEASE.PATCH.
release := $(word 5,$(subst ., ,$(notdir $(library))))
oldest_release := 39
newest_release := 65

# libibverbs loads the name that has its private ABI's number. One binary
# answers to every number in rdma_core.c, so it outlives an upgrade.
provider := libweft-rdmav34.so
aliases := $(foreach abi,57 59 64 65,libweft-rdmav$(abi).so)

flags := -std=gnu11 -D_GNU_SOURCE -I../include -Wall -Wextra -Werror \
	-Wmissing-prototypes -Wshadow $(CPPFLAGS) $(CFLAGS)
objects := $(patsubst %.c,$(O)/%.o,$(sort $(wildcard *.c)))

# $(call refuse,TEXT)
refuse = { echo "weft: $(strip $(1))" >&2; exit 1; }
# $(call compiles,HEADER)
compiles = $(CC) $(flags) -E -include $(1) -x c /dev/null >/dev/null 2>&1
# $(call link_aliases,FOLDER)
link_aliases = for name in $(aliases); do \
	ln -sf $(provider) "$(1)/$$name" || exit; done

all: $(O)/$(provider)

prerequisites:
	@command -v $(firstword $(CC)) >/dev/null || $(call refuse, \
		the C compiler $(firstword $(CC)) is missing: install gcc)
	@$(call compiles,rdma/ib_user_verbs.h) || $(call refuse, \
		the kernel's user headers are missing: \
		install linux-libc-dev or kernel-headers)
	@test -n "$(library)" && $(call compiles,infiniband/verbs.h) || \
		$(call refuse,libibverbs or its headers are missing: \
		install libibverbs-dev or rdma-core-devel)
	@{ test "$(release)" -ge $(oldest_release) && \
		test "$(release)" -le $(newest_release); } 2>/dev/null || \
		$(call refuse,the provider knows rdma-core $(oldest_release) to \
		$(newest_release) but $(library) is from \
		$(if $(release),release $(release),an unknown release))
	@mkdir -p $(O)

$(O)/%.o: %.c Makefile | prerequisites
	$(CC) $(flags) -fPIC -fvisibility=hidden -MMD -MP -c -o $@ $<

$(O)/$(provider): $(objects)
	$(CC) $(flags) $(LDFLAGS) -shared -Wl,-z,defs -o $@ $^ $(library) -ldl
	@$(call link_aliases,$(O))

install: all
	install -D -m 644 $(O)/$(provider) "$(DESTDIR)$(PROVIDER_DIR)/$(provider)"
	$(call link_aliases,$(DESTDIR)$(PROVIDER_DIR))
	install -D -m 644 weft.driver "$(DESTDIR)$(DRIVER_DIR)/weft.driver"

uninstall:
	rm -f $(foreach name,$(provider) $(aliases), \
		"$(DESTDIR)$(PROVIDER_DIR)/$(name)")
	rm -f "$(DESTDIR)$(DRIVER_DIR)/weft.driver"

clean:
	rm -f $(objects) $(objects:.o=.d) \
		$(addprefix $(O)/,$(provider) $(aliases))

.PHONY: all prerequisites install uninstall clean
.DELETE_ON_ERROR:

-include $(objects:.o=.d)
