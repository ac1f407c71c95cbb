# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Each folder NAME/ is the program weft-NAME, and ctl/ is weftctl.
# Its file "libs", if it has one,
# holds the libraries to link with. Its file "needs" names pkg-config packages
# that it also links with, and without which it is left out.

O ?= ../build/tools
PREFIX ?= /usr
BINDIR ?= $(PREFIX)/bin
MANDIR ?= $(PREFIX)/share/man
COMPLETIONDIR ?= $(PREFIX)/share/bash-completion/completions
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config

flags := -std=gnu11 -D_GNU_SOURCE -pthread -Wall -Wextra -Werror -I../include -I../kmod
# $(call program,NAMES)
program = $(patsubst weft-ctl,weftctl,$(1:%=weft-%))
# $(call packages,NAME,OPTION): pkg-config's answer, if NAME has needs.
packages = $(if $(wildcard $(1)/needs),$(shell $(PKG_CONFIG) $(2) $(file <$(1)/needs)))

folders := $(sort $(patsubst %/,%,$(dir $(wildcard */*.c))))
left_out := $(foreach needs,$(wildcard */needs),$(shell \
	$(PKG_CONFIG) --exists $(file <$(needs)) 2>/dev/null || dirname $(needs)))
names := $(filter-out $(left_out),$(folders))
sources := $(wildcard $(names:%=%/*.c))
programs := $(addprefix $(O)/,$(call program,$(names)))
# weftctl speaks MPA and checks settings with the module's own code.
borrowed := $(O)/ctl/start.o $(O)/ctl/syntax.o
objects := $(sources:%.c=$(O)/%.o) $(borrowed)

all: $(programs)
	@$(foreach name,$(left_out),echo \
		"weft-$(name) was left out: it needs $(file <$(name)/needs)";)

define compile
	@mkdir -p $(@D)
	$(CC) $(flags) $(call packages,$(notdir $(@D)),--cflags) $(CPPFLAGS) \
		$(CFLAGS) -MMD -MP -c -o $@ $<
endef

$(O)/%.o: %.c Makefile
	$(compile)

$(borrowed): $(O)/ctl/%.o: ../kmod/proto/%.c Makefile
	$(compile)

$(foreach name,$(names),$(eval \
	$(O)/$(call program,$(name)): $(filter $(O)/$(name)/%,$(objects)) \
		$(wildcard $(name)/libs $(name)/needs)))

$(programs): folder = $(patsubst -%,%,$(patsubst weft%,%,$(@F)))
$(programs):
	$(CC) -pthread $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.o,$^) \
		$(file <$(folder)/libs) $(call packages,$(folder),--libs)

install: all
	install -D -t $(DESTDIR)$(BINDIR) $(programs)
	install -D -m 644 -t $(DESTDIR)$(MANDIR)/man7 ctl/weft.7
	install -D -m 644 -t $(DESTDIR)$(MANDIR)/man8 ctl/weftctl.8
	install -D -m 644 ctl/completion $(DESTDIR)$(COMPLETIONDIR)/weftctl

uninstall:
	$(RM) $(addprefix $(DESTDIR)$(BINDIR)/,$(call program,$(folders))) \
		$(addprefix $(DESTDIR)$(MANDIR)/,man7/weft.7 man8/weftctl.8) \
		$(DESTDIR)$(COMPLETIONDIR)/weftctl

clean:
	$(RM) $(programs) $(objects) $(objects:.o=.d)

.PHONY: all install uninstall clean
.DELETE_ON_ERROR:

-include $(objects:.o=.d)
