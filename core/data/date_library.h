#pragma once

// The library's own English names, since libstdc++'s reader drops "PM".
#undef ONLY_C_LOCALE
#define ONLY_C_LOCALE 1
#include <date/tz.h>
