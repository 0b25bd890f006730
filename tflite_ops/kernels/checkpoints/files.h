// The only files that a model can touch: those inside the folder that the app allows.
#ifndef TFLITE_OPS_KERNELS_CHECKPOINTS_FILES_H_
#define TFLITE_OPS_KERNELS_CHECKPOINTS_FILES_H_

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "attributes/attributes.h"
#include "delegate/checkpoint_plan.h"

namespace tflite_ops {

// Returns false.
__attribute__((noinline)) inline bool FailAsSystem(Error& error) {
  return error.Fail("%s", strerror(errno));
}

class Descriptor {
 public:
  Descriptor() = default;
  Descriptor(const Descriptor&) = delete;
  ~Descriptor() { Take(-1); }

  // Closes the one that it had. False for the result of a failed `open`, whose errno stays.
  __attribute__((noinline)) bool Take(int number) {
    const int cause = errno;
    if (number_ >= 0) close(number_);
    errno = cause;
    return (number_ = number) >= 0;
  }

  int get() const { return number_; }

 private:
  int number_ = -1;
};

// A file's name, and the open folder that it is in. Each step down is an `openat` that follows no
// link, so nothing that changes the folders meanwhile can lead outside.
class ConfinedPath {
 public:
  __attribute__((noinline)) bool Find(const CheckpointFolder* allowed, Text path,
                                      bool makes_folders, Error& error) {
    if (!allowed) {
      return error.Fail(
          "a model may touch no file unless the app gives the delegate the option "
          "checkpoint_folder (--checkpoint-folder for `tflite-ops run`)");
    }
    if (!ReadRelative(*allowed, path, error)) return false;
    constexpr int kAsFolder = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    if (!folder_.Take(openat(AT_FDCWD, allowed->real, kAsFolder))) return FailAsSystem(error);
    for (name_ = text_; char* slash = strchr(name_, '/'); name_ = slash + 1) {
      *slash = '\0';
      if (!*name_ || !strcmp(name_, ".")) continue;
      if (!IsPlainEntry(error)) return false;
      if (makes_folders && !mkdirat(folder(), name_, 0700)) fsync(folder());
      if (!folder_.Take(openat(folder(), name_, kAsFolder))) return FailAsSystem(error);
    }
    return IsPlainEntry(error);
  }

  int folder() const { return folder_.get(); }
  const char* name() const { return name_; }

 private:
  static constexpr size_t kLongest = 4095;

#ifdef _WIN32
  static bool IsSlash(char c) { return c == '/' || c == '\\'; }
  static bool HasDrive(Text path) { return path.size > 1 && path.data[1] == ':'; }
  static char Folded(char c) { return IsSlash(c) ? '/' : c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; }
#else
  static bool IsSlash(char c) { return c == '/'; }
  static bool HasDrive(Text) { return false; }
  static char Folded(char c) { return c; }
#endif

  static bool IsAbsolute(Text path) { return path.size && (IsSlash(*path.data) || HasDrive(path)); }

  static bool RemovePrefix(const char* folder, Text* path) {
    size_t size = strlen(folder);
    if (!IsAbsolute({folder, size})) return false;
    while (size && IsSlash(folder[size - 1])) --size;
    if (path->size <= size || !IsSlash(path->data[size])) return false;
    for (size_t k = 0; k < size; ++k) {
      if (Folded(path->data[k]) != Folded(folder[k])) return false;
    }
    return *path = {path->data + size, path->size - size}, true;
  }

  bool ReadRelative(const CheckpointFolder& allowed, Text path, Error& error) {
    if (path.size > kLongest) return error.Fail("the path has over %zu bytes", kLongest);
    if (memchr(path.data, 0, path.size)) {
      return error.Fail(
          "the path has a NUL byte. A stock Python interpreter needs it as np.array(b'...'), "
          "since it misreads a scalar str or object");
    }
    if (IsAbsolute(path) && !RemovePrefix(allowed.given, &path) &&
        !RemovePrefix(allowed.real, &path)) {
      return error.Fail("it is outside the checkpoint_folder '%.150s'", allowed.given);
    }
    Text step = {path.data, 0};
    for (size_t k = 0; k < path.size; ++k) {
      text_[k] = IsSlash(path.data[k]) ? '/' : path.data[k];
      step = text_[k] == '/' ? Text{path.data + k + 1, 0} : Text{step.data, step.size + 1};
      if (step == ".." && (k + 1 == path.size || IsSlash(path.data[k + 1]))) {
        return error.Fail("a path with '..' could leave the checkpoint_folder");
      }
    }
    if (!step.size || step == ".") return error.Fail("the path names no file");
    text_[path.size] = '\0';
    return true;
  }

