#pragma once

#include <filesystem>

namespace odeon {

/// The right to write in a folder: an `flock` on its file `.lock`. The system lets go of it when
/// the process ends, however it ends, so a file that a killed process left behind holds nothing.
class FolderLock {
 public:
  /// Throws InputError if it is held. On a file system without locks, it warns and holds nothing.
  explicit FolderLock(const std::filesystem::path& folder);
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock();

 private:
  bool is_in_place() const;

  std::filesystem::path file_;
  int descriptor_ = -1;
};

}  // namespace odeon
