# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Each folder NAME/ is the program weft-NAME. Its file "libs", if it has one,
# holds the libraries to link with. Its file "needs" names pkg-config packages
# that it also links with, and without which it is left out.

O ?= ../build/tools
PREFIX ?= /usr
BINDIR ?= $(PREFIX)/bin
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config

flags := -std=gnu11 -D_GNU_SOURCE -pthread -Wall -Wextra -Werror -I../include
# $(call packages,NAME,OPTION): pkg-config's answer, if NAME has needs.
packages = $(if $(wildcard $(1)/needs),$(shell $(PKG_CONFIG) $(2) $(file <$(1)/needs)))

folders := $(sort $(patsubst %/,%,$(dir $(wildcard */*.c))))
left_out := $(foreach needs,$(wildcard */needs),$(shell \
	$(PKG_CONFIG) --exists $(file <$(needs)) 2>/dev/null || dirname $(needs)))
names := $(filter-out $(left_out),$(folders))
sources := $(wildcard $(names:%=%/*.c))
programs := $(names:%=$(O)/weft-%)
objects := $(sources:%.c=$(O)/%.o)

all: $(programs)
	@$(foreach name,$(left_out),echo \
		"weft-$(name) was left out: it needs $(file <$(name)/needs)";)

$(O)/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(CC) $(flags) $(call packages,$(*D),--cflags) $(CPPFLAGS) $(CFLAGS) \
		-MMD -MP -c -o $@ $<

$(foreach name,$(names),$(eval \
	$(O)/weft-$(name): $(filter $(O)/$(name)/%,$(objects)) \
		$(wildcard $(name)/libs $(name)/needs)))

$(programs): $(O)/weft-%:
	$(CC) -pthread $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.o,$^) \
		$(file <$*/libs) $(call packages,$*,--libs)

install: all
	install -D -t $(DESTDIR)$(BINDIR) $(programs)

uninstall:
	$(RM) $(folders:%=$(DESTDIR)$(BINDIR)/weft-%)

clean:
	$(RM) $(programs) $(objects) $(objects:.o=.d)

.PHONY: all install uninstall clean
.DELETE_ON_ERROR:

-include $(objects:.o=.d)
