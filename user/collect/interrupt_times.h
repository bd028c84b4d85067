/* How long the sampler stays in one interrupt, kept in the provenance as a histogram, which adds.
 */
#pragma once

#include "collect/sampler.h"

MUST_CHECK struct pgs_err *note_interrupt_time(struct collector *collector, uint32_t spent_ns);
/* A time that `percent` of the interrupts stayed under. 0 if none was timed. */
uint64_t interrupt_time_us(const struct pgs_profile *profile, unsigned percent);
