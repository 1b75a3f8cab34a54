#pragma once

// Include this after the standard library and src/, and before any other PostgreSQL header:
// PostgreSQL defines macros (printf, gettext, Min) that break C++ headers.
#include <locale>

extern "C" {
#include <postgres.h>

// Before version 16 this is empty, and hidden visibility would hide the entry points.
#undef PGDLLEXPORT
#define PGDLLEXPORT __attribute__((visibility("default")))

#include <fmgr.h>
#if PG_VERSION_NUM >= 160000
#include <varatt.h>
#endif
}
