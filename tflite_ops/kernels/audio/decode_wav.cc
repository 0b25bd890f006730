// DecodeWav: a RIFF file of 16-bit PCM. Each chunk is a name, a 32-bit size and that many bytes.
#include "kernels/support/kernel.h"
#include "kernels/support/strings.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

template <class T>
T ReadAt(const char* bytes) {
  T value;
  return memcpy(&value, bytes, sizeof value), value;
}

struct Sound {
  const char* samples;
  size_t frames, channels;
  uint32_t rate;
};

bool ReadFormat(const Call& call, Text chunk, Sound* sound) {
  if (chunk.size < 16) return call.Fail("the format chunk has only %zu bytes", chunk.size);
  const int encoding = ReadAt<uint16_t>(chunk.data), bits = ReadAt<uint16_t>(chunk.data + 14);
  if (encoding != 1 || bits != 16) {
    return call.Fail(
        "the file has %d-bit samples in format %d, and must have 16-bit PCM (format 1)", bits,
        encoding);
  }
  sound->channels = ReadAt<uint16_t>(chunk.data + 2);
  sound->rate = ReadAt<uint32_t>(chunk.data + 4);
  const uint64_t per_second = ReadAt<uint32_t>(chunk.data + 8);
  const uint64_t per_frame = ReadAt<uint16_t>(chunk.data + 12);
  return (per_frame && per_frame == 2 * sound->channels && per_second == per_frame * sound->rate) ||
         call.Fail("the header's channels, rate and sizes do not agree");
}

bool Parse(const Call& call, Text file, Sound* sound) {
  if (file.size < 12 || memcmp(file.data, "RIFF", 4) || memcmp(file.data + 8, "WAVE", 4)) {
    return call.Fail("contents is not a WAV file");
  }
  for (size_t at = 12; at + 8 <= file.size;) {
    const Text name = {file.data + at, 4}, chunk = {name.data + 8, ReadAt<uint32_t>(name.data + 4)};
    const bool is_format = name == "fmt " && !sound->channels;
    if (chunk.size > file.size - at - 8) {
      if (is_format || name == "data") return call.Fail("the file is cut short");
      break;
    }
    if (is_format && !ReadFormat(call, chunk, sound)) return false;
    if (name == "data") {
      if (!sound->channels) return call.Fail("the file has no format chunk before its data");
      if (sound->samples) return call.Fail("the file has two data chunks");
      sound->samples = chunk.data;
      sound->frames = chunk.size / (2 * sound->channels);
    }
    at += 8 + chunk.size;
    // Most writers pad a chunk of an odd size with a zero, which starts no name.
    at += chunk.size % 2 && at < file.size && !file.data[at];
  }
  return sound->samples || call.Fail("the file has no data chunk");
}

struct DecodeWav : record::DecodeWav {
  bool Run(const Call& call) {
    if (!call.Output(1, Shape())) return false;
    const bool is_shape_given = desired_samples >= 0 && desired_channels >= 0;
    if (!is_shape_given && call.Defers()) return true;
    Strings contents;
    Sound sound = {};
    if (!call.preparing() &&
        !(contents.Read(call, call.input(0)) && Parse(call, contents[0], &sound))) {
      return false;
    }
    const size_t frames = desired_samples < 0 ? sound.frames : desired_samples;
    const size_t channels = desired_channels < 0 ? sound.channels : desired_channels;
    if (double(frames) * channels > INT32_MAX) {
      return call.Fail("%zu samples of %zu channels are too many", frames, channels);
    }
    if (!call.Output(0, Shape::Of(frames, channels))) return false;
    if (call.preparing()) return true;
    *Data<int32_t>(call.output(1)) = sound.rate;
    if (call.IsDone()) return true;
    float* __restrict to = Data<float>(call.output(0));
    const size_t known = Least(frames, sound.frames);
    const auto sample = [&](size_t k) { return ReadAt<int16_t>(sound.samples + 2 * k) * 0x1p-15f; };
    if (channels == sound.channels) {
      for (size_t k = 0; k < known * channels; ++k) to[k] = sample(k);
    } else {
      // The last channel stands in for those that the file lacks.
      for (size_t channel = 0; channel < channels; ++channel) {
        const size_t source = Least(channel, sound.channels - 1);
#pragma clang loop vectorize(disable)
        for (size_t k = 0; k < known; ++k)
          to[k * channels + channel] = sample(k * sound.channels + source);
      }
    }
    memset(to + known * channels, 0, (frames - known) * channels * sizeof(float));
    return true;
  }
};

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
