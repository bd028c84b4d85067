/* The probe programs' view of the architecture that they are built for. */
#pragma once

#ifdef PGS_TARGET_aarch64
#include "bpf/probe_arm64.h"
#else
#include "bpf/probe_x86_64.h"
#endif
