/* The release. The Makefile reads it too. */
#pragma once

#define PGOSCOPE_VERSION "0.1.0"
