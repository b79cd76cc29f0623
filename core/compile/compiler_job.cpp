#include "odeon/core/compile/compiler_job.h"

#include <fcntl.h>
#include <fmt/ranges.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <utility>

#include "odeon/core/compile/graph.h"

namespace odeon::compile {
namespace {

/// Waits for the end of its input. A compiler that is still dying may make one more file.
constexpr const char* kGuardScript = R"(
read -r nothing
trap '' TERM
kill -TERM 0
command -p rm -rf -- "$1" || command -p rm -rf -- "$1"
kill -KILL 0
)";

std::atomic<bool (*)()> stop_condition = nullptr;

struct ChildSetup {
  std::vector<std::string> command;
  std::vector<std::string> environment;
  int input = -1;   ///< By default, none.
  int output = -1;  ///< For errors too. By default, none.
  pid_t group = 0;  ///< By default, a new one.
};

std::vector<char*> null_terminated(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (auto& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

/// Gives zero, or the number of the error.
int start_child(ChildSetup setup, pid_t& child) {
  const auto arguments = null_terminated(setup.command);
  const auto environment = null_terminated(setup.environment);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (const int file = stream == STDIN_FILENO ? setup.input : setup.output; file >= 0) {
      posix_spawn_file_actions_adddup2(&actions, file, stream);
    } else {
      posix_spawn_file_actions_addopen(&actions, stream, "/dev/null", O_RDWR, 0);
    }
  }
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  posix_spawnattr_setpgroup(&attributes, setup.group);
  const int error = posix_spawnp(&child, arguments[0], &actions, &attributes, arguments.data(),
                                 environment.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

/// This process's environment, in which temporary files go to `folder` if there is one.
std::vector<std::string> environment_for(const std::filesystem::path& folder) {
  std::vector<std::string> variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (folder.empty() || !std::string_view(*entry).starts_with("TMPDIR="))
      variables.emplace_back(*entry);
  }
  if (!folder.empty()) variables.push_back("TMPDIR=" + folder.string());
  return variables;
}

std::string read_until_closed(int file) {
  constexpr int kWaitMilliseconds = 50;
  std::string text;
  std::array<char, 4096> chunk{};
  while (true) {
    if (const auto should_stop = stop_condition.load(); should_stop != nullptr && should_stop())
      throw CompilerStopped();
    pollfd request{.fd = file, .events = POLLIN};
    if (poll(&request, 1, kWaitMilliseconds) <= 0) continue;
    const auto count = read(file, chunk.data(), chunk.size());
    if (count <= 0) return text;
    text.append(chunk.data(), count);
  }
}

/// `waitpid`, whatever signals this process catches meanwhile.
pid_t wait_for_child(pid_t which, int* status) {
  pid_t ended = waitpid(which, status, 0);
  while (ended < 0 && errno == EINTR) ended = waitpid(which, status, 0);
  return ended;
}

}  // namespace

void stop_compiling_when(bool (*should_stop)()) { stop_condition = should_stop; }

CompilerJob::Pipe::Pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category());
  reader = ends[0];
  writer = ends[1];
}

CompilerJob::Pipe::~Pipe() {
  close(reader);
  close_writer();
}

void CompilerJob::Pipe::close_writer() {
  if (writer >= 0) close(std::exchange(writer, -1));
}

CompilerJob::CompilerJob(std::filesystem::path folder) : folder_(std::move(folder)) {
  const ChildSetup guard{.command = {"/bin/sh", "-c", kGuardScript, "guard", folder_.string()},
                         .input = lifeline_.reader};
  if (const int error = start_child(guard, guard_); error != 0) {
    throw Unsupported(fmt::format("/bin/sh, which watches the compiler, cannot be run ({})",
                                  std::generic_category().message(error)));
  }
  // The guard comes first, so that there is no moment at which a kill would leave the folder.
  std::error_code error;
  if (!folder_.empty()) std::filesystem::create_directory(folder_, error);
  if (error) {
    end();
    throw std::system_error(error, folder_.string() + ": cannot be made");
  }
}

std::string CompilerJob::run(const std::vector<std::string>& command) const {
  Pipe output;
  pid_t compiler = 0;
  const ChildSetup setup{.command = command,
                         .environment = environment_for(folder_),
                         .output = output.writer,
                         .group = guard_};
  if (const int error = start_child(setup, compiler); error != 0) {
    throw Unsupported(
        fmt::format("the compiler '{}' cannot be run ({}); set ODEON_CXX to GCC 13 or newer",
                    command[0], std::generic_category().message(error)));
  }
  output.close_writer();
  auto text = read_until_closed(output.reader);
  int status = 0;
  if (wait_for_child(compiler, &status) != compiler || status != 0) {
    throw Unsupported(
        fmt::format("`{}` failed:\n{}", fmt::join(command, " "), text.substr(0, 2000)));
  }
  return text;
}

void CompilerJob::end() noexcept {
  kill(-guard_, SIGKILL);
  while (wait_for_child(-guard_, nullptr) > 0) {
  }
  std::error_code ignored;
  if (!folder_.empty()) std::filesystem::remove_all(folder_, ignored);
}

}  // namespace odeon::compile
