#include "odeon/apps/folder_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "odeon/core/error.h"

namespace odeon {

FolderLock::FolderLock(const std::filesystem::path& folder) : file_(folder / ".lock") {
  while (true) {
    descriptor_ = open(file_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (descriptor_ < 0) {
      const std::error_code cause(errno, std::generic_category());
      throw std::system_error(cause, folder.string() + ": cannot be written");
    }
    const int error = flock(descriptor_, LOCK_EX | LOCK_NB) == 0 ? 0 : errno;
    if (error != 0 && error != EWOULDBLOCK) {
      warn(fmt::format("{} cannot be locked against other processes: {}", folder.string(),
                       std::generic_category().message(error)));
      return;
    }
    // The last holder may have removed the file after it was opened here.
    if (error == 0 && is_in_place()) return;
    close(descriptor_);
    Place{folder.string()}.require(
        error == 0,
        "another odeon process is writing this folder; wait for it, or choose another --out");
  }
}

FolderLock::~FolderLock() {
  if (is_in_place()) unlink(file_.c_str());
  close(descriptor_);
}

bool FolderLock::is_in_place() const {
  struct stat held{};
  struct stat named{};
  return fstat(descriptor_, &held) == 0 && stat(file_.c_str(), &named) == 0 &&
         held.st_ino == named.st_ino && held.st_dev == named.st_dev;
}

}  // namespace odeon
