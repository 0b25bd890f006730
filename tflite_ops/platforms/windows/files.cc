// POSIX's calls on an open folder. Only NT's own interface has those, so this is written on it.
// A descriptor is a handle, of which 32 bits count.
#define WIN32_LEAN_AND_MEAN
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>
#include <winternl.h>

#include "posix.h"

extern "C" __declspec(dllimport) ULONG NTAPI RtlIsDosDeviceName_U(PCWSTR name);
// The header's list of kinds stops short of the one that we need.
extern "C" __declspec(dllimport) NTSTATUS NTAPI
SetInformation(HANDLE, IO_STATUS_BLOCK*, void*, ULONG size, ULONG kind) asm("NtSetInformationFile");

namespace {

constexpr int kLongestName = 255;
constexpr ULONG kShareAll = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;

HANDLE HandleOf(int file) { return LongToHandle(file); }

int ErrnoOf(DWORD error) {
  switch (error) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
    case ERROR_INVALID_DRIVE:
    case ERROR_BAD_NETPATH:
    case ERROR_BAD_NET_NAME:
      return ENOENT;
    case ERROR_FILE_EXISTS:
    case ERROR_ALREADY_EXISTS:
      return EEXIST;
    case ERROR_ACCESS_DENIED:
      return EACCES;
    case ERROR_SHARING_VIOLATION:
    case ERROR_LOCK_VIOLATION:
      return EBUSY;
    case ERROR_DISK_FULL:
    case ERROR_HANDLE_DISK_FULL:
    case ERROR_DISK_QUOTA_EXCEEDED:
      return ENOSPC;
    case ERROR_WRITE_PROTECT:
      return EROFS;
    case ERROR_DIRECTORY:
      return ENOTDIR;
    case ERROR_INSUFFICIENT_BUFFER:
    case ERROR_FILENAME_EXCED_RANGE:
      return ENAMETOOLONG;
    case ERROR_NO_UNICODE_TRANSLATION:
      return EILSEQ;
    case ERROR_INVALID_NAME:
    case ERROR_INVALID_PARAMETER:
      return EINVAL;
    case ERROR_NOT_ENOUGH_MEMORY:
    case ERROR_OUTOFMEMORY:
      return ENOMEM;
    default:
      return EIO;
  }
}

int Fail(int cause) { return errno = cause, -1; }
int FailAsWindows() { return Fail(ErrnoOf(GetLastError())); }

int FailAsNt(NTSTATUS status) {
  // RtlNtStatusToDosError calls both of these a denial of access.
  constexpr NTSTATUS kIsAFolder = 0xC00000BA, kDeletePending = 0xC0000056;
  return Fail(status == kIsAFolder       ? EISDIR
              : status == kDeletePending ? EEXIST
                                         : ErrnoOf(RtlNtStatusToDosError(status)));
}

// Closes the file, and passes on the result of the work that was done with it.
int Closing(int file, int result) { return close(file), result; }

// Zero on failure. The count leaves out the NUL.
int Widen(const char* text, wchar_t* to, int room) {
  const int count = MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, text, -1, to, room);
  if (count <= 1) count ? Fail(ENOENT) : FailAsWindows();
  return count ? count - 1 : 0;
}

// A path in UTF-16. It is on the heap, since the longest has 64 KB.
struct LongPath {
  static constexpr int kRoom = 32767;
  ~LongPath() { free(text); }
  wchar_t* const text = static_cast<wchar_t*>(malloc(kRoom * sizeof(wchar_t)));
};

// An access list with one entry, which inherits no other.
class OnlyThisUser {
 public:
  SECURITY_DESCRIPTOR* Describe() {
    DWORD size;
    const bool succeeded =
        GetTokenInformation(GetCurrentThreadEffectiveToken(), TokenUser, &user_, sizeof user_,
                            &size) &&
        InitializeAcl(&list_.head, sizeof list_, ACL_REVISION) &&
        AddAccessAllowedAce(&list_.head, ACL_REVISION, FILE_ALL_ACCESS, user_.head.User.Sid) &&
        InitializeSecurityDescriptor(&descriptor_, SECURITY_DESCRIPTOR_REVISION) &&
        SetSecurityDescriptorDacl(&descriptor_, TRUE, &list_.head, FALSE) &&
        SetSecurityDescriptorControl(&descriptor_, SE_DACL_PROTECTED, SE_DACL_PROTECTED);
    return succeeded ? &descriptor_ : nullptr;
  }

 private:
  template <class Head>
  struct WithRoomForUser {
    Head head;
    DWORD room[(sizeof(ACCESS_ALLOWED_ACE) + SECURITY_MAX_SID_SIZE) / sizeof(DWORD)];
  };

  WithRoomForUser<TOKEN_USER> user_;
  alignas(DWORD) WithRoomForUser<ACL> list_;
  SECURITY_DESCRIPTOR descriptor_;
};

