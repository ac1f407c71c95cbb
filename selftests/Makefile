# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Tests are found by wildcard, so adding one needs no change here:
#   NAME.sh, DIR/NAME.sh  a test
#   DIR/NAME.c            a program for tests, linked with DIR/lib/ and lib/
#   unit/NAME.c           a test of kmod/proto/, which needs no module
#   fuzz/NAME.c           a libFuzzer target for kmod/proto/, which needs clang
#   mpi/NAME.c            an MPI program, built as NAME.mpich and NAME.openmpi for
#                         each of the two that is installed
#   modules/NAME/         a kernel module, built where KDIR has headers. t3model
#                         also needs cxgb3's source in CXGB3
#
# make [OUTPUT=dir] [LIB_MK=linux/tools/testing/selftests/lib.mk] \
#      [all|fuzzers|run_tests|install INSTALL_PATH=dir|clean]

OUTPUT ?= $(or $(O),$(CURDIR)/build)
override OUTPUT := $(abspath $(OUTPUT))
LIB_MK ?= $(wildcard ../lib.mk)
KDIR ?= /lib/modules/$(shell uname -r)/build

CFLAGS ?= -O2 -g
FUZZ_CC ?= clang
flags = -std=gnu11 -D_GNU_SOURCE= -Wall -Wextra -MMD -MP -I. -I../include -I../kmod
sanitizers := -fsanitize=address,undefined -fno-sanitize-recover=all
# kselftest's runner preloads a library, which a shared ASan refuses.
sanitize := $(sanitizers) $(if $(findstring clang,$(CC)),,-static-libasan -static-libubsan)

