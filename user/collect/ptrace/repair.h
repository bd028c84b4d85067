/*
 * To the kernel a stop is like a signal, so it can cut a system call short. This undoes that.
 *
 * The collector itself moves the rest of a transfer, while the thread stays stopped and its result
 * is kept up to date. Having the thread repeat the call would need other arguments in its
 * registers, and nobody would put them back if the collector were killed.
 */
#pragma once

#include "collect/ptrace/registers.h"

struct transfer;

/* Has a call that failed only because of the stop run again. */
void repair_failure(uint32_t tid, const struct system_call *call);

/* The rest of a transfer, or NULL if there is none that can be moved. Progress wakes epoll_fd. */
struct transfer *transfer_new(uint32_t pid, uint32_t tid, const struct system_call *call,
			      int epoll_fd);
/* Moves what it can without waiting. False once the call would have returned. */
bool transfer_continue(struct transfer *transfer);
void transfer_free(struct transfer *transfer);