struct Request {
  ACCESS_MASK access;
  ULONG options = 0, disposition = FILE_OPEN, sharing = kShareAll;
};

int OpenWide(HANDLE root, wchar_t* name, int count, const Request& request) {
  const auto bytes = static_cast<USHORT>(count * sizeof(wchar_t));
  UNICODE_STRING counted = {bytes, bytes, name};
  OnlyThisUser user;
  SECURITY_DESCRIPTOR* security = nullptr;
  if (request.disposition != FILE_OPEN && !(security = user.Describe())) return FailAsWindows();
  OBJECT_ATTRIBUTES object;
  InitializeObjectAttributes(&object, &counted, OBJ_CASE_INSENSITIVE, root, security);
  HANDLE file;
  IO_STATUS_BLOCK outcome;
  const NTSTATUS status =
      NtCreateFile(&file, request.access | FILE_READ_ATTRIBUTES | SYNCHRONIZE, &object, &outcome,
                   nullptr, FILE_ATTRIBUTE_NORMAL, request.sharing, request.disposition,
                   request.options | FILE_SYNCHRONOUS_IO_NONALERT, nullptr, 0);
  return NT_SUCCESS(status) ? HandleToLong(file) : FailAsNt(status);
}

// If the entry is a link, this opens the link itself.
int OpenEntry(int folder, const char* name, Request request) {
  wchar_t wide[kLongestName + 1];
  const int count = Widen(name, wide, kLongestName + 1);
  request.options |= FILE_OPEN_REPARSE_POINT;
  return count ? OpenWide(HandleOf(folder), wide, count, request) : -1;
}

// NT spells C:\a as \??\C:\a, and \\server\a as \??\UNC\server\a.
int OpenRealPath(const char* path, const Request& request) {
  const bool is_remote = *path == '\\';
  const LongPath wide;
  if (!wide.text) return Fail(ENOMEM);
  const int start = Widen(is_remote ? "\\??\\UNC" : "\\??\\", wide.text, LongPath::kRoom);
  const int rest = Widen(path + is_remote, wide.text + start, LongPath::kRoom - start);
  return rest ? OpenWide(nullptr, wide.text, start + rest, request) : -1;
}

// Other reparse points, such as the files of a synchronised folder, lead nowhere else.
bool IsLink(int file) {
  FILE_ATTRIBUTE_TAG_INFO about;
  // A file system that cannot answer has no reparse points.
  return GetFileInformationByHandleEx(HandleOf(file), FileAttributeTagInfo, &about, sizeof about) &&
         about.FileAttributes & FILE_ATTRIBUTE_REPARSE_POINT &&
         IsReparseTagNameSurrogate(about.ReparseTag);
}

int UnlessLink(int file) { return file >= 0 && IsLink(file) ? Closing(file, Fail(ELOOP)) : file; }

NTSTATUS Rename(int file, int folder, const wchar_t* name, int count) {
  constexpr ULONG kRenameWithFlags = 65;
  constexpr ULONG kReplacing = 1, kEvenIfOpen = 2;
  struct {
    ULONG flags;
    HANDLE folder;
    ULONG bytes;
    wchar_t name[kLongestName + 1];
  } change = {kReplacing | kEvenIfOpen, HandleOf(folder), ULONG(count * sizeof *name), {}};
  memcpy(change.name, name, change.bytes);
  IO_STATUS_BLOCK outcome;
  const NTSTATUS status =
      SetInformation(HandleOf(file), &outcome, &change, sizeof change, kRenameWithFlags);
  if (NT_SUCCESS(status)) return status;
  // FAT and many servers have only the older call.
  change.flags = kReplacing;
  return SetInformation(HandleOf(file), &outcome, &change, sizeof change, FileRenameInformation);
}

// A reader or a virus scanner keeps a file from being renamed or replaced, but not for long.
template <class Attempt>
int Patiently(Attempt attempt) {
  constexpr DWORD kLongestPause = 1024;
  for (DWORD milliseconds = 1;; milliseconds *= 2) {
    const int result = attempt();
    if (result >= 0 || (errno != EACCES && errno != EBUSY) || milliseconds > kLongestPause) {
      return result;
    }
    Sleep(milliseconds);
  }
}

}  // namespace

int openat(int folder, const char* name, int flags, int) {
  if (flags & O_DIRECTORY) {
    constexpr Request kFolder = {FILE_TRAVERSE, FILE_DIRECTORY_FILE};
    return folder == AT_FDCWD ? OpenRealPath(name, kFolder)
                              : UnlessLink(OpenEntry(folder, name, kFolder));
  }
  if (flags & O_CREAT) {
    Request request = {FILE_GENERIC_WRITE, FILE_NON_DIRECTORY_FILE};
    request.disposition = flags & O_EXCL ? FILE_CREATE : FILE_OPEN_IF;
    if (flags & O_TEMPORARY) {
      request.access |= DELETE;
      request.options |= FILE_DELETE_ON_CLOSE;
      request.sharing = 0;
    }
    return UnlessLink(OpenEntry(folder, name, request));
  }
  const int entry = UnlessLink(OpenEntry(folder, name, {0, FILE_NON_DIRECTORY_FILE}));
  if (entry < 0) return -1;
  // The same file again, so that a driver that keeps its content elsewhere can supply it.
  wchar_t no_name = 0;
  return Closing(entry, OpenWide(HandleOf(entry), &no_name, 0, {FILE_GENERIC_READ}));
}

