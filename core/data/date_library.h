#pragma once

// The library's own English names, since libstdc++'s reader drops "PM".
#undef ONLY_C_LOCALE
#define ONLY_C_LOCALE 1
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"  // GCC 12 misreads its parser.
#endif
#include <date/tz.h>
#pragma GCC diagnostic pop