  bool IsPlainEntry(Error& error) const {
#ifdef _WIN32
    if (!IsPlainFileName(name_)) return error.Fail("'%.100s' is no file name on Windows", name_);
#endif
    // For a clear message, and so that a save replaces no link.
    char target;
    return readlinkat(folder(), name_, &target, 1) < 0 ||
           error.Fail("'%.100s' is a link, which could leave the checkpoint_folder", name_);
  }

  Descriptor folder_;
  char text_[kLongest + 1];
  char* name_ = text_;
};

class InputFile {
 public:
  bool Open(const ConfinedPath& path, Error& error) {
    // Opening a pipe would otherwise wait for ever. Seeking in it fails.
    constexpr int kFlags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    if (!file_.Take(openat(path.folder(), path.name(), kFlags))) return FailAsSystem(error);
    const off_t end = lseek(file_.get(), 0, SEEK_END);
    size_ = end;
    return end >= 0 || FailAsSystem(error);
  }

  __attribute__((noinline)) bool Read(uint64_t offset, void* to, size_t size, Error& error) const {
    constexpr size_t kMostAtOnce = 1 << 30;
    for (size_t done = 0; done < size;) {
      const size_t wanted = size - done < kMostAtOnce ? size - done : kMostAtOnce;
      const ssize_t got = pread(file_.get(), static_cast<char*>(to) + done, wanted, offset + done);
      if (!got) return error.Fail("the file is cut short");
      if (got < 0 && errno != EINTR) return FailAsSystem(error);
      if (got > 0) done += got;
    }
    return true;
  }

  bool is_open() const { return file_.get() >= 0; }
  uint64_t size() const { return size_; }
  void Close() { file_.Take(-1); }

 private:
  Descriptor file_;
  uint64_t size_ = 0;
};

// It is written under another name, and takes the place of the old file only once it is on the
// disk.
class ReplacingFile {
 public:
  explicit ReplacingFile(const ConfinedPath& path) : path_(path) {}

  ~ReplacingFile() {
    if (file_.get() >= 0) unlinkat(path_.folder(), partial_, 0);
  }

  bool Open(Error& error) {
    // Whoever holds the folder's lock uses one name, and so clears away what a crash left there.
    bool is_alone = LockFolder();
    if (is_alone) unlinkat(path_.folder(), partial_, 0);
    for (int attempt = 0;; ++attempt, is_alone = false) {
      if (!is_alone) snprintf(partial_, sizeof partial_, ".%d-%d.partial", getpid(), attempt);
      constexpr int kFlags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
      if (file_.Take(openat(path_.folder(), partial_, kFlags, 0600))) return true;
      if (errno != EEXIST) return FailAsSystem(error);
    }
  }

  __attribute__((noinline)) bool Write(const void* from, size_t size, Error& error) {
    constexpr size_t kMostAtOnce = 1 << 30;
    for (size_t done = 0; done < size;) {
      const size_t wanted = size - done < kMostAtOnce ? size - done : kMostAtOnce;
      const ssize_t put = write(file_.get(), static_cast<const char*>(from) + done, wanted);
      if (put < 0 && errno != EINTR) return FailAsSystem(error);
      if (put > 0) done += put;
    }
    return true;
  }

  bool Commit(Error& error) {
    if (!Flush() || renameat(path_.folder(), partial_, path_.folder(), path_.name())) {
      return FailAsSystem(error);
    }
    file_.Take(-1);
    // Not every file system can do this. Without it, a power cut may bring the old file back.
    fsync(path_.folder());
    return true;
  }

 private:
#ifdef _WIN32
  // Windows cannot lock a folder.
  bool LockFolder() {
    return lock_.Take(openat(path_.folder(), ".tflite-ops.lock", O_WRONLY | O_CREAT | O_TEMPORARY));
  }
  Descriptor lock_;
#else
  bool LockFolder() { return !flock(path_.folder(), LOCK_EX | LOCK_NB); }
#endif

  bool Flush() const {
#ifdef F_FULLFSYNC
    // Apple's fsync leaves the data in the drive's cache.
    if (!fcntl(file_.get(), F_FULLFSYNC)) return true;
#endif
    return !fsync(file_.get());
  }

  const ConfinedPath& path_;
  Descriptor file_;
  char partial_[48] = ".tflite-ops.partial";
};

}  // namespace tflite_ops

#endif  // TFLITE_OPS_KERNELS_CHECKPOINTS_FILES_H_