int mkdirat(int folder, const char* name, int) {
  const int made = OpenEntry(folder, name, {FILE_LIST_DIRECTORY, FILE_DIRECTORY_FILE, FILE_CREATE});
  return made < 0 ? -1 : close(made);
}

int close(int file) { return CloseHandle(HandleOf(file)) ? 0 : FailAsWindows(); }

int fsync(int file) { return FlushFileBuffers(HandleOf(file)) ? 0 : FailAsWindows(); }

int64_t lseek(int file, int64_t, int) {
  LARGE_INTEGER size;
  return GetFileSizeEx(HandleOf(file), &size) ? size.QuadPart : FailAsWindows();
}

ssize_t pread(int file, void* to, size_t size, uint64_t offset) {
  OVERLAPPED place = {};
  place.Offset = static_cast<DWORD>(offset);
  place.OffsetHigh = offset >> 32;
  DWORD count;
  if (ReadFile(HandleOf(file), to, size, &count, &place)) return count;
  return GetLastError() == ERROR_HANDLE_EOF ? 0 : FailAsWindows();
}

ssize_t write(int file, const void* from, size_t size) {
  DWORD count;
  if (WriteFile(HandleOf(file), from, size, &count, nullptr)) return count;
  return FailAsWindows();
}

ssize_t readlinkat(int folder, const char* name, char*, size_t) {
  const int entry = OpenEntry(folder, name, {0});
  return entry < 0 ? -1 : Closing(entry, IsLink(entry) ? 0 : Fail(EINVAL));
}

char* realpath(const char* path, decltype(nullptr)) {
  const LongPath wide;
  if (!wide.text) return Fail(ENOMEM), nullptr;
  if (!Widen(path, wide.text, LongPath::kRoom)) return nullptr;
  const HANDLE file = CreateFileW(wide.text, 0, kShareAll, nullptr, OPEN_EXISTING,
                                  FILE_FLAG_BACKUP_SEMANTICS, nullptr);
  if (file == INVALID_HANDLE_VALUE) return FailAsWindows(), nullptr;
  const DWORD count = GetFinalPathNameByHandleW(file, wide.text, LongPath::kRoom, 0);
  const bool is_whole = count && count < LongPath::kRoom;
  if (!is_whole) count ? Fail(ENAMETOOLONG) : FailAsWindows();
  CloseHandle(file);
  if (!is_whole) return nullptr;
  // It is \\?\C:\a or \\?\UNC\server\a.
  wchar_t* plain = wide.text + 4;
  if (plain[1] != ':') *(plain += 2) = '\\';
  const int room = 3 * count + 1;
  char* const real = static_cast<char*>(malloc(room));
  if (!real) return Fail(ENOMEM), nullptr;
  if (WideCharToMultiByte(CP_UTF8, WC_ERR_INVALID_CHARS, plain, -1, real, room, nullptr, nullptr)) {
    return real;
  }
  return FailAsWindows(), free(real), nullptr;
}

int renameat(int folder, const char* name, int new_folder, const char* new_name) {
  wchar_t wide[kLongestName + 1];
  const int count = Widen(new_name, wide, kLongestName + 1);
  if (!count) return -1;
  return Patiently([&] {
    const int file = OpenEntry(folder, name, {DELETE | FILE_WRITE_DATA});
    if (file < 0) return -1;
    const NTSTATUS status = Rename(file, new_folder, wide, count);
    // NTFS records a name with its file, so this does what the fsync of a folder does elsewhere.
    if (NT_SUCCESS(status)) fsync(file);
    return Closing(file, NT_SUCCESS(status) ? 0 : FailAsNt(status));
  });
}

int unlinkat(int folder, const char* name, int) {
  const int file =
      OpenEntry(folder, name, {DELETE, FILE_NON_DIRECTORY_FILE | FILE_DELETE_ON_CLOSE});
  return file < 0 ? -1 : close(file);
}

bool IsPlainFileName(const char* name) {
  wchar_t wide[kLongestName + 1];
  const int count = Widen(name, wide, kLongestName + 1);
  for (const char* c = name; *c; ++c) {
    if (static_cast<unsigned char>(*c) < ' ' || strchr("<>:\"|?*", *c)) return false;
  }
  return count && wide[count - 1] != '.' && wide[count - 1] != ' ' && !RtlIsDosDeviceName_U(wide);
}
