#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "odeon/core/problem.h"
#include "odeon/models/archive.h"

namespace odeon {

enum class DataChange : uint8_t {
  None,   ///< Any further rows lie outside the times that the problem uses.
  Grown,  ///< All that was there is still there, followed by more rows or with more nodes.
  Altered,
};

/// Tells whether data are those that a run was trained on. It is taken of the numbers that were
/// read, so a file's name, line endings, number format and unused columns do not count.
class DataFingerprint {
 public:
  /// Take it before training, which gives some observations another role.
  explicit DataFingerprint(const Problem& problem);

  /// Nothing for a run without data files, or from an earlier version.
  static std::optional<DataFingerprint> from_archive(const Archive& archive);
  const Archive& to_archive() const { return archive_; }

  /// `problem` has the configuration of the one that this was taken of.
  DataChange compare(const Problem& problem) const;

 private:
  explicit DataFingerprint(Archive archive) : archive_(std::move(archive)) {}

  /// The names of the `nodes` and `columns`; for each pair of them, in `series`, the count of
  /// samples and the hashes of all and of all but the last; and the hash of the `episodes`.
  Archive archive_;
};

/// Such as "data.csv: the data have changed since the run was trained".
std::string describe_change(DataChange change, const DataOptions& data);

}  // namespace odeon
