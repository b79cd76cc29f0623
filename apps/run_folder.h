#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "odeon/apps/held_out.h"
#include "odeon/trainers/explain.h"

namespace odeon {

/// What a command did, as its files and its summary tell it.
struct RunSummary {
  std::string title;
  const Problem& problem;
  const Models& models;
  const Assessment& assessment;
  std::vector<Trained> trainings;  ///< One for each model, or none.
  Execution execution;
  HeldOut held_out;

  /// For an ensemble, the mean and the spread of its members' values.
  std::vector<Estimate> estimates() const;
};

/// The estimates by name and owner: one alone, or all the elements of a long vector.
std::vector<std::span<const Estimate>> group_estimates(const std::vector<Estimate>& estimates);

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

  /// The files of a run that are in the folder now.
  std::vector<std::filesystem::path> run_files() const;

  /// Writes prediction.csv, history.csv, metrics.json and, if there are events, events.csv.
  void write_results(const RunSummary& run) const;
  void write_explanation(const Explanation& explained) const;

 private:
  std::filesystem::path path_;
};

}  // namespace odeon
