// What a compiler's own runtime would add to Windows's C library.
#include <stdarg.h>
#include <stdio.h>

int vsnprintf(char* to, size_t size, const char* format, va_list arguments) {
  // Without these, a text that is cut has no NUL, and a tie rounds away from zero.
  constexpr unsigned kStandardSnprintf = 1 << 1, kStandardRounding = 1 << 5;
  return __stdio_common_vsprintf(kStandardSnprintf | kStandardRounding, to, size, format, nullptr,
                                 arguments);
}

int snprintf(char* to, size_t size, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const int length = vsnprintf(to, size, format, arguments);
  va_end(arguments);
  return length;
}
