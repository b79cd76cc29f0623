#pragma once

#include <sys/types.h>

#include <filesystem>
#include <stdexcept>
#include <string>
#include <vector>

namespace odeon::compile {

/// Unlike Unsupported, this is no reason to go on eagerly.
class CompilerStopped : public std::runtime_error {
 public:
  CompilerStopped() : std::runtime_error("stopped while compiling") {}
};

/// For programs that catch signals. While a compiler runs, `should_stop` is asked many times a
/// second; if it says so, the compiler is ended and CompilerStopped is thrown. Null undoes this.
void stop_compiling_when(bool (*should_stop)());

/// A process group and a scratch folder for a compiler, neither of which outlives this object or
/// this process, however that ends: a small shell waits beside them, to clean up after a kill.
///
/// In a group of its own, the compiler does not get the Ctrl-C that asks training to save.
class CompilerJob {
 public:
  /// Makes `folder`, if one is named. The compiler's temporary files go there.
  explicit CompilerJob(std::filesystem::path folder = {});
  CompilerJob(const CompilerJob&) = delete;
  CompilerJob& operator=(const CompilerJob&) = delete;
  ~CompilerJob() { end(); }

  const std::filesystem::path& folder() const { return folder_; }

  /// Runs a program, whose words no shell reads, and gives its output. Throws Unsupported if it
  /// fails.
  std::string run(const std::vector<std::string>& command) const;

 private:
  /// Both ends are closed in the programs that start, and with this object.
  struct Pipe {
    Pipe();
    Pipe(const Pipe&) = delete;
    Pipe& operator=(const Pipe&) = delete;
    ~Pipe();
    void close_writer();

    int reader = -1;
    int writer = -1;
  };

  void end() noexcept;

  std::filesystem::path folder_;
  Pipe lifeline_;    ///< The guard reads it, and so learns when this process is gone.
  pid_t guard_ = 0;  ///< Also the number of the group.
};

}  // namespace odeon::compile
