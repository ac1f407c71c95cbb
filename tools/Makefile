# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Each folder NAME/ is the program weft-NAME. Its file "libs", if it has one,
# holds the libraries to link with.

O ?= ../build/tools
PREFIX ?= /usr
BINDIR ?= $(PREFIX)/bin
CFLAGS ?= -O2 -g

flags := -std=gnu11 -D_GNU_SOURCE -pthread -Wall -Wextra -Werror -I../include
sources := $(wildcard */*.c)
names := $(sort $(patsubst %/,%,$(dir $(sources))))
programs := $(names:%=$(O)/weft-%)
objects := $(sources:%.c=$(O)/%.o)

all: $(programs)

$(O)/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(CC) $(flags) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(foreach name,$(names),$(eval \
	$(O)/weft-$(name): $(filter $(O)/$(name)/%,$(objects)) \
		$(wildcard $(name)/libs)))

$(programs): $(O)/weft-%:
	$(CC) -pthread $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.o,$^) \
		$(file <$*/libs)

install: all
	install -D -t $(DESTDIR)$(BINDIR) $(programs)

uninstall:
	$(RM) $(names:%=$(DESTDIR)$(BINDIR)/weft-%)

clean:
	$(RM) $(programs) $(objects) $(objects:.o=.d)

.PHONY: all install uninstall clean
.DELETE_ON_ERROR:

-include $(objects:.o=.d)
