#include "formats/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <system_error>

namespace tensel {
namespace {

constexpr const char* kOpenFiles = "/proc/thread-self/fd/";

/// `action` completes "cannot ...". The reason comes from errno.
void require_success(bool success, const char* action) {
  if (!success) fail<FileError>("cannot {}: {}", action, std::generic_category().message(errno));
}

void require_usable(const std::string& path) {
  require<FileError>(!path.empty() && !path.contains('\0'),
                     "a path must not be empty or hold a null character");
}

void require_regular(const struct stat& status) {
  require<FileError>(S_ISREG(status.st_mode), "it is {}",
                     S_ISDIR(status.st_mode) ? "a folder" : "not a regular file");
}

class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  ~Descriptor() {
    if (number_ >= 0) ::close(number_);
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  int get() const { return number_; }

 private:
  int number_;
};

/// Ends in a slash.
std::string folder_of(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == std::string::npos ? "./" : path.substr(0, slash + 1);
}

/// The path that the links lead to, which need not exist.
std::string follow_links(std::string path) {
  constexpr int kMaxLinks = 40;
  for (int i = 0; i < kMaxLinks; ++i) {
    std::string target(PATH_MAX, '\0');
    const ssize_t length = ::readlink(path.c_str(), target.data(), target.size());
    if (length <= 0) return path;
    target.resize(static_cast<size_t>(length));
    path = target[0] == '/' ? target : folder_of(path).append(target);
  }
  fail<FileError>("there are too many levels of symbolic links");
}

/// Offers `create` temporary names in `folder` until it succeeds, and returns that name.
std::string take_unused_name(const std::string& folder, FunctionRef<bool(const char*)> create) {
  static std::atomic<uint64_t> counter = 0;
  while (true) {
    std::string path = fmt::format("{}.tensel-{}-{}.tmp", folder, ::getpid(), counter++);
    if (create(path.c_str())) return path;
    require_success(errno == EEXIST || errno == EINTR, "create a file in its folder");
  }
}

/// Creates a file in `folder`. Where the system allows, it has no name, so that it vanishes with a
/// killed process. Otherwise its name goes to `path`.
int create_temporary(const std::string& folder, mode_t mode, std::string& path) {
  int number = -1;
#ifdef O_TMPFILE
  if (::access(kOpenFiles, X_OK) == 0)
    number = ::open(folder.c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, mode);
#endif
  if (number >= 0) return number;
  path = take_unused_name(folder, [&](const char* name) {
    number = ::open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    return number >= 0;
  });
  return number;
}

/// A file with no name cannot replace another directly.
std::string give_name(const Descriptor& file, const std::string& folder) {
  const std::string link = kOpenFiles + std::to_string(file.get());
  return take_unused_name(folder, [&](const char* name) {
    return ::linkat(AT_FDCWD, link.c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0;
  });
}

void write_all(const Descriptor& file, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(file.get(), bytes.data(), bytes.size());
    if (written < 0 && errno == EINTR) continue;
    require_success(written > 0, "write");
    bytes.remove_prefix(static_cast<size_t>(written));
  }
}

void copy_permissions(const Descriptor& file, const struct stat& earlier) {
  // Only root may give a file away, but its owner may still be able to set the group.
  const bool same_group = ::fchown(file.get(), earlier.st_uid, earlier.st_gid) == 0 ||
                          ::fchown(file.get(), static_cast<uid_t>(-1), earlier.st_gid) == 0;
  // Another group gets no more than everyone had.
  const mode_t allowed = same_group ? 0777 : 0707 | ((earlier.st_mode & 0007) << 3);
  // Some file systems have no permissions. The file then stays as private as it was made.
  ::fchmod(file.get(), earlier.st_mode & allowed);
}

}  // namespace

MappedFile map_file(const std::string& path) {
  require_usable(path);
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  require_success(file.get() >= 0, "open it");
  struct stat status{};
  require_success(::fstat(file.get(), &status) == 0, "read its size");
  require_regular(status);
  const auto size = static_cast<size_t>(status.st_size);
  if (size == 0) return {};
  void* const memory =
      ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, file.get(), 0);
  require_success(memory != MAP_FAILED, "map it into memory");
  return {{static_cast<char*>(memory), size},
          {memory, [size](void* start) { ::munmap(start, size); }}};
}

void replace_file(const std::string& path, FunctionRef<void(WriteBytes)> fill) {
  require_usable(path);
  const std::string target = follow_links(path);
  struct stat earlier{};
  const bool replacing = ::stat(path.c_str(), &earlier) == 0;
  if (replacing) {
    require_regular(earlier);
    // Renaming would get around a file's own protection.
    require_success(::faccessat(AT_FDCWD, target.c_str(), W_OK, AT_EACCESS) == 0, "write");
  }
  const std::string folder = folder_of(target);
  std::string temporary;
  const Descriptor file(create_temporary(folder, replacing ? 0600 : 0666, temporary));
  try {
    fill([&](std::string_view bytes) { write_all(file, bytes); });
    if (replacing) copy_permissions(file, earlier);
    require_success(::fsync(file.get()) == 0, "write");
    if (temporary.empty()) temporary = give_name(file, folder);
    require_success(::rename(temporary.c_str(), target.c_str()) == 0, "put the new file in place");
  } catch (...) {
    if (!temporary.empty()) ::unlink(temporary.c_str());
    throw;
  }
  // Makes the new name durable. Not every file system can, and the file is whole either way.
  const Descriptor parent(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (parent.get() >= 0) ::fsync(parent.get());
}

}  // namespace tensel
