/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef WEFTCTL_H
#define WEFTCTL_H

#include <net/if.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define EXIT_USAGE 2
#define DEVICES "/sys/class/infiniband"
#define IWARP_TYPE "weft"
#define ROCE_TYPE "weft_roce"
#define MAX_NAME 64
#define MAX_VALUE 64

#define __printf(format, first) \
	__attribute__((__format__(__printf__, format, first)))

/* Commands take what follows their name, ending with NULL. */
int cmd_show(char **args);
int cmd_get(char **args);
int cmd_set(char **args);
int cmd_apply(char **args);
int cmd_top(char **args);
int cmd_doctor(char **args);
int cmd_probe(char **args);
int cmd_version(char **args);

/* main.c. These exit on a mistake. */
__printf(1, 2) _Noreturn void misuse(const char *format, ...);
const char *take_word(char ***args, const char *what);
unsigned int take_number(char ***args, const char *what, unsigned int most);
/* Takes the next word if it is @keyword, or the start of it. */
bool take_keyword(char ***args, const char *keyword);
void take_nothing(char **args);
void *grow(void *array, size_t count, size_t size);

/* output.c: a list of records, each a line of text or a JSON object. */
extern bool json;
void list_begin(void);
void list_end(void);
void record_begin(void);
void record_end(void);
void put_text(const char *key, const char *text);
void put_number(const char *key, uint64_t number);
/* As a number, if it is one. */
void put_value(const char *key, const char *text);

/* An RDMA device of any driver. */
struct device {
	uint32_t index;
	char name[MAX_NAME];
	char netdev[IF_NAMESIZE]; /* empty if none, or in another namespace */
	bool active;
	bool weft;
	bool roce; /* of type weft_roce */
};

/* rdma.c */
struct device *list_devices(size_t *count);
int add_link(const char *name, const char *type, const char *netdev);
const char *add_link_error(int error);
bool weft_listens_on(unsigned int port);

struct netdev {
	unsigned int index;
	char master[IF_NAMESIZE]; /* empty if it has none */
	char master_kind[MAX_VALUE]; /* such as "bridge", "bond" or "vrf" */
	bool has_address;
	bool has_vlan;
};

/* netdevs.c */
bool describe_netdev(const char *name, struct netdev *netdev);

/* sysfs.c */
bool is_weft_link(const char *name);
void require_weft_link(const char *name);
__printf(2, 3) int read_line(char line[MAX_VALUE], const char *format, ...);
uint64_t get_counter(const char *link, const char *name);
int get_setting(const char *link, const char *name, char value[MAX_VALUE]);
int set_setting(const char *link, const char *name, const char *value);
const char *setting_error(const char *name, int error);

/* programs.c */
int run_program(const char *const *argv, char **output);
bool module_field(const char *module, const char *field, char value[MAX_VALUE]);

#endif
