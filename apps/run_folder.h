#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "odeon/apps/folder_lock.h"
#include "odeon/apps/run_summary.h"
#include "odeon/trainers/explain.h"

namespace odeon {

/// A folder of results. Every file in it is replaced in one step.
class RunFolder {
 public:
  explicit RunFolder(std::filesystem::path path) : path_(std::move(path)) {}

  /// Makes `runs/STEM-N`, with the first N after all that are there.
  static RunFolder numbered(const std::string& stem);
  /// The last folder that `numbered` made for this stem. Throws InputError if there is none.
  static RunFolder latest(const std::string& stem);

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path config() const { return path_ / "config.yaml"; }
  std::filesystem::path checkpoint() const { return path_ / "checkpoint.cbor"; }
  std::filesystem::path report() const { return path_ / "report.html"; }
  std::filesystem::path exported() const { return path_ / "model.pt"; }
  std::filesystem::path explanation() const { return path_ / "explain.json"; }

  /// Makes the folder, and keeps other writers out while this object or a copy of it exists.
  /// Throws InputError if another is writing there.
  void claim();

  /// The files of a run that are in the folder now.
  std::vector<std::filesystem::path> run_files() const;

  /// Writes prediction.csv, history.csv, metrics.json and, if there are events, events.csv.
  void write_results(const RunSummary& run) const;
  void write_explanation(const Explanation& explained) const;

 private:
  std::filesystem::path path_;
  std::shared_ptr<const FolderLock> lock_;
};

}  // namespace odeon
