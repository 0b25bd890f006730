// The cause of a failure, on its way to the caller.
#ifndef TFLITE_OPS_BASE_ERROR_MESSAGE_H_
#define TFLITE_OPS_BASE_ERROR_MESSAGE_H_

#include <stdarg.h>
#include <stddef.h>

#include "base/abi.h"

namespace tflite_ops {

class Error {
 public:
  Error() { text_[0] = '\0'; }

  // The op that later messages are about.
  void About(const char* op_name) { op_name_ = op_name; }

  // Sets the message. Returns false, so that a failing function can return the call.
  __attribute__((cold, format(printf, 2, 3))) bool Fail(const char* format, ...);
  __attribute__((cold)) bool FailWith(const char* format, va_list arguments);
  __attribute__((cold)) bool OutOfMemory();
  __attribute__((cold, format(printf, 2, 3))) bool Append(const char* format, ...);

  const char* text() const { return text_; }

  // Hands the message to the runtime.
  __attribute__((cold)) TfLiteStatus Report(TfLiteContext* context) const;

 private:
  void AppendWith(const char* format, va_list arguments);

  const char* op_name_ = nullptr;
  char text_[512];
};

}  // namespace tflite_ops

#endif  // TFLITE_OPS_BASE_ERROR_MESSAGE_H_
