/* A plugin for qemu-user that counts a program's instructions. The program's system call START_COUNTING sets the count
 * to zero, and its PRINT_COUNT prints it on standard error. */
#include "qemu_counter.h"
#include <inttypes.h>
#include <stdio.h>

/* Debian ships no qemu-plugin.h. These are from version 1 of the interface, which qemu 7.2 has. */
struct qemu_plugin_tb;
size_t qemu_plugin_tb_n_insns(const struct qemu_plugin_tb *block);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*callback)(uint64_t, struct qemu_plugin_tb *));
void qemu_plugin_register_vcpu_tb_exec_cb(struct qemu_plugin_tb *block, void (*callback)(unsigned, void *), int flags,
                                          void *argument);
void qemu_plugin_register_vcpu_syscall_ret_cb(uint64_t id, void (*callback)(uint64_t, unsigned, int64_t, int64_t));

int qemu_plugin_version = 1;
static uint64_t count;

static void block_runs(unsigned cpu, void *length) { count += (uintptr_t)length; }

static void block_is_translated(uint64_t id, struct qemu_plugin_tb *block) {
    qemu_plugin_register_vcpu_tb_exec_cb(block, block_runs, 0, (void *)qemu_plugin_tb_n_insns(block));
}

static void call_returns(uint64_t id, unsigned cpu, int64_t number, int64_t result) {
    if (number == START_COUNTING) count = 0;
    if (number == PRINT_COUNT) fprintf(stderr, "%" PRIu64 "\n", count);
}

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv) {
    qemu_plugin_register_vcpu_tb_trans_cb(id, block_is_translated);
    qemu_plugin_register_vcpu_syscall_ret_cb(id, call_returns);
    return 0;
}
