// Zig's C++ runtime links 160 KB of demangler, only to name an uncaught exception's type. No
// exception leaves the C library, so it gets this instead; the runtime then prints the raw name.
#include <cstddef>

extern "C" char* __cxa_demangle(const char*, char*, size_t*, int*) { return nullptr; }
