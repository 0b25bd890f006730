#include "base/error_message.h"

#include <stdio.h>
#include <string.h>

namespace tflite_ops {

bool Error::Fail(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  FailWith(format, arguments);
  va_end(arguments);
  return false;
}

bool Error::FailWith(const char* format, va_list arguments) {
  text_[0] = '\0';
  if (op_name_) Append("%s: ", op_name_);
  AppendWith(format, arguments);
  return false;
}

bool Error::OutOfMemory() { return Fail("out of memory"); }

bool Error::Append(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  AppendWith(format, arguments);
  va_end(arguments);
  return false;
}

void Error::AppendWith(const char* format, va_list arguments) {
  const size_t length = strlen(text_);
  vsnprintf(text_ + length, sizeof text_ - length, format, arguments);
  // Names come from the model. Other bytes could drive a terminal, or fail to decode in Python.
  for (char* c = text_ + length; *c; ++c) {
    if (*c < ' ' || *c > '~') *c = '?';
  }
}

TfLiteStatus Error::Report(TfLiteContext* context) const {
  // Python joins the messages of one failure with nothing between them.
  context->ReportError(context, "tflite-ops: %s. ", text_);
  return kTfLiteError;
}

}  // namespace tflite_ops