unit_tests := $(basename $(wildcard unit/*.c))
fuzzers := $(basename $(wildcard fuzz/*.c))
programs := $(basename $(filter-out lib/% unit/% fuzz/% mpi/% build/%,$(wildcard */*.c)))
MPIS ?= $(suffix $(wildcard /usr/bin/mpicc.*))
mpi_programs := $(foreach mpi,$(MPIS),$(patsubst %.c,%$(mpi),$(wildcard mpi/*.c)))
scripts := $(wildcard *.sh)
more_scripts := $(wildcard */*.sh */settings)
proto := $(patsubst ../kmod/%.c,$(OUTPUT)/obj/unit/%.o,$(wildcard ../kmod/proto/*.c))
fuzzed_proto := $(proto:$(OUTPUT)/obj/unit/%=$(OUTPUT)/obj/fuzz/%)
modules := $(filter-out $(if $(and $(CXGB3),$(wildcard $(CXGB3)/sge.c)),,modules/t3model),\
	$(wildcard modules/*))

objects = $(patsubst %.c,$(OUTPUT)/obj/%.o,$(wildcard $(1)))

all: programs unit $(if $(wildcard $(KDIR)/Makefile),modules)
programs: $(addprefix $(OUTPUT)/,$(programs) $(mpi_programs))
unit: $(addprefix $(OUTPUT)/,$(unit_tests))
fuzzers: $(addprefix $(OUTPUT)/,$(fuzzers))
modules: $(modules)

$(OUTPUT)/obj/unit/% $(OUTPUT)/unit/%: private flags += $(sanitize)
$(OUTPUT)/obj/fuzz/% $(OUTPUT)/fuzz/%: private flags += $(sanitizers) -fsanitize=fuzzer
$(OUTPUT)/obj/fuzz/% $(OUTPUT)/fuzz/%: private override CC := $(FUZZ_CC)

# As in the kernel, the compiler has to leave the vector registers to its assembly.
$(OUTPUT)/%/copy_crc.o: private flags += $(if $(findstring x86_64,$(shell $(CC) -dumpmachine)),-mgeneral-regs-only)

define compile
	@mkdir -p $(@D)
	$(CC) $(flags) $(CFLAGS) -c -o $@ $<
endef

$(OUTPUT)/obj/%.o: %.c
	$(compile)

$(proto): $(OUTPUT)/obj/unit/%.o: ../kmod/%.c
	$(compile)

$(fuzzed_proto): $(OUTPUT)/obj/fuzz/%.o: ../kmod/%.c
	$(compile)

# An archive, so that a program takes only the helpers that it calls.
$(OUTPUT)/obj/lib.a: $(call objects,lib/*.c lib/*/*.c)
	@mkdir -p $(@D)
	rm -f $@
	$(AR) qcs $@ $^

$(addprefix $(OUTPUT)/,$(unit_tests)): $(OUTPUT)/%: $(OUTPUT)/obj/%.o $(proto) \
		$(call objects,unit/lib/*.c) $(OUTPUT)/obj/lib.a
	@mkdir -p $(@D)
	$(CC) $(flags) $(CFLAGS) $(LDFLAGS) -o $@ $^

$(addprefix $(OUTPUT)/,$(fuzzers)): $(OUTPUT)/%: $(OUTPUT)/obj/%.o $(fuzzed_proto)
	@mkdir -p $(@D)
	$(CC) $(flags) $(CFLAGS) $(LDFLAGS) -o $@ $^

.SECONDEXPANSION:
$(addprefix $(OUTPUT)/,$(programs)): $(OUTPUT)/%: $(OUTPUT)/obj/%.o \
		$$(call objects,$$(*D)/lib/*.c) $(OUTPUT)/obj/lib.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -lrdmacm -libverbs -pthread

$(OUTPUT)/measure/copy: $(OUTPUT)/obj/measure/copy_crc.o
$(OUTPUT)/obj/measure/copy_crc.o: ../kmod/proto/copy_crc.c
	$(compile)

$(addprefix $(OUTPUT)/,$(mpi_programs)): $(OUTPUT)/%: $$(basename $$*).c
	@mkdir -p $(@D)
	mpicc$(suffix $@) -std=gnu11 -Wall -Wextra $(CFLAGS) $(LDFLAGS) -o $@ $<

# Kbuild writes beside its sources, so it gets links to them. It has meanings
# of its own for O and CFLAGS.
$(modules): MAKEOVERRIDES := $(filter-out O=% CFLAGS=%,$(MAKEOVERRIDES))
$(modules):
	@mkdir -p $(OUTPUT)/modules
	@cp -rsf $(CURDIR)/$@ $(OUTPUT)/modules
	$(if $(borrowed),@ln -sf $(borrowed) $(OUTPUT)/$@)
	env -u O -u CFLAGS $(MAKE) -C $(KDIR) M=$(OUTPUT)/$@ modules

modules/t3model: borrowed = $(addprefix $(CXGB3)/,cxgb3_offload.c l2t.c sge.c)

-include $(shell find $(OUTPUT)/obj -name '*.d' 2>/dev/null)

export WEFT_PROGRAMS := $(OUTPUT)

# Programs keep their folders, which lib.mk's own rule would flatten.
define install_tests
	mkdir -p $(INSTALL_PATH)
	cp --parents $(scripts) $(more_scripts) config dimensions released settings \
		lib/splats $(INSTALL_PATH)
	cd $(OUTPUT) && cp --parents -t $(abspath $(INSTALL_PATH)) $(programs) $(mpi_programs) \
		$(patsubst $(OUTPUT)/%,%,$(wildcard $(OUTPUT)/modules/*/*.ko))
endef

ifneq ($(LIB_MK),)
TEST_PROGS := $(filter $(addsuffix .sh,$(shell ./run.sh -l)),$(scripts))
TEST_CUSTOM_PROGS := $(addprefix $(OUTPUT)/,$(unit_tests))
EXTRA_CLEAN := $(OUTPUT)/obj $(addprefix $(OUTPUT)/,$(programs) $(mpi_programs) $(unit_tests) $(fuzzers))
OVERRIDE_TARGETS := 1
include $(LIB_MK)
override define INSTALL_RULE
	$(install_tests)
	$(if $(unit_tests),cp $(TEST_CUSTOM_PROGS) $(INSTALL_PATH))
endef
else
run_tests: all fuzzers
	./run.sh $(TESTS)

install: programs
	$(if $(INSTALL_PATH),,$(error set INSTALL_PATH to install the tests))
	$(install_tests)

clean:
	rm -rf $(OUTPUT)/obj $(addprefix $(OUTPUT)/,$(programs) $(mpi_programs) $(unit_tests) $(fuzzers))
endif

.PHONY: all programs unit fuzzers modules $(modules) run_tests install clean
